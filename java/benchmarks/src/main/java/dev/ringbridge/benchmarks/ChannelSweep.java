package dev.ringbridge.benchmarks;

import static dev.ringbridge.benchmarks.Sweep.buffers;
import static dev.ringbridge.benchmarks.Sweep.check;
import static dev.ringbridge.benchmarks.Sweep.cleared;
import static dev.ringbridge.benchmarks.Sweep.offsetFor;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.ringbridge.RingOption;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Future;

/** Every operation of both channels. */
final class ChannelSweep {
  private final Sweep sweep;

  ChannelSweep(Sweep sweep) {
    this.sweep = sweep;
  }

  void run() throws Exception {
    for (int size : Sweep.SIZES) {
      transfers("%,d bytes on the heap".formatted(size), ByteBuffer.allocate(size));
      transfers("%,d bytes off the heap".formatted(size), ByteBuffer.allocateDirect(size));
      copies(size);
    }
    for (int count : new int[] {3, 1000}) {
      vectors(buffers(count, 104));
    }
    others();
    opening();
    crowds();
  }

  private FileChannel writable(Library library) throws IOException {
    return sweep.keep(library.open(sweep.file(Sweep.FILE_BYTES), READ, WRITE));
  }

  private void transfers(String what, ByteBuffer buffer) throws Exception {
    int size = buffer.capacity();
    sweep.row(
        "FileChannel: read " + what,
        library -> {
          FileChannel channel = sweep.keep(library.open(sweep.cached()));
          return () -> {
            long offset = offsetFor(size);
            channel.read(buffer.clear(), offset);
            check(buffer, offset);
          };
        });
    sweep.row(
        "FileChannel: write " + what,
        library -> {
          FileChannel channel = writable(library);
          return () -> check(channel.write(buffer.clear(), offsetFor(size)), size);
        });
    if (!buffer.isDirect()) {
      return;
    }
    sweep.row(
        "FileChannel: seek and read " + what,
        library -> {
          FileChannel channel = sweep.keep(library.open(sweep.cached()));
          return () -> {
            long offset = offsetFor(size);
            channel.position(offset).read(buffer.clear());
            check(buffer, offset);
          };
        });
    sweep.row(
        "FileChannel: append " + what,
        library -> {
          FileChannel channel = sweep.keep(library.open(sweep.file(0), APPEND));
          long[] written = {0};
          return () -> {
            written[0] += channel.write(buffer.clear());
            if (written[0] > 4 << 20) {
              written[0] = channel.truncate(0).size();
            }
          };
        });
    sweep.row(
        "asynchronous: read " + what,
        library -> {
          AsynchronousFileChannel channel = sweep.keep(library.openAsynchronous(sweep.cached()));
          return () -> {
            long offset = offsetFor(size);
            channel.read(buffer.clear(), offset).get();
            check(buffer, offset);
          };
        });
    sweep.row(
        "asynchronous: write " + what,
        library -> {
          AsynchronousFileChannel channel =
              sweep.keep(library.openAsynchronous(sweep.file(Sweep.FILE_BYTES), WRITE));
          return () -> check(channel.write(buffer.clear(), offsetFor(size)).get(), size);
        });
  }

  private void copies(int size) throws Exception {
    sweep.row(
        "FileChannel: transferTo a file, %,d bytes".formatted(size),
        library -> {
          FileChannel source = sweep.keep(library.open(sweep.cached()));
          FileChannel target = writable(library);
          return () -> check(source.transferTo(offsetFor(size), size, target.position(0)), size);
        });
    sweep.row(
        "FileChannel: transferFrom a file, %,d bytes".formatted(size),
        library -> {
          FileChannel source = sweep.keep(library.open(sweep.cached()));
          FileChannel target = writable(library);
          return () -> check(target.transferFrom(source.position(offsetFor(size)), 0, size), size);
        });
    sweep.row(
        "FileChannel: transferTo a stream, %,d bytes".formatted(size),
        library -> {
          FileChannel source = sweep.keep(library.open(sweep.cached()));
          WritableByteChannel target = Channels.newChannel(OutputStream.nullOutputStream());
          return () -> check(source.transferTo(offsetFor(size), size, target), size);
        });
  }

  private void vectors(ByteBuffer[] buffers) throws Exception {
    int size = buffers.length * buffers[0].capacity();
    sweep.row(
        "FileChannel: scatter into %,d buffers".formatted(buffers.length),
        library -> {
          FileChannel channel = sweep.keep(library.open(sweep.cached()));
          return () -> {
            long offset = offsetFor(size);
            check(channel.position(offset).read(cleared(buffers)), size);
            check(buffers[0], offset);
          };
        });
    sweep.row(
        "FileChannel: gather from %,d buffers".formatted(buffers.length),
        library -> {
          FileChannel channel = writable(library);
          return () -> check(channel.position(offsetFor(size)).write(cleared(buffers)), size);
        });
  }

  private interface Use {
    void on(FileChannel channel) throws Exception;
  }

  private void use(String what, Use use) throws Exception {
    sweep.row(
        "FileChannel: " + what,
        library -> {
          FileChannel channel = sweep.keep(library.open(sweep.file(7001), READ, WRITE));
          return () -> use.on(channel);
        });
  }

  private void others() throws Exception {
    ByteBuffer record = ByteBuffer.allocateDirect(37);
    use("size", channel -> check(channel.size(), 7001));
    use("position", channel -> check(channel.position(), 0));
    use(
        "grow and truncate",
        channel -> {
          channel.write(record.clear(), 7001);
          channel.truncate(7001);
        });
    use(
        "write and force",
        channel -> {
          channel.write(record.clear(), 100);
          channel.force(false);
        });
    use("lock", channel -> channel.lock().release());
    use("tryLock", channel -> Objects.requireNonNull(channel.tryLock()).release());
    use(
        "map",
        channel -> {
          MappedByteBuffer mapped = channel.map(FileChannel.MapMode.READ_ONLY, 0, 7001);
          check(mapped.getLong(0), DataFiles.wordAt(0));
          Mappings.unmap(mapped);
        });
    sweep.row(
        "asynchronous: lock",
        library -> {
          AsynchronousFileChannel channel =
              sweep.keep(library.openAsynchronous(sweep.file(7001), WRITE));
          return () -> channel.lock().get().release();
        });
  }

  private void opening() throws Exception {
    ByteBuffer buffer = ByteBuffer.allocate(7001);
    sweep.row(
        "FileChannel: open, read and close",
        library -> {
          Path path = sweep.file(7001);
          return () -> {
            try (FileChannel channel = library.open(path)) {
              channel.read(buffer.clear());
            }
            check(buffer, 0);
          };
        });
    sweep.row(
        "FileChannel: create, write, close and delete",
        library -> {
          Path path = sweep.name();
          return () -> {
            try (FileChannel channel = library.open(path, CREATE_NEW, WRITE)) {
              check(channel.write(buffer.clear()), 7001);
            }
            Files.delete(path);
          };
        });
    sweep.row(
        "asynchronous: open, read and close",
        library -> {
          Path path = sweep.file(7001);
          return () -> {
            try (AsynchronousFileChannel channel = library.openAsynchronous(path)) {
              channel.read(buffer.clear(), 0).get();
            }
            check(buffer, 0);
          };
        });
  }

  private void crowds() throws Exception {
    ByteBuffer buffer = ByteBuffer.allocateDirect(104);
    sweep.row(
        "FileChannel: read each of 5,000 open files",
        library -> {
          List<FileChannel> channels = new ArrayList<>();
          for (int i = 0; i < 5000; i++) {
            channels.add(sweep.keep(library.open(sweep.file(104))));
          }
          return () -> {
            for (FileChannel channel : channels) {
              channel.read(buffer.clear(), 0);
              check(buffer, 0);
            }
          };
        });
    sweep.row(
        "asynchronous: 10,000 cached reads at once",
        library -> atOnce(sweep.keep(library.openAsynchronous(sweep.cached())), 10_000));
    sweep.growth(
        "asynchronous: direct reads at once",
        1000,
        count ->
            atOnce(
                sweep.keep(Library.OURS.openAsynchronous(sweep.uncached(), RingOption.DIRECT)),
                count));
  }

  private static Sample.Work atOnce(AsynchronousFileChannel channel, int count) {
    ByteBuffer[] buffers = buffers(count, 104);
    return () -> {
      List<Future<Integer>> reads = new ArrayList<>(count);
      for (ByteBuffer buffer : buffers) {
        reads.add(channel.read(buffer.clear(), offsetFor(104)));
      }
      for (Future<Integer> read : reads) {
        check(read.get(), 104);
      }
    };
  }
}
