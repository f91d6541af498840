package dev.ringbridge;

import dev.ringbridge.internal.Arguments;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.MemoryBudget;
import dev.ringbridge.internal.PoolWaiters;
import dev.ringbridge.internal.Slabs;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Direct buffers of one size, aligned for direct I/O, which any threads and rings may share.
 *
 * <p>The buffers lie end to end in memory that starts on a page, and takes no room until it is
 * touched. So a size that is a multiple of 4,096 gives addresses that are too, with no padding.
 * Sizes that are no multiple of 512 are spaced at the next one, or the next power of two from 64.
 *
 * <p>A buffer comes at position 0 with its full limit, big-endian, holding whatever bytes it last
 * held. Once released, it and its slices are someone else's to use.
 *
 * <p>All pools share a budget: {@code -Dringbridge.maxMemory}, or else as much again as {@code
 * -XX:MaxDirectMemorySize}. A pool that is dropped without {@link #close} is reclaimed once none of
 * its buffers is reachable.
 */
public final class BufferPool implements AutoCloseable {
  /** Valid for as long as {@link #slabs} is reachable. */
  private final long handle;

  private final Slabs slabs;
  private final PoolWaiters waiters = new PoolWaiters();
  private final int bufferSize;
  private final int count;

  private BufferPool(int bufferSize, int count) {
    this.handle =
        MemoryBudget.get()
            .map((long) bufferSize * count, limit -> Bridge.poolCreate(bufferSize, count, limit));
    this.slabs = new Slabs(handle, bufferSize, count);
    this.bufferSize = bufferSize;
    this.count = count;
  }

  /**
   * Creates a pool.
   *
   * @param bufferSize the bytes in each buffer, from 1 to 1 GiB
   * @param count the number of buffers, from 1 to 67,108,864
   * @throws IllegalArgumentException if either is out of range
   * @throws OutOfMemoryError if the pool does not fit the budget
   */
  public static BufferPool create(int bufferSize, int count) {
    return new BufferPool(bufferSize, count);
  }

  /** Returns the capacity of each buffer. */
  public int bufferSize() {
    return bufferSize;
  }

  /** Returns the number of buffers, free or not. */
  public int count() {
    return count;
  }

  /**
   * Takes a free buffer.
   *
   * @throws IllegalStateException if there is none, or the pool is closed
   */
  public ByteBuffer acquire() {
    ByteBuffer buffer = tryAcquire();
    if (buffer == null) {
      throw new IllegalStateException(
          "all %d buffers of the pool are in use; release one, or call tryAcquire or acquire(Duration)"
              .formatted(count));
    }
    return buffer;
  }

  /**
   * Takes a free buffer, and parks until there is one.
   *
   * @throws TimeoutException if there is none in time
   * @throws IllegalStateException if the pool is closed, or closes meanwhile
   */
  public ByteBuffer acquire(Duration timeout) throws InterruptedException, TimeoutException {
    long nanos = Arguments.nanos(timeout);
    ByteBuffer buffer = tryAcquire();
    if (buffer == null) {
      buffer = waiters.await(this::tryAcquire, nanos);
    }
    if (buffer == null) {
      throw new TimeoutException(
          "all %d buffers of the pool stayed in use for %s".formatted(count, timeout));
    }
    return buffer;
  }

  /**
   * Takes a free buffer, or returns null if there is none.
   *
   * @throws IllegalStateException if the pool is closed
   */
  public @Nullable ByteBuffer tryAcquire() {
    try {
      int index = (int) Bridge.poolAcquire(handle);
      return index < 0 ? null : slabs.buffer(index).clear().order(ByteOrder.BIG_ENDIAN);
    } finally {
      Reference.reachabilityFence(slabs);
    }
  }

  /**
   * Gives a buffer back, also to a closed pool. If requests still use it, it becomes free when the
   * last of them is reaped.
   *
   * @throws IllegalArgumentException if this pool did not hand out that very object
   * @throws IllegalStateException if it has been released already
   */
  public void release(ByteBuffer buffer) {
    int index = slabs.indexOf(buffer);
    if (index < 0) {
      throw new IllegalArgumentException(
          "the buffer is not from this pool; release the object that acquire returned, not a slice"
              + " or duplicate");
    }
    try {
      Bridge.poolRelease(handle, index);
    } finally {
      Reference.reachabilityFence(slabs);
    }
    waiters.wakeOne();
  }

  /**
   * Returns the pool's memory and its share of the budget, once no unreaped request uses a buffer.
   * Buffers that are still held lose their bytes then, but stay safe to touch. It may be repeated.
   */
  @Override
  public void close() {
    try {
      Bridge.poolClose(handle);
    } finally {
      Reference.reachabilityFence(slabs);
    }
    waiters.wakeOne();
  }

  @Override
  public String toString() {
    return "BufferPool[" + count + " buffers of " + bufferSize + " bytes]";
  }
}
