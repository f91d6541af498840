package dev.ringbridge.benchmarks;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/**
 * Times one operation of ours beside the JDK's way to the same end. It also owns the row's files.
 */
final class Sweep {
  static final int[] SIZES = {37, 7001, 3_000_017};
  static final int FILE_BYTES = 32 << 20;

  /** Gets one side of a row ready, and gives its operation. */
  interface Side {
    Sample.Work prepare(Library library) throws Exception;
  }

  private final Harness harness;
  private final DataFiles files;
  private final Path scratch;
  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private final List<Path> warm = new ArrayList<>();
  private int names;

  Sweep(Harness harness, DataFiles files, Path scratch) {
    this.harness = harness;
    this.files = files;
    this.scratch = scratch;
  }

  /** Both sides run the same code, or choose by the library that they are given. */
  void row(String title, Side side) throws Exception {
    race(
        title,
        "x the JDK",
        0.95,
        "ours",
        () -> side.prepare(Library.OURS),
        "the JDK",
        () -> side.prepare(Library.JDK));
  }

  void row(String title, Callable<Sample.Work> ours, Callable<Sample.Work> jdks) throws Exception {
    row(title, library -> (library == Library.OURS ? ours : jdks).call());
  }

  /** Does so many of something, which is one operation whatever the count. */
  interface Counted {
    Sample.Work prepare(int count) throws Exception;
  }

  /** Ten times the count may miss the processor's caches, but must not cost twice as much each. */
  void growth(String title, int usual, Counted counted) throws Exception {
    int many = 10 * usual;
    Callable<Sample.Work> tenTimes =
        () -> {
          Sample.Work once = counted.prepare(usual);
          return () -> {
            for (int i = 0; i < 10; i++) {
              once.run();
            }
          };
        };
    race(
        title,
        "x ten of the smaller",
        0.5,
        "%,d".formatted(many),
        () -> counted.prepare(many),
        "ten times %,d".formatted(usual),
        tenTimes);
  }

  private void race(
      String title,
      String ratio,
      double target,
      String name,
      Callable<Sample.Work> work,
      String peerName,
      Callable<Sample.Work> peerWork)
      throws Exception {
    if (!harness.begin("Sweep, " + title)) {
      return;
    }
    Files.createDirectories(scratch);
    try {
      Contender first = contender(name, work.call());
      Contender second = contender(peerName, peerWork.call());
      harness.race(11, Duration.ofMillis(25), Duration.ofMillis(100), List.of(first, second));
      harness.atLeast(ratio, first.times(second), target);
    } finally {
      while (!open.isEmpty()) {
        open.pop().close();
      }
      warm.clear();
      DataFiles.deleteTree(scratch);
    }
  }

  private Contender contender(String name, Sample.Work work) {
    return new Contender(
        name,
        nanos -> {
          for (Path path : warm) {
            if (!DataFiles.isCached(path)) {
              DataFiles.warm(path);
            }
          }
          return Sample.of(() -> repeat(nanos, work));
        });
  }

  /** Reading the clock takes longer than the quickest operations, so they go in growing batches. */
  private static long repeat(long nanos, Sample.Work work) throws Exception {
    long done = 0;
    for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) {
      for (long last = done + done / 8; done <= last; done++) {
        work.run();
      }
    }
    return done;
  }

  /** Closes something when the row ends. */
  <T extends AutoCloseable> T keep(T closeable) {
    open.push(closeable);
    return closeable;
  }

  /** A file of {@link #FILE_BYTES} to read, which is kept in the page cache. */
  Path cached() throws IOException {
    Path path = files.get("sweep", FILE_BYTES);
    warm.add(path);
    return path;
  }

  /** A file of {@link #FILE_BYTES} or more that only direct reads touch. */
  Path uncached() throws IOException {
    return files.get("sweep-direct", 8L * FILE_BYTES);
  }

  /** A name that is free. */
  Path name() {
    return scratch.resolve("file-" + names++);
  }

  /** A new file, with the first bytes of those that {@link DataFiles} makes. */
  Path file(int length) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(length + Long.BYTES);
    while (bytes.position() < length) {
      bytes.putLong(DataFiles.wordAt(bytes.position()));
    }
    return Files.write(name(), Arrays.copyOf(bytes.array(), length));
  }

  /** A place for so many bytes, on a word of the file. */
  static long offsetFor(int length) {
    return ThreadLocalRandom.current().nextInt(FILE_BYTES - length) & -Long.BYTES;
  }

  /** Checks that a buffer is full, and starts with the word at an offset. */
  static void check(ByteBuffer filled, long offset) throws IOException {
    if (filled.hasRemaining() || filled.getLong(0) != DataFiles.wordAt(offset)) {
      throw new IOException("wrong bytes at offset " + offset);
    }
  }

  static void check(long count, long expected) throws IOException {
    if (count != expected) {
      throw new IOException("got " + count + " in place of " + expected);
    }
  }

  static ByteBuffer[] buffers(int count, int size) {
    return Stream.generate(() -> ByteBuffer.allocateDirect(size))
        .limit(count)
        .toArray(ByteBuffer[]::new);
  }

  static ByteBuffer[] cleared(ByteBuffer[] buffers) {
    for (ByteBuffer buffer : buffers) {
      buffer.clear();
    }
    return buffers;
  }
}
