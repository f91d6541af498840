package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.ANY_PORT;
import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.messaging.Network.bytes;
import static dev.ringbridge.messaging.Network.message;
import static dev.ringbridge.messaging.RawPeer.CANCEL;
import static dev.ringbridge.messaging.RawPeer.CREDIT;
import static dev.ringbridge.messaging.RawPeer.ERROR;
import static dev.ringbridge.messaging.RawPeer.GOODBYE;
import static dev.ringbridge.messaging.RawPeer.HELLO;
import static dev.ringbridge.messaging.RawPeer.ONE_WAY;
import static dev.ringbridge.messaging.RawPeer.PING;
import static dev.ringbridge.messaging.RawPeer.PREAMBLE;
import static dev.ringbridge.messaging.RawPeer.REFUSAL;
import static dev.ringbridge.messaging.RawPeer.REQUEST;
import static dev.ringbridge.messaging.RawPeer.RESPONSE;
import static dev.ringbridge.messaging.RawPeer.WELCOME;
import static dev.ringbridge.messaging.RawPeer.frame;
import static dev.ringbridge.messaging.RawPeer.header;
import static dev.ringbridge.messaging.RawPeer.hello;
import static dev.ringbridge.messaging.RawPeer.join;
import static dev.ringbridge.messaging.RawPeer.terms;
import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.skipUnless;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The protocol over TCP, against peers that split it, break it, or stop halfway. */
class WireTest {
  @RegisterExtension final Network net = new Network();
  final Server server = Server.echoing();
  final List<MessagingException> handshakeFailures = new ArrayList<>();

  private URI listen(SessionOptions options, MessagePool pool) throws IOException {
    return ServerPortal.listen(
            net.loop,
            ANY_PORT,
            options,
            new ServerPortal.Handler() {
              @Override
              public void onOffer(SessionOffer offer) {
                offer.accept(pool, server);
              }

              @Override
              public void onFailure(InetSocketAddress peer, MessagingException failure) {
                handshakeFailures.add(failure);
              }
            })
        .uri();
  }

  private void assertServes(URI uri) {
    Client client = net.connect(uri);
    client.session.request(message(net.pool(8, 1), "alive"));
    net.until(() -> client.events.size() == 2);
    assertEquals(List.of("alive"), client.texts());
  }

  @Test
  void aConversationMayBeSplitAtAnyByte() throws IOException {
    URI uri = listen(DEFAULTS.withCredits(9), net.pool(50, 9));
    byte[] greeting = hello("tcp://raw:1/");
    byte[] said =
        join(
            frame(REQUEST, 3, "first"),
            header(PING, 0, 0),
            frame(REQUEST, 0, ""),
            header(CANCEL, 8, 0),
            frame(REQUEST, 8, "x".repeat(50)),
            header(GOODBYE, 0, 0));
    byte[] answer =
        join(
            frame(RESPONSE, 3, "first"),
            frame(RESPONSE, 0, ""),
            frame(RESPONSE, 8, "x".repeat(50)),
            header(GOODBYE, 0, 0));
    // The last round splits it at every byte at once.
    for (int split = 0; split <= said.length; split++) {
      try (RawPeer peer = RawPeer.connect(net, uri)) {
        writeSplit(peer, greeting, split == said.length ? -1 : split % greeting.length);
        assertArrayEquals(join(PREAMBLE, frame(WELCOME, 0, terms(9, 50, 60_000))), peer.read(28));
        writeSplit(peer, said, split == said.length ? -1 : split);
        assertArrayEquals(answer, peer.read(1000));
      }
    }
    net.until(() -> server.closed.size() == said.length + 1);
    assertEquals(Collections.nCopies(said.length + 1, null), server.closed);
  }

  private void writeSplit(RawPeer peer, byte[] bytes, int split) throws IOException {
    for (int start = 0, end; start < bytes.length; start = end) {
      end = split < 0 ? start + 1 : start < split ? split : bytes.length;
      peer.write(Arrays.copyOfRange(bytes, start, end));
      net.loop.run(Duration.ofMillis(1));
    }
  }

  static Stream<Arguments> badHandshakes() {
    return Stream.of(
        Arguments.of("GET / HTTP/1.1\r\n\r\n".getBytes(UTF_8), "\"GET / HT\""),
        Arguments.of("RBRIDGE\2".getBytes(UTF_8), "versions 2 and 1"),
        Arguments.of(join(PREAMBLE, frame(REQUEST, 0, "")), "Request frame is out of place"),
        Arguments.of(join(PREAMBLE, frame(HELLO, 0, "short")), "too short"),
        Arguments.of(join(PREAMBLE, header(HELLO, 0, 1 << 20)), "claims 1048576 bytes"),
        Arguments.of(join(PREAMBLE, frame(HELLO, 0, terms(1 << 20, 0, 0))), "credits"),
        Arguments.of(hello("not a\nuri"), "Illegal character"));
  }

  @ParameterizedTest
  @MethodSource("badHandshakes")
  void aBadHandshakeIsReportedAtBothEnds(byte[] bytes, String cause) throws IOException {
    URI uri = listen(DEFAULTS, net.pool(8, 1));
    try (RawPeer peer = RawPeer.connect(net, uri)) {
      peer.write(bytes);
      assertContains(new String(peer.read(1000), UTF_8), cause);
    }
    assertFailure(Reason.PROTOCOL, handshakeFailures.get(0), cause);
    assertServes(uri);
  }

  static Stream<Arguments> badFrames() {
    byte[] first = frame(REQUEST, 0, "");
    return Stream.of(
        Arguments.of(header(99, 0, 0), "unknown kind 99"),
        Arguments.of(header(REQUEST, 0, 0xffff_ffffL), "claims 4294967295 bytes"),
        Arguments.of(header(REQUEST, 0, 9), "has 9 bytes, and the pool takes 8"),
        Arguments.of(header(PING, 0, 1), "claims 1 bytes"),
        Arguments.of(header(REQUEST, 2, 0), "not below 2"),
        Arguments.of(join(first, first), "id 0 is in use"),
        Arguments.of(
            join(first, frame(REQUEST, 1, ""), frame(ONE_WAY, 0, "")), "past the 2 credits"),
        Arguments.of(join(header(GOODBYE, 0, 0), first), "follows a Goodbye"),
        Arguments.of(header(CREDIT, 1, 0), "1 credits are returned, of 0"),
        Arguments.of(frame(RESPONSE, 0, ""), "Response frame is out of place"));
  }

  @ParameterizedTest
  @MethodSource("badFrames")
  void aBadFrameCostsOnlyItsSession(byte[] bytes, String cause) throws IOException {
    MessagePool pool = net.pool(8, 3);
    URI uri = listen(DEFAULTS.withCredits(2), pool);
    try (RawPeer peer = RawPeer.connect(net, uri).greet()) {
      peer.write(bytes);
      assertContains(new String(peer.read(1000), UTF_8), cause);
    }
    assertFailure(Reason.PROTOCOL, server.closed.get(0), cause);
    assertEquals(3, pool.available());
    assertServes(uri);
  }

  @Test
  void aTruncatedFrameGivesItsMessageBackWiped() throws IOException {
    MessagePool pool = net.pool(8, 1);
    try (RawPeer peer = RawPeer.connect(net, listen(DEFAULTS, pool)).greet()) {
      peer.write(Arrays.copyOf(frame(REQUEST, 0, "a secret"), 15));
      net.until(() -> pool.available() == 0);
    }
    net.until(() -> server.closed.size() == 1);
    assertFailure(Reason.LOST, server.closed.get(0), "middle of a frame");
    assertEquals(ByteBuffer.allocate(8), pool.acquire().swap().out());
  }

  @Test
  void aPeerThatStopsInsideAFrameDoesNotKeepThePoolFromOthers() throws IOException {
    MessagePool pool = net.pool(50_000, 1);
    URI uri = listen(DEFAULTS, pool);
    byte[] request = frame(REQUEST, 0, Data.bytes(50_000));
    try (RawPeer peer = RawPeer.connect(net, uri).greet()) {
      peer.write(Arrays.copyOf(request, 20_000));
      net.until(() -> pool.available() == 0);
      assertServes(uri);
      peer.write(Arrays.copyOfRange(request, 20_000, request.length));
      assertArrayEquals(frame(RESPONSE, 0, Data.bytes(50_000)), peer.read(request.length));
    }
  }

  @Test
  void withNoRoomLeftToCopyAsideABodyGoesBackToAMessage() throws Exception {
    Command.java("-Dringbridge.maxMemory=12m").andMain(LittleRoom.class).run();
  }

  /** Only one of these bodies fits beside the pool, and a header that is alone takes no room. */
  static final class LittleRoom {
    public static void main(String[] args) throws Exception {
      WireTest test = new WireTest();
      Network net = test.net;
      net.beforeEach(null);
      byte[] body = Data.bytes(2_500_000);
      URI uri = test.listen(DEFAULTS, MessagePool.create(net.loop, body.length, 0, 1));
      List<RawPeer> peers = new ArrayList<>();
      for (int i = 0; i < 6; i++) {
        peers.add(RawPeer.connect(net, uri).greet());
        peers.get(i).write(header(REQUEST, 0, body.length));
      }
      test.assertServes(uri);
      List<ByteBuffer> unsent = peers.stream().map(peer -> ByteBuffer.wrap(body)).toList();
      while (unsent.stream().anyMatch(ByteBuffer::hasRemaining)) {
        for (int i = 0; i < 6; i++) {
          ByteBuffer rest = unsent.get(i);
          peers.get(i).socket.write(rest.limit(Math.min(rest.position() + 100_000, body.length)));
          rest.limit(body.length);
        }
        net.loop.run(Duration.ofMillis(1));
      }
      var answers = peers.stream().map(peer -> ByteBuffer.allocate(8 + body.length)).toList();
      while (answers.stream().anyMatch(ByteBuffer::hasRemaining)) {
        for (int i = 0; i < 6; i++) {
          assertTrue(peers.get(i).socket.read(answers.get(i)) >= 0);
        }
        net.loop.run(Duration.ofMillis(1));
      }
      answers.forEach(answer -> assertArrayEquals(frame(RESPONSE, 0, body), Data.filled(answer)));
      net.afterEach(null);
    }
  }

  @Test
  void aPeerThatDoesNotReadDoesNotKeepThePoolFromOthers() throws IOException {
    byte[] large = Data.bytes(4 << 20);
    MessagePool pool = net.pool(large.length, 4);
    URI uri =
        net.serve(
            pool,
            (session, request) -> {
              request.out().put(request.in().hasRemaining() ? bytes(request) : large);
              session.respond(request);
            });
    try (RawPeer peer = RawPeer.connect(net, uri).greet()) {
      peer.write(
          join(
              IntStream.range(0, 4).mapToObj(id -> frame(REQUEST, id, "")).toArray(byte[][]::new)));
      net.settle();
      List<Message> rest = Stream.generate(pool::tryAcquire).takeWhile(Objects::nonNull).toList();
      assertServes(uri);
      rest.forEach(Message::release);
      for (int id = 0; id < 4; id++) {
        assertArrayEquals(frame(RESPONSE, id, large), peer.read(8 + large.length));
      }
    }
  }

  @Test
  void aPeerThatAsksAndNeverReadsIsHeldToABoundAndThenDropped() throws IOException {
    AtomicInteger answered = new AtomicInteger();
    ServerSession.Handler handler =
        new ServerSession.Handler() {
          @Override
          public void onRequest(ServerSession session, Message request) {
            answered.incrementAndGet();
            request.out().position(2000);
            session.respond(request);
          }

          @Override
          public void onClosed(ServerSession session, MessagingException failure) {
            server.closed.add(failure);
          }
        };
    URI uri =
        net.serve(DEFAULTS.withKeepAlive(Duration.ofMillis(500)), net.pool(2000, 100), handler);
    try (RawPeer peer = RawPeer.connect(net, uri).greet()) {
      byte[] requests =
          join(
              IntStream.range(0, 100)
                  .mapToObj(id -> frame(REQUEST, id, ""))
                  .toArray(byte[][]::new));
      for (int sent = 100; server.closed.isEmpty(); sent += 100) {
        int expected = sent;
        peer.write(requests);
        net.until(() -> answered.get() == expected || !server.closed.isEmpty());
        assertTrue(sent < 50_000, "100 MB of responses are waiting");
      }
    }
    assertFailure(Reason.LOST, server.closed.get(0), "has read nothing for 500ms");
  }

  @Test
  void aSilentPeerIsPingedAndThenDropped() throws IOException {
    SessionOptions brief =
        DEFAULTS.withKeepAlive(Duration.ofMillis(400)).withHandshakeTimeout(Duration.ofSeconds(1));
    URI uri = listen(brief, net.pool(8, 1));
    try (RawPeer mute = RawPeer.connect(net, uri);
        RawPeer idle = RawPeer.connect(net, uri)) {
      mute.write(PREAMBLE);
      idle.write(join(PREAMBLE, frame(HELLO, 0, terms(0, 0, 100))));
      idle.read(28);
      assertArrayEquals(header(PING, 0, 0), idle.read(8));
      net.until(() -> server.closed.size() + handshakeFailures.size() == 2);
    }
    assertFailure(Reason.TIMED_OUT, handshakeFailures.get(0), "handshake did not end within 1s");
    assertFailure(Reason.LOST, server.closed.get(0), "has sent nothing for 400ms");
  }

  static Stream<Arguments> badServers() {
    byte[] welcome = join(PREAMBLE, frame(WELCOME, 0, terms(1, 8, 0)));
    return Stream.of(
        Arguments.of("SSH-2.0-OpenSSH\r\n".getBytes(UTF_8), Reason.PROTOCOL, "\"SSH-2.0-\""),
        Arguments.of(new byte[0], Reason.TIMED_OUT, "handshake"),
        Arguments.of(
            join(PREAMBLE, frame(WELCOME, 0, terms(0, 8, 0))), Reason.PROTOCOL, "no credit"),
        Arguments.of(join(welcome, frame(RESPONSE, 7, "")), Reason.PROTOCOL, "request 7"),
        Arguments.of(join(welcome, frame(ERROR, 7, "")), Reason.PROTOCOL, "request 7"),
        Arguments.of(join(welcome, frame(ONE_WAY, 0, "")), Reason.PROTOCOL, "0 credits"),
        Arguments.of(join(welcome, frame(REFUSAL, 0, "tired")), Reason.LOST, "tired"));
  }

  @ParameterizedTest
  @MethodSource("badServers")
  void aBadServerFailsEachRequest(byte[] bytes, Reason reason, String cause) throws IOException {
    try (ServerSocketChannel listener =
        ServerSocketChannel.open()
            .bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
      Duration patience = Duration.ofSeconds(reason == Reason.TIMED_OUT ? 1 : 60);
      Client client = connect(listener, DEFAULTS.withHandshakeTimeout(patience));
      client.session.request(net.pool(8, 1).acquire());
      try (RawPeer peer = accept(listener)) {
        peer.write(bytes);
        net.until(() -> client.closed);
      }
      assertFailure(reason, client.closedBy, cause);
      assertFailure(reason, client.errors.get(0), cause);
    }
  }

  @Test
  void aResponseThatIsCancelledHalfwayIsNoLongerWritten() throws IOException {
    try (ServerSocketChannel listener =
        ServerSocketChannel.open()
            .bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
      Client client = connect(listener, DEFAULTS);
      MessagePool pool = net.pool(50_000, 1);
      Message message = pool.acquire();
      client.session.request(message);
      try (RawPeer peer = accept(listener)) {
        peer.write(join(PREAMBLE, frame(WELCOME, 0, terms(1, 8, 0))));
        net.settle();
        byte[] response = frame(RESPONSE, 0, Data.bytes(50_000));
        peer.write(Arrays.copyOf(response, 20_000));
        net.settle();
        assertTrue(client.session.cancel(message));
        net.until(() -> pool.available() == 1);
        assertFalse(client.session.isWritable());
        peer.write(Arrays.copyOfRange(response, 20_000, response.length));
        net.until(() -> client.events.contains("writable"));
        assertEquals(ByteBuffer.allocate(50_000), pool.acquire().in().clear());
      }
    }
  }

  @Test
  void aPortalListensOnlyOnItsAddressAndNamesAreLookedUp() throws IOException {
    MessagePool pool = net.pool(8, 1);
    int port = listen(DEFAULTS, pool).getPort();
    assertServes(URI.create("tcp://LocalHost:" + port));
    Client astray = net.connect(URI.create("tcp://127.0.0.2:" + port));
    net.until(() -> astray.closed);
    assertFailure(Reason.UNREACHABLE, astray.closedBy, "127.0.0.2", "ECONNREFUSED");

    skipUnless(
        NetworkInterface.getByInetAddress(InetAddress.getAllByName("::1")[0]) != null,
        "loopback has no IPv6 here");
    URI six =
        ServerPortal.listen(
                net.loop, URI.create("tcp://[::1]:0"), offer -> offer.accept(pool, server))
            .uri();
    assertEquals("[::1]", six.getHost());
    assertServes(six);
  }

  private Client connect(ServerSocketChannel listener, SessionOptions options) {
    return net.connect(
        URI.create("tcp://127.0.0.1:" + listener.socket().getLocalPort()), options, null);
  }

  private RawPeer accept(ServerSocketChannel listener) throws IOException {
    listener.configureBlocking(false);
    SocketChannel socket;
    do {
      net.loop.run(Duration.ofMillis(10));
      socket = listener.accept();
    } while (socket == null);
    return new RawPeer(net, socket);
  }
}
