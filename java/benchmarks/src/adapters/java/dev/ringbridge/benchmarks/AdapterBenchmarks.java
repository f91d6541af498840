package dev.ringbridge.benchmarks;

/** Runs the adapters' suite, whose peers bring a class path of their own. */
public final class AdapterBenchmarks {
  private AdapterBenchmarks() {}

  public static void main(String[] args) throws Exception {
    new Suites()
        .add(
            "adapters",
            (harness, files, directory) -> {
              new LuceneInputSuite(harness, files).run();
              new LuceneIndexSuite(harness, directory.resolve("index")).run();
              new HadoopSuite(harness, files).run();
              new SparkSuite(harness, directory.resolve("table")).run();
            })
        .run(args);
  }
}
