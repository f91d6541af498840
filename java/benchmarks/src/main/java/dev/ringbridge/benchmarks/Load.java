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
    CACHED_READ
  }

  private static final int CACHE_ATTEMPTS = 5;

  final Kind kind;
  final Path path;
  final int size;
  final int depth;

  /** One for each request in flight. */
  final ByteBuffer[] buffers;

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
      while (buffer.hasRemaining()) {
        buffer.putLong(ThreadLocalRandom.current().nextLong());
      }
    }
  }

  Load withUnpooledBuffers() {
    Arrays.setAll(buffers, i -> ByteBuffer.allocateDirect(size));
    return this;
  }

  boolean isWrite() {
    return kind == Kind.DIRECT_WRITE;
  }

  OpenOption[] openOptions() {
    return switch (kind) {
      case DIRECT_READ -> new OpenOption[] {StandardOpenOption.READ, ExtendedOpenOption.DIRECT};
      case DIRECT_WRITE -> new OpenOption[] {StandardOpenOption.WRITE, ExtendedOpenOption.DIRECT};
      case CACHED_READ -> new OpenOption[] {StandardOpenOption.READ};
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
    if (kind != Kind.CACHED_READ) {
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
