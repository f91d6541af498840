package dev.ringbridge.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** The device's limit, as fio finds it. No one set of options is its best for every load. */
final class Fio {
  // Fields of fio's terse output, version 3. Those for writes follow those for reads.
  private static final int READ_PER_SECOND = 7;
  private static final int READ_MILLIS = 8;
  private static final int WRITE_FIELDS_AFTER = 41;
  private static final int USER_CPU_PERCENT = 87;
  private static final int SYSTEM_CPU_PERCENT = 88;

  /** More than a device queues. */
  private static final int MAX_DEPTH = 256;

  private Fio() {}

  /** Races fio beside the others, and returns its best. */
  static Contender race(Harness harness, Load load, List<Contender> others) throws Exception {
    List<Contender> fios = contenders(load);
    // Thousands of threads take a while to start.
    boolean crowd = load.depth > MAX_DEPTH;
    harness.race(
        crowd ? 5 : 13,
        Duration.ofMillis(crowd ? 1500 : 400),
        Stream.concat(others.stream(), fios.stream()).toList());
    return Contender.fastest(fios.stream());
  }

  private static List<Contender> contenders(Load load) {
    int depth = Math.min(load.depth, MAX_DEPTH);
    String batches =
        " --iodepth_batch_submit="
            + Math.max(1, depth / 8)
            + " --iodepth_batch_complete_max="
            + depth;
    String registered = "--ioengine=io_uring --fixedbufs --registerfiles";
    return List.of(
        contender("fio, io_uring", load, registered),
        contender("fio, io_uring in batches", load, registered + batches),
        contender("fio, libaio in batches", load, "--ioengine=libaio" + batches));
  }

  private static Contender contender(String name, Load load, String options) {
    return load.contender(name, nanos -> run(load, options, nanos));
  }

  private static Sample run(Load load, String options, long nanos)
      throws IOException, InterruptedException {
    String arguments =
        "fio --name=limit --minimal --direct=%d --time_based --norandommap --randrepeat=0 --gtod_reduce=1 --rw=%s --bs=%d --iodepth=%d --runtime=%dms --filename=%s %s"
            .formatted(
                load.kind == Load.Kind.COLD_READ ? 0 : 1,
                load.isWrite() ? "randwrite" : "randread",
                load.size,
                Math.min(load.depth, MAX_DEPTH),
                nanos / 1_000_000,
                load.path.getFileName(),
                options + load.fioOptions);

    ProcessBuilder command = new ProcessBuilder(arguments.split(" "));
    // Huge pages for its buffers, as a BufferPool has. Without them large reads are much slower.
    command.environment().put("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    command.directory(load.path.resolveSibling(".").toFile());
    Process fio = command.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    String[] fields = new String(fio.getInputStream().readAllBytes(), UTF_8).split(";", -1);
    if (fio.waitFor() != 0) {
      throw new IOException("fio failed: " + arguments);
    }
    int shift = load.isWrite() ? WRITE_FIELDS_AFTER : 0;
    double seconds = Long.parseLong(fields[READ_MILLIS + shift]) / 1e3;
    long operations = Math.round(Long.parseLong(fields[READ_PER_SECOND + shift]) * seconds);
    double cpuShare = share(fields[USER_CPU_PERCENT]) + share(fields[SYSTEM_CPU_PERCENT]);
    return new Sample(operations, seconds, seconds * cpuShare);
  }

  private static double share(String percent) {
    return Double.parseDouble(percent.replace("%", "")) / 100;
  }
}
