package dev.ringbridge.benchmarks;

import static dev.ringbridge.benchmarks.Load.Kind.CACHED_READ;
import static dev.ringbridge.benchmarks.Load.Kind.DIRECT_READ;
import static dev.ringbridge.benchmarks.Load.Kind.DIRECT_WRITE;

import dev.ringbridge.Backend;
import dev.ringbridge.Ring;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Reads and writes through a ring, beside the JDK and fio. */
final class RingSuite {
  private static final int KIB = 1 << 10;
  private static final int MIB = 1 << 20;
  private static final int WORKERS = 32;
  private static final int CACHED_BATCH = 32;

  private final Harness harness;
  private final DataFiles files;

  RingSuite(Harness harness, DataFiles files) {
    this.harness = harness;
    this.files = files;
  }

  void run() throws Exception {
    deepDirectReads();
    againstFio("direct 64 KiB reads, depth 64", DIRECT_READ, 64 * KIB, 64);
    againstFio("direct 1 MiB reads, depth 8", DIRECT_READ, MIB, 8);
    againstFio("direct 4 KiB writes, depth 64", DIRECT_WRITE, 4 * KIB, 64);
    cachedReads("pooled buffers, 1 GiB file", 1024 * MIB, true, 1.1);
    cachedReads("allocateDirect buffers, 1 GiB file", 1024 * MIB, false, 0.95);
    cachedReads("pooled buffers, 4 MiB file", 4 * MIB, true, 0.95);
    portable("direct 4 KiB reads", DIRECT_READ, 4 * KIB);
    portable("direct 64 KiB reads", DIRECT_READ, 64 * KIB);
    portable("direct 4 KiB writes", DIRECT_WRITE, 4 * KIB);
    portableCachedReads();
    for (int depth : new int[] {1, 8, 128}) {
      // The JDK has no direct read of less than a page.
      for (int size : new int[] {4 * KIB, 20 * KIB, 64 * KIB, MIB}) {
        sweep("direct", DIRECT_READ, size, depth);
      }
      for (int size : new int[] {512, 3000, 4 * KIB, 64 * KIB, MIB}) {
        sweep("cached", CACHED_READ, size, depth);
      }
    }
  }

  private void deepDirectReads() throws Exception {
    if (!harness.begin("direct 4 KiB reads, depth 128")) {
      return;
    }
    try (Load load = load(DIRECT_READ, 4 * KIB, 128)) {
      Contender ours = ring(load);
      Contender oneThread = BlockingLoops.threads(Library.JDK, load, 1);
      Contender threads = BlockingLoops.threads(Library.JDK, load, load.depth);
      Contender asynchronous = AsynchronousLoops.withPool(Library.JDK, load, load.depth);
      Contender fio = raceWithFio(load, ours, oneThread, threads, asynchronous);
      harness.atLeast(ours, 10, oneThread, fio);
      harness.atLeast(ours, 2, asynchronous, fio);
      harness.atMost("CPU x " + threads.name, ours.cpuMicros() / threads.cpuMicros(), 0.4);
    }
  }

  private void againstFio(String title, Load.Kind kind, int size, int depth) throws Exception {
    if (harness.begin(title)) {
      try (Load load = load(kind, size, depth)) {
        raceWithFio(load, ring(load), BlockingLoops.threads(Library.JDK, load, depth));
      }
    }
  }

  /** Holds ours to fio's best, which it returns. */
  private Contender raceWithFio(Load load, Contender ours, Contender... peers) throws Exception {
    Contender best =
        Fio.race(harness, load, Stream.concat(Stream.of(ours), Stream.of(peers)).toList());
    harness.atLeast("x fio's best", ours.times(best), 0.95);
    return best;
  }

  private void cachedReads(String title, int fileBytes, boolean pooled, double target)
      throws Exception {
    if (!harness.begin("cached 4 KiB reads in batches of " + CACHED_BATCH + ", " + title)) {
      return;
    }
    try (Load load =
        new Load(CACHED_READ, files.get("cached-" + fileBytes, fileBytes), 4 * KIB, CACHED_BATCH)) {
      Contender ours = ring(pooled ? load : load.withUnpooledBuffers());
      Contender peer =
          BlockingLoops.oneThread("FileChannel, the same buffers", Library.JDK, load, load.depth);
      Contender hot =
          BlockingLoops.oneThread("FileChannel, one buffer for every read", Library.JDK, load, 1);
      harness.race(11, Duration.ofMillis(300), List.of(ours, peer, hot));
      harness.atLeast("x " + peer.name, ours.times(peer), target);
    }
  }

  private void portable(String title, Load.Kind kind, int size) throws Exception {
    if (!harness.begin("portable driver, " + title + ", depth 128")) {
      return;
    }
    try (Load load = load(kind, size, 128)) {
      Contender ours = portableRing(load);
      Contender peer = BlockingLoops.threads(Library.JDK, load, WORKERS);
      harness.race(7, Duration.ofMillis(700), List.of(ours, peer));
      harness.atLeast("x " + peer.name, ours.times(peer), 0.9);
    }
  }

  private void portableCachedReads() throws Exception {
    if (!harness.begin("portable driver, cached 4 KiB reads in batches of " + CACHED_BATCH)) {
      return;
    }
    try (Load load = load(CACHED_READ, 4 * KIB, CACHED_BATCH)) {
      Contender ours = portableRing(load);
      Contender peer =
          BlockingLoops.oneThread("FileChannel, the same buffers", Library.JDK, load, load.depth);
      harness.race(11, Duration.ofMillis(300), List.of(ours, peer));
      harness.atLeast("x " + peer.name, ours.times(peer), 0.9);
    }
  }

  /** A direct peer needs a thread for each request in flight. A cached one gets one, as we do. */
  private void sweep(String title, Load.Kind kind, int size, int depth) throws Exception {
    if (!harness.begin("sweep: %s reads of %,d bytes, depth %d".formatted(title, size, depth))) {
      return;
    }
    try (Load load = load(kind, size, depth)) {
      Contender ours = ring(load);
      Contender peer =
          kind == CACHED_READ
              ? BlockingLoops.oneThread("FileChannel, the same buffers", Library.JDK, load, depth)
              : BlockingLoops.threads(Library.JDK, load, depth);
      harness.race(5, Duration.ofMillis(150), List.of(ours, peer));
      harness.show("x " + peer.name, ours.times(peer));
    }
  }

  private static Contender ring(Load load) {
    return RingLoop.contender("Ring", load, Ring.builder().backend(Backend.IO_URING));
  }

  private static Contender portableRing(Load load) {
    Ring.Builder options = Ring.builder().backend(Backend.PORTABLE).maxWorkers(WORKERS);
    return RingLoop.contender("Ring, " + WORKERS + " workers", load, options);
  }

  private Load load(Load.Kind kind, int size, int depth) throws IOException {
    return Load.of(files, kind, size, depth);
  }
}
