package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/**
 * Two buffers of a {@link MessagePool}: {@link #in} for what is received, and {@link #out} for what
 * is sent. A response arrives in its request's own message.
 *
 * <p>A message is yours from when {@link MessagePool#acquire} or a callback gives it to you until
 * you send or {@link #release} it, which only its loop's thread may do. Meanwhile any one thread at
 * a time may use its buffers. Afterwards they, and their slices, are someone else's.
 */
public final class Message {
  private static final ByteBuffer ZEROS = ByteBuffer.allocateDirect(16 << 10);

  // Storing a reference costs the collector's barrier, so the state of a trip has none.
  private static final int FREE = 0;
  private static final int HELD = 1;
  private static final int IN_FLIGHT = 2;
  private static final int GONE = 3;

  final MessagePool pool;
  final int id;

  private int state = FREE;
  private final ByteBuffer first;
  private final ByteBuffer second;
  private boolean swapped;

  // A buffer is set up when it is first asked for. Until then, these say what it holds.
  private boolean inIsSetUp;
  private boolean outIsSetUp;
  private int inLength;
  private int outLength;

  /** How far into each buffer there may be bytes of earlier messages. */
  private int inDirty;

  private int outDirty;

  private boolean isRequest;

  /** The session that it last came on as a request. */
  private @Nullable ServerSession requester;

  private boolean cancelled;
  private @Nullable Object attachment;

  /** Counts its trips through its pool. */
  private int uses;

  Message(MessagePool pool, int id, ByteBuffer in, ByteBuffer out) {
    this.pool = pool;
    this.id = id;
    first = in;
    second = out;
  }

  /**
   * Returns what was received, which starts out between position 0 and the limit, big-endian.
   *
   * @throws IllegalStateException if the message is not yours
   */
  public ByteBuffer in() {
    checkHeld();
    ByteBuffer in = swapped ? second : first;
    if (!inIsSetUp) {
      inIsSetUp = true;
      // A file request may have moved it since the message was released.
      inDirty = Math.max(inDirty, in.position());
      in.position(0).limit(inLength).order(ByteOrder.BIG_ENDIAN);
    }
    return in;
  }

  /**
   * Returns the buffer to write into. <em>The bytes before its position are sent</em>, so do not
   * flip it. It starts out empty and big-endian, and bytes that you skip are zeros. A request comes
   * back from its session with this buffer as it was.
   *
   * @throws IllegalStateException if the message is not yours
   */
  public ByteBuffer out() {
    checkHeld();
    if (!outIsSetUp) {
      setUpOut();
    }
    return outBuffer();
  }

  /**
   * Exchanges the two buffers, so that all that was received is what will be sent, with no copy. An
   * echo does this once; a proxy does it to pass a request on, and again to pass the response back.
   *
   * @return this message
   */
  public Message swap() {
    checkHeld();
    exchange();
    outLength = inLength;
    inLength = 0;
    return this;
  }

  /**
   * Returns the session that this request came on.
   *
   * @throws IllegalStateException if it is not a request that waits for your answer
   */
  public ServerSession session() {
    checkHeld();
    if (!isRequest || requester == null) {
      throw new IllegalStateException("the message did not come as a request");
    }
    return requester;
  }

  /** Returns whether the client of this request has cancelled it, or run out of time or gone. */
  public boolean isCancelled() {
    return cancelled || (isRequest && requester != null && requester.hasEnded());
  }

  /** Returns its number in its pool, which suits a file request's {@code userData}. */
  public int index() {
    return indexOf(id);
  }

  /** Keeps an object of yours with the message, until that returns to its pool. */
  public Message attach(@Nullable Object attachment) {
    checkHeld();
    this.attachment = attachment;
    return this;
  }

  /** Returns what was attached, or null. */
  public @Nullable Object attachment() {
    return attachment;
  }

  /**
   * Returns the message to its pool, as soon as no file request uses it. That gives the sender of a
   * one-way message its credit back, and fails a request that has had no answer. It does nothing
   * once the loop has closed.
   *
   * @throws IllegalStateException if the message is not yours, or this is not its loop's thread
   */
  public void release() {
    if (state != GONE) {
      pool.loop.claim();
      checkHeld();
      pool.loop.commands.add(
          Bridge.COMMAND_RELEASE, Bridge.outgoing(id, swapped, 0), Bridge.FOREVER);
      freed();
    }
  }

  @Override
  public String toString() {
    return "Message[" + index() + " of " + pool + "]";
  }

  static int indexOf(int id) {
    return id & ((1 << Bridge.MESSAGE_INDEX_BITS) - 1);
  }

  /** It leaves its pool, with so many bytes received. */
  Message taken(int length, @Nullable ServerSession requester) {
    isRequest = requester != null;
    if (isRequest && requester != this.requester) {
      this.requester = requester;
    }
    return returned(length);
  }

  /** It comes back from a session, with so many bytes received. */
  Message returned(int length) {
    state = HELD;
    inIsSetUp = false;
    inLength = length;
    inDirty = Math.max(inDirty, length);
    return this;
  }

  /** Checks that it can be sent on a loop, and describes it for native code. */
  long outgoing(EventLoop loop) {
    checkLoop(loop);
    checkHeld();
    if (outIsSetUp) {
      ByteBuffer out = outBuffer();
      outLength = out.position();
      noteWritten();
      if (outLength == 0 && out.limit() != 0 && out.limit() != out.capacity()) {
        throw new IllegalArgumentException(
            "the out buffer looks flipped, with position 0 and limit %d, but the bytes before its position are what is sent; do not flip it, or clear it to send nothing"
                .formatted(out.limit()));
      }
    }
    return Bridge.outgoing(id, swapped, outLength);
  }

  void checkLoop(EventLoop loop) {
    if (pool.loop != loop) {
      throw new IllegalArgumentException("the message is from a pool of another event loop");
    }
  }

  void started() {
    state = IN_FLIGHT;
  }

  boolean isInFlight() {
    return state == IN_FLIGHT;
  }

  /** Returns whether it is still that session's request. */
  boolean cancelledBy(ServerSession session) {
    boolean held = isRequest && requester == session;
    cancelled |= held;
    return held;
  }

  int uses() {
    return uses;
  }

  /** A callback has thrown. It ends a request that has been that one's since {@link #uses}. */
  void failIfStillHeld(int uses) {
    if (isStillHeld(uses) && isRequest) {
      // The exception's own words may not be fit for a client to see.
      session().fail(this, "the server's handler threw an exception");
    }
  }

  boolean isStillHeld(int uses) {
    return state == HELD && this.uses == uses;
  }

  void freed() {
    noteWritten();
    if (swapped) {
      exchange();
    }
    state = FREE;
    uses++;
    outIsSetUp = false;
    outLength = 0;
    cancelled = false;
    isRequest = false;
    if (attachment != null) {
      attachment = null;
    }
  }

  void gone() {
    state = GONE;
  }

  private void checkHeld() {
    if (state != HELD) {
      throw new IllegalStateException(
          switch (state) {
            case FREE -> "the message has been sent or released";
            case IN_FLIGHT ->
                "the message is a request in flight; wait for its callback, or cancel it";
            default -> "the message is of an event loop that has closed";
          });
    }
  }

  private ByteBuffer outBuffer() {
    return swapped ? first : second;
  }

  /** A buffer that has been flipped has bytes up to its limit. */
  private void noteWritten() {
    if (outIsSetUp) {
      ByteBuffer out = outBuffer();
      outDirty = Math.max(outDirty, out.limit() < out.capacity() ? out.limit() : out.position());
    }
  }

  private void exchange() {
    noteWritten();
    int wasOutDirty = outDirty;
    outDirty = inDirty;
    inDirty = wasOutDirty;
    swapped = !swapped;
    inIsSetUp = false;
    outIsSetUp = false;
  }

  /** Wipes what earlier messages left, so that none of it can reach the wire. */
  private void setUpOut() {
    ByteBuffer out = outBuffer();
    int dirty = Math.max(outDirty, out.position());
    out.clear().position(outLength).order(ByteOrder.BIG_ENDIAN);
    for (int start = outLength; start < dirty; start += ZEROS.capacity()) {
      out.put(start, ZEROS, 0, Math.min(dirty - start, ZEROS.capacity()));
    }
    outDirty = outLength;
    outIsSetUp = true;
  }
}
