package dev.ringbridge.examples;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import java.util.zip.Adler32;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ExamplesTest {
  @TempDir Path directory;

  private String run(int expectedStatus, Class<?> main, String... arguments) throws Exception {
    return Programs.run(directory, expectedStatus, main, arguments);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 4096, 512 << 10, (16 << 20) + 4097})
  void readFileHashesAFileOfAnyLength(int length) throws Exception {
    byte[] bytes = new byte[length];
    new SplittableRandom(length).nextBytes(bytes);
    Files.write(directory.resolve("my file"), bytes);
    String hash = HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes));
    String output = run(0, ReadFile.class, "my file");
    assertTrue(output.contains(hash) && output.contains("O_DIRECT"), output);
  }

  @Test
  void expertStreamingComputesOnEveryTensorOfAGivenModel() throws Exception {
    Path model = directory.resolve("my model");
    Safetensors.generate(model, 3, 5, 70_001);
    byte[] bytes = Files.readAllBytes(model);
    long checksum = 0;
    for (int tensor = 1; tensor <= 15; tensor++) {
      Adler32 sum = new Adler32();
      sum.update(bytes, bytes.length - tensor * 70_001, 70_001);
      checksum ^= sum.getValue();
    }
    String output = run(0, ExpertStreaming.class, "my model");
    assertTrue(output.contains("3 layers, checksum %08x".formatted(checksum)), output);

    Files.write(model, Arrays.copyOf(bytes, bytes.length - 1));
    assertTrue(run(1, ExpertStreaming.class, "my model").contains("ends before its tensors do"));
    Files.write(model, Arrays.copyOf(bytes, 100));
    assertTrue(run(1, ExpertStreaming.class, "my model").contains("header is malformed"));
  }

  @Test
  void expertStreamingGeneratesAModelAndLeavesNothing() throws Exception {
    String output = run(0, ExpertStreaming.class);
    assertTrue(output.contains("12 layers") && output.contains("was hidden"), output);
    assertEquals(0, directory.toFile().list().length);
  }

  @Test
  void readFileNamesAMissingFile() throws Exception {
    String output = run(1, ReadFile.class, "missing");
    assertTrue(output.contains("missing: No such file"), output);
  }

  @ParameterizedTest
  @ValueSource(classes = {ReadFile.class, LogDemo.class})
  void givenNothingAnExampleVerifiesItselfAndLeavesNothing(Class<?> main) throws Exception {
    String output = run(0, main);
    assertTrue(output.contains("verified"), output);
    assertEquals(0, directory.toFile().list().length);
  }

  @Test
  void aLogRefusesBadSizesAndUseAfterClose() throws IOException {
    Path segment = directory.resolve("segment");
    assertThrows(IllegalArgumentException.class, () -> WriteAheadLog.create(segment, 1, 0));
    assertThrows(IllegalArgumentException.class, () -> WriteAheadLog.create(segment, 17L << 30, 1));
    WriteAheadLog log = WriteAheadLog.create(segment, 1, 1);
    log.close();
    log.close();
    assertThrows(IOException.class, () -> log.append(new byte[1]));
  }

  @Test
  void aLogKeepsRecordsOfEverySizeUntilItIsFull() throws IOException {
    Path segment = directory.resolve("segment");
    SplittableRandom random = new SplittableRandom(1);
    List<byte[]> appended = new ArrayList<>();
    try (WriteAheadLog log = WriteAheadLog.create(segment, 2 << 20, 3)) {
      Executable fill =
          () -> {
            while (true) {
              byte[] record = new byte[random.nextInt(1 << random.nextInt(17))];
              random.nextBytes(record);
              log.append(record);
              appended.add(record);
              if (random.nextInt(50) == 0) {
                log.commit();
              }
            }
          };
      assertTrue(assertThrows(IOException.class, fill).getMessage().contains("is full"));
      log.flush();
      assertEquals(appended.size(), log.durableRecords());
    }
    assertArrayEquals(appended.toArray(), LogFormat.read(segment).toArray());
    assertThrows(FileAlreadyExistsException.class, () -> WriteAheadLog.create(segment, 1, 1));
  }
}
