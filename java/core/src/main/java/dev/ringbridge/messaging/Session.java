package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import java.net.InetSocketAddress;
import java.net.URI;
import org.jspecify.annotations.Nullable;

/**
 * One end of a conversation. Only its loop's thread may use it, except where a method says
 * otherwise. It is neither encrypted nor authenticated.
 *
 * <p>Each end grants the other <em>credits</em>. A request takes one until it is answered, and a
 * one-way message until its receiver releases it. Requests and one-way messages arrive in the order
 * in which they were sent. What is sent during one turn of the loop leaves together at its end.
 */
public abstract sealed class Session extends Endpoint implements AutoCloseable
    permits ClientSession, ServerSession {
  private final URI uri;
  volatile @Nullable InetSocketAddress peer;

  private volatile boolean open = true;
  private volatile boolean ended;
  private volatile @Nullable MessagingException failure;

  Session(EventLoop loop, URI uri) {
    super(loop);
    this.uri = uri;
  }

  /** Returns the URI that the client asked for. Any thread may call this. */
  public final URI uri() {
    return uri;
  }

  /**
   * Returns the other end's address, or null until a client has connected. Any thread may call
   * this.
   */
  public final @Nullable InetSocketAddress peer() {
    return peer;
  }

  /**
   * Returns false once this end has been told to close, or the session has ended. Any thread may
   * call this.
   */
  public final boolean isOpen() {
    return open;
  }

  /**
   * Returns whether the session has credit or, while it connects, room in its queue. After false,
   * {@link SessionHandler#onWritable} tells when it has, unless it closes first.
   */
  public final boolean isWritable() {
    return open && Bridge.sessionIsWritable(loop.enter(), startedId());
  }

  /**
   * Sends a message that has no answer, if the session {@link #isWritable}. The message then
   * returns to its pool. Nothing tells whether it arrived.
   *
   * @return false, and the message is still yours, if the session is not writable
   * @throws IllegalArgumentException if it is too large for the peer's pool
   * @throws IllegalStateException if the peer is a client that has no inbox
   */
  public final boolean trySend(Message message) {
    long handle = loop.enter();
    long outgoing = message.outgoing(loop);
    boolean sent = open && Bridge.messageSend(handle, startedId(), outgoing);
    if (sent) {
      message.freed();
    }
    return sent;
  }

  /**
   * Starts nothing more, lets the requests of both ends finish, and then ends the session. It
   * returns at once. Any thread may call it, any number of times.
   *
   * @see SessionOptions#withCloseTimeout
   */
  @Override
  public final void close() {
    open = false;
    later(() -> Bridge.sessionClose(loop.enter(), id));
  }

  /** Ends the session without waiting, which fails its requests. Any thread may call this. */
  public final void abort() {
    open = false;
    later(() -> Bridge.sessionAbort(loop.enter(), id, false, "the session was aborted"));
  }

  @Override
  public final String toString() {
    return getClass().getSimpleName() + "[" + uri + (peer == null ? "" : ", peer " + peer) + "]";
  }

  /** Its id, which a client gets now if the loop has yet to start it. */
  int startedId() {
    return id;
  }

  abstract void onMessage(Message message);

  abstract void onWritable();

  final boolean hasEnded() {
    return ended;
  }

  final void stopTakingWork() {
    open = false;
  }

  final void ended(@Nullable MessagingException failure) {
    this.failure = failure;
    open = false;
    ended = true;
  }

  /** Why it takes no more requests. */
  final MessagingException whyClosed() {
    MessagingException cause = failure;
    return cause != null
        ? cause
        : new MessagingException(MessagingException.Reason.CLOSED, "the session is closed");
  }

  /** Runs an action in order with calls from other threads, unless the session ends first. */
  final void later(Runnable action) {
    var unused =
        loop.post(
            () -> {
              if (!ended && startedId() >= 0) {
                action.run();
              }
            });
  }
}
