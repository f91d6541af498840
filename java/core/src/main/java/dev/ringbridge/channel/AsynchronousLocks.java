package dev.ringbridge.channel;

import dev.ringbridge.internal.Dispatcher;
import java.io.IOException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** An asynchronous channel's locks. A thread of the dispatcher's waits for each that is taken. */
final class AsynchronousLocks {
  private record Region(long start, long end) {}

  private final AsynchronousFileChannel channel;
  private final ChannelFile file;

  /**
   * The JDK learns of a wait only once its thread has begun, which is too late to refuse an
   * overlap.
   */
  private final List<Region> awaited = new ArrayList<>();

  AsynchronousLocks(AsynchronousFileChannel channel, ChannelFile file) {
    this.channel = channel;
    this.file = file;
  }

  /**
   * Returns the lock if it is free. If not, and there is an {@code outcome}, that gets it later.
   */
  synchronized @Nullable FileLock tryLock(
      long position, long size, boolean shared, @Nullable Outcome<FileLock> outcome)
      throws IOException {
    Region region = new Region(position, size == 0 ? Long.MAX_VALUE : position + size);
    if (awaited.stream().anyMatch(other -> other.start < region.end && region.start < other.end)) {
      throw new OverlappingFileLockException();
    }
    FileLock held = file.jdk().tryLock(position, size, shared);
    if (held != null) {
      return new ChannelLock(channel, held);
    }
    if (outcome != null) {
      awaited.add(region);
      Dispatcher.execute(() -> await(region, size, shared, outcome));
    }
    return null;
  }

  private void await(Region region, long size, boolean shared, Outcome<FileLock> outcome) {
    FileLock lock = null;
    Exception failure = null;
    try {
      lock = new ChannelLock(channel, file.lock(region.start, size, shared));
    } catch (IOException | RuntimeException e) {
      failure = channel.isOpen() ? e : new AsynchronousCloseException();
    }
    synchronized (this) {
      awaited.remove(region);
    }
    outcome.end(lock, failure);
    Dispatcher.wake();
  }

  static void releaseUnwanted(FileLock lock) {
    try {
      lock.release();
    } catch (IOException closed) {
      // That has released it.
    }
  }
}
