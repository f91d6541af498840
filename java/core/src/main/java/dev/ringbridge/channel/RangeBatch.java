package dev.ringbridge.channel;

import dev.ringbridge.internal.Arguments;
import dev.ringbridge.internal.Bridge;
import java.io.EOFException;
import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Ranges that a {@link RangeReader} is reading, each known by its index. Any threads may share it.
 *
 * <p>The batch owns its ranges' memory. A range is held from when {@link #get}, {@link #next},
 * {@link #onEach} or {@link #awaitAll} reports it until it is {@linkplain #release released}, or
 * the batch is closed. After that its view shows other bytes. A batch must be closed, whatever
 * became of its ranges.
 *
 * <p>A range's own buffer is the batch's until one of those reports the range, or the batch is
 * closed. If it was filled, it has then been moved to its limit.
 */
public final class RangeBatch implements AutoCloseable {
  private static final long FOREVER = Long.MAX_VALUE;

  final RangeSources sources;

  private final RangeReader reader;
  private final long id;
  private final ReentrantLock closing = new ReentrantLock();
  private volatile boolean closed;

  RangeBatch(RangeReader reader, long id, RangeSources sources) {
    this.reader = reader;
    this.id = id;
    this.sources = sources;
  }

  /** Returns its ranges, each at its index. */
  public List<Range> ranges() {
    return sources.ranges;
  }

  /**
   * Waits for one range, and returns a new read-only, big-endian view of exactly its bytes. For a
   * range with a buffer of its own, it returns that buffer.
   *
   * @throws EOFException if the range passes the end of its file
   * @throws IOException if it could not be read. No other range fails for that, unless read with
   *     it.
   * @throws CancellationException if it was cancelled
   * @throws IllegalStateException if it has been released, or the batch is closed
   */
  public ByteBuffer get(int index) throws IOException, InterruptedException {
    return bytesOf(index, await(Objects.checkIndex(index, ranges().size()), FOREVER));
  }

  /** Does as {@link #get(int)}, but waits for no longer than {@code timeout}. */
  public ByteBuffer get(int index, Duration timeout)
      throws IOException, InterruptedException, TimeoutException {
    return bytesOf(index, await(Objects.checkIndex(index, ranges().size()), timeout));
  }

  /**
   * Waits for a range that no caller has been told of yet, and returns its index, or -1 if none is
   * left. {@link #get} then gives its bytes or its failure at once. Ranges that were released or
   * cancelled first are left out.
   */
  public int next() throws InterruptedException {
    return indexOf(await(Bridge.WANT_NEXT, FOREVER));
  }

  /** Does as {@link #next()}, but waits for no longer than {@code timeout}. */
  public int next(Duration timeout) throws InterruptedException, TimeoutException {
    return indexOf(await(Bridge.WANT_NEXT, timeout));
  }

  /**
   * Gives an action each index that {@link #next} would return, as it lands, and returns at once.
   * Actions run on the library's threads, may overlap and may block.
   *
   * @return a future that completes once no range is left, as after {@link #close}, and every
   *     action has returned. If any threw, it has the first exception.
   */
  public CompletableFuture<@Nullable Void> onEach(IntConsumer action) {
    return Landings.start(reader, this, Objects.requireNonNull(action, "action"));
  }

  /**
   * Waits until {@link #get} gives every range's bytes or failure at once.
   *
   * @throws IllegalStateException if the unreleased ranges do not fit the reader's memory together
   */
  public void awaitAll() throws InterruptedException {
    await(Bridge.WANT_ALL, FOREVER);
    giveBackAll();
  }

  /** Does as {@link #awaitAll()}, but waits for no longer than {@code timeout}. */
  public void awaitAll(Duration timeout) throws InterruptedException, TimeoutException {
    await(Bridge.WANT_ALL, timeout);
    giveBackAll();
  }

  /**
   * Gives a range's memory back, or if it has yet to be read, does without it. It may be repeated.
   */
  public void release(int index) {
    Bridge.rangesRelease(reader.handle, id, Objects.checkIndex(index, ranges().size()));
    reader.act();
  }

  /** Starts no more reads. Ranges that have been read, or are about to be, can still be had. */
  public void cancel() {
    Bridge.rangesCancel(reader.handle, id, false);
    reader.act();
  }

  /**
   * Releases every range, and waits until the kernel has let go of their memory. A caller that is
   * still waiting for one gets {@link IllegalStateException}. It may be repeated.
   */
  @Override
  public void close() {
    closing.lock();
    try {
      if (!closed) {
        closed = true;
        Bridge.rangesCancel(reader.handle, id, true);
        reader.act();
        sources.closeFiles();
        // Another thread may be about to start a read, and find its file closed.
        while (ask(Bridge.WANT_ALL, 0) == Bridge.ANSWER_WAIT) {
          reader.act();
          pause();
        }
        reader.forget(id);
        sources.close();
      }
    } finally {
      closing.unlock();
    }
  }

  private static void pause() {
    boolean interrupted = Thread.interrupted();
    LockSupport.parkNanos(50_000);
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private ByteBuffer bytesOf(int index, long answer) throws IOException {
    if (answer == Bridge.ANSWER_RELEASED) {
      throw new IllegalStateException("range " + index + " has been released");
    }
    Range range = ranges().get(index);
    sources.giveBack(index, answer >= 0);
    if (answer >= 0) {
      return range.buffer() != null ? range.buffer() : reader.memory.view(answer, range.length());
    }
    if (answer == Bridge.ANSWER_CANCELLED) {
      throw new CancellationException("the read of " + range + " was cancelled");
    }
    if (answer == Bridge.ANSWER_PAST_END) {
      throw new EOFException(
          "%s pass the end of the file, whose size is %d".formatted(range, sources.sizeFor(index)));
    }
    throw new IOException(
        "cannot read %s: %s".formatted(range, Bridge.errnoDescription((int) -answer)));
  }

  private int indexOf(long answer) {
    if (answer == Bridge.ANSWER_DONE) {
      return -1;
    }
    giveBackIfEnded((int) answer);
    return (int) answer;
  }

  private void giveBackAll() {
    for (int index = 0; index < ranges().size(); index++) {
      giveBackIfEnded(index);
    }
  }

  void giveBackIfEnded(int index) {
    if (sources.isLent(index)) {
      long answer = ask(index, 0);
      // A released range's read may still be in flight.
      if (answer != Bridge.ANSWER_RELEASED) {
        sources.giveBack(index, answer >= 0);
      }
    }
  }

  private long await(int want, Duration timeout) throws InterruptedException, TimeoutException {
    long answer = await(want, Arguments.nanos(timeout));
    if (answer == Bridge.ANSWER_WAIT) {
      throw new TimeoutException(
          "the read did not end within %s, with %d of the reader's %d bytes in use"
              .formatted(timeout, reader.usedBytes(), reader.maxBytes()));
    }
    return answer;
  }

  private long await(int want, long nanos) throws InterruptedException {
    long answer = ask(want, 0);
    if (answer == Bridge.ANSWER_WAIT) {
      answer = park(want, nanos);
    } else if (!reader.waiters.isEmpty()) {
      reader.act();
    }
    if (closed) {
      throw new IllegalStateException("the range batch is closed");
    }
    return answer;
  }

  private long park(int want, long nanos) throws InterruptedException {
    long ticket = reader.serial.incrementAndGet();
    long start = System.nanoTime();
    long answer = Bridge.ANSWER_WAIT;
    Thread thread = Thread.currentThread();
    reader.waiters.put(ticket, () -> LockSupport.unpark(thread));
    try {
      while (true) {
        answer = ask(want, ticket);
        reader.act();
        long left = nanos - (System.nanoTime() - start);
        if (answer != Bridge.ANSWER_WAIT || left <= 0) {
          return answer;
        }
        if (nanos == FOREVER) {
          LockSupport.park(this);
        } else {
          LockSupport.parkNanos(this, left);
        }
        if (Thread.interrupted()) {
          throw new InterruptedException();
        }
      }
    } finally {
      reader.waiters.remove(ticket);
      if (answer == Bridge.ANSWER_WAIT) {
        Bridge.rangesGiveUp(reader.handle, id, want, ticket);
        reader.act();
      }
    }
  }

  long ask(int want, long ticket) {
    try {
      return Bridge.rangesAsk(reader.handle, id, want, ticket);
    } finally {
      Reference.reachabilityFence(reader);
    }
  }

  @Override
  public String toString() {
    return "RangeBatch[" + ranges().size() + " ranges]";
  }
}
