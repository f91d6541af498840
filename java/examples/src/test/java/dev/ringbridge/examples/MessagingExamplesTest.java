package dev.ringbridge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MessagingExamplesTest {
  private static final String ANY_PORT = System.getProperty("test.uri", "tcp://127.0.0.1:0");

  @TempDir Path directory;
  private Process server;

  /** Returns the URI that it listens on. */
  private String serve(Class<?> main, String... arguments) throws IOException {
    server = Programs.start(directory, main, arguments);
    try (Stream<String> lines = server.inputReader(UTF_8).lines()) {
      return lines
          .filter(line -> line.startsWith("listening on "))
          .findFirst()
          .orElseThrow()
          .substring(13);
    }
  }

  @AfterEach
  void endTheServer() {
    server.destroyForcibly();
  }

  @Test
  void theHelloClientIsGreetedOrToldWhyNot() throws Exception {
    String uri = serve(HelloServer.class, ANY_PORT);
    assertTrue(Programs.run(directory, 0, HelloClient.class, uri, "you").contains("Hello, you"));
    assertTrue(
        Programs.run(directory, 1, HelloClient.class, uri, "x".repeat(1025))
            .contains("1025 bytes"));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, (20 << 20) + 4097})
  void theBlockClientCopiesAFileAndNoticesAChange(int length) throws Exception {
    byte[] bytes = new byte[length];
    new SplittableRandom(length).nextBytes(bytes);
    Files.write(directory.resolve("my file"), bytes);
    String uri = serve(BlockServer.class, "my file", ANY_PORT);
    assertTrue(
        Programs.run(directory, 0, BlockClient.class, uri, "copy").contains("copied " + length));
    assertArrayEquals(bytes, Files.readAllBytes(directory.resolve("copy")));
    if (length > 0) {
      bytes[length / 2]++;
      Files.write(directory.resolve("my file"), bytes);
      assertTrue(Programs.run(directory, 1, BlockClient.class, uri, "stale").contains("differs"));
    }
  }
}
