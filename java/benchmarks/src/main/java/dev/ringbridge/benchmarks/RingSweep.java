package dev.ringbridge.benchmarks;

import static dev.ringbridge.benchmarks.Sweep.buffers;
import static dev.ringbridge.benchmarks.Sweep.check;
import static dev.ringbridge.benchmarks.Sweep.cleared;
import static dev.ringbridge.benchmarks.Sweep.offsetFor;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.ringbridge.BufferPool;
import dev.ringbridge.PendingFile;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** Every kind of request on a ring, beside the blocking call that does the same, and pools. */
final class RingSweep {
  private static final int BATCH = 50;

  private final Sweep sweep;

  RingSweep(Sweep sweep) {
    this.sweep = sweep;
  }

  void run() throws Exception {
    for (int size : Sweep.SIZES) {
      transfers(buffers(size < 1 << 20 ? BATCH : 3, size));
    }
    vectors(buffers(1000, 104));
    files();
    pools();
    sweep.growth(
        "ring: cached reads at once",
        6000,
        count -> {
          RingFile file = sweep.keep(RingFile.open(sweep.cached()));
          return readingEach(Collections.nCopies(count, file));
        });
    sweep.growth(
        "ring: a read of each open file",
        500,
        count -> {
          List<RingFile> files = new ArrayList<>();
          while (files.size() < count) {
            files.add(sweep.keep(RingFile.open(sweep.file(104))));
          }
          return readingEach(files);
        });
  }

  private Ring ring() throws IOException {
    return sweep.keep(Ring.open(256));
  }

  private static void finish(Ring ring) throws IOException {
    ring.submitAndWait(Ring.MAX_REQUESTS);
    ring.drain((expected, result) -> check(result, expected));
  }

  private Sample.Work readingEach(List<RingFile> files) throws IOException {
    Ring ring = ring();
    ByteBuffer slab = ByteBuffer.allocateDirect(104 * files.size());
    return () -> {
      for (int i = 0; i < files.size(); i++) {
        ring.prepRead(files.get(i), slab, 104 * i, 104, 0, 104);
      }
      finish(ring);
    };
  }

  private void transfers(ByteBuffer[] buffers) throws Exception {
    int size = buffers[0].capacity();
    for (boolean write : List.of(false, true)) {
      Callable<Path> path = () -> write ? sweep.file(Sweep.FILE_BYTES) : sweep.cached();
      sweep.row(
          "ring: %d cached %s of %,d bytes"
              .formatted(buffers.length, write ? "writes" : "reads", size),
          () -> {
            RingFile file = sweep.keep(RingFile.open(path.call(), READ, WRITE));
            Ring ring = ring();
            return () -> {
              for (ByteBuffer buffer : cleared(buffers)) {
                long unused =
                    write
                        ? ring.prepWrite(file, buffer, offsetFor(size), size)
                        : ring.prepRead(file, buffer, offsetFor(size), size);
              }
              finish(ring);
            };
          },
          () -> {
            FileChannel channel = sweep.keep(FileChannel.open(path.call(), READ, WRITE));
            return () -> {
              for (ByteBuffer buffer : cleared(buffers)) {
                long offset = offsetFor(size);
                check(write ? channel.write(buffer, offset) : channel.read(buffer, offset), size);
              }
            };
          });
    }
  }

  private void vectors(ByteBuffer[] buffers) throws Exception {
    int size = buffers.length * buffers[0].capacity();
    sweep.row(
        "ring: scatter into %,d buffers".formatted(buffers.length),
        () -> {
          RingFile file = sweep.keep(RingFile.open(sweep.cached()));
          Ring ring = ring();
          return () -> {
            ring.prepReadv(file, cleared(buffers), offsetFor(size), size);
            finish(ring);
          };
        },
        () -> {
          FileChannel channel = sweep.keep(FileChannel.open(sweep.cached()));
          return () -> check(channel.position(offsetFor(size)).read(cleared(buffers)), size);
        });
  }

  private void files() throws Exception {
    ByteBuffer buffer = ByteBuffer.allocateDirect(7001);
    sweep.row(
        "ring: open, read and close",
        () -> {
          Path path = sweep.file(7001);
          Ring ring = ring();
          return () -> {
            try (RingFile file = RingFile.open(path)) {
              ring.prepRead(file, buffer.clear(), 0, 7001);
              finish(ring);
            }
          };
        },
        () -> {
          Path path = sweep.file(7001);
          return () -> {
            try (FileChannel channel = FileChannel.open(path)) {
              check(channel.read(buffer.clear()), 7001);
            }
          };
        });
    sweep.row(
        "ring: prepOpen and prepClose of " + BATCH,
        () -> {
          Path path = sweep.file(0);
          Ring ring = ring();
          return () -> {
            List<PendingFile> files =
                Stream.generate(() -> PendingFile.of(path)).limit(BATCH).toList();
            files.forEach(file -> ring.prepOpen(file, 0));
            finish(ring);
            for (PendingFile file : files) {
              ring.prepClose(file.get(), 0);
            }
            finish(ring);
          };
        },
        () -> {
          Path path = sweep.file(0);
          return () -> {
            for (int i = 0; i < BATCH; i++) {
              FileChannel.open(path).close();
            }
          };
        });
    sweep.row(
        "ring: install a file durably, and delete it",
        () -> {
          Path draft = sweep.name();
          Path installed = sweep.name();
          Ring ring = ring();
          return () -> {
            try (RingFile file = RingFile.open(draft, CREATE_NEW, WRITE)) {
              ring.chain(
                  () -> {
                    ring.prepWrite(file, buffer.clear(), 0, 7001);
                    ring.prepFsync(file, 0);
                    ring.prepRename(draft, installed, 0);
                    ring.prepSyncDirectory(draft.resolveSibling(""), 0);
                    ring.prepDelete(installed, 0);
                  });
              finish(ring);
            }
          };
        },
        () -> {
          Path draft = sweep.name();
          Path installed = sweep.name();
          return () -> {
            try (FileChannel file = FileChannel.open(draft, CREATE_NEW, WRITE);
                FileChannel directory = FileChannel.open(draft.resolveSibling(""))) {
              check(file.write(buffer.clear()), 7001);
              file.force(true);
              Files.move(draft, installed, StandardCopyOption.ATOMIC_MOVE);
              directory.force(true);
              Files.delete(installed);
            }
          };
        });
  }

  private void pools() throws Exception {
    sweep.row(
        "pool: create, fill and close 300 buffers of 7,001 bytes",
        () ->
            () -> {
              try (BufferPool pool = BufferPool.create(7001, 300)) {
                for (int i = 0; i < 300; i++) {
                  pool.acquire().put(0, (byte) 1).put(7000, (byte) 1);
                }
              }
            },
        () ->
            () -> {
              for (ByteBuffer buffer : buffers(300, 7001)) {
                Mappings.unmap(buffer.put(0, (byte) 1).put(7000, (byte) 1));
              }
            });
    sweep.growth(
        "pool: acquire and release every buffer",
        100_000,
        count -> {
          BufferPool pool = sweep.keep(BufferPool.create(64, count));
          ByteBuffer[] held = new ByteBuffer[count];
          return () -> {
            Arrays.setAll(held, i -> pool.acquire());
            Arrays.stream(held).forEach(pool::release);
          };
        });
  }
}
