package dev.ringbridge.benchmarks;

import dev.ringbridge.lucene.RingDirectory;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.apache.lucene.misc.store.DirectIODirectory;
import org.apache.lucene.store.DataAccessHint;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexInput;
import org.apache.lucene.store.MMapDirectory;

/** Vectors at random places of one file, prefetched and then read. A vector is an operation. */
final class LuceneInputSuite {
  private static final IOContext RANDOM = IOContext.DEFAULT.withHints(DataAccessHint.RANDOM);

  private final Harness harness;
  private final DataFiles files;

  LuceneInputSuite(Harness harness, DataFiles files) {
    this.harness = harness;
    this.files = files;
  }

  static MMapDirectory mapped(Path path) throws IOException {
    MMapDirectory mapped = new MMapDirectory(path);
    mapped.setReadAdvice(MMapDirectory.ADVISE_BY_CONTEXT);
    return mapped;
  }

  void run() throws Exception {
    if (harness.begin("Lucene: 400 cold vectors of 768 floats")) {
      cold();
    }
    if (harness.begin("Lucene: 400 warm vectors of 768 floats")) {
      compare(Load.Kind.CACHED_READ, 400, 768);
    }
    for (int[] shape : new int[][] {{1, 768}, {30, 100}, {4000, 384}, {100, 3072}}) {
      if (harness.begin(
          "Lucene sweep: %,d cold vectors of %,d floats".formatted(shape[0], shape[1]))) {
        compare(Load.Kind.COLD_READ, shape[0], shape[1]);
      }
    }
  }

  private static Directory ring(Path path) throws IOException {
    return RingDirectory.builder(mapped(path)).files((name, context) -> true).build();
  }

  private void cold() throws Exception {
    try (Load load = Load.of(files, Load.Kind.COLD_READ, 4096, 1);
        Directory ring = ring(load.path.resolveSibling(""));
        Directory mmap = mapped(load.path.resolveSibling(""));
        Directory small = direct(load.path.resolveSibling(""), 4096);
        Directory large = direct(load.path.resolveSibling(""), 8192)) {
      Scatter scatter = new Scatter(load, 400, 768 * Float.BYTES);
      Contender ours = load.contender("RingDirectory", reading(load, scatter, 768, ring));
      Contender mapped = load.contender("MMapDirectory", reading(load, scatter, 768, mmap));
      List<Contender> directs =
          List.of(
              load.contender("DirectIODirectory, 4 KiB", reading(load, scatter, 768, small)),
              load.contender("DirectIODirectory, 8 KiB", reading(load, scatter, 768, large)));
      harness.race(
          13,
          Duration.ofMillis(400),
          Stream.concat(Stream.of(ours, mapped), directs.stream()).toList());
      Contender direct = Contender.fastest(directs.stream());
      harness.atLeast("x MMapDirectory", ours.times(mapped), 1);
      harness.atMost("CPU x MMapDirectory", ours.cpuMicros() / mapped.cpuMicros(), 0.5);
      harness.atLeast("x " + direct.name, ours.times(direct), 4);
      DataFiles.evict(load.path);
      reading(load, scatter, 768, ring).run(1_000_000);
      harness.atMost("vectors left in the page cache", (double) scatter.cachedRanges(), 0);
    }
  }

  private void compare(Load.Kind kind, int count, int floats) throws Exception {
    try (Load load = Load.of(files, kind, 4096, 1);
        Directory ring = ring(load.path.resolveSibling(""));
        Directory mmap = mapped(load.path.resolveSibling(""))) {
      Scatter scatter = new Scatter(load, count, floats * Float.BYTES);
      Contender ours = load.contender("RingDirectory", reading(load, scatter, floats, ring));
      Contender mapped = load.contender("MMapDirectory", reading(load, scatter, floats, mmap));
      harness.race(5, Duration.ofMillis(300), List.of(ours, mapped));
      harness.show("x MMapDirectory", ours.times(mapped));
    }
  }

  private static Directory direct(Path path, int bufferBytes) throws IOException {
    return new DirectIODirectory(mapped(path), bufferBytes, 0) {
      @Override
      protected boolean useDirectIO(String name, IOContext context, OptionalLong length) {
        return true;
      }
    };
  }

  /** Each run opens the file, since the kernel evicts no page that is mapped. */
  private static Contender.Run reading(
      Load load, Scatter scatter, int floats, Directory directory) {
    float[] vector = new float[floats];
    return nanos -> {
      try (IndexInput input = directory.openInput(load.path.getFileName().toString(), RANDOM)) {
        return scatter.repeat(
            nanos,
            () -> {
              for (long offset : scatter.offsets) {
                input.prefetch(offset, (long) floats * Float.BYTES);
              }
              for (long offset : scatter.offsets) {
                input.seek(offset);
                input.readFloats(vector, 0, floats);
                int last = Integer.reverseBytes(Float.floatToRawIntBits(vector[floats - 1]));
                if (last != (int) DataFiles.wordAt(input.getFilePointer() - Long.BYTES)) {
                  throw new IOException("wrong vector at offset " + offset);
                }
              }
            });
      }
    };
  }
}
