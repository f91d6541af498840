package dev.ringbridge.benchmarks;

import static dev.ringbridge.benchmarks.Library.JDK;
import static dev.ringbridge.benchmarks.Library.OURS;
import static dev.ringbridge.benchmarks.Load.Kind.CACHED_READ;
import static dev.ringbridge.benchmarks.Load.Kind.CACHED_WRITE;
import static dev.ringbridge.benchmarks.Load.Kind.COLD_READ;
import static dev.ringbridge.benchmarks.Load.Kind.DIRECT_READ;
import static dev.ringbridge.benchmarks.Load.Kind.DIRECT_WRITE;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The drop-in channels, beside the JDK's and fio. */
final class ChannelSuite {
  private static final int KIB = 1 << 10;
  private static final int MIB = 1 << 20;
  private static final int DEPTH = 128;
  private static final int[] VIRTUAL_THREADS = {DEPTH, 10_000};
  private static final int PROCESSORS = Runtime.getRuntime().availableProcessors();

  private final Harness harness;
  private final DataFiles files;

  ChannelSuite(Harness harness, DataFiles files) {
    this.harness = harness;
    this.files = files;
  }

  void run() throws Exception {
    if (Threads.HAS_VIRTUAL) {
      // First, since the carriers that the JDK's channel adds stay for a while.
      carriers();
    } else {
      System.out.println("SKIPPED the rows with virtual threads, which need JDK 21");
    }
    asynchronousReads(DIRECT_READ);
    asynchronousReads(COLD_READ);
    asynchronousCachedReads();
    for (Load.Kind kind : Load.Kind.values()) {
      // The JDK's asynchronous channel has no direct I/O on heap buffers.
      if (kind != DIRECT_READ && kind != DIRECT_WRITE) {
        asynchronous(kind, true, DEPTH);
      }
      if (kind == DIRECT_WRITE || kind == CACHED_WRITE) {
        asynchronous(kind, false, DEPTH);
      }
    }
    for (int threads : Threads.HAS_VIRTUAL ? VIRTUAL_THREADS : new int[0]) {
      virtualReads(threads);
      virtual(DIRECT_READ, true, threads);
      virtual(DIRECT_WRITE, false, threads);
      virtual(DIRECT_WRITE, true, threads);
    }
    for (boolean heap : new boolean[] {false, true}) {
      for (Load.Kind kind : List.of(CACHED_READ, CACHED_WRITE)) {
        for (int size : new int[] {512, 3000, 4 * KIB, 64 * KIB, MIB}) {
          oneThread(kind, heap, size);
        }
      }
      // The JDK has no direct I/O of less than a page.
      for (Load.Kind kind : List.of(DIRECT_READ, DIRECT_WRITE)) {
        for (int size : new int[] {4 * KIB, 20 * KIB, 64 * KIB, MIB, 16 * MIB}) {
          oneThread(kind, heap, size);
        }
      }
    }
    for (int depth : new int[] {1, 8}) {
      for (Load.Kind kind : List.of(DIRECT_READ, CACHED_READ, CACHED_WRITE)) {
        asynchronous(kind, false, depth);
        if (Threads.HAS_VIRTUAL) {
          virtual(kind, false, depth);
        }
      }
    }
  }

  private void carriers() throws Exception {
    if (harness.begin("carrier threads after direct reads by 128 and 10,000 virtual threads")) {
      for (int threads : VIRTUAL_THREADS) {
        try (Load load = Load.of(files, DIRECT_READ, 4 * KIB, threads)) {
          BlockingLoops.virtualThreads(OURS, load).run.run(Duration.ofSeconds(1).toNanos());
        }
      }
      harness.atMost("carriers", (double) Threads.carriers(), PROCESSORS);
    }
  }

  private void asynchronousReads(Load.Kind kind) throws Exception {
    if (harness.begin(title("async", kind, false, 4 * KIB, DEPTH))) {
      try (Load load = Load.of(files, kind, 4 * KIB, DEPTH)) {
        Contender ours = AsynchronousLoops.withDefaults(OURS, load);
        Contender usual = AsynchronousLoops.withDefaults(JDK, load);
        Contender tuned = AsynchronousLoops.withPool(JDK, load, DEPTH);
        Contender fio = Fio.race(harness, load, List.of(ours, usual, tuned));
        Contender best = Contender.fastest(Stream.of(usual, tuned));
        harness.atLeast("x fio's best", ours.times(fio), 0.9);
        harness.show("x the JDK's default pool", ours.times(usual));
        harness.show("CPU x the JDK's default pool", ours.cpuMicros() / usual.cpuMicros());
        harness.atLeast(ours, 2, best, fio);
        harness.atMost("CPU x " + best.name, ours.cpuMicros() / best.cpuMicros(), 0.333);
      }
    }
  }

  private void asynchronousCachedReads() throws Exception {
    if (harness.begin(title("async", CACHED_READ, false, 4 * KIB, DEPTH))) {
      try (Load load = Load.of(files, CACHED_READ, 4 * KIB, DEPTH)) {
        Contender ours = AsynchronousLoops.withDefaults(OURS, load);
        Contender limit = BlockingLoops.threads(JDK, load, PROCESSORS);
        harness.atLeast(ours, 3, raceWithJdk(load, ours, limit), limit);
      }
    }
  }

  private void asynchronous(Load.Kind kind, boolean heap, int depth) throws Exception {
    if (harness.begin(title("async", kind, heap, 4 * KIB, depth))) {
      try (Load load = load(kind, heap, 4 * KIB, depth)) {
        Contender ours = AsynchronousLoops.withDefaults(OURS, load);
        compare(ours, raceWithJdk(load, ours), depth >= DEPTH);
      }
    }
  }

  /** Races the JDK's asynchronous channel in each of its useful set-ups, and returns its best. */
  private Contender raceWithJdk(Load load, Contender... others) throws Exception {
    List<Contender> jdk = new ArrayList<>(List.of(AsynchronousLoops.withDefaults(JDK, load)));
    IntStream pools =
        load.isCached() ? IntStream.of(1, PROCESSORS, load.depth) : IntStream.of(load.depth);
    pools.distinct().forEach(threads -> jdk.add(AsynchronousLoops.withPool(JDK, load, threads)));
    harness.race(
        7, Duration.ofMillis(250), Stream.concat(Stream.of(others), jdk.stream()).toList());
    return Contender.fastest(jdk.stream());
  }

  private void virtualReads(int threads) throws Exception {
    if (harness.begin(title("virtual", DIRECT_READ, false, 4 * KIB, threads))) {
      try (Load load = Load.of(files, DIRECT_READ, 4 * KIB, threads)) {
        Contender ours = BlockingLoops.virtualThreads(OURS, load);
        Contender jdk = BlockingLoops.virtualThreads(JDK, load);
        Contender fio = Fio.race(harness, load, List.of(ours, jdk));
        harness.atLeast("x fio's best", ours.times(fio), 0.9);
        harness.atMost("CPU x " + jdk.name, ours.cpuMicros() / jdk.cpuMicros(), 0.5);
      }
    }
  }

  private void virtual(Load.Kind kind, boolean heap, int threads) throws Exception {
    if (harness.begin(title("virtual", kind, heap, 4 * KIB, threads))) {
      try (Load load = load(kind, heap, 4 * KIB, threads)) {
        Contender ours = BlockingLoops.virtualThreads(OURS, load);
        Contender jdk = BlockingLoops.virtualThreads(JDK, load);
        harness.race(7, Duration.ofMillis(threads > DEPTH ? 1000 : 300), List.of(ours, jdk));
        compare(ours, jdk, threads >= DEPTH);
      }
    }
  }

  private void oneThread(Load.Kind kind, boolean heap, int size) throws Exception {
    if (harness.begin(title("one thread", kind, heap, size, 1))) {
      try (Load load = load(kind, heap, size, 1)) {
        Contender ours = BlockingLoops.oneThread(OURS.blockingName, OURS, load, 1);
        Contender jdk = BlockingLoops.oneThread(JDK.blockingName, JDK, load, 1);
        harness.race(31, Duration.ofMillis(30), List.of(ours, jdk));
        harness.atLeast("x " + jdk.name, ours.times(jdk), heap || load.isWrite() ? 1 : 0.95);
      }
    }
  }

  private void compare(Contender ours, Contender jdk, boolean hasTarget) {
    if (hasTarget) {
      harness.atLeast("x " + jdk.name, ours.times(jdk), 1);
    } else {
      harness.show("x " + jdk.name, ours.times(jdk));
    }
  }

  private Load load(Load.Kind kind, boolean heap, int size, int depth) throws IOException {
    Load load = Load.of(files, kind, size, depth);
    return heap ? load.withHeapBuffers() : load;
  }

  private static String title(String style, Load.Kind kind, boolean heap, int size, int depth) {
    String work = kind.name().toLowerCase(Locale.ROOT).replace('_', ' ');
    return "%s: %ss of %,d bytes, %s, depth %,d"
        .formatted(style, work, size, heap ? "heap" : "pooled", depth);
  }
}
