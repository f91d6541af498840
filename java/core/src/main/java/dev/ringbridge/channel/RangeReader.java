package dev.ringbridge.channel;

import dev.ringbridge.BufferPool;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.MemoryBudget;
import java.io.IOException;
import java.lang.ref.Reference;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Reads batches of ranges into bounded memory, for any threads.
 *
 * <pre>{@code
 * try (RangeBatch batch = reader.read(ranges)) {
 *   for (int i = batch.next(); i >= 0; i = batch.next()) {
 *     compute(batch.get(i));
 *     batch.release(i);
 *   }
 * }
 * }</pre>
 *
 * <p>Ranges may be unsorted, overlapping or empty, and lie in several files. Neighbours are read as
 * one, and long ones in parts. What does not fit the memory is read as earlier ranges are released.
 * A caller waits for memory only while it is taken up by ranges that callers hold.
 */
public final class RangeReader implements AutoCloseable {
  private static final long MAX_BYTES = 1L << 40;

  private static final int MAX_RANGES = 1 << 20;

  private static final long MAX_COPY_BYTES = 1 << 20;

  /** Valid for as long as {@link #memory} is reachable. */
  final long handle;

  final RangeMemory memory;

  /** Numbers the batches and the waits, in the order in which they are served. */
  final AtomicLong serial = new AtomicLong();

  /** What wakes each caller that waits, by ticket. None blocks. */
  final Map<Long, Runnable> waiters = new ConcurrentHashMap<>();

  private final long maxBytes;
  private final Map<Long, RangeBatch> batches = new ConcurrentHashMap<>();

  /** Shared while a batch is being added. */
  private final ReadWriteLock closing = new ReentrantReadWriteLock();

  private boolean closed;

  private RangeReader(long maxBytes) {
    this.maxBytes = maxBytes;
    handle = MemoryBudget.get().map(maxBytes, limit -> Bridge.rangesCreate(maxBytes, limit));
    memory = new RangeMemory(handle, maxBytes);
  }

  /**
   * Creates a reader. Its memory counts against the budget of {@link BufferPool}s, and takes no
   * room until it is used. A range needs its length, and up to two blocks more, which as a rule are
   * of 4 KiB.
   *
   * @param maxBytes the memory for all its ranges, from 1 byte to 1 TiB
   * @throws OutOfMemoryError if that does not fit the budget
   */
  public static RangeReader create(long maxBytes) {
    if (maxBytes < 1 || maxBytes > MAX_BYTES) {
      throw new IllegalArgumentException(
          "maxBytes %d is not between 1 and %d".formatted(maxBytes, MAX_BYTES));
    }
    return new RangeReader(maxBytes);
  }

  /**
   * Starts to read ranges that are needed now. The batch knows each by its index in the list, and
   * keeps their files open until it is closed.
   *
   * @throws IllegalArgumentException if a range alone needs more memory than the reader has, or
   *     there are over 1,048,576
   * @throws IllegalStateException if the reader or a file is closed, or a file is not readable
   */
  public RangeBatch read(List<Range> ranges) throws IOException {
    return submit(ranges, false);
  }

  /**
   * Starts to read ranges that may be needed soon, as {@link #read} does. They yield to other
   * batches for memory, and to all other work at the device, until a caller waits for them.
   */
  public RangeBatch prefetch(List<Range> ranges) throws IOException {
    return submit(ranges, true);
  }

  private RangeBatch submit(List<Range> ranges, boolean prefetch) throws IOException {
    if (ranges.size() > MAX_RANGES) {
      throw new IllegalArgumentException(
          "%d ranges are more than the %d that one batch takes"
              .formatted(ranges.size(), MAX_RANGES));
    }
    long id = serial.incrementAndGet();
    RangeBatch batch = new RangeBatch(this, id, new RangeSources(List.copyOf(ranges), prefetch));
    closing.readLock().lock();
    try {
      if (closed) {
        throw new IllegalStateException("the range reader is closed");
      }
      batches.put(id, batch);
      Bridge.rangesSubmit(
          handle, id, prefetch, batch.sources.describeFiles(), batch.sources.describeRanges());
    } catch (RuntimeException | Error refused) {
      batches.remove(id);
      batch.sources.close();
      throw refused;
    } finally {
      closing.readLock().unlock();
    }
    act(MAX_COPY_BYTES);
    return batch;
  }

  /** Returns the memory that it was created with. */
  public long maxBytes() {
    return maxBytes;
  }

  /**
   * Returns how much of that is taken by ranges that are being read, or have yet to be released.
   */
  public long usedBytes() {
    try {
      return Bridge.rangesUsed(handle);
    } finally {
      Reference.reachabilityFence(memory);
    }
  }

  /** Starts the reads and wakes the callers that native code asks for. It never blocks. */
  void act() {
    act(0);
  }

  /** The first so many bytes may be copied from the page cache by this thread. */
  private void act(long copyBytes) {
    try {
      for (long[] actions = Bridge.rangesActions(handle);
          actions != null;
          actions = Bridge.rangesActions(handle)) {
        for (int at = 0; at < actions.length; at += RangeRead.NUMBERS) {
          if (actions[at] == Bridge.ACTION_WAKE) {
            waiters.getOrDefault(actions[at + 1], () -> {}).run();
          } else {
            copyBytes -= RangeRead.start(this, actions, at, copyBytes > 0);
          }
        }
      }
    } finally {
      Reference.reachabilityFence(memory);
    }
  }

  /** A batch outlives its reads. */
  RangeSources sourcesOf(long id) {
    return Objects.requireNonNull(batches.get(id)).sources;
  }

  void forget(long id) {
    Bridge.rangesRemove(handle, id);
    batches.remove(id);
    act();
  }

  /**
   * Closes every batch, and returns the memory. Views that are still held lose their bytes, but
   * stay safe to touch. It may be repeated.
   */
  @Override
  public void close() {
    closing.writeLock().lock();
    try {
      closed = true;
      batches.values().forEach(RangeBatch::close);
      Bridge.rangesDiscard(handle);
    } finally {
      closing.writeLock().unlock();
      Reference.reachabilityFence(memory);
    }
  }

  @Override
  public String toString() {
    return "RangeReader[" + maxBytes + " bytes]";
  }
}
