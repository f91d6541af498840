package dev.ringbridge.benchmarks;

import com.sun.nio.file.ExtendedOpenOption;
import dev.ringbridge.channel.RingInputStream;
import dev.ringbridge.channel.RingOutputStream;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/** Streams over cold files, beside the JDK's. An operation is a MiB, or for small files a file. */
final class StreamSuite {
  private static final int MIB = 1 << 20;
  private static final int CALL_BYTES = 64 << 10;
  private static final int SMALL_FILE_BYTES = 10 << 10;
  private static final int SMALL_FILES = 1000;
  private static final int WRITTEN_MIB = 512;

  private final Harness harness;
  private final DataFiles files;
  private final Path directory;

  StreamSuite(Harness harness, DataFiles files, Path directory) {
    this.harness = harness;
    this.files = files;
    this.directory = directory;
  }

  /** Moves the remaining bytes of the call's buffer, and returns their count. */
  private interface Calls extends Closeable {
    int call() throws IOException;
  }

  /**
   * One way to read or write a file through a buffer of its own. Closing a written file forces it.
   */
  private record Way(String name, ByteBuffer buffer, Opener opener) {
    interface Opener {
      Calls open(Path path, ByteBuffer buffer) throws IOException;
    }

    Calls open(Path path) throws IOException {
      return opener.open(path, buffer);
    }
  }

  void run() throws Exception {
    for (boolean write : new boolean[] {false, true}) {
      large(write, CALL_BYTES);
      large(write, 100);
      small(write);
    }
  }

  private void large(boolean write, int callBytes) throws Exception {
    if (!harness.begin(
        "stream: %s in calls of %,d bytes".formatted(write ? "writes" : "reads", callBytes))) {
      return;
    }
    try (Load cold = Load.of(files, Load.Kind.COLD_READ, 4096, 1);
        Load limit =
            Load.of(files, write ? Load.Kind.DIRECT_WRITE : Load.Kind.DIRECT_READ, MIB, 16)) {
      List<Contender> all = new ArrayList<>();
      for (Way way : ways(write, callBytes)) {
        all.add(
            write
                ? new Contender(way.name, nanos -> writeLarge(way))
                : cold.contender(way.name, nanos -> readLarge(way, cold.path, nanos)));
      }
      Contender ours = all.get(0);
      if (callBytes < CALL_BYTES) {
        harness.race(5, Duration.ofMillis(300), all);
        Contender best = Contender.fastest(all.stream().skip(1));
        harness.atLeast("x " + best.name, ours.times(best), 1);
      } else {
        Contender fio = Fio.race(harness, limit, all);
        Contender best = Contender.fastest(all.stream().skip(1));
        harness.either("x " + best.name, ours.times(best), 2, "x fio's best", ours.times(fio), 0.9);
      }
    }
  }

  private static Sample readLarge(Way way, Path path, long nanos) throws Exception {
    long size = Files.size(path);
    return Sample.of(
        () -> {
          long end = System.nanoTime() + nanos;
          long done = 0;
          try (Calls calls = way.open(path)) {
            while (done < size - 2 * MIB && System.nanoTime() < end) {
              for (long stop = done + MIB; done < stop; ) {
                int count = calls.call();
                if (done % Long.BYTES == 0 && way.buffer.getLong(0) != DataFiles.wordAt(done)) {
                  throw new IOException("wrong bytes at offset " + done);
                }
                done += count;
              }
            }
          }
          return done / MIB;
        });
  }

  private Sample writeLarge(Way way) throws Exception {
    Path path = directory.resolve("stream");
    try {
      return Sample.of(() -> write(way, path, (long) WRITTEN_MIB * MIB) / MIB);
    } finally {
      Files.deleteIfExists(path);
    }
  }

  private static long write(Way way, Path path, long bytes) throws IOException {
    long done = 0;
    try (Calls calls = way.open(path)) {
      while (done < bytes) {
        done += calls.call();
      }
    }
    Load.checkCount((int) Files.size(path), (int) done);
    return done;
  }

  private void small(boolean write) throws Exception {
    if (!harness.begin("stream: %s of 10 KiB files".formatted(write ? "writes" : "reads"))) {
      return;
    }
    Path folder = Files.createTempDirectory(directory, "small");
    List<Path> paths =
        IntStream.range(0, SMALL_FILES).mapToObj(i -> folder.resolve("file" + i)).toList();
    if (!write) {
      for (Path path : paths) {
        write(ways(true, 1024).get(1), path, SMALL_FILE_BYTES);
      }
    }
    List<Contender> all =
        ways(write, 1024).stream()
            .map(
                way ->
                    new Contender(
                        way.name, nanos -> write ? writeSmall(way, paths) : readSmall(way, paths)))
            .toList();
    harness.race(15, Duration.ZERO, all);
    Contender best = Contender.fastest(all.stream().skip(1));
    harness.atLeast("x " + best.name, all.get(0).times(best), 1);
    for (Path path : paths) {
      Files.deleteIfExists(path);
    }
    Files.delete(folder);
  }

  private static Sample readSmall(Way way, List<Path> paths) throws Exception {
    DataFiles.drop(paths);
    return Sample.of(
        () -> {
          for (Path path : paths) {
            int done = 0;
            try (Calls calls = way.open(path)) {
              for (int count = calls.call(); count > 0; count = calls.call()) {
                done += count;
              }
            }
            Load.checkCount(done, SMALL_FILE_BYTES);
          }
          return (long) paths.size();
        });
  }

  private static Sample writeSmall(Way way, List<Path> paths) throws Exception {
    for (Path path : paths) {
      Files.deleteIfExists(path);
    }
    return Sample.of(
        () -> {
          for (Path path : paths) {
            write(way, path, SMALL_FILE_BYTES);
          }
          return (long) paths.size();
        });
  }

  /** Ours, and then the JDK's. */
  private static List<Way> ways(boolean write, int callBytes) {
    byte[] bytes = new byte[callBytes];
    ThreadLocalRandom.current().nextBytes(bytes);
    ByteBuffer heap = ByteBuffer.wrap(bytes);
    List<Way> ways = new ArrayList<>();
    ways.add(
        new Way(
            write ? "RingOutputStream" : "RingInputStream",
            heap,
            write
                ? StreamSuite::ourOutput
                : (path, buffer) -> input(RingInputStream.open(path), buffer)));
    for (int size : new int[] {8 << 10, CALL_BYTES}) {
      String name =
          "%s of %d KiB"
              .formatted(write ? "BufferedOutputStream" : "BufferedInputStream", size >> 10);
      ways.add(
          new Way(
              name,
              heap,
              (path, buffer) ->
                  write
                      ? jdkOutput(path, size, buffer)
                      : input(new BufferedInputStream(Files.newInputStream(path), size), buffer)));
    }
    if (callBytes == CALL_BYTES) {
      ByteBuffer direct =
          ByteBuffer.allocateDirect(callBytes + 4096)
              .alignedSlice(4096)
              .limit(callBytes)
              .put(bytes);
      ways.add(
          new Way(
              "FileChannel",
              direct,
              (path, buffer) -> channel(write, path, buffer, StandardOpenOption.SPARSE)));
      ways.add(
          new Way(
              "FileChannel, direct",
              direct,
              (path, buffer) -> channel(write, path, buffer, ExtendedOpenOption.DIRECT)));
    }
    return ways;
  }

  private static Calls input(InputStream in, ByteBuffer buffer) {
    byte[] array = arrayOf(buffer);
    return calls(() -> in.read(array), in);
  }

  private static Calls ourOutput(Path path, ByteBuffer buffer) throws IOException {
    RingOutputStream out = RingOutputStream.open(path);
    return output(out, buffer, () -> out.force(false));
  }

  private static Calls jdkOutput(Path path, int size, ByteBuffer buffer) throws IOException {
    FileOutputStream file = new FileOutputStream(path.toFile());
    OutputStream out = new BufferedOutputStream(file, size);
    return output(
        out,
        buffer,
        () -> {
          out.flush();
          file.getChannel().force(false);
        });
  }

  private static Calls output(OutputStream out, ByteBuffer buffer, Closeable force) {
    byte[] array = arrayOf(buffer);
    return calls(
        () -> {
          out.write(array);
          return array.length;
        },
        () -> {
          try (out) {
            force.close();
          }
        });
  }

  private static Calls channel(boolean write, Path path, ByteBuffer buffer, OpenOption way)
      throws IOException {
    if (!write) {
      FileChannel in = FileChannel.open(path, way);
      return calls(() -> in.read(buffer.position(0)), in);
    }
    FileChannel out =
        FileChannel.open(path, way, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    return calls(
        () -> out.write(buffer.position(0)),
        () -> {
          try (out) {
            out.force(false);
          }
        });
  }

  @SuppressWarnings("ByteBufferBackingArray") // It wraps a whole array.
  private static byte[] arrayOf(ByteBuffer buffer) {
    return buffer.array();
  }

  private interface Call {
    int call() throws IOException;
  }

  private static Calls calls(Call call, Closeable end) {
    return new Calls() {
      @Override
      public int call() throws IOException {
        return call.call();
      }

      @Override
      public void close() throws IOException {
        end.close();
      }
    };
  }
}
