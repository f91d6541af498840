package dev.ringbridge.benchmarks;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** Runs a suite of benchmarks. Its arguments are the suite, a filter on rows, and a directory. */
public final class Benchmarks {
  private Benchmarks() {}

  public static void main(String[] args) throws Exception {
    // A failed run may leave threads behind.
    Thread.currentThread()
        .setUncaughtExceptionHandler(
            (thread, failure) -> {
              thread.getThreadGroup().uncaughtException(thread, failure);
              System.exit(1);
            });
    if (!List.of("all", "ring", "channels", "ranges", "messaging").contains(args[0])) {
      System.err.println(
          "there is no suite \"" + args[0] + "\"; there are: ring, channels, ranges, messaging");
      System.exit(2);
    }
    Path directory = Files.createDirectories(Path.of(args[2]));
    System.out.printf(
        "Java %s, Linux %s, %d processors, %s%n",
        Runtime.version(),
        System.getProperty("os.version"),
        Runtime.getRuntime().availableProcessors(),
        Files.getFileStore(directory).type());
    Harness harness = new Harness(Pattern.compile(args[1], Pattern.CASE_INSENSITIVE));
    try (DataFiles files = new DataFiles(directory)) {
      if (List.of("all", "ring").contains(args[0])) {
        new RingSuite(harness, files).run();
        new LogSuite(harness, directory).run();
        new MemorySuite(harness, files).run();
      }
      if (List.of("all", "channels").contains(args[0])) {
        new ChannelSuite(harness, files).run();
        new BackgroundSuite(harness, files).run();
      }
      if (List.of("all", "ranges").contains(args[0])) {
        new RangeSuite(harness, files).run();
        new StreamSuite(harness, files, directory).run();
      }
      if (List.of("all", "messaging").contains(args[0])) {
        new MessagingSuite(harness, files).run();
      }
    }
    harness.summarize();
  }
}
