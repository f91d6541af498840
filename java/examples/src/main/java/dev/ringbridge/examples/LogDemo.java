package dev.ringbridge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** Fills a {@link WriteAheadLog} in the given directory, reads it back and removes it. */
public final class LogDemo {
  private static final int RECORDS = 200_000;
  private static final int RECORDS_PER_SYNC = 128;

  private LogDemo() {}

  public static void main(String[] args) throws IOException {
    Path parent = Path.of(args.length == 0 ? "" : args[0]);
    if (!Files.isDirectory(parent)) {
      System.err.println(parent + " is not a directory");
      System.exit(1);
    }
    Path directory = Files.createTempDirectory(parent, "ringbridge-log");
    Path segment = directory.resolve("000001.log");
    try {
      write(segment);
      List<byte[]> recovered = LogFormat.read(segment);
      for (int i = 0; i < RECORDS; i++) {
        if (i >= recovered.size() || !Arrays.equals(recovered.get(i), record(i))) {
          throw new IOException("record " + i + " did not come back");
        }
      }
      System.out.printf("verified    all %,d came back in order%n", recovered.size());
    } finally {
      Files.deleteIfExists(segment);
      Files.delete(directory);
    }
  }

  private static void write(Path segment) throws IOException {
    try (WriteAheadLog log = WriteAheadLog.create(segment, 16 << 20, 4)) {
      long start = System.nanoTime();
      for (int i = 0; i < RECORDS; i++) {
        log.append(record(i));
        if ((i + 1) % RECORDS_PER_SYNC == 0) {
          log.commit();
        }
      }
      log.flush();
      double seconds = (System.nanoTime() - start) / 1e9;
      System.out.printf(
          "durable     %,d records, %d to a sync, %,.0f a second%n",
          log.durableRecords(), RECORDS_PER_SYNC, RECORDS / seconds);
    }
  }

  private static byte[] record(int number) {
    return ("set key-" + number + " value-" + 31L * number).getBytes(UTF_8);
  }
}
