package dev.ringbridge.messaging;

import dev.ringbridge.BufferPool;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.MemoryBudget;
import dev.ringbridge.internal.Slabs;
import java.lang.ref.Reference;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Messages of one size, for the sessions of one loop. Any thread may create or close a pool, and
 * only the loop's may otherwise use it.
 *
 * <p>The buffers are aligned as a {@link BufferPool}'s are, count against the same budget, and take
 * no room until they are touched. So a file can be read with direct I/O straight into a response.
 */
public final class MessagePool implements AutoCloseable {
  static final int MAX_BYTES = 1 << 30;
  private static final int MAX_COUNT = 1 << Bridge.MESSAGE_INDEX_BITS;

  final EventLoop loop;

  private final Half in;
  private final Half out;

  /** Each is made on first use. */
  private final @Nullable Message[] messages;

  /** The pool's id in its loop, or -1 until that first uses it. */
  private int id = -1;

  private final AtomicBoolean closed = new AtomicBoolean();

  /** The loop has acted on its close. */
  private boolean retired;

  /** The buffers behind one half of every message. The handle is valid while they are reachable. */
  private record Half(long handle, Slabs slabs, int bytes) {
    static Half create(int bytes, int count) {
      int size = Math.max(bytes, 1);
      long handle =
          MemoryBudget.get()
              .map((long) size * count, limit -> Bridge.poolCreate(size, count, limit));
      return new Half(handle, new Slabs(handle, bytes, count), bytes);
    }

    void close() {
      try {
        Bridge.poolClose(handle);
      } finally {
        Reference.reachabilityFence(slabs);
      }
    }
  }

  private MessagePool(EventLoop loop, int inBytes, int outBytes, int count) {
    this.loop = loop;
    messages = new Message[count];
    in = Half.create(inBytes, count);
    try {
      out = Half.create(outBytes, count);
    } catch (OutOfMemoryError e) {
      in.close();
      throw e;
    }
  }

  /**
   * Creates a pool.
   *
   * @param inBytes the capacity of each {@link Message#in}, up to 1 GiB
   * @param outBytes the capacity of each {@link Message#out}, up to 1 GiB
   * @param count the number of messages, from 1 to 1,048,576
   * @throws IllegalArgumentException if any is out of range
   * @throws OutOfMemoryError if the pool does not fit the budget
   */
  public static MessagePool create(EventLoop loop, int inBytes, int outBytes, int count) {
    checkRange("inBytes", inBytes, 0, MAX_BYTES);
    checkRange("outBytes", outBytes, 0, MAX_BYTES);
    checkRange("count", count, 1, MAX_COUNT);
    return new MessagePool(Objects.requireNonNull(loop, "loop"), inBytes, outBytes, count);
  }

  /** Returns the number of messages, free or not. */
  public int count() {
    return messages.length;
  }

  /** Returns the number of free messages, which is 0 once the pool is closed. */
  public int available() {
    return closed.get() ? 0 : (int) Bridge.messagesAvailable(loop.enter(), id());
  }

  /**
   * Takes a free message.
   *
   * @throws IllegalStateException if there is none, or the pool is closed
   */
  public Message acquire() {
    Message message = tryAcquire();
    if (message == null) {
      throw new IllegalStateException(
          "all %d messages of the pool are in use; release one, or call tryAcquire"
              .formatted(count()));
    }
    return message;
  }

  /**
   * Takes a free message, or returns null if there is none.
   *
   * @throws IllegalStateException if the pool is closed
   */
  public @Nullable Message tryAcquire() {
    int index = (int) Bridge.messageAcquire(loop.claim(), openId());
    if (index < 0) {
      index = (int) Bridge.messageAcquire(loop.enter(), id);
    }
    return index < 0 ? null : message(index).taken(0, null);
  }

  /**
   * Returns the message that has a given {@link Message#index}, such as when a file request for it
   * completes. That does not make it yours.
   */
  public Message get(int index) {
    loop.claim();
    if (id < 0) {
      openId();
    }
    return message(index);
  }

  /**
   * Refuses to give out more messages, except to sessions that already receive into it. Its memory
   * is returned once those have closed and every message is free, or when the loop closes.
   */
  @Override
  public void close() {
    if (!closed.getAndSet(true) && !loop.post(this::retire) && id < 0) {
      discard();
    }
  }

  @Override
  public String toString() {
    return "MessagePool[%d messages, %d bytes in, %d out]".formatted(count(), in.bytes, out.bytes);
  }

  /** Checks that a session of the given loop may be given the pool. */
  void checkUsableBy(EventLoop user) {
    if (user != loop) {
      throw new IllegalArgumentException("the pool is of another event loop than the session");
    }
    checkOpen();
  }

  /** On the loop's thread. */
  int openId() {
    checkOpen();
    return id();
  }

  Message message(int index) {
    Message message = messages[index];
    return message != null ? message : make(index);
  }

  /** The loop has closed. */
  void gone() {
    closed.set(true);
    Stream.of(messages).filter(Objects::nonNull).forEach(Message::gone);
  }

  private Message make(int index) {
    int messageId = id << Bridge.MESSAGE_INDEX_BITS | index;
    Message message = new Message(this, messageId, in.slabs.buffer(index), out.slabs.buffer(index));
    messages[index] = message;
    return message;
  }

  /** As {@link #openId}, for what was set up before the pool was closed. */
  int id() {
    if (retired) {
      checkOpen();
    }
    if (id < 0) {
      try {
        id =
            (int)
                Bridge.messagesAdd(
                    loop.enter(), in.handle, in.bytes, out.handle, out.bytes, count());
      } finally {
        Reference.reachabilityFence(this);
      }
      loop.router.add(id, this);
    }
    return id;
  }

  private void retire() {
    retired = true;
    if (id < 0) {
      discard();
    } else {
      Bridge.messagesClose(loop.enter(), id);
    }
  }

  private void discard() {
    in.close();
    out.close();
  }

  private void checkOpen() {
    if (closed.get()) {
      throw new IllegalStateException("the message pool is closed");
    }
  }

  private static void checkRange(String name, int value, int least, int most) {
    if (value < least || value > most) {
      throw new IllegalArgumentException(
          "%s %d is not between %d and %d".formatted(name, value, least, most));
    }
  }
}
