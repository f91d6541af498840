package dev.ringbridge.benchmarks;

import static dev.ringbridge.benchmarks.Sweep.buffers;
import static dev.ringbridge.benchmarks.Sweep.check;
import static dev.ringbridge.benchmarks.Sweep.cleared;
import static dev.ringbridge.benchmarks.Sweep.offsetFor;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import com.sun.nio.file.ExtendedOpenOption;
import dev.ringbridge.Advice;
import dev.ringbridge.Errno;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.channel.Range;
import dev.ringbridge.channel.RangeBatch;
import dev.ringbridge.channel.RangeReader;
import dev.ringbridge.channel.RingInputStream;
import dev.ringbridge.channel.RingOutputStream;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.IntToLongFunction;

/** Range batches and streams. */
final class RangeSweep {
  private final Sweep sweep;

  RangeSweep(Sweep sweep) {
    this.sweep = sweep;
  }

  void run() throws Exception {
    for (int[] shape : new int[][] {{1, 7001}, {50, 37}, {50, 7001}, {5, 3_000_017}}) {
      batches(shape[0], shape[1]);
    }
    sweep.growth(
        "ranges: direct ranges in a batch",
        1000,
        count ->
            reading(
                List.of(sweep.keep(RingFile.open(sweep.uncached(), RingOption.DIRECT))),
                count,
                37,
                Sweep::offsetFor));
    sweep.growth(
        "ranges: files in a batch",
        300,
        count -> {
          List<RingFile> files = new ArrayList<>();
          while (files.size() < count) {
            files.add(sweep.keep(RingFile.open(sweep.file(104))));
          }
          return reading(files, count, 104, length -> 0);
        });
    for (int size : new int[] {37, 7001, 30_000_017}) {
      streams(size);
    }
    singleBytes();
  }

  private Sample.Work reading(
      List<RingFile> files, int count, int length, IntToLongFunction place) {
    RangeReader reader = sweep.keep(RangeReader.create(128 << 20));
    return () -> {
      List<Range> ranges = new ArrayList<>(count);
      for (int i = 0; i < count; i++) {
        ranges.add(Range.of(files.get(i % files.size()), place.applyAsLong(length), length));
      }
      try (RangeBatch batch = reader.read(ranges)) {
        batch.awaitAll();
        for (int i = 0; i < count; i++) {
          check(batch.get(i).position(length), ranges.get(i).offset());
        }
      }
    };
  }

  private void batches(int count, int length) throws Exception {
    for (boolean direct : List.of(false, true)) {
      Callable<Path> path = direct ? sweep::uncached : sweep::cached;
      OpenOption option = direct ? ExtendedOpenOption.DIRECT : READ;
      sweep.row(
          "ranges: %d %s of %,d bytes".formatted(count, direct ? "direct" : "cached", length),
          () ->
              reading(
                  List.of(sweep.keep(RingFile.open(path.call(), option))),
                  count,
                  length,
                  Sweep::offsetFor),
          () -> {
            FileChannel channel = sweep.keep(FileChannel.open(path.call(), option));
            // The JDK's direct reads must be widened by hand.
            int block = direct ? 4096 : 1;
            ByteBuffer[] buffers = buffers(count, length + 3 * block);
            Arrays.setAll(buffers, i -> buffers[i].alignedSlice(block));
            return () -> {
              for (ByteBuffer buffer : cleared(buffers)) {
                long offset = offsetFor(length);
                int skip = (int) (offset % block);
                channel.read(buffer.limit((skip + length + block - 1) & -block), offset - skip);
                check(buffer.getLong(skip), DataFiles.wordAt(offset));
              }
            };
          });
    }
  }

  private static InputStream input(Library library, Path path) throws IOException {
    return library == Library.OURS
        ? RingInputStream.open(path)
        : new BufferedInputStream(Files.newInputStream(path));
  }

  private static OutputStream output(Library library, Path path) throws IOException {
    return library == Library.OURS
        ? RingOutputStream.open(path)
        : new BufferedOutputStream(Files.newOutputStream(path));
  }

  /** A file that has been written, and that each operation finds in the cache or not. */
  private Callable<Path> source(int size, boolean cold) throws IOException {
    Path path = sweep.file(size);
    Ring ring = sweep.keep(Ring.open(2));
    RingFile file = sweep.keep(RingFile.open(path));
    ring.prepFsync(file, 0);
    ring.submitAndWait(1);
    return () -> {
      if (cold) {
        ring.drain((unused, result) -> Errno.check(result));
        ring.prepFadvise(file, Advice.DONT_NEED, 0, 0, 0);
        ring.submitAndWait(1);
      }
      return path;
    };
  }

  private void streams(int size) throws Exception {
    byte[] part = new byte[Math.min(size, 7001)];
    for (boolean cold : List.of(true, false)) {
      sweep.row(
          "stream: read a %s file of %,d bytes".formatted(cold ? "cold" : "cached", size),
          library -> {
            Callable<Path> source = source(size, cold);
            return () -> {
              long total = 0;
              try (InputStream in = input(library, source.call())) {
                for (int count = in.read(part); count >= 0; count = in.read(part)) {
                  total += count;
                }
              }
              check(total, size);
            };
          });
    }
    for (boolean durable : List.of(true, false)) {
      sweep.row(
          "stream: write %,d bytes %s".formatted(size, durable ? "durably" : "with no force"),
          library -> {
            Path path = sweep.name();
            return () -> {
              try (OutputStream out = output(library, path)) {
                for (int done = 0; done < size; done += part.length) {
                  out.write(part, 0, Math.min(part.length, size - done));
                }
              }
              if (durable) {
                try (FileChannel channel = FileChannel.open(path, WRITE)) {
                  channel.force(false);
                }
              }
              Files.delete(path);
            };
          });
    }
  }

  private void singleBytes() throws Exception {
    sweep.row(
        "stream: read a cold file byte by byte",
        library -> {
          Callable<Path> source = source(1_000_003, true);
          return () -> {
            long total = 0;
            try (InputStream in = input(library, source.call())) {
              while (in.read() >= 0) {
                total++;
              }
            }
            check(total, 1_000_003);
          };
        });
    sweep.row(
        "stream: write byte by byte",
        library -> {
          Path path = sweep.name();
          return () -> {
            try (OutputStream out = output(library, path)) {
              for (int i = 0; i < 1_000_003; i++) {
                out.write(i);
              }
            }
            Files.delete(path);
          };
        });
    sweep.row(
        "stream: skip through a cold file",
        library -> {
          Callable<Path> source = source(30_000_017, true);
          return () -> {
            try (InputStream in = input(library, source.call())) {
              for (long offset = 1_000_000; offset < 30_000_000; offset += 1_000_008) {
                in.skipNBytes(1_000_000);
                check(ByteBuffer.wrap(in.readNBytes(8)).getLong(), DataFiles.wordAt(offset));
              }
            }
          };
        });
  }
}
