package dev.ringbridge.messaging;

import dev.ringbridge.internal.Arguments;
import dev.ringbridge.internal.Bridge;
import java.net.URI;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The client's end of a session. It connects in the background, and requests queue meanwhile.
 *
 * <p>Every request ends in exactly one of {@link Handler#onResponse} and {@link Handler#onError},
 * before {@link Handler#onClosed}. A program that wants no loop of its own makes calls instead:
 *
 * <pre>{@code
 * try (ClientSession session = ClientSession.connect(URI.create("tcp://localhost:7000"))) {
 *   ByteBuffer response = session.call(request).get();
 * }
 * }</pre>
 */
public final class ClientSession extends Session {
  /** What a client does with a session's events. Each message that it is given is its own again. */
  public interface Handler extends SessionHandler<ClientSession> {
    /** The server has accepted the session. */
    default void onEstablished(ClientSession session) {}

    /** A request's response is in its {@link Message#in}. */
    void onResponse(ClientSession session, Message message);

    /**
     * A request has ended without a response, though the server may have acted on it. Or a one-way
     * message that was queued while the session connected could not be sent.
     */
    void onError(ClientSession session, Message message, MessagingException failure);
  }

  private final SessionOptions options;
  private final @Nullable MessagePool inbox;
  private final Handler handler;
  private boolean started;

  private ClientSession(
      EventLoop loop,
      URI uri,
      SessionOptions options,
      @Nullable MessagePool inbox,
      Handler handler) {
    super(loop, uri);
    this.options = Objects.requireNonNull(options, "options");
    this.inbox = inbox;
    this.handler = Objects.requireNonNull(handler, "handler");
  }

  /** Connects for {@linkplain #call calls} alone, on a loop that the library runs. */
  public static ClientSession connect(URI uri) {
    return connect(uri, SessionOptions.DEFAULTS);
  }

  /** As {@link #connect(URI)}, with options. */
  public static ClientSession connect(URI uri, SessionOptions options) {
    return connect(Call.sharedLoop(), uri, options, null, Call.NO_HANDLER);
  }

  /**
   * Starts to connect to {@code tcp://host:port/path?query}, or the same with {@code rdma://}. Any
   * thread may call this. The host is looked up on another thread, and each of its addresses is
   * tried in turn.
   *
   * @throws IllegalArgumentException if the URI is of another form, or has over 4,096 bytes
   * @throws IllegalStateException if the loop is closed
   */
  public static ClientSession connect(EventLoop loop, URI uri, Handler handler) {
    return connect(loop, uri, SessionOptions.DEFAULTS, null, handler);
  }

  /**
   * As {@link #connect(EventLoop, URI, Handler)}, with options.
   *
   * @param inbox where the server's one-way messages go, or null to take none
   */
  public static ClientSession connect(
      EventLoop loop,
      URI uri,
      SessionOptions options,
      @Nullable MessagePool inbox,
      Handler handler) {
    Location location = Location.of(uri);
    if (inbox != null) {
      inbox.checkUsableBy(loop);
    }
    ClientSession session = new ClientSession(loop, uri, options, inbox, handler);
    loop.admit(
        () -> {
          session.startedId();
          Lookups.run(location, () -> session.lookUp(location));
        });
    return session;
  }

  /**
   * Sends a message's {@link Message#out} as a request. If the session has no credit, the request
   * waits for some. The message is the session's until its callback. The request fails if the
   * session is closing, or a file request is still using the message.
   *
   * @throws IllegalStateException if the session has ended, which {@link Handler#onClosed} tells,
   *     or the message is not yours. The request then has no callback.
   */
  public void request(Message message) {
    request(message, Bridge.FOREVER);
  }

  /**
   * As {@link #request(Message)}, but fails the request, and tells the server, after {@code
   * timeout}.
   */
  public void request(Message message, Duration timeout) {
    request(message, Arguments.nanos(timeout));
  }

  /**
   * Ends a request of this loop's in {@link Handler#onError}, without waiting for the server, and
   * tells the server. Over RDMA, a large message that is on the wire gets there first, so its
   * response may come after all.
   *
   * @return false if it has ended already, though its callback may be yet to come
   */
  public boolean cancel(Message message) {
    long handle = loop.enter();
    message.checkLoop(loop);
    return message.isInFlight() && Bridge.messageCancel(handle, message.id);
  }

  /**
   * Sends a copy of the buffer's remaining bytes as a request, and leaves the buffer as it is. Any
   * thread may call this. Calls keep their order, but a request may overtake one.
   *
   * <p>The future gives the response in a heap buffer, or fails with a {@link MessagingException}.
   * Completing or cancelling it cancels the request. Its dependent actions never run on the loop,
   * so they may block. Unfinished calls count against the memory budget, and fail if it is full.
   */
  public CompletableFuture<ByteBuffer> call(ByteBuffer request) {
    return Call.start(this, request, Bridge.FOREVER);
  }

  /**
   * As {@link #call(ByteBuffer)}, but fails the call, and tells the server, after {@code timeout}.
   */
  public CompletableFuture<ByteBuffer> call(ByteBuffer request, Duration timeout) {
    return Call.start(this, request, Arguments.nanos(timeout));
  }

  @Override
  int startedId() {
    if (!started) {
      int pool = -1;
      String problem = null;
      try {
        pool = inbox == null ? -1 : inbox.id();
      } catch (IllegalStateException closedOrOneTooMany) {
        problem = "cannot use the inbox: " + closedOrOneTooMany.getMessage();
      }
      id = (int) Bridge.sessionConnect(loop.enter(), uri().toASCIIString(), options.pack(), pool);
      started = true;
      loop.router.add(this);
      if (problem != null) {
        Bridge.sessionAbort(loop.enter(), id, false, problem);
      }
    }
    return id;
  }

  void onEstablished() {
    String address = Bridge.sessionPeer(loop.enter(), id);
    peer = Location.parse(Objects.requireNonNull(address));
    handler.onEstablished(this);
  }

  void onResponse(Message message) {
    int uses = message.uses();
    try {
      handler.onResponse(this, message);
    } catch (Throwable thrown) {
      message.failIfStillHeld(uses);
      throw thrown;
    }
  }

  void onError(Message message, MessagingException failure) {
    int uses = message.uses();
    try {
      handler.onError(this, message.returned(0), failure);
    } catch (Throwable thrown) {
      message.failIfStillHeld(uses);
      throw thrown;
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

  private void request(Message message, long timeoutNanos) {
    loop.claim();
    long outgoing = message.outgoing(loop);
    if (hasEnded()) {
      throw new IllegalStateException(this + " is closed", whyClosed());
    }
    loop.commands.add(startedId(), outgoing, isOpen() ? timeoutNanos : Bridge.TOO_LATE);
    message.started();
  }

  private void lookUp(Location location) {
    if (hasEnded()) {
      return;
    }
    try {
      String addresses = location.lookUp();
      later(() -> Bridge.sessionDial(loop.enter(), id, location.transport(), addresses));
    } catch (UnknownHostException | RuntimeException e) {
      later(() -> Bridge.sessionAbort(loop.enter(), id, true, "cannot look up " + e.getMessage()));
    }
  }
}
