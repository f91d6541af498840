package dev.ringbridge.benchmarks;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.ringbridge.Advice;
import dev.ringbridge.BufferPool;
import dev.ringbridge.Errno;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Files in which each eight bytes follow from their offset, so that any read can be checked. */
final class DataFiles implements Closeable {
  private static final int CHUNK_BYTES = 1 << 20;

  private final Path directory;
  private final Set<Path> made = new HashSet<>();

  DataFiles(Path directory) {
    this.directory = directory;
  }

  static long wordAt(long offset) {
    long mixed = (offset + 1) * 0x9e3779b97f4a7c15L;
    mixed = (mixed ^ mixed >>> 30) * 0xbf58476d1ce4e5b9L;
    return mixed ^ mixed >>> 27;
  }

  /** Returns a file, which is written past the page cache when it is first asked for. */
  Path get(String name, long size) throws IOException {
    Path path = directory.resolve(name);
    if (made.add(path)) {
      try (RingFile file =
              RingFile.open(path, CREATE, TRUNCATE_EXISTING, WRITE, RingOption.DIRECT);
          BufferPool pool = BufferPool.create(CHUNK_BYTES, 1);
          Ring ring = Ring.open(1)) {
        ByteBuffer chunk = pool.acquire();
        for (long offset = 0; offset < size; offset += CHUNK_BYTES) {
          for (chunk.clear(); chunk.hasRemaining(); ) {
            chunk.putLong(wordAt(offset + chunk.position()));
          }
          ring.prepWrite(file, chunk.flip(), offset, 0);
          ring.submitAndWait(1);
          ring.drain((unused, result) -> Load.checkCount(result, CHUNK_BYTES));
        }
        ring.prepFsync(file, 0);
      }
    }
    return path;
  }

  /** Whether {@code mincore} finds every page of the file in the cache. */
  static boolean isCached(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path)) {
      return channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size()).isLoaded();
    }
  }

  /** Drops the file from the cache, and checks a sample of its pages with {@code mincore}. */
  static void evict(Path path) throws IOException {
    drop(List.of(path));
    try (FileChannel channel = FileChannel.open(path)) {
      MappedByteBuffer start =
          channel.map(FileChannel.MapMode.READ_ONLY, 0, Math.min(CHUNK_BYTES, channel.size()));
      for (int page = 0; page < start.capacity(); page += 4096) {
        if (start.slice(page, 1).isLoaded()) {
          throw new IOException(path + " does not leave the page cache");
        }
      }
    }
  }

  static void drop(List<Path> paths) throws IOException {
    try (Ring ring = Ring.open(2)) {
      for (Path path : paths) {
        try (RingFile file = RingFile.open(path)) {
          ring.prepFadvise(file, Advice.DONT_NEED, 0, 0, 0);
          ring.submitAndWait(1);
          ring.drain((unused, result) -> Errno.check(result));
        }
      }
    }
  }

  static void warm(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path)) {
      ByteBuffer chunk = ByteBuffer.allocateDirect(CHUNK_BYTES);
      while (channel.read(chunk.clear()) > 0) {}
    }
  }

  @Override
  public void close() throws IOException {
    for (Path path : made) {
      Files.deleteIfExists(path);
    }
  }

  /** Deletes a directory and all that is in it, if it exists. */
  static void deleteTree(Path root) throws IOException {
    if (Files.exists(root)) {
      try (Stream<Path> all = Files.walk(root)) {
        for (Path path : all.sorted(Comparator.reverseOrder()).toList()) {
          Files.delete(path);
        }
      }
    }
  }
}
