package dev.ringbridge.benchmarks;

import com.sun.nio.file.ExtendedOpenOption;
import dev.ringbridge.BufferPool;
import dev.ringbridge.Errno;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;

/** Random reads or writes of one size, with the buffers and checks that every contender shares. */
final class Load implements AutoCloseable {
  enum Kind {
    DIRECT_READ,
    DIRECT_WRITE,
    CACHED_READ,
    CACHED_WRITE,
    /** Through the page cache, which has none of the file. */
    COLD_READ
  }

  private static final int CACHE_ATTEMPTS = 5;

  final Kind kind;
  final Path path;
  final int size;
  final int depth;

  /** One for each request in flight. */
  final ByteBuffer[] buffers;

  /** More for fio, each after a space. */
  String fioOptions = "";

  private final BufferPool pool;
  private final int blocks;

  Load(Kind kind, Path path, int size, int depth) throws IOException {
    this.kind = kind;
    this.path = path;
    this.size = size;
    this.depth = depth;
    blocks = (int) (Files.size(path) / size);
    // The JDK wants whole pages for O_DIRECT.
    pool = BufferPool.create((size + 4095) & -4096, depth);
    buffers = new ByteBuffer[depth];
    Arrays.setAll(buffers, i -> pool.acquire().limit(size));
    for (ByteBuffer buffer : buffers) {
      byte[] bytes = new byte[size];
      ThreadLocalRandom.current().nextBytes(bytes);
      buffer.put(bytes);
    }
  }

  /** A load on the usual file for its kind. */
  static Load of(DataFiles files, Kind kind, int size, int depth) throws IOException {
    Path path =
        switch (kind) {
          case DIRECT_READ, COLD_READ -> files.get("read", 4096L << 20);
          case DIRECT_WRITE -> files.get("write", 1 << 30);
          case CACHED_READ -> files.get("cached-" + (1 << 30), 1 << 30);
          // Small enough to stay dirty without the kernel holding writers back.
          case CACHED_WRITE -> files.get("cached-write", 64 << 20);
        };
    return new Load(kind, path, size, depth);
  }

  Load withHeapBuffers() {
    Arrays.setAll(buffers, i -> ByteBuffer.allocate(size).put(buffers[i].position(0)));
    return this;
  }

  Load withUnpooledBuffers() {
    Arrays.setAll(buffers, i -> ByteBuffer.allocateDirect(size));
    return this;
  }

  boolean isWrite() {
    return kind == Kind.DIRECT_WRITE || kind == Kind.CACHED_WRITE;
  }

  boolean isCached() {
    return kind == Kind.CACHED_READ || kind == Kind.CACHED_WRITE;
  }

  OpenOption[] openOptions() {
    return switch (kind) {
      case DIRECT_READ -> new OpenOption[] {StandardOpenOption.READ, ExtendedOpenOption.DIRECT};
      case DIRECT_WRITE -> new OpenOption[] {StandardOpenOption.WRITE, ExtendedOpenOption.DIRECT};
      case CACHED_READ, COLD_READ -> new OpenOption[] {StandardOpenOption.READ};
      case CACHED_WRITE -> new OpenOption[] {StandardOpenOption.WRITE};
    };
  }

  long nextOffset() {
    return (long) ThreadLocalRandom.current().nextInt(blocks) * size;
  }

  /** Checks a request's count and, for a read, its first word. */
  void check(int slot, long offset, int result) throws IOException {
    checkCount(result, size);
    if (!isWrite() && buffers[slot].getLong(0) != DataFiles.wordAt(offset)) {
      throw new IOException("wrong bytes at offset " + offset);
    }
  }

  static void checkCount(int result, int expected) throws IOException {
    if (Errno.check(result) != expected) {
      throw new IOException("moved " + result + " bytes of " + expected);
    }
  }

  /** A contender whose cached runs count only if the whole file was cached before and after. */
  Contender contender(String name, Contender.Run run) {
    if (kind == Kind.COLD_READ) {
      return new Contender(
          name,
          nanos -> {
            DataFiles.evict(path);
            Sample sample = run.run(nanos);
            DataFiles.evict(path);
            return sample;
          });
    }
    if (!isCached()) {
      return new Contender(name, run);
    }
    return new Contender(
        name,
        nanos -> {
          for (int attempt = 0; attempt < CACHE_ATTEMPTS; attempt++) {
            if (DataFiles.isCached(path)) {
              Sample sample = run.run(nanos);
              if (DataFiles.isCached(path)) {
                return sample;
              }
            }
            DataFiles.warm(path);
          }
          throw new IOException(path + " does not stay in the page cache");
        });
  }

  @Override
  public void close() {
    pool.close();
  }
}
