package dev.ringbridge.benchmarks;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Runs the suites that a command line picks. Its arguments are a suite or "all", a filter on rows,
 * and a directory.
 */
final class Suites {
  interface Suite {
    void run(Harness harness, DataFiles files, Path directory) throws Exception;
  }

  private final Map<String, Suite> byName = new LinkedHashMap<>();

  Suites add(String name, Suite suite) {
    byName.put(name, suite);
    return this;
  }

  void run(String[] args) throws Exception {
    // A failed run may leave threads behind.
    Thread.currentThread()
        .setUncaughtExceptionHandler(
            (thread, failure) -> {
              thread.getThreadGroup().uncaughtException(thread, failure);
              System.exit(1);
            });
    Path directory = Files.createDirectories(Path.of(args[2]));
    System.out.printf(
        "Java %s, Linux %s, %d processors, %s, driver %s%n",
        Runtime.version(),
        System.getProperty("os.version"),
        Runtime.getRuntime().availableProcessors(),
        Files.getFileStore(directory).type(),
        System.getProperty("ringbridge.backend", "auto"));
    Harness harness = new Harness(Pattern.compile(args[1], Pattern.CASE_INSENSITIVE));
    try (DataFiles files = new DataFiles(directory)) {
      for (Map.Entry<String, Suite> suite : byName.entrySet()) {
        if (List.of("all", suite.getKey()).contains(args[0])) {
          suite.getValue().run(harness, files, directory);
        }
      }
    }
    harness.summarize();
  }
}
