package dev.ringbridge.benchmarks;

/** Runs every suite but the adapters'. */
public final class Benchmarks {
  private Benchmarks() {}

  public static void main(String[] args) throws Exception {
    new Suites()
        .add(
            "ring",
            (harness, files, directory) -> {
              new RingSuite(harness, files).run();
              new LogSuite(harness, directory).run();
              new MemorySuite(harness, files).run();
            })
        .add(
            "channels",
            (harness, files, directory) -> {
              new ChannelSuite(harness, files).run();
              new BackgroundSuite(harness, files).run();
            })
        .add(
            "ranges",
            (harness, files, directory) -> {
              new RangeSuite(harness, files).run();
              new StreamSuite(harness, files, directory).run();
            })
        .add("messaging", (harness, files, directory) -> new MessagingSuite(harness, files).run())
        .add(
            "sweep",
            (harness, files, directory) -> {
              FirstRead.run(harness, files);
              Sweep sweep = new Sweep(harness, files, directory.resolve("scratch"));
              new ChannelSweep(sweep).run();
              new RingSweep(sweep).run();
              new RangeSweep(sweep).run();
              new MessagingSweep(sweep).run();
            })
        .run(args);
  }
}
