package dev.ringbridge.benchmarks;

import dev.ringbridge.hadoop.RingLocalFileSystem;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileRange;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Our file systems beside Hadoop's own, through the same code. A range or a call is an operation.
 */
final class HadoopSuite {
  private static final int MIB = 1 << 20;

  private final Harness harness;
  private final DataFiles files;
  private final LocalFileSystem ours = new RingLocalFileSystem();
  private final LocalFileSystem stock = new LocalFileSystem();

  HadoopSuite(Harness harness, DataFiles files) throws IOException {
    this.harness = harness;
    this.files = files;
    for (LocalFileSystem system : List.of(ours, stock)) {
      Configuration conf = new Configuration();
      system.setConf(conf);
      system.getRaw().initialize(system.getUri(), conf);
    }
  }

  /** Makes a row's work for one file system. */
  private interface Calls {
    Contender.Run on(FileSystem system, Load load) throws IOException;
  }

  void run() throws Exception {
    if (harness.begin("Hadoop: 400 cold ranges of 3 KiB")) {
      cold(
          400,
          3072,
          false,
          (ring, raw, fio) -> {
            harness.atLeast(ring, 3, raw, fio);
            harness.atMost("CPU x " + raw.name, ring.cpuMicros() / raw.cpuMicros(), 0.2);
          });
    }
    for (boolean direct : List.of(false, true)) {
      if (harness.begin(
          "Hadoop: 16 cold ranges of 1 MiB, into %s buffers"
              .formatted(direct ? "direct" : "heap"))) {
        cold(
            16,
            MIB,
            direct,
            (ring, raw, fio) -> {
              harness.show("x " + raw.name, ring.times(raw));
              harness.atLeast("x fio's best", ring.times(fio), 0.95);
              harness.atMost("CPU x " + raw.name, ring.cpuMicros() / raw.cpuMicros(), 0.5);
            });
      }
    }
    for (int[] shape : new int[][] {{1, 504}, {12, 70_000}, {4000, 1000}, {3, 19_000_000}}) {
      if (harness.begin(
          "Hadoop sweep: %,d cold ranges of %,d bytes".formatted(shape[0], shape[1]))) {
        try (Load load = Load.of(files, Load.Kind.COLD_READ, 4096, 1)) {
          harness.show("x Hadoop's", compare(load, false, vectored(shape[0], shape[1], false)));
        }
      }
    }
    for (int[] shape : new int[][] {{1, 504}, {400, 3072}, {12, 70_000}, {5, 300_000}, {16, MIB}}) {
      warm(
          "%,d ranges of %,d bytes".formatted(shape[0], shape[1]),
          vectored(shape[0], shape[1], false));
    }
    for (int length : new int[] {104, 70_000, 2 * MIB}) {
      warm("positioned reads of %,d bytes".formatted(length), positioned(length));
    }
    for (int length : new int[] {104, 64 << 10}) {
      warm("sequential reads of %,d bytes".formatted(length), sequential(length));
    }
    warm(
        "open, read and close",
        (system, load) ->
            nanos ->
                Sample.repeating(
                    nanos,
                    () -> {
                      try (FSDataInputStream in = open(system, load)) {
                        checkWord(in.readLong(), 0);
                      }
                    }));
  }

  private interface Verdicts {
    void give(Contender ring, Contender raw, Contender fio);
  }

  private void cold(int count, int length, boolean direct, Verdicts verdicts) throws Exception {
    try (Load load = Load.of(files, Load.Kind.COLD_READ, 4096, 1);
        Load limit =
            Load.of(files, Load.Kind.DIRECT_READ, Math.max(length, 4096), Math.min(count, 256))) {
      // The pages that small ranges lie in.
      limit.fioOptions = length < 4096 ? " --bssplit=4k/25:8k/75 --blockalign=4k" : "";
      Calls calls = vectored(count, length, direct);
      Contender ring = load.contender("RingRawLocalFileSystem", calls.on(ours.getRaw(), load));
      Contender raw = load.contender("RawLocalFileSystem", calls.on(stock.getRaw(), load));
      verdicts.give(ring, raw, Fio.race(harness, limit, List.of(ring, raw)));
    }
  }

  private void warm(String what, Calls calls) throws Exception {
    for (boolean checksums : List.of(false, true)) {
      if (harness.begin(
          "Hadoop: warm %s, %s checksums".formatted(what, checksums ? "with" : "without"))) {
        try (Load load = Load.of(files, Load.Kind.CACHED_READ, 4096, 1)) {
          writeChecksums(load);
          harness.atLeast("x Hadoop's", compare(load, checksums, calls), 0.95);
        }
      }
    }
  }

  private double compare(Load load, boolean checksums, Calls calls) throws Exception {
    Contender ring = load.contender("ours", calls.on(checksums ? ours : ours.getRaw(), load));
    Contender theirs =
        load.contender("Hadoop's", calls.on(checksums ? stock : stock.getRaw(), load));
    harness.race(11, Duration.ofMillis(100), List.of(ring, theirs));
    return ring.times(theirs);
  }

  private void writeChecksums(Load load) throws IOException {
    File sums = stock.pathToFile(stock.getChecksumFile(pathOf(load)));
    if (!sums.exists()) {
      sums.deleteOnExit();
      Path copy = pathOf(load).suffix("-copy");
      try (OutputStream out = stock.create(copy)) {
        Files.copy(load.path, out);
      }
      Files.move(stock.pathToFile(stock.getChecksumFile(copy)).toPath(), sums.toPath());
      stock.delete(copy, false);
    }
    DataFiles.warm(sums.toPath());
  }

  private static Path pathOf(Load load) {
    return new Path(load.path.toUri());
  }

  private static FSDataInputStream open(FileSystem system, Load load) throws IOException {
    return system.open(pathOf(load));
  }

  private static void checkWord(long word, long offset) throws IOException {
    if (word != DataFiles.wordAt(offset)) {
      throw new IOException("wrong bytes at offset " + offset);
    }
  }

  /** Buffers come from a pool, so that allocating them is not what is timed. */
  private static Calls vectored(int count, int length, boolean direct) {
    return (system, load) -> {
      Scatter scatter = new Scatter(load, count, length);
      IntFunction<ByteBuffer> fresh = direct ? ByteBuffer::allocateDirect : ByteBuffer::allocate;
      // With checksums, each range is widened to whole chunks, and its sums take a buffer too.
      List<ByteBuffer> pool =
          Stream.generate(() -> fresh.apply(length + 1024))
              .limit(system instanceof LocalFileSystem ? 2L * count : count)
              .toList();
      return nanos -> {
        try (FSDataInputStream in = open(system, load)) {
          return scatter.repeat(
              nanos,
              () -> {
                List<FileRange> ranges = apart(scatter.offsets, length);
                Iterator<ByteBuffer> free = pool.iterator();
                in.readVectored(
                    ranges,
                    size -> size <= length + 1024 ? free.next().slice(0, size) : fresh.apply(size));
                for (FileRange range : ranges) {
                  scatter.check(range.getData().get(), 0, range.getOffset());
                }
              });
        }
      };
    };
  }

  /** Sorts the ranges and leaves out the few that overlap another, which checksums do not allow. */
  private static List<FileRange> apart(long[] offsets, int length) {
    Arrays.sort(offsets);
    List<FileRange> ranges = new ArrayList<>(offsets.length);
    for (int i = 0; i < offsets.length; i++) {
      if (i == 0 || offsets[i] >= offsets[i - 1] + length) {
        ranges.add(FileRange.createFileRange(offsets[i], length));
      }
    }
    return ranges;
  }

  private static Calls positioned(int length) {
    byte[] bytes = new byte[length];
    return (system, load) ->
        nanos -> {
          Scatter scatter = new Scatter(load, 1, length);
          try (FSDataInputStream in = open(system, load)) {
            return scatter.repeat(
                nanos,
                () -> {
                  in.readFully(scatter.offsets[0], bytes);
                  scatter.check(ByteBuffer.wrap(bytes), 0, scatter.offsets[0]);
                });
          }
        };
  }

  private static Calls sequential(int length) {
    byte[] bytes = new byte[length];
    int callsInARow = 4 * MIB / length;
    return (system, load) ->
        nanos -> {
          Scatter scatter = new Scatter(load, 1, 4 * MIB);
          try (FSDataInputStream in = open(system, load)) {
            return scatter
                .repeat(
                    nanos,
                    () -> {
                      in.seek(scatter.offsets[0]);
                      for (int i = 0; i < callsInARow; i++) {
                        in.readFully(bytes);
                      }
                      checkWord(ByteBuffer.wrap(bytes).getLong(), in.getPos() - length);
                    })
                .times(callsInARow);
          }
        };
  }
}
