package dev.ringbridge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs an example in a JVM of its own, on this test's driver. */
final class Programs {
  private Programs() {}

  static Process start(Path directory, Class<?> main, String... arguments) throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.add("-Dringbridge.backend=" + System.getProperty("ringbridge.backend"));
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    command.addAll(List.of(arguments));
    return new ProcessBuilder(command)
        .directory(directory.toFile())
        .redirectErrorStream(true)
        .start();
  }

  /** Returns all that it printed. */
  static String run(Path directory, int expectedStatus, Class<?> main, String... arguments)
      throws Exception {
    Process process = start(directory, main, arguments);
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertEquals(expectedStatus, process.waitFor(), output);
    return output;
  }
}
