package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A client's request for a session. The loop's thread accepts, rejects or forwards it, once, now or
 * at any time before the handshake's timeout.
 */
public final class SessionOffer extends Endpoint {
  private final InetSocketAddress peer;
  private final ServerPortal portal;
  private final ServerPortal.Handler handler;
  private @Nullable URI uri;
  private boolean decided;

  /** Why it ended before it was decided. */
  private @Nullable MessagingException failure;

  SessionOffer(EventLoop loop, int id, ServerPortal portal, ServerPortal.Handler handler) {
    super(loop);
    this.id = id;
    this.portal = portal;
    this.handler = handler;
    peer = Location.parse(Objects.requireNonNull(Bridge.sessionPeer(loop.enter(), id)));
  }

  /** Returns the URI that the client asked for, which is only its word. */
  public URI uri() {
    return Objects.requireNonNull(uri);
  }

  /** Returns the client's address. */
  public InetSocketAddress peer() {
    return peer;
  }

  /**
   * Opens the session. If the client has gone meanwhile, the handler soon hears that it is closed.
   *
   * @param pool a pool of this loop's, which many sessions may share. Its {@code inBytes} is the
   *     size of the largest request. While it is empty, sessions wait their turn.
   */
  public ServerSession accept(MessagePool pool, ServerSession.Handler handler) {
    Objects.requireNonNull(handler, "handler");
    long handle = enterUndecided();
    pool.checkUsableBy(loop);
    int inbox = pool.openId();
    decided = true;
    ServerSession session = new ServerSession(loop, uri(), peer, handler);
    if (id >= 0) {
      Bridge.sessionAccept(handle, id, inbox);
      session.id = id;
      loop.router.add(session);
    } else {
      session.ended(failure);
      var unused = loop.post(() -> session.onClosed(failure));
    }
    return session;
  }

  /** Turns the client away. The first 4,096 bytes of the reason reach it. */
  public void reject(String reason) {
    Objects.requireNonNull(reason, "reason");
    long handle = enterUndecided();
    decided = true;
    if (id >= 0) {
      Bridge.sessionReject(handle, id, reason);
    }
  }

  /**
   * Moves the connection to another loop, on whose thread {@code handler} gets a new offer of it.
   * The client notices nothing. If that loop is closed, the client is rejected.
   */
  public void forward(EventLoop worker, ServerPortal.Handler handler) {
    Objects.requireNonNull(worker, "worker");
    Objects.requireNonNull(handler, "handler");
    long handle = enterUndecided();
    long session = id < 0 ? 0 : Bridge.sessionDetach(handle, loop.ringHandle, id);
    decided = session != 0;
    if (session == 0) {
      return;
    }
    loop.router.remove(this);
    try {
      worker.admit(() -> arriveAt(worker, session, handler));
    } catch (IllegalStateException closed) {
      Bridge.sessionRefuse(session, "the server's worker has closed");
    }
  }

  @Override
  public String toString() {
    return "SessionOffer[" + uri + ", peer " + peer + "]";
  }

  void onOffered(String text) {
    try {
      uri = new URI(text);
    } catch (URISyntaxException e) {
      reject("the URI is malformed: " + e.getReason());
      handler.onFailure(
          peer, new MessagingException(MessagingException.Reason.PROTOCOL, e.toString()));
      return;
    }
    if (portal.isClosed()) {
      reject("the portal has closed");
    } else {
      ask();
    }
  }

  @Override
  void onClosed(@Nullable MessagingException failure) {
    this.failure = failure;
    if (!decided && failure != null) {
      handler.onFailure(peer, failure);
    }
  }

  private void arriveAt(EventLoop worker, long session, ServerPortal.Handler handler) {
    int id = (int) Bridge.sessionAdopt(worker.enter(), worker.ringHandle, session);
    SessionOffer offer = new SessionOffer(worker, id, portal, handler);
    offer.uri = uri;
    worker.router.add(offer);
    offer.ask();
  }

  private void ask() {
    try {
      handler.onOffer(this);
    } catch (Throwable thrown) {
      if (!decided) {
        reject("the server's handler threw an exception");
      }
      throw thrown;
    }
  }

  private long enterUndecided() {
    long handle = loop.enter();
    if (decided) {
      throw new IllegalStateException("the offer has been accepted, rejected or forwarded already");
    }
    return handle;
  }
}
