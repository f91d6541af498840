package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.messaging.Network.bytes;
import static dev.ringbridge.messaging.Network.message;
import static dev.ringbridge.messaging.Network.text;
import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Checks.refused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Data;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RequestTest {
  @RegisterExtension final Network net = new Network();
  final Server server = new Server();

  @Test
  void messagesOfEverySizeComeBackWhole() throws IOException {
    int[] sizes = {
      0,
      1,
      7,
      8,
      9,
      2048,
      2049,
      16_383,
      16_384,
      70_001,
      3,
      131_072,
      1 << 20,
      64,
      (16 << 20) - 1,
      16 << 20,
      0
    };
    Client client = net.connect(net.serve(net.pool(16 << 20, 2), Network::echo));
    MessagePool pool = net.pool(16 << 20, sizes.length);
    IntStream.of(sizes).forEach(size -> client.session.request(message(pool, Data.bytes(size))));
    net.until(() -> client.responses.size() == sizes.length);
    for (int i = 0; i < sizes.length; i++) {
      assertArrayEquals(Data.bytes(sizes[i]), client.responses.get(i));
    }
    assertEquals(sizes.length, pool.available());
  }

  @Test
  void aResponseArrivesInItsRequestsOwnMessageInAnyOrder() throws IOException {
    List<Message> answered = new ArrayList<>();
    ClientSession session =
        ClientSession.connect(net.loop, net.serve(net.pool(64, 3), server), keeping(answered));
    MessagePool pool = net.pool(64, 3);
    List<Message> sent =
        Stream.of("a", "b", "c").map(name -> message(pool, name).attach(name)).toList();
    sent.forEach(session::request);
    net.until(() -> server.requests.size() == 3);
    Collections.swap(server.requests, 0, 2);
    server.echoAll();
    net.until(() -> answered.size() == 3);
    assertEquals(List.of(sent.get(2), sent.get(1), sent.get(0)), answered);
    for (Message message : answered) {
      assertEquals(message.attachment(), text(message));
      assertEquals(1, message.out().position());
    }
  }

  @Test
  void anErrorReachesTheClientAsPlainText() throws IOException {
    Client client = net.connect(net.serve(net.pool(64, 3), server));
    MessagePool pool = net.pool(64, 3);
    IntStream.range(0, 3).forEach(i -> client.session.request(pool.acquire()));
    net.until(() -> server.requests.size() == 3);
    server.session.fail(server.requests.get(0), "no such cl\u00e9\nSEVERE: \033[2J");
    server.session.fail(server.requests.get(1), "x" + "\u00e9".repeat(5000));
    server.requests.get(2).release();
    net.until(() -> client.errors.size() == 3);
    assertEquals("no such cl\u00e9\\nSEVERE: \\u{1b}[2J", client.errors.get(0).getMessage());
    assertEquals("x" + "\u00e9".repeat(2047), client.errors.get(1).getMessage());
    assertFailure(Reason.FAILED, client.errors.get(2), "without an answer");
  }

  @Test
  void aMessageThatIsTooLargeFailsAloneWithBothSizes() throws IOException {
    MessagePool serverPool = MessagePool.create(net.loop, 100, 300_000, 1);
    Client client =
        net.connect(
            net.serve(
                serverPool,
                (session, request) -> {
                  request.out().position(request.in().getInt());
                  session.respond(request);
                }));
    MessagePool pool = MessagePool.create(net.loop, 1000, 101, 3);
    client.session.request(message(pool, new byte[101]));
    client.session.request(message(pool, ByteBuffer.allocate(4).putInt(300_000).array()));
    client.session.request(message(pool, ByteBuffer.allocate(100).putInt(1000).array()));
    net.until(() -> client.responses.size() == 1);
    assertFailure(Reason.TOO_LARGE, client.errors.get(0), "101 bytes", "takes 100");
    assertFailure(Reason.TOO_LARGE, client.errors.get(1), "300000 bytes", "holds 1000");
    assertEquals(1000, client.responses.get(0).length);
    refused(
        IllegalArgumentException.class,
        () -> client.session.trySend(message(pool, new byte[101])),
        "101",
        "100");
  }

  @Test
  void aDeadlineOrCancelEndsARequestAtOnceAndTellsTheServer() throws IOException {
    Client client = net.established(net.serve(net.pool(64, 3), server));
    MessagePool pool = net.pool(64, 3);
    Message doomed = message(pool, "cancelled");
    long start = System.nanoTime();
    client.session.request(message(pool, "late"), Duration.ofMillis(200));
    client.session.request(doomed);
    client.session.request(message(pool, "in time"), Duration.ofDays(400_000));
    net.until(() -> client.errors.size() == 1);
    assertTrue(System.nanoTime() - start >= 200_000_000);
    assertTrue(client.session.cancel(doomed));
    assertFalse(client.session.cancel(doomed));
    net.until(() -> server.cancelled.size() == 2);
    assertEquals(
        List.of(true, true, false), server.requests.stream().map(Message::isCancelled).toList());
    server.echoAll();
    net.until(() -> client.responses.size() == 1);
    assertEquals(List.of("established", "error", "error", "response"), client.events);
    assertEquals(List.of("in time"), client.texts());
    assertFailure(Reason.TIMED_OUT, client.errors.get(0), "deadline");
    assertFailure(Reason.CANCELLED, client.errors.get(1));
  }

  @Test
  void aDeadlineDoesNotOutliveItsRequest() throws IOException {
    server.echoes = true;
    Client client = net.established(net.serve(net.pool(64, 1), server));
    MessagePool pool = net.pool(64, 1);
    client.session.request(pool.acquire(), Duration.ofMillis(700));
    net.until(() -> client.events.size() == 2);
    server.echoes = false;
    client.session.request(pool.acquire());
    net.loop.run(Duration.ofMillis(800));
    assertEquals(List.of("established", "response"), client.events);
  }

  @Test
  void aRequestCancelledWhileItIsHalfSentIsNoLongerRead() throws IOException {
    int size = 12 << 20;
    MessagePool serverPool = net.pool(size, 1);
    Client client = net.established(net.serve(serverPool, server));
    Message blocker = serverPool.acquire();
    MessagePool pool = net.pool(size, 1);
    Message request = message(pool, Data.bytes(size));
    client.session.request(request);
    net.settle();
    client.session.cancel(request);
    net.until(() -> client.errors.size() == 1);
    message(pool, new byte[size]);
    blocker.release();
    net.until(() -> server.cancelled.size() == 1);
    assertArrayEquals(Data.bytes(size), bytes(server.requests.get(0)));
  }

  @Test
  void aProxyPassesAMessageOnAndBack() throws IOException {
    URI backend =
        net.serve(
            net.pool(70_000, 2),
            (session, request) -> {
              request.out().put((byte) '>').put(request.in());
              session.respond(request);
            });
    List<Message> fromBackend = new ArrayList<>();
    ClientSession onward = ClientSession.connect(net.loop, backend, keeping(fromBackend));
    MessagePool proxyPool = net.pool(70_000, 1);
    Client client =
        net.connect(net.serve(proxyPool, (session, request) -> onward.request(request.swap())));
    MessagePool pool = net.pool(70_000, 1);
    for (String text : List.of("x".repeat(69_999), "short", "")) {
      client.responses.clear();
      client.session.request(message(pool, text));
      net.until(() -> fromBackend.size() == 1);
      Message response = fromBackend.remove(0);
      response.session().respond(response.swap());
      net.until(() -> client.responses.size() == 1);
      assertEquals(List.of(">" + text), client.texts());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"respond", "swap", "fail", "flip"})
  void noByteOfAnEarlierMessageReachesTheWire(String first) throws IOException {
    byte[] secret = "s".repeat(40_000).getBytes(UTF_8);
    Client client = net.connect(net.serve(net.pool(secret.length, 1), server));
    MessagePool pool = net.pool(secret.length, 1);
    for (boolean swaps : new boolean[] {false, true}) {
      client.session.request(message(pool, secret));
      net.until(() -> server.requests.size() == 1);
      Message request = server.requests.remove(0);
      request.out().put(secret);
      switch (first) {
        case "respond" -> server.session.respond(request);
        case "swap" -> server.session.respond(request.swap());
        case "flip" -> {
          request
              .out()
              .position(secret.length - 1)
              .put((byte) 0)
              .position(secret.length - 1)
              .flip();
          request.release();
        }
        default -> server.session.fail(request, "");
      }
      net.until(() -> pool.available() == 1);

      client.responses.clear();
      client.session.request(pool.acquire());
      net.until(() -> server.requests.size() == 1);
      request = server.requests.remove(0);
      request.swap().in();
      (swaps ? request : request.swap()).out().position(secret.length);
      server.session.respond(request);
      net.until(() -> client.responses.size() == 1);
      assertArrayEquals(new byte[secret.length], client.responses.get(0));
    }
  }

  @Test
  void aHandlersExceptionCostsOnlyItsOwnMessage() throws IOException {
    MessagePool serverPool = net.pool(64, 4);
    Client client =
        net.established(
            net.serve(
                serverPool,
                new ServerSession.Handler() {
                  @Override
                  public void onRequest(ServerSession session, Message request) {
                    String text = text(request);
                    if (!text.equals("before")) {
                      Network.echo(session, request);
                    }
                    if (!text.equals("never")) {
                      throw new AssertionError("a secret");
                    }
                  }

                  @Override
                  public void onMessage(ServerSession session, Message message) {
                    throw new IllegalStateException();
                  }
                }));
    MessagePool pool = net.pool(64, 4);
    assertTrue(client.session.trySend(pool.acquire()));
    Stream.of("before", "after", "never")
        .forEach(when -> client.session.request(message(pool, when)));
    net.until(() -> client.events.size() == 4);
    assertEquals(List.of("after", "never"), client.texts());
    assertEquals("the server's handler threw an exception", client.errors.get(0).getMessage());
    assertEquals(4, serverPool.available());
    assertEquals(3, net.thrown.size());
    net.thrown.clear();
  }

  @Test
  void aProxyThatThrowsOverAResponseFailsTheRequest() throws IOException {
    // Adding to this list throws.
    ClientSession onward =
        ClientSession.connect(
            net.loop, net.serve(net.pool(8, 1), Network::echo), keeping(List.of()));
    Client client =
        net.connect(
            net.serve(net.pool(8, 1), (session, request) -> onward.request(request.swap())));
    client.session.request(net.pool(8, 1).acquire());
    net.until(() -> client.errors.size() == 1);
    assertFailure(Reason.FAILED, client.errors.get(0), "threw");
    assertInstanceOf(UnsupportedOperationException.class, net.thrown.remove(0));
  }

  @Test
  void misuseOfAMessageIsRefusedAndChangesNothing() throws Exception {
    URI uri = net.serve(net.pool(64, 2), server);
    Client client = net.established(uri);
    MessagePool pool = net.pool(64, 1);
    Message message = message(pool, "hello");
    refused(IllegalStateException.class, pool::acquire, "all 1 messages");
    refused(IllegalStateException.class, message::session, "did not come as a request");
    message.out().flip();
    refused(IllegalArgumentException.class, () -> client.session.request(message), "flipped");
    message.out().position(5);
    client.session.request(message);
    for (Executable use :
        List.<Executable>of(
            message::in,
            message::out,
            message::swap,
            message::release,
            () -> client.session.request(message))) {
      refused(IllegalStateException.class, use, "in flight");
    }
    net.until(() -> server.requests.size() == 1);
    Message request = server.requests.get(0);
    refused(
        IllegalStateException.class, () -> client.session.trySend(request), "has no answer yet");
    onAnotherThread(
        () ->
            refused(
                IllegalStateException.class,
                () -> server.session.respond(request),
                "EventLoop.execute"));
    try (EventLoop other = EventLoop.open()) {
      Message foreign = MessagePool.create(other, 1, 1, 1).acquire();
      refused(
          IllegalArgumentException.class,
          () -> client.session.request(foreign),
          "another event loop");
    }
    server.echoAll();
    refused(IllegalStateException.class, () -> server.session.respond(request), "sent or released");
    net.until(() -> client.responses.size() == 1);
    assertEquals(List.of("hello"), client.texts());
  }

  private static ClientSession.Handler keeping(List<Message> responses) {
    return new ClientSession.Handler() {
      @Override
      public void onResponse(ClientSession session, Message message) {
        responses.add(message);
      }

      @Override
      public void onError(ClientSession session, Message message, MessagingException failure) {
        throw new AssertionError(failure);
      }

      @Override
      public void onClosed(ClientSession session, MessagingException failure) {}
    };
  }
}
