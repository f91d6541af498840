package dev.ringbridge.messaging;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.messaging.Network.message;
import static dev.ringbridge.messaging.Network.text;
import static dev.ringbridge.support.Checks.afterCollections;
import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.READ;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

class EventLoopTest {
  @RegisterExtension final Network net = new Network();

  @Test
  void itRunsForACountOrATime() {
    List<Integer> ran = new ArrayList<>();
    IntStream.range(0, 5).forEach(i -> net.loop.execute(() -> ran.add(i)));
    assertEquals(0, net.loop.run(0, Duration.ofHours(1)));
    assertEquals(2, net.loop.run(2, Duration.ofHours(1)));
    assertEquals(List.of(0, 1), ran);
    long start = System.nanoTime();
    assertEquals(3, net.loop.run(Duration.ofMillis(50)));
    assertTrue(System.nanoTime() - start >= 50_000_000);
    assertEquals(0, net.loop.run(Duration.ZERO));
  }

  @Test
  void aCountThatEndsInsideABatchLosesNoEvent() throws IOException {
    Server server = new Server();
    Client client =
        net.established(net.serve(DEFAULTS.withCredits(3000), net.pool(8, 3000), server));
    MessagePool pool = net.pool(8, 3000);
    IntStream.range(0, 3000).forEach(i -> client.session.request(message(pool, "" + i)));
    for (int count = 0; count < 3000; count += 3) {
      assertEquals(count, server.requests.size());
      assertEquals(3, net.loop.run(3, Duration.ofSeconds(30)));
    }
    assertEquals("2999", text(server.requests.get(2999)));
  }

  @Test
  void aStopOrAnInterruptEndsARun() throws Exception {
    net.loop.stop();
    net.loop.run();
    Thread owner = Thread.currentThread();
    for (Runnable ending : List.<Runnable>of(net.loop::stop, owner::interrupt)) {
      AtomicBoolean asked = new AtomicBoolean();
      var other =
          inBackground(
              () -> {
                Thread.sleep(50);
                asked.set(true);
                ending.run();
                return null;
              });
      net.loop.run();
      assertTrue(asked.get());
      Thread.interrupted();
      other.get();
    }
  }

  @Test
  void everyTaskThatIsTakenRunsOnceEvenAsTheLoopCloses() throws Exception {
    EventLoop loop = net.start("tasks");
    loop.setBusyPolling(Duration.ZERO);
    for (int i = 0; i < 2000; i++) {
      assertEquals(
          "tasks",
          CompletableFuture.supplyAsync(() -> Thread.currentThread().getName(), loop).get());
    }
    AtomicLong balance = new AtomicLong();
    Callable<Object> poster =
        () -> {
          try {
            while (true) {
              loop.execute(balance::decrementAndGet);
              balance.incrementAndGet();
            }
          } catch (RejectedExecutionException closedOrFull) {
            return null;
          }
        };
    var posters = List.of(inBackground(poster), inBackground(poster));
    Thread.sleep(20);
    loop.close();
    for (var each : posters) {
      each.get();
    }
    assertEquals(0, balance.get());
  }

  @Test
  void oneThreadCanSetALoopUpForAnother() throws Exception {
    URI uri = net.serve(net.pool(64, 1), Network::echo);
    var call = ClientSession.connect(net.loop, uri, Call.NO_HANDLER).call(UTF_8.encode("hello"));
    Thread thread = new Thread(net.loop, "runner");
    thread.start();
    assertEquals(UTF_8.encode("hello"), call.get());
    refused(IllegalStateException.class, net.loop::run, "\"runner\"");
    net.loop.stop();
    net.loop.close();
    thread.join();
    refused(RejectedExecutionException.class, () -> net.loop.execute(() -> {}), "closed");
  }

  @Test
  void aCallbackMayCloseItsLoopButNotRunIt() throws IOException {
    Client client = net.established(net.serve(net.pool(1, 1), Network::echo));
    net.loop.execute(
        () -> {
          refused(IllegalStateException.class, net.loop::run, "running already");
          try {
            net.loop.close();
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
          assertFalse(client.closed);
        });
    net.loop.run();
    assertTrue(client.closed);
    assertNull(client.closedBy);
  }

  @Test
  void aVirtualThreadCannotOwnALoop() throws Throwable {
    Threads.VIRTUAL.run(
        () -> refused(IllegalStateException.class, net.loop::run, "ClientSession.call"));
  }

  @Test
  void aFileIsReadIntoAResponseOnTheLoopsOwnRing(@TempDir Path directory) throws IOException {
    MessagePool serverPool = MessagePool.create(net.loop, 0, BLOCK, 2);
    Ring ring =
        net.loop.ring(
            (index, result) -> {
              Message request = serverPool.get((int) index);
              request.session().respond(request);
              throw new IOException("it loses nothing");
            });
    refused(IllegalStateException.class, ring::close, "event loop's");
    try (RingFile file = RingFile.open(Data.file(directory, 1000), READ, DIRECT)) {
      Client client =
          net.connect(
              net.serve(
                  serverPool,
                  (session, request) -> ring.prepRead(file, request.out(), 0, request.index())));
      MessagePool pool = net.pool(BLOCK, 5);
      IntStream.range(0, 5).forEach(i -> client.session.request(pool.acquire()));
      net.until(() -> client.responses.size() == 5);
      client.responses.forEach(response -> assertArrayEquals(Data.bytes(1000), response));
    }
    assertEquals(5, net.thrown.size());
    net.thrown.clear();
  }

  @Test
  void aMessageThatAFileRequestIsUsingIsNeitherSentNorHandedOut(@TempDir Path directory)
      throws IOException {
    Server server = new Server();
    MessagePool serverPool = net.pool(BLOCK, 1);
    Client client = net.connect(net.serve(serverPool, server));
    MessagePool pool = net.pool(BLOCK, 1);
    client.session.request(pool.acquire());
    net.until(() -> server.requests.size() == 1);
    try (RingFile file = RingFile.open(Data.file(directory, BLOCK));
        Ring ring = Ring.open(4)) {
      ring.prepRead(file, server.requests.get(0).out(), 0, 0);
      server.session.respond(server.requests.get(0));
      net.until(() -> client.errors.size() == 1);
      assertFailure(Reason.FAILED, client.errors.get(0), "a file request was using");

      Message request = pool.acquire();
      ring.prepRead(file, request.in().clear(), 0, 0);
      client.session.request(request);
      net.until(() -> client.errors.size() == 2);
      assertFailure(Reason.CANCELLED, client.errors.get(1), "a file request");
      net.settle();
      assertEquals(0, serverPool.available() + pool.available());
    }
    net.until(() -> serverPool.available() + pool.available() == 2);
    assertEquals(ByteBuffer.allocate(BLOCK), serverPool.acquire().out());
  }

  @Test
  void theCallbackApiAllocatesNothingForAMessage() throws IOException {
    MessagePool pool = net.pool(64, 32);
    AtomicInteger left = new AtomicInteger();
    ClientSession session =
        ClientSession.connect(
            net.loop,
            net.serve(pool, Network::echo),
            new ClientSession.Handler() {
              @Override
              public void onResponse(ClientSession session, Message message) {
                message.release();
                Message next = pool.acquire();
                next.out().putLong(left.decrementAndGet());
                session.request(next);
              }

              @Override
              public void onError(
                  ClientSession session, Message message, MessagingException failure) {}

              @Override
              public void onClosed(ClientSession session, MessagingException failure) {}
            });
    IntStream.range(0, 16).forEach(i -> session.request(pool.acquire()));
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    net.loop.run(20_000, Duration.ofSeconds(30));
    long before = threads.getCurrentThreadAllocatedBytes();
    long events = net.loop.run(100_000, Duration.ofSeconds(30));
    long allocated = threads.getCurrentThreadAllocatedBytes() - before;
    assertTrue(events > 5000 && allocated < 5000, allocated + " bytes for " + events);
    session.abort();
  }

  @Test
  void aLoopLeavesNoSocketOpenWhetherItIsClosedOrDropped() throws Exception {
    for (boolean closes : new boolean[] {true, false}) {
      Set<String> before = sockets();
      Set<String> made =
          onAnotherThread(
              () -> {
                EventLoop loop = EventLoop.open();
                Client client =
                    new Client(
                        loop,
                        net.serve(MessagePool.create(loop, 1, 1, 1), Network::echo),
                        DEFAULTS,
                        null);
                Network.until(loop, () -> client.events.size() == 1);
                Set<String> open = sockets();
                if (closes) {
                  loop.close();
                }
                return open;
              });
      made.removeAll(before);
      assertEquals(3, made.size());
      afterCollections("its sockets close", () -> Collections.disjoint(made, sockets()));
    }
  }

  private static Set<String> sockets() throws IOException {
    Set<String> sockets = new HashSet<>();
    Proc.descriptors()
        .forEach(
            (number, target) -> {
              if (target.startsWith("socket:") || target.endsWith("/rdma_cm")) {
                sockets.add(number + " " + target);
              }
            });
    return sockets;
  }
}
