package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.ANY_PORT;
import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.messaging.Network.bytes;
import static dev.ringbridge.messaging.Network.message;
import static dev.ringbridge.messaging.Network.text;
import static dev.ringbridge.support.Checks.refused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Data;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CloseTest {
  @RegisterExtension final Network net = new Network();
  final Server server = new Server();

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aGracefulCloseByEitherEndLetsRequestsFinish(boolean byServer) throws IOException {
    Client client = net.connect(net.serve(DEFAULTS.withCredits(2), net.pool(5 << 20, 2), server));
    MessagePool pool = net.pool(5 << 20, 5);
    IntStream.range(0, 4).forEach(i -> client.session.request(message(pool, Data.bytes(5 << 20))));
    net.until(() -> server.requests.size() == 2);
    (byServer ? server.session : client.session).close();
    if (byServer) {
      net.loop.run(Duration.ofMillis(700));
    }
    client.session.request(pool.acquire());
    net.until(() -> client.errors.size() == 1);
    assertFailure(Reason.CLOSED, client.errors.get(0));
    server.echoes = true;
    server.echoAll();
    net.until(() -> client.closed && server.closed.size() == 1);
    assertEquals(4, client.responses.size());
    assertArrayEquals(Data.bytes(5 << 20), client.responses.get(3));
    assertNull(client.closedBy);
    assertNull(server.closed.get(0));
    refused(IllegalStateException.class, () -> client.session.request(pool.acquire()), "is closed");
  }

  @Test
  void whatIsQueuedWhileConnectingIsSentBeforeTheClose() throws IOException {
    server.echoes = true;
    Client client = net.connect(net.serve(net.pool(64, 2), server));
    MessagePool pool = net.pool(64, 2);
    client.session.trySend(message(pool, "one way"));
    client.session.request(message(pool, "request"));
    client.session.close();
    net.until(() -> client.closed);
    assertEquals(List.of("established", "response", "closed"), client.events);
    assertEquals("one way", text(server.oneWays.get(0)));
    assertNull(client.closedBy);
  }

  @Test
  void aCloseDoesNotWaitForACancelledRequest() throws IOException {
    MessagePool serverPool = net.pool(64, 1);
    Client client = net.established(net.serve(serverPool, server));
    client.session.request(net.pool(64, 1).acquire(), Duration.ofMillis(20));
    client.session.close();
    net.until(() -> client.closed && server.closed.size() == 1);
    assertNull(client.closedBy);
    assertNull(server.closed.get(0));
    server.echoAll();
    assertEquals(1, serverPool.available());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aCloseIsCleanOnlyIfTheOneWayMessagesWereDelivered(boolean delivered) throws IOException {
    MessagePool serverPool = net.pool(64, 2);
    Client client = net.established(net.serve(serverPool, server));
    MessagePool pool = net.pool(64, 2);
    assertTrue(client.session.trySend(pool.acquire()));
    net.until(() -> server.oneWays.size() == 1);
    Message blocker = serverPool.acquire();
    assertTrue(client.session.trySend(pool.acquire()));
    client.session.close();
    net.loop.run(Duration.ofMillis(400));
    assertFalse(client.closed);
    (delivered ? (Runnable) blocker::release : (Runnable) server.session::abort).run();
    net.until(() -> client.closed && server.closed.size() == 1);
    assertEquals(delivered ? 2 : 1, server.oneWays.size());
    assertEquals(delivered, client.closedBy == null);
  }

  @Test
  void aCloseThatTakesTooLongFailsWhatIsLeft() throws IOException {
    Client client =
        net.connect(
            net.serve(net.pool(64, 1), server),
            DEFAULTS.withCloseTimeout(Duration.ofMillis(100)),
            null);
    client.session.request(net.pool(64, 1).acquire());
    client.session.close();
    net.until(() -> client.closed && server.closed.size() == 1);
    assertEquals(List.of("established", "error", "closed"), client.events);
    assertFailure(Reason.TIMED_OUT, client.closedBy, "100ms");
    assertFailure(Reason.LOST, server.closed.get(0), "did not close within");
    assertTrue(server.requests.get(0).isCancelled());
  }

  @Test
  void anAnswerForAnAbortedSessionDoesNotReachItsSuccessor() throws IOException {
    URI uri = net.serve(net.pool(64, 2), server);
    MessagePool pool = net.pool(64, 1);
    Client first = net.connect(uri);
    first.session.request(message(pool, "first"));
    net.until(() -> server.requests.size() == 1);
    first.session.abort();
    net.until(() -> first.closed && server.closed.size() == 1);
    assertFailure(Reason.CLOSED, first.errors.get(0), "aborted");
    assertFailure(Reason.LOST, server.closed.get(0), "aborted");

    List<Client> successors = List.of(net.established(uri), net.established(uri));
    for (Client next : successors) {
      next.session.request(message(pool, "next"));
      net.until(() -> server.requests.stream().anyMatch(request -> text(request).equals("next")));
      server.echoAll();
      net.until(() -> next.responses.size() == 1);
      assertEquals(List.of("next"), next.texts());
    }
  }

  @Test
  void aRequestMadeAsTheSessionEndsStillGetsItsCallbackFirst() throws IOException {
    URI uri = ServerPortal.listen(net.loop, ANY_PORT, offer -> offer.reject("no")).uri();
    List<String> events = new ArrayList<>();
    ClientSession session =
        ClientSession.connect(
            net.loop,
            uri,
            new ClientSession.Handler() {
              @Override
              public void onResponse(ClientSession session, Message message) {}

              @Override
              public void onError(
                  ClientSession session, Message message, MessagingException failure) {
                events.add(failure.getMessage() + (session.isOpen() ? ", retrying" : ""));
                if (session.isOpen()) {
                  session.request(message);
                }
              }

              @Override
              public void onClosed(ClientSession session, MessagingException failure) {
                events.add("closed");
              }
            });
    session.request(net.pool(1, 1).acquire());
    net.until(() -> events.contains("closed"));
    assertEquals(List.of("no, retrying", "no", "closed"), events);
  }

  @Test
  void closingALoopFinishesWhatItCanAndEndsTheRest() throws IOException {
    EventLoop other = net.start("server");
    MessagePool serverPool = MessagePool.create(other, 64, 64, 2);
    Client answered = net.established(net.serve(serverPool, Network::echo));
    Client ignored = net.established(net.serve(serverPool, (session, request) -> {}));
    MessagePool pool = net.pool(64, 3);
    answered.session.request(pool.acquire());
    ignored.session.request(pool.acquire());
    Message kept = pool.acquire();
    Thread.currentThread().interrupt();
    net.loop.close(Duration.ofSeconds(2));
    assertTrue(Thread.interrupted());
    assertEquals(List.of("established", "response", "closed"), answered.events);
    assertEquals(List.of("established", "error", "closed"), ignored.events);
    assertFailure(Reason.CLOSED, ignored.closedBy, "loop has closed");

    refused(IllegalStateException.class, kept::in, "has closed");
    kept.release();
    answered.session.close();
    pool.close();
    refused(IllegalStateException.class, () -> net.connect(ANY_PORT), "closed");
    refused(IllegalStateException.class, () -> net.serve(net.pool(1, 1), server), "closed");
  }

  @Test
  void aLoopWhoseRingRefusesToTurnStillEndsItsSessions() throws IOException {
    Client client = net.established(net.serve(net.pool(1, 1), server));
    client.session.request(net.pool(1, 1).acquire());
    Runnable closing = () -> refused(IllegalStateException.class, net.loop::close, "chain");
    refused(
        IllegalStateException.class,
        () -> net.loop.ring((userData, result) -> {}).chain(closing),
        "closed");
    assertEquals(List.of("established", "error", "closed"), client.events);
  }

  /** Random requests, answers, cancels, deadlines and closes, over a pool that is too small. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void everyRequestEndsInExactlyOneCallbackBeforeItsSessionCloses(int seed) throws IOException {
    SplittableRandom random = new SplittableRandom(seed);
    MessagePool serverPool = net.pool(200_000, 6);
    MessagePool pool = net.pool(200_000, 24);
    URI uri = net.serve(DEFAULTS.withCredits(4), serverPool, server);
    Map<Message, ClientSession> inFlight = new LinkedHashMap<>();
    List<ClientSession> sessions = new ArrayList<>();
    AtomicInteger responses = new AtomicInteger();
    ClientSession.Handler checking =
        new ClientSession.Handler() {
          @Override
          public void onResponse(ClientSession session, Message message) {
            assertArrayEquals((byte[]) message.attachment(), bytes(message));
            responses.incrementAndGet();
            onError(session, message, null);
          }

          @Override
          public void onError(ClientSession session, Message message, MessagingException failure) {
            assertSame(session, inFlight.remove(message));
            message.release();
          }

          @Override
          public void onClosed(ClientSession session, MessagingException failure) {
            assertTrue(sessions.remove(session));
            assertFalse(inFlight.containsValue(session));
            assertTrue(failure == null || failure.reason() != Reason.PROTOCOL, () -> "" + failure);
          }
        };
    for (int step = 0; step < 4000 || responses.get() < 100; step++) {
      if (sessions.size() < 3) {
        sessions.add(ClientSession.connect(net.loop, uri, checking));
      }
      ClientSession session = sessions.get(random.nextInt(sessions.size()));
      int choice = random.nextInt(200);
      if (choice < 60 && session.isOpen() && pool.available() > 0) {
        byte[] bytes = new byte[random.nextInt(200_000 >> random.nextInt(12))];
        random.nextBytes(bytes);
        Message message = message(pool, bytes).attach(bytes);
        inFlight.put(message, session);
        session.request(message, Duration.ofNanos(1L << random.nextInt(15, 40)));
      } else if (choice < 130 && !server.requests.isEmpty()) {
        Message request = server.requests.remove(random.nextInt(server.requests.size()));
        if (choice % 8 == 0) {
          request.release();
        } else {
          request.session().respond(request.swap());
        }
      } else if (choice / 10 == 13 && !inFlight.isEmpty()) {
        session.cancel(List.copyOf(inFlight.keySet()).get(random.nextInt(inFlight.size())));
      } else if (choice == 140) {
        Session victim = random.nextBoolean() || server.session == null ? session : server.session;
        List.<Runnable>of(victim::close, victim::abort).get(random.nextInt(2)).run();
      } else {
        net.loop.run(random.nextInt(1, 20), Duration.ZERO);
      }
    }
    server.echoes = true;
    server.echoAll();
    sessions.forEach(Session::close);
    net.until(() -> sessions.isEmpty() && serverPool.available() == 6);
    assertEquals(24, pool.available());
  }
}
