package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.message;
import static dev.ringbridge.messaging.Network.text;
import static dev.ringbridge.support.Checks.refused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.internal.MemoryBudget;
import dev.ringbridge.support.Data;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class CreditTest {
  @RegisterExtension final Network net = new Network();
  final Server server = new Server();

  @Test
  void requestsPastTheCreditWaitInOrder() throws IOException {
    Client client = net.connect(net.serve(DEFAULTS.withCredits(2), net.pool(64, 10), server));
    MessagePool pool = net.pool(64, 5);
    List<Message> sent =
        Stream.of("a", "b", "c", "d", "e").map(text -> message(pool, text)).toList();
    sent.forEach(client.session::request);
    net.until(() -> server.requests.size() == 2);
    net.settle();
    assertEquals(2, server.requests.size());
    assertFalse(client.session.isWritable());
    assertTrue(client.session.cancel(sent.get(3)));
    server.echoes = true;
    server.echoAll();
    net.until(() -> client.responses.size() == 4);
    net.settle();
    assertEquals(List.of("a", "b", "c", "e"), client.texts());
    assertEquals(1, Collections.frequency(client.events, "writable"));
    assertEquals(List.of(), server.cancelled);
  }

  @Test
  void oneWayMessagesTakeCreditInBothDirectionsUntilTheyAreReleased() throws IOException {
    URI uri = net.serve(DEFAULTS.withCredits(3), net.pool(64, 10), server);
    MessagePool inbox = net.pool(64, 2);
    Client client = net.connect(uri, DEFAULTS, inbox);
    inbox.close();
    net.until(() -> client.events.size() == 1);
    MessagePool pool = net.pool(64, 10);
    assertEquals(3, flood(client.session, pool));
    net.until(() -> server.oneWays.size() == 3);
    assertEquals(List.of("0", "1", "2"), server.oneWays.stream().map(Network::text).toList());
    assertEquals(2, flood(server.session, pool));
    net.until(() -> client.oneWays.size() == 2);
    net.settle();
    assertEquals(List.of("established"), client.events);
    assertEquals(0, server.writables);

    server.oneWays.get(1).release();
    net.until(() -> client.events.contains("writable"));
    // Passing one on deals with it too.
    assertTrue(client.session.trySend(client.oneWays.get(1).swap()));
    net.until(() -> server.writables == 1 && server.oneWays.size() == 4);
    assertEquals("1", text(server.oneWays.get(3)));
    assertEquals(0, flood(client.session, pool));
    assertEquals(1, flood(server.session, pool));
  }

  @Test
  void oneWayMessagesQueueWhileConnectingUpToTheClientsOwnCredits() throws IOException {
    Client client = net.connect(net.serve(net.pool(64, 10), server), DEFAULTS.withCredits(4), null);
    assertEquals(4, flood(client.session, net.pool(64, 10)));
    net.until(() -> server.oneWays.size() == 4 && client.events.contains("writable"));
    Message reply = net.pool(64, 1).acquire();
    refused(IllegalStateException.class, () -> server.session.trySend(reply), "inbox");
  }

  @Test
  void aSessionHoldsNoMoreOfThePoolThanItsLimit() throws IOException {
    Client client =
        net.connect(net.serve(DEFAULTS.withMaxHeldBytes(7000), net.pool(1000, 10), server));
    MessagePool pool = net.pool(1, 10);
    IntStream.range(0, 10).forEach(i -> client.session.request(pool.acquire()));
    net.until(() -> server.requests.size() == 3);
    net.settle();
    assertEquals(3, server.requests.size());
  }

  @Test
  void sessionsTakeTurnsAtAnEmptyPoolAndOutlastTheirKeepAlive() throws IOException {
    SessionOptions impatient = DEFAULTS.withKeepAlive(Duration.ofMillis(600));
    URI uri = net.serve(impatient, net.pool(5000, 1), server);
    MessagePool pool = net.pool(5000, 60);
    List<Client> clients =
        Stream.generate(() -> net.connect(uri, impatient, null)).limit(3).toList();
    for (Client client : clients) {
      IntStream.range(0, 20)
          .forEach(i -> client.session.request(message(pool, Data.bytes(250 * i))));
    }
    net.until(
        () ->
            server.requests.size() == 1
                && clients.stream().allMatch(client -> client.events.size() == 1));
    net.loop.run(Duration.ofSeconds(1));
    server.echoes = true;
    server.echoAll();
    net.until(() -> pool.available() == 60);
    for (Client client : clients) {
      assertArrayEquals(
          IntStream.range(0, 20).mapToObj(i -> Data.bytes(250 * i)).toArray(),
          client.responses.toArray());
    }
  }

  @Test
  void aCancelIsHeardFromBehindRequestsThatWaitForThePool() throws IOException {
    URI uri = net.serve(net.pool(64, 4), server);
    MessagePool pool = net.pool(64, 6);
    List<Client> clients = List.of(net.established(uri), net.established(uri));
    for (Client client : clients) {
      IntStream.range(0, 2)
          .forEach(i -> client.session.request(pool.acquire(), Duration.ofMillis(500)));
    }
    net.until(() -> server.requests.size() == 4);
    clients.get(0).session.request(message(pool, "dropped"), Duration.ofMillis(100));
    clients.get(1).session.request(message(pool, "kept"));
    net.until(() -> server.cancelled.size() == 4 && clients.get(0).errors.size() == 3);
    net.loop.run(Duration.ofMillis(300));
    server.echoAll();
    net.until(() -> !server.requests.isEmpty());
    net.settle();
    assertEquals(List.of("kept"), server.requests.stream().map(Network::text).toList());
  }

  @Test
  void anInboxThatRequestsHaveEmptiedHoldsNoResponseUp() throws IOException {
    MessagePool pushes = net.pool(64, 2);
    URI uri =
        net.serve(
            net.pool(64, 2),
            (session, request) -> {
              assertTrue(session.trySend(message(pushes, text(request))));
              Network.echo(session, request);
              session.close();
            });
    MessagePool pool = net.pool(64, 1);
    Client client = net.connect(uri, DEFAULTS, pool);
    client.session.request(message(pool, "twice"));
    net.until(() -> client.closed);
    assertEquals(List.of("twice"), client.texts());
    assertEquals("twice", text(client.oneWays.get(0)));
    assertNull(client.closedBy);
  }

  @Test
  void aClosedPoolServesItsSessionsAndThenReturnsItsMemory() throws Exception {
    server.echoes = true;
    MessagePool pool = net.pool(64, 1);
    MessagePool serverPool = net.pool(8 << 20, 1);
    Client client = net.established(net.serve(serverPool, server));
    long used = MemoryBudget.get().getUsed();
    serverPool.close();
    refused(IllegalStateException.class, serverPool::acquire, "closed");
    client.session.request(message(pool, "still"));
    net.until(() -> client.responses.size() == 1);
    assertEquals(List.of("still"), client.texts());
    client.session.close();
    net.until(() -> server.closed.size() == 1);
    assertTrue(MemoryBudget.get().getUsed() <= used - (16 << 20));
  }

  /** Sends numbered one-way messages until one is refused, and returns how many were not. */
  private static int flood(Session session, MessagePool pool) {
    for (int sent = 0; ; sent++) {
      Message message = message(pool, String.valueOf(sent));
      if (!session.trySend(message)) {
        message.release();
        return sent;
      }
    }
  }
}
