package dev.ringbridge.benchmarks;

import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.channel.RangeBatch;
import dev.ringbridge.channel.RangeReader;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Range batches from a cold file, beside the JDK, mmap and fio. */
final class RangeSuite {
  private static final int MIB = 1 << 20;
  private static final int TENSOR_BYTES = 19_000_000;
  private static final int TENSORS = 8;
  private static final int LAYERS = 24;

  private final Harness harness;
  private final DataFiles files;

  RangeSuite(Harness harness, DataFiles files) {
    this.harness = harness;
    this.files = files;
  }

  private interface Row {
    void run(Load cold, RingFile file, RangeReader reader) throws Exception;
  }

  void run() throws Exception {
    row("400 unaligned ranges of 3 KiB", this::records);
    row("8 unaligned ranges of 19 MB", this::tensors);
    row("layers of 8 such ranges, beside equally long compute", this::overlap);
    for (int[] shape : new int[][] {{1, 3000}, {16, 200}, {40, 70_000}, {20_000, 504}, {16, MIB}}) {
      row(
          "sweep: %,d ranges of %,d bytes".formatted(shape[0], shape[1]),
          (cold, file, reader) -> sweep(new Scatter(cold, shape[0], shape[1]), file, reader));
    }
  }

  private void row(String title, Row row) throws Exception {
    if (harness.begin(title)) {
      try (Load cold = Load.of(files, Load.Kind.COLD_READ, 4096, 1);
          RingFile file = RingFile.open(cold.path, RingOption.DIRECT);
          RangeReader reader = RangeReader.create(320 * MIB)) {
        row.run(cold, file, reader);
      }
    }
  }

  private void records(Load cold, RingFile file, RangeReader reader) throws Exception {
    Scatter scatter = new Scatter(cold, 400, 3072);
    Contender ours = scatter.ours(file, reader);
    Contender mapped = scatter.mapped();
    List<Contender> asynchronous = List.of(scatter.asynchronous(0), scatter.asynchronous(64));
    List<Contender> pools =
        List.of(scatter.threads(32, false), scatter.threads(32, true), scatter.threads(128, true));
    List<Contender> others =
        List.of(
            ours, scatter.oursAsTheyLand(file, reader), scatter.oursIntoHeap(file, reader), mapped);
    Contender fio;
    try (Load limit = Load.of(files, Load.Kind.DIRECT_READ, 4096, 256)) {
      // The pages that such ranges lie in. This disk reads them faster than it does their sectors.
      limit.fioOptions = " --bssplit=4k/25:8k/75 --blockalign=4k";
      fio =
          Fio.race(
              harness,
              limit,
              Stream.of(others, asynchronous, pools).flatMap(List::stream).toList());
    }
    Contender pool = Contender.fastest(pools.stream());
    harness.atLeast(ours, 4, Contender.fastest(asynchronous.stream()), fio);
    harness.atMost("CPU x " + pool.name, ours.cpuMicros() / pool.cpuMicros(), 0.5);
    harness.atMost("time x fio's best", fio.times(ours), 1.25);
    harness.atLeast("x " + mapped.name, ours.times(mapped), 1);
    harness.atMost("CPU x " + mapped.name, ours.cpuMicros() / mapped.cpuMicros(), 0.5);
    DataFiles.evict(cold.path);
    ours.run.run(1);
    harness.atMost("ranges left in the page cache", (double) scatter.cachedRanges(), 0);
  }

  private void tensors(Load cold, RingFile file, RangeReader reader) throws Exception {
    Contender.Run batches =
        new Scatter(cold, TENSORS, TENSOR_BYTES).oursAsTheyLand(file, reader).run;
    Contender ours =
        new Contender(
            "RangeReader, in MiB",
            nanos -> {
              Sample sample = batches.run(nanos);
              return new Sample(
                  sample.operations() * TENSOR_BYTES / MIB, sample.seconds(), sample.cpuSeconds());
            });
    try (Load limit = Load.of(files, Load.Kind.DIRECT_READ, MIB, 16)) {
      harness.atLeast("x fio's best", ours.times(Fio.race(harness, limit, List.of(ours))), 0.95);
    }
  }

  private void overlap(Load cold, RingFile file, RangeReader reader) throws Exception {
    Scatter scatter = new Scatter(cold, TENSORS, TENSOR_BYTES);
    double[] ratios = new double[7];
    layers(scatter, file, reader, 0);
    for (int round = 0; round < ratios.length; round++) {
      long reading = layers(scatter, file, reader, 0);
      ratios[round] =
          (double) layers(scatter, file, reader, reading / (LAYERS * TENSORS)) / reading;
    }
    Arrays.sort(ratios);
    harness.atMost("time x that of either alone", ratios[ratios.length / 2], 1.15);
  }

  /** Returns the time that it takes to work on each range while the next layer is read. */
  private static long layers(Scatter scatter, RingFile file, RangeReader reader, long nanosEach)
      throws Exception {
    long start = System.nanoTime();
    scatter.shuffle();
    RangeBatch next = reader.read(scatter.ranges(file));
    for (int layer = 1; layer <= LAYERS; layer++) {
      try (RangeBatch batch = next) {
        scatter.shuffle();
        next = layer < LAYERS ? reader.read(scatter.ranges(file)) : batch;
        for (int i = batch.next(); i >= 0; i = batch.next()) {
          long end = System.nanoTime() + nanosEach;
          scatter.check(batch.get(i), 0, batch.ranges().get(i).offset());
          while (System.nanoTime() < end) {
            Thread.onSpinWait();
          }
          batch.release(i);
        }
      }
    }
    return System.nanoTime() - start;
  }

  private void sweep(Scatter scatter, RingFile file, RangeReader reader) throws Exception {
    Contender ours = scatter.ours(file, reader);
    int threads = Math.min(scatter.offsets.length, 64);
    List<Contender> peers = List.of(scatter.mapped(), scatter.threads(threads, true));
    harness.race(
        5,
        Duration.ofMillis(150),
        Stream.concat(Stream.of(ours, scatter.oursIntoHeap(file, reader)), peers.stream())
            .toList());
    Contender best = Contender.fastest(peers.stream());
    harness.show("x " + best.name, ours.times(best));
  }
}
