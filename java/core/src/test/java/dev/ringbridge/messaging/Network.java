package dev.ringbridge.messaging;

import static dev.ringbridge.support.Checks.assertContains;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.messaging.MessagingException.Reason;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * A loop on the test's own thread, which both ends of its sessions share unless it says otherwise.
 */
final class Network implements BeforeEachCallback, AfterEachCallback {
  /** Where portals listen. The tests that use only this pass over any transport. */
  static final URI ANY_PORT = URI.create(System.getProperty("test.uri", "tcp://127.0.0.1:0"));

  static final SessionOptions DEFAULTS = SessionOptions.DEFAULTS;

  EventLoop loop;

  /** What callbacks have thrown. A test that expects any takes them out. */
  final List<Throwable> thrown = Collections.synchronizedList(new ArrayList<>());

  private final List<EventLoop> others = new ArrayList<>();
  private Thread.UncaughtExceptionHandler usual;

  @Override
  public void beforeEach(ExtensionContext context) throws IOException {
    usual = Thread.getDefaultUncaughtExceptionHandler();
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> thrown.add(failure));
    loop = EventLoop.open();
  }

  @Override
  public void afterEach(ExtensionContext context) throws IOException {
    others.add(loop);
    for (EventLoop each : others) {
      each.close(Duration.ZERO);
    }
    Thread.setDefaultUncaughtExceptionHandler(usual);
    if (!thrown.isEmpty()) {
      throw new AssertionError("a callback threw", thrown.get(0));
    }
  }

  /** A loop on a thread of its own. */
  EventLoop start(String name) throws IOException {
    others.add(EventLoop.start(name));
    return others.get(others.size() - 1);
  }

  MessagePool pool(int bytes, int count) {
    return MessagePool.create(loop, bytes, bytes, count);
  }

  URI serve(MessagePool pool, ServerSession.Handler handler) throws IOException {
    return serve(DEFAULTS, pool, handler);
  }

  URI serve(SessionOptions options, MessagePool pool, ServerSession.Handler handler)
      throws IOException {
    return ServerPortal.listen(pool.loop, ANY_PORT, options, offer -> offer.accept(pool, handler))
        .uri();
  }

  Client connect(URI uri) {
    return connect(uri, DEFAULTS, null);
  }

  Client connect(URI uri, SessionOptions options, MessagePool inbox) {
    return new Client(loop, uri, options, inbox);
  }

  Client established(URI uri) {
    Client client = connect(uri);
    until(() -> !client.events.isEmpty());
    assertEquals(List.of("established"), client.events, () -> String.valueOf(client.closedBy));
    return client;
  }

  void until(BooleanSupplier condition) {
    until(loop, condition);
  }

  static void until(EventLoop loop, BooleanSupplier condition) {
    long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(40);
    while (!condition.getAsBoolean()) {
      assertTrue(System.nanoTime() < end, "it never happened");
      loop.run(Duration.ofMillis(1));
    }
  }

  /** Runs for long enough that what was going to happen has. */
  void settle() {
    loop.run(Duration.ofMillis(100));
  }

  static void echo(ServerSession session, Message request) {
    session.respond(request.swap());
  }

  static Message message(MessagePool pool, byte[] bytes) {
    Message message = pool.acquire();
    message.out().put(bytes);
    return message;
  }

  static Message message(MessagePool pool, String text) {
    return message(pool, text.getBytes(UTF_8));
  }

  static byte[] bytes(Message message) {
    byte[] bytes = new byte[message.in().remaining()];
    message.in().duplicate().get(bytes);
    return bytes;
  }

  static String text(Message message) {
    return new String(bytes(message), UTF_8);
  }

  static void assertFailure(Reason reason, MessagingException failure, String... parts) {
    assertNotNull(failure);
    assertEquals(reason, failure.reason(), failure::toString);
    assertContains(failure.getMessage(), parts);
  }
}
