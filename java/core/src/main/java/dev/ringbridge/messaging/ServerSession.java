package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The server's end of a session, which answers requests now or later, in any order. */
public final class ServerSession extends Session {
  /** What a server does with a session's events. */
  @FunctionalInterface
  public interface Handler extends SessionHandler<ServerSession> {
    /**
     * A request has come. It is yours until you {@link #respond} or {@link #fail}, even if the
     * session closes. If this throws while you have it, it is failed and is yours no longer.
     */
    void onRequest(ServerSession session, Message request);

    /**
     * The client no longer wants the answer to a request that you have. It must still be answered
     * or released, and holds its credit until then.
     */
    default void onCancel(ServerSession session, Message request) {}
  }

  private final Handler handler;

  ServerSession(EventLoop loop, URI uri, InetSocketAddress peer, Handler handler) {
    super(loop, uri);
    this.peer = peer;
    this.handler = handler;
  }

  /**
   * Answers a request with its {@link Message#out}, and returns the message to its pool. If the
   * client has cancelled or gone, nothing is sent. From another thread, do this in {@link
   * EventLoop#execute}. If a file request is still using those bytes, the client gets an error.
   *
   * @throws IllegalStateException if the message is not yours
   * @throws IllegalArgumentException if it came on another session
   */
  public void respond(Message request) {
    loop.claim();
    checkMine(request);
    loop.commands.add(Bridge.COMMAND_RESPOND, request.outgoing(loop), Bridge.FOREVER);
    request.freed();
  }

  /** As {@link #respond}, with an error. The first 4,096 bytes of the reason reach the client. */
  public void fail(Message request, String reason) {
    long handle = loop.enter();
    checkMine(request);
    Bridge.messageFail(handle, request.id, Objects.requireNonNull(reason, "reason"));
    request.freed();
  }

  void onRequest(Message request) {
    int uses = request.uses();
    try {
      handler.onRequest(this, request);
    } catch (Throwable thrown) {
      request.failIfStillHeld(uses);
      throw thrown;
    }
  }

  void onCancel(Message request) {
    if (request.cancelledBy(this)) {
      handler.onCancel(this, request);
    }
  }

  @Override
  void onMessage(Message message) {
    handler.onMessage(this, message);
  }

  @Override
  void onWritable() {
    handler.onWritable(this);
  }

  @Override
  void onClosed(@Nullable MessagingException failure) {
    handler.onClosed(this, failure);
  }

  private void checkMine(Message request) {
    if (request.session() != this) {
      throw new IllegalArgumentException(
          "the request came on another session; answer it on request.session()");
    }
  }
}
