package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Dispatcher;
import dev.ringbridge.internal.JdkInternals;
import dev.ringbridge.internal.Log;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Takes a loop's events, a batch at a time, to the objects that their numbers stand for. */
final class Router {
  private static final MessagingException.Reason[] REASONS = MessagingException.Reason.values();

  private final long loop;
  private final long ring;

  private final ByteBuffer bytes =
      ByteBuffer.allocateDirect(2 * Bridge.BATCH_EVENTS * Long.BYTES)
          .order(ByteOrder.nativeOrder());
  private final LongBuffer batch = bytes.asLongBuffer();
  private final long address = JdkInternals.address(bytes);
  private int next;
  private int end;

  private @Nullable Endpoint[] endpoints = new Endpoint[16];
  private int endpointCount;
  private @Nullable MessagePool[] pools = new MessagePool[4];
  private @Nullable Call[] calls = new Call[16];
  private final Map<Integer, ServerPortal> portals = new HashMap<>();

  /** The dispatcher has tasks that it has not been woken for. */
  private boolean dispatched;

  Router(long loop, long ring) {
    this.loop = loop;
    this.ring = ring;
  }

  /** Runs a user's code, whose exception must cost nobody else anything. */
  static void guarded(Runnable callback) {
    try {
      callback.run();
    } catch (Throwable thrown) {
      Dispatcher.reportUncaught(thrown);
    }
  }

  /** Adds an endpoint, or puts a session in the place of its offer. */
  void add(Endpoint endpoint) {
    endpoints = withRoom(endpoints, endpoint.id);
    endpointCount += endpoints[endpoint.id] == null ? 1 : 0;
    endpoints[endpoint.id] = endpoint;
  }

  void remove(Endpoint endpoint) {
    endpoints[endpoint.id] = null;
    endpointCount--;
    endpoint.id = -1;
  }

  void add(int id, MessagePool pool) {
    pools = withRoom(pools, id);
    MessagePool retired = pools[id];
    if (retired != null) {
      retired.gone();
    }
    pools[id] = pool;
  }

  void add(int message, Call call) {
    calls = withRoom(calls, message);
    calls[message] = call;
  }

  void add(int id, ServerPortal portal) {
    portals.put(id, portal);
  }

  List<Endpoint> endpoints() {
    return Stream.of(endpoints).filter(Objects::nonNull).toList();
  }

  List<ServerPortal> portals() {
    return List.copyOf(portals.values());
  }

  List<MessagePool> pools() {
    return Stream.of(pools).filter(Objects::nonNull).toList();
  }

  boolean hasNoEndpoints() {
    return endpointCount == 0;
  }

  /** Has a task run where it may block, from the next {@link #wakeDispatcher} on. */
  void dispatch(Runnable task) {
    Dispatcher.add(task);
    dispatched = true;
  }

  void wakeDispatcher() {
    if (dispatched) {
      dispatched = false;
      Dispatcher.wake();
    }
  }

  boolean hasEvents() {
    return next < end;
  }

  /** Gets the next batch, unless the last has events left. */
  void receive() {
    if (!hasEvents()) {
      end = 2 * (int) Bridge.loopReceive(loop, ring, address);
      next = 0;
    }
  }

  /** Delivers events until {@code limit} have reached a user's code, and returns how many. */
  int deliver(long limit) {
    int callbacks = 0;
    while (next < end && callbacks < limit) {
      long first = batch.get(next++);
      long second = batch.get(next++);
      int kind = (int) first & 0xff;
      boolean unseen = kind == Bridge.EVENT_ARRIVED || kind >= Bridge.EVENT_PORTAL_CLOSED;
      callbacks += unseen ? 0 : 1;
      try {
        int subject = (int) (first >>> 32);
        int object = (int) second;
        int detail = (int) (second >>> 32);
        switch (kind) {
          case Bridge.EVENT_REQUEST -> onRequest((ServerSession) endpoint(subject), object, detail);
          case Bridge.EVENT_RESPONSE ->
              onResponse((ClientSession) endpoint(subject), object, detail);
          case Bridge.EVENT_ONE_WAY -> onOneWay((Session) endpoint(subject), object, detail);
          default -> onRareEvent(kind, subject, object, (int) first >>> 8, detail);
        }
      } catch (Throwable thrown) {
        Dispatcher.reportUncaught(thrown);
      }
    }
    return callbacks;
  }

  private void onRequest(ServerSession session, int message, int length) {
    session.onRequest(message(message).taken(length, session));
  }

  private void onResponse(ClientSession session, int message, int length) {
    if (isCall(message)) {
      takeCall(message).end(null);
    } else {
      session.onResponse(message(message).returned(length));
    }
  }

  private void onOneWay(Session session, int id, int length) {
    Message message = message(id).taken(length, null);
    int uses = message.uses();
    try {
      session.onMessage(message);
    } catch (Throwable thrown) {
      if (message.isStillHeld(uses)) {
        message.release();
      }
      throw thrown;
    }
  }

  private void onRareEvent(int kind, int subject, int object, int reason, int text) {
    switch (kind) {
      case Bridge.EVENT_FAILED ->
          onFailed((ClientSession) endpoint(subject), object, failure(reason, text));
      case Bridge.EVENT_CANCELLED -> ((ServerSession) endpoint(subject)).onCancel(message(object));
      case Bridge.EVENT_WRITABLE -> ((Session) endpoint(subject)).onWritable();
      case Bridge.EVENT_ARRIVED -> add(portal(object).arrival(subject));
      case Bridge.EVENT_OFFERED ->
          ((SessionOffer) endpoint(subject)).onOffered(Bridge.loopText(loop, text));
      case Bridge.EVENT_ESTABLISHED -> ((ClientSession) endpoint(subject)).onEstablished();
      case Bridge.EVENT_CLOSED -> onClosed(subject, null);
      case Bridge.EVENT_BROKEN -> onClosed(subject, failure(reason, text));
      case Bridge.EVENT_PORTAL_FAILED ->
          portal(subject).handler.onFailure(null, failure(reason, text));
      case Bridge.EVENT_PORTAL_CLOSED -> portals.remove(subject);
      case Bridge.EVENT_WARNING -> Log.warnOnce(Bridge.loopText(loop, text));
      default -> throw new AssertionError(kind);
    }
  }

  private void onFailed(ClientSession session, int message, MessagingException failure) {
    if (isCall(message)) {
      takeCall(message).end(failure);
    } else {
      session.onError(message(message), failure);
    }
  }

  private void onClosed(int id, @Nullable MessagingException failure) {
    Endpoint endpoint = endpoint(id);
    long[] late = Bridge.sessionForget(endpoint.loop.enter(), id);
    remove(endpoint);
    if (endpoint instanceof Session session) {
      session.ended(failure);
      for (long message : late) {
        guarded(() -> onFailed((ClientSession) session, (int) message, session.whyClosed()));
      }
    }
    endpoint.onClosed(failure);
  }

  private MessagingException failure(int reason, int text) {
    return new MessagingException(REASONS[reason], Bridge.loopText(loop, text));
  }

  private Endpoint endpoint(int id) {
    return Objects.requireNonNull(endpoints[id]);
  }

  private ServerPortal portal(int id) {
    return Objects.requireNonNull(portals.get(id));
  }

  private Message message(int id) {
    return Objects.requireNonNull(pools[id >>> Bridge.MESSAGE_INDEX_BITS])
        .message(Message.indexOf(id));
  }

  private static boolean isCall(int message) {
    return message >>> Bridge.MESSAGE_INDEX_BITS == 0;
  }

  private Call takeCall(int message) {
    Call call = Objects.requireNonNull(calls[message]);
    calls[message] = null;
    return call;
  }

  private static <T> @Nullable T[] withRoom(@Nullable T[] array, int index) {
    return index < array.length ? array : Arrays.copyOf(array, 2 * index);
  }
}
