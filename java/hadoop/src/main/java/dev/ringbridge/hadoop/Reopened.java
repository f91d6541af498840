package dev.ringbridge.hadoop;

import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.channel.RingAsyncChannel;
import dev.ringbridge.channel.RingFileChannel;
import java.io.Closeable;
import java.io.EOFException;
import java.io.FileDescriptor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.CompletionHandler;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.apache.hadoop.fs.FileRange;
import org.jspecify.annotations.Nullable;

/** A stream's file as ringbridge has it open. The stream's lock guards it. */
final class Reopened implements Closeable {
  /** Copying fewer cached bytes takes less time than waking another thread to help. */
  private static final int MIN_SHARED_BYTES = 512 << 10;

  private final FileDescriptor descriptor;
  private final RingFile cached;
  private final RingFileChannel channel;
  private final RingAsyncChannel asynchronous;
  private @Nullable RingFile direct;

  Reopened(FileDescriptor descriptor, Path path) throws IOException {
    this.descriptor = descriptor;
    cached = RingFile.reopen(descriptor, path);
    channel = RingFileChannel.open(cached, RingOption.UNINTERRUPTIBLE);
    asynchronous = RingAsyncChannel.open(cached, RingOption.UNINTERRUPTIBLE);
  }

  Optional<Boolean> isCached(long offset, int length) {
    return cached.isCached(offset, Math.min(length, Long.MAX_VALUE - offset));
  }

  RingFile direct() throws IOException {
    if (direct == null) {
      direct = RingFile.reopen(descriptor, cached.path(), RingOption.PREFER_DIRECT);
    }
    return direct;
  }

  static long bytesOf(List<? extends FileRange> ranges) {
    long bytes = 0;
    for (FileRange range : ranges) {
      bytes += range.getLength();
    }
    return bytes;
  }

  /** Reads cached ranges before it returns, with whatever help the common pool has to spare. */
  void copyAll(
      List<FileRange> ranges, IntFunction<ByteBuffer> allocate, Consumer<ByteBuffer> release) {
    List<Runnable> copies = new ArrayList<>(ranges.size());
    try {
      for (FileRange range : ranges) {
        ByteBuffer buffer = ColdRead.bufferFor(range, allocate);
        range.setData(new CompletableFuture<>());
        copies.add(() -> copy(range, buffer, release));
      }
    } finally {
      // Even if the allocator has failed, each buffer that it gave reaches its range.
      (bytesOf(ranges) < MIN_SHARED_BYTES ? copies.stream() : copies.parallelStream())
          .forEach(Runnable::run);
    }
  }

  private void copy(FileRange range, ByteBuffer buffer, Consumer<ByteBuffer> release) {
    try {
      while (buffer.hasRemaining()) {
        if (channel.read(buffer, range.getOffset() + buffer.position()) < 0) {
          throw pastEnd(range);
        }
      }
      range.getData().complete(buffer.flip());
    } catch (IOException | RuntimeException | Error e) {
      ColdRead.fail(range.getData(), e, buffer, release);
    }
  }

  /** Starts to read a range through the page cache. */
  CompletableFuture<ByteBuffer> start(
      FileRange range, IntFunction<ByteBuffer> allocate, Consumer<ByteBuffer> release) {
    CompletableFuture<ByteBuffer> result = new CompletableFuture<>();
    new CompletionHandler<Integer, ByteBuffer>() {
      @Override
      public void completed(Integer count, ByteBuffer buffer) {
        if (count < 0) {
          failed(pastEnd(range), buffer);
        } else if (buffer.hasRemaining()) {
          try {
            asynchronous.read(buffer, range.getOffset() + buffer.position(), buffer, this);
          } catch (RuntimeException refused) {
            failed(refused, buffer);
          }
        } else {
          result.complete(buffer.flip());
        }
      }

      @Override
      public void failed(Throwable failure, ByteBuffer buffer) {
        ColdRead.fail(result, failure, buffer, release);
      }
    }.completed(0, ColdRead.bufferFor(range, allocate));
    return result;
  }

  private EOFException pastEnd(FileRange range) {
    return new EOFException(range + " passes the end of " + cached.path());
  }

  @Override
  public void close() throws IOException {
    try (cached;
        channel;
        asynchronous;
        RingFile other = direct) {}
  }
}
