package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Log;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * An address that takes sessions. Anyone who can reach it can offer one.
 *
 * <pre>{@code
 * ServerPortal.listen(loop, URI.create("tcp://127.0.0.1:7000"),
 *     offer -> offer.accept(pool, (session, request) -> session.respond(request.swap())));
 * }</pre>
 */
public final class ServerPortal implements AutoCloseable {
  /** What a server does with new sessions. It runs on the loop's thread, and must not block. */
  @FunctionalInterface
  public interface Handler {
    /** A client asks for a session. If this throws before it has decided, the offer is rejected. */
    void onOffer(SessionOffer offer);

    /**
     * A connection came to nothing before it was accepted or rejected. By default that is logged.
     *
     * @param peer null if the portal cannot take connections at all, as when descriptors have run
     *     out. It keeps trying.
     */
    default void onFailure(@Nullable InetSocketAddress peer, MessagingException failure) {
      if (peer == null) {
        Log.get().log(Level.WARNING, "a portal {0}", failure.getMessage());
      } else {
        Log.get().log(Level.DEBUG, "no session with {0}: {1}", peer, failure.getMessage());
      }
    }
  }

  final Handler handler;
  private final EventLoop loop;
  private final InetSocketAddress address;
  private final URI uri;

  /** Its id, from when the loop takes it on. */
  private int id = -1;

  /** Its handle, until the loop takes that on or it is closed. */
  private final AtomicLong unstarted = new AtomicLong();

  private volatile boolean closed;

  private ServerPortal(EventLoop loop, URI asked, String bound, Handler handler) {
    this.loop = loop;
    this.handler = handler;
    address = Location.parse(bound);
    uri = URI.create(asked.getScheme().toLowerCase(Locale.ROOT) + "://" + bound + "/");
  }

  /**
   * Listens on {@code tcp://host:port} or {@code rdma://host:port}, and on no other address. Port 0
   * has the system choose one. A name is looked up on the calling thread, which may be any, and its
   * first address is used.
   *
   * @throws IOException if the host is unknown, or the address is in use or is not this machine's
   * @throws IllegalArgumentException if the URI is of another form
   * @throws IllegalStateException if the loop is closed
   */
  public static ServerPortal listen(EventLoop loop, URI uri, Handler handler) throws IOException {
    return listen(loop, uri, SessionOptions.DEFAULTS, handler);
  }

  /** As {@link #listen(EventLoop, URI, Handler)}, with options for it and all its sessions. */
  public static ServerPortal listen(
      EventLoop loop, URI uri, SessionOptions options, Handler handler) throws IOException {
    Objects.requireNonNull(handler, "handler");
    Location location = Location.of(uri);
    long handle =
        Bridge.portalBind(
            location.transport(), location.lookUp(), options.pack(), options.maxSessions);
    try {
      ServerPortal portal = new ServerPortal(loop, uri, Bridge.portalAddress(handle), handler);
      portal.unstarted.set(handle);
      loop.admit(portal::start);
      return portal;
    } catch (RuntimeException e) {
      Bridge.portalFree(handle);
      throw e;
    }
  }

  /** Returns the address that it listens on. */
  public InetSocketAddress address() {
    return address;
  }

  /** Returns a URI of that address, with the path {@code /}. */
  public URI uri() {
    return uri;
  }

  /**
   * Takes no more sessions. Those that it has accepted go on. Any thread may call this; the address
   * is free at once on the loop's, and otherwise at the loop's next turn.
   */
  @Override
  public void close() {
    closed = true;
    long handle = unstarted.getAndSet(0);
    if (handle != 0) {
      Bridge.portalFree(handle);
    } else if (loop.isMine()) {
      stop();
    } else {
      var unused = loop.post(this::stop);
    }
  }

  @Override
  public String toString() {
    return "ServerPortal[" + uri + "]";
  }

  /** Stands for a new connection, whose client has yet to name its URI. */
  SessionOffer arrival(int session) {
    return new SessionOffer(loop, session, this, handler);
  }

  boolean isClosed() {
    return closed;
  }

  private void start() {
    long handle = unstarted.getAndSet(0);
    if (handle == 0) {
      return;
    }
    try {
      id = (int) Bridge.portalListen(loop.enter(), loop.ringHandle, handle);
      loop.router.add(id, this);
    } catch (IOException e) {
      closed = true;
      handler.onFailure(
          null,
          new MessagingException(
              MessagingException.Reason.UNREACHABLE, "has closed: " + e.getMessage()));
    }
  }

  private void stop() {
    Bridge.portalClose(loop.enter(), loop.ringHandle, id);
  }
}
