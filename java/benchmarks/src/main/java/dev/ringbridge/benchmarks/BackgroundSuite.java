package dev.ringbridge.benchmarks;

import dev.ringbridge.RingOption;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.OpenOption;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The latency of small reads while other threads write in bulk, as a compaction does. */
final class BackgroundSuite {
  private static final int WRITE_BYTES = 1 << 20;
  private static final int WRITERS = 4;

  /** Writers through the page cache force their file after this many writes. */
  private static final int WRITES_PER_FORCE = 64;

  private static final int ROUNDS = 7;

  private final Harness harness;
  private final DataFiles files;

  BackgroundSuite(Harness harness, DataFiles files) {
    this.harness = harness;
    this.files = files;
  }

  void run() throws Exception {
    row(true);
    row(false);
  }

  private void row(boolean direct) throws Exception {
    if (!harness.begin(
        "direct 4 KiB reads beside %d threads' %s 1 MiB background writes"
            .formatted(WRITERS, direct ? "direct" : "cached"))) {
      return;
    }
    try (Load reads = Load.of(files, Load.Kind.DIRECT_READ, 4096, 1);
        Load writes = Load.of(files, Load.Kind.DIRECT_WRITE, WRITE_BYTES, WRITERS)) {
      Side ours = new Side(Library.OURS, reads, writes, direct);
      Side jdk = new Side(Library.JDK, reads, writes, direct);
      harness.race(ROUNDS, Duration.ofSeconds(1), List.of(ours.writers, jdk.writers));
      for (Side side : List.of(ours, jdk)) {
        harness.show(side.library.blockingName + ", reads' p50 in us", side.micros(0.5));
        harness.show(side.library.blockingName + ", reads' p99 in us", side.micros(0.99));
      }
      harness.atMost("p99 x the JDK's", ours.micros(0.99) / jdk.micros(0.99), 0.5);
      harness.atLeast("writes x the JDK's", ours.writers.times(jdk.writers), 0.5);
      DataFiles.evict(writes.path);
    }
  }

  private static final class Side {
    /**
     * Reads are due at this interval whatever the last one took, so that a stall counts in full.
     */
    private static final long READ_INTERVAL_NANOS = 500_000;

    final Library library;
    final Contender writers;
    private final Load reads;
    private final Load writes;
    private final boolean direct;

    /** Each run's latencies, sorted. */
    private final List<long[]> runs = new ArrayList<>();

    Side(Library library, Load reads, Load writes, boolean direct) {
      this.library = library;
      this.reads = reads;
      this.writes = writes;
      this.direct = direct;
      writers = new Contender(library.blockingName + ", writes", this::run);
    }

    /** The median over the timed runs of a quantile. */
    double micros(double quantile) {
      return runs.stream()
              .skip(1)
              .mapToLong(run -> run[(int) (quantile * run.length)])
              .sorted()
              .toArray()[ROUNDS / 2]
          / 1e3;
    }

    private Sample run(long nanos) throws Exception {
      ExecutorService threads = Threads.platform(WRITERS);
      try {
        return Sample.of(
            () -> {
              long end = System.nanoTime() + nanos;
              List<Future<Long>> counts =
                  IntStream.range(0, WRITERS)
                      .mapToObj(slot -> threads.submit(() -> write(slot, end)))
                      .toList();
              runs.add(read(end));
              return Threads.sum(counts);
            });
      } finally {
        threads.shutdown();
      }
    }

    private long[] read(long end) throws IOException {
      LongStream.Builder latencies = LongStream.builder();
      try (FileChannel channel = library.open(reads.path, reads.openOptions())) {
        for (long start = System.nanoTime(); start < end; start = System.nanoTime()) {
          long offset = reads.nextOffset();
          reads.check(0, offset, channel.read(reads.buffers[0].position(0), offset));
          long taken = System.nanoTime() - start;
          for (long missed = taken; missed > 0; missed -= READ_INTERVAL_NANOS) {
            latencies.add(missed);
          }
          LockSupport.parkNanos(READ_INTERVAL_NANOS - taken % READ_INTERVAL_NANOS);
        }
      }
      return latencies.build().sorted().toArray();
    }

    /** Writes its own part of the file, from start to end and round again. */
    private long write(int slot, long end) throws IOException {
      List<OpenOption> options =
          new ArrayList<>(
              direct ? List.of(writes.openOptions()) : List.of(StandardOpenOption.WRITE));
      if (library == Library.OURS) {
        options.add(RingOption.BACKGROUND);
      }
      try (FileChannel channel = library.open(writes.path, options.toArray(OpenOption[]::new))) {
        long part = channel.size() / WRITERS;
        long done = 0;
        while (System.nanoTime() < end) {
          long offset = slot * part + done++ * WRITE_BYTES % part;
          Load.checkCount(channel.write(writes.buffers[slot].position(0), offset), WRITE_BYTES);
          if (!direct && done % WRITES_PER_FORCE == 0) {
            channel.force(false);
          }
        }
        channel.force(false);
        return done;
      }
    }
  }
}
