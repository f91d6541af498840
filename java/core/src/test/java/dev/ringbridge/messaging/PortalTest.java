package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.ANY_PORT;
import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.messaging.Network.message;
import static dev.ringbridge.support.Checks.refused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Data;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PortalTest {
  @RegisterExtension final Network net = new Network();
  final List<SessionOffer> offers = new ArrayList<>();

  @Test
  void anOfferHasTheUriAndPeerAndMayBeDecidedLater() throws IOException {
    ServerPortal portal = ServerPortal.listen(net.loop, ANY_PORT, offers::add);
    String scheme = ANY_PORT.getScheme().toUpperCase(Locale.ROOT);
    Client client =
        net.connect(
            URI.create(scheme + "://" + portal.uri().getAuthority() + "/caf\u00e9/a%20b?x=1&y=2"));
    client.session.request(message(net.pool(64, 1), "early"));
    net.until(() -> offers.size() == 1);
    net.settle();
    SessionOffer offer = offers.get(0);
    assertEquals("/caf\u00e9/a b", offer.uri().getPath());
    assertEquals("x=1&y=2", offer.uri().getQuery());
    assertEquals(portal.address().getAddress(), offer.peer().getAddress());
    assertNull(client.session.peer());

    ServerSession session = offer.accept(net.pool(64, 1), Network::echo);
    refused(IllegalStateException.class, () -> offer.reject(""), "already");
    net.until(() -> client.responses.size() == 1);
    assertEquals(List.of("established", "response"), client.events);
    assertEquals(portal.address(), client.session.peer());
    assertEquals(offer.peer(), session.peer());
  }

  @Test
  void aRejectionsReasonReachesTheClientAndItsRequests() throws IOException {
    String reason = "no tenant " + "x".repeat(4000);
    Client client =
        net.connect(ServerPortal.listen(net.loop, ANY_PORT, offer -> offer.reject(reason)).uri());
    client.session.request(net.pool(1, 1).acquire());
    net.until(() -> client.closed);
    assertEquals(List.of("error", "closed"), client.events);
    assertFailure(Reason.REJECTED, client.errors.get(0), reason);
    assertEquals(reason, client.closedBy.getMessage());
  }

  @Test
  void aHandlerThatThrowsOrNeverDecidesRejects() throws IOException {
    URI throwing =
        ServerPortal.listen(
                net.loop,
                ANY_PORT,
                offer -> {
                  throw new IllegalStateException();
                })
            .uri();
    URI dithering =
        ServerPortal.listen(
                net.loop,
                ANY_PORT,
                DEFAULTS.withHandshakeTimeout(Duration.ofSeconds(2)),
                offers::add)
            .uri();
    Client first = net.connect(throwing);
    Client second = net.connect(dithering);
    net.until(() -> first.closed && second.closed);
    assertFailure(Reason.REJECTED, first.closedBy, "threw");
    assertFailure(Reason.REJECTED, second.closedBy, "neither accepted nor rejected within 2s");
    assertInstanceOf(IllegalStateException.class, net.thrown.remove(0));

    Server late = new Server();
    assertFalse(offers.get(0).accept(net.pool(1, 1), late).isOpen());
    net.until(() -> late.closed.size() == 1);
    assertFailure(Reason.TIMED_OUT, late.closed.get(0));
  }

  @Test
  void aForwardedSessionIsServedByTheWorkersThread() throws IOException {
    List<EventLoop> workers =
        List.of(net.start("worker 0"), net.start("worker 1"), net.start("closed"));
    List<MessagePool> pools =
        workers.stream().map(worker -> MessagePool.create(worker, 64, 64, 1)).toList();
    workers.get(2).close();
    ServerSession.Handler naming =
        (session, request) -> {
          request.out().put(Thread.currentThread().getName().getBytes(UTF_8));
          session.respond(request);
        };
    URI uri =
        ServerPortal.listen(
                net.loop,
                ANY_PORT,
                offer -> {
                  int number = Integer.parseInt(offer.uri().getQuery());
                  offer.forward(
                      workers.get(number), moved -> moved.accept(pools.get(number), naming));
                })
            .uri();
    MessagePool pool = net.pool(64, 30);
    List<Client> clients =
        IntStream.range(0, 30).mapToObj(i -> net.connect(uri.resolve("/?" + i % 3))).toList();
    clients.forEach(client -> client.session.request(pool.acquire()));
    net.until(() -> pool.available() == 30);
    for (int i = 0; i < 30; i++) {
      if (i % 3 == 2) {
        assertFailure(Reason.REJECTED, clients.get(i).errors.get(0), "worker has closed");
      } else {
        assertEquals(List.of("worker " + i % 3), clients.get(i).texts());
      }
    }
  }

  @Test
  void oneLoopAndPoolServeTcpBesideAnyOtherTransport() throws IOException {
    MessagePool pool = net.pool(100_000, 4);
    for (URI uri : List.of(ANY_PORT, URI.create("tcp://127.0.0.1:0"), ANY_PORT)) {
      Client client =
          net.connect(
              ServerPortal.listen(net.loop, uri, offer -> offer.accept(pool, Network::echo)).uri());
      client.session.request(message(pool, Data.bytes(100_000)));
      net.until(() -> client.responses.size() == 1);
      assertArrayEquals(Data.bytes(100_000), client.responses.get(0));
    }
  }

  @Test
  void aFullPortalRejectsUntilASessionEnds() throws IOException {
    Server server = new Server();
    URI uri = net.serve(DEFAULTS.withMaxSessions(2), net.pool(1, 1), server);
    Client first = net.established(uri);
    net.established(uri);
    Client third = net.connect(uri);
    net.until(() -> third.closed);
    assertFailure(Reason.REJECTED, third.closedBy, "2 sessions, its limit");
    first.session.close();
    net.until(() -> server.closed.size() == 1);
    net.established(uri);
  }

  @Test
  void aClosedPortalFreesItsAddressAndKeepsItsSessions() throws IOException {
    MessagePool pool = net.pool(64, 2);
    ServerPortal portal =
        ServerPortal.listen(net.loop, ANY_PORT, offer -> offer.accept(pool, Network::echo));
    Client client = net.established(portal.uri());
    refused(
        IOException.class,
        () -> ServerPortal.listen(net.loop, portal.uri(), offers::add),
        "EADDRINUSE",
        portal.uri().getAuthority());
    portal.close();
    portal.close();
    Client turnedAway = net.connect(portal.uri());
    client.session.request(message(pool, "on"));
    net.until(() -> turnedAway.closed && client.responses.size() == 1);
    assertFailure(Reason.UNREACHABLE, turnedAway.closedBy, portal.uri().getAuthority(), "refused");

    ServerPortal unused = ServerPortal.listen(net.loop, ANY_PORT, offers::add);
    unused.close();
    ServerPortal again = ServerPortal.listen(net.loop, unused.uri(), offers::add);
    net.settle();
    again.close();
    ServerPortal.listen(net.loop, unused.uri(), offers::add).close();
  }

  @ParameterizedTest
  @CsvSource({
    "http://localhost:1, tcp://",
    "localhost:1, tcp://",
    "tcp://localhost, a port",
    "tcp://localhost:65536, 65535",
    "tcp://user@localhost:1, a host",
    "tcp:///path, a host",
    "tcp://::1:7000, tcp://[::1]:7000"
  })
  void aUriOfAnotherFormIsRefused(URI uri, String hint) {
    refused(IllegalArgumentException.class, () -> net.connect(uri), uri.toString(), hint);
    refused(
        IllegalArgumentException.class,
        () -> ServerPortal.listen(net.loop, uri, offers::add),
        hint);
  }

  @Test
  void whatIsPastALimitIsRefused() {
    refused(
        IllegalArgumentException.class,
        () -> net.connect(ANY_PORT.resolve("/" + "x".repeat(4096))),
        "4096");
    refused(IllegalArgumentException.class, () -> DEFAULTS.withCredits(65_537), "65536");
    refused(
        IllegalArgumentException.class,
        () -> DEFAULTS.withKeepAlive(Duration.ofMillis(99)),
        "100 ms");
    refused(
        IllegalArgumentException.class,
        () -> DEFAULTS.withCloseTimeout(Duration.ofDays(8)),
        "7 days");
    refused(IllegalArgumentException.class, () -> net.pool(-1, 1), "inBytes -1");
    refused(IllegalArgumentException.class, () -> net.pool(1, (1 << 20) + 1), "1048576");
    refused(OutOfMemoryError.class, () -> net.pool(1 << 30, 1 << 10), "budget");
  }
}
