package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.ANY_PORT;
import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.support.Checks.failsWith;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Checks;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CallTest {
  @RegisterExtension final Network net = new Network();

  private URI serve(int bytes, ServerSession.Handler handler) throws IOException {
    return net.serve(MessagePool.create(net.start("server"), bytes, bytes, 8), handler);
  }

  @ParameterizedTest
  @EnumSource(Threads.class)
  void manyThreadsShareASessionWithNoLoopOfTheirOwn(Threads kind) throws Exception {
    kind.skipUnlessAvailable();
    try (ClientSession session = ClientSession.connect(serve(1 << 20, Network::echo))) {
      List<Threads.Running<Object>> threads = new ArrayList<>();
      for (int thread = 0; thread < 8; thread++) {
        SplittableRandom random = new SplittableRandom(thread);
        threads.add(
            kind.start(
                () -> {
                  for (int i = 0; i < 50; i++) {
                    byte[] bytes = new byte[random.nextInt(1 << random.nextInt(21))];
                    random.nextBytes(bytes);
                    ByteBuffer request = i % 2 == 0 ? ByteBuffer.wrap(bytes) : Data.direct(bytes);
                    assertEquals(request, session.call(request).get());
                  }
                  return null;
                }));
      }
      for (Threads.Running<Object> thread : threads) {
        thread.result().get();
      }
    }
  }

  @Test
  void aDependentActionMayWaitForAnotherCall() throws Exception {
    try (ClientSession session = ClientSession.connect(serve(64, Network::echo))) {
      var nested =
          session.call(UTF_8.encode("outer")).thenApply(response -> session.call(response).join());
      assertEquals(UTF_8.encode("outer"), nested.get());
    }
  }

  @Test
  void callsMadeBeforeACloseFinishAndLaterOnesFail() throws Exception {
    ClientSession session = ClientSession.connect(serve(64, Network::echo));
    var calls = IntStream.range(0, 3000).mapToObj(i -> session.call(UTF_8.encode("" + i))).toList();
    session.close();
    assertFailure(
        Reason.CLOSED, failsWith(MessagingException.class, session.call(UTF_8.encode(""))));
    for (int i = 0; i < calls.size(); i++) {
      assertEquals(UTF_8.encode("" + i), calls.get(i).get());
    }
  }

  @Test
  void aCallThatIsGivenUpInAnyWayIsCancelledAtTheServer() throws Exception {
    Server server = new Server();
    try (ClientSession session = ClientSession.connect(net.serve(net.pool(64, 3), server))) {
      var cancelled = session.call(UTF_8.encode(""));
      var timedOut = session.call(UTF_8.encode(""));
      net.until(() -> server.requests.size() == 2);
      var late = session.call(UTF_8.encode(""), Duration.ofMillis(300));
      cancelled.cancel(false);
      var same = timedOut.orTimeout(1, TimeUnit.MILLISECONDS);
      net.until(() -> server.cancelled.size() == 3);
      failsWith(TimeoutException.class, same);
      assertFailure(Reason.TIMED_OUT, failsWith(MessagingException.class, late));
    }
  }

  @Test
  void aCallFailsWithItsCause() throws Exception {
    URI uri = serve(1000, Network::echo);
    try (ClientSession session = ClientSession.connect(uri, DEFAULTS.withMaxHeldBytes(500))) {
      assertFailure(
          Reason.TOO_LARGE,
          failsWith(MessagingException.class, session.call(ByteBuffer.allocate(1001))),
          "1001",
          "1000");
      assertFailure(
          Reason.TOO_LARGE,
          failsWith(MessagingException.class, session.call(ByteBuffer.allocate(501))),
          "501",
          "500");
      assertEquals(500, session.call(ByteBuffer.allocate(500)).get().remaining());
    }
    ServerPortal gone = ServerPortal.listen(net.loop, ANY_PORT, offer -> {});
    net.settle();
    gone.close();
    ClientSession session = ClientSession.connect(gone.uri());
    for (int i = 0; i < 2; i++) {
      assertFailure(
          Reason.UNREACHABLE,
          failsWith(MessagingException.class, session.call(UTF_8.encode(""))),
          "refused");
    }
  }

  @Test
  void aWaitThatEndsEarlyLosesNeitherTheResponseNorACancel() throws Exception {
    BlockingQueue<Runnable> answers = new LinkedBlockingQueue<>();
    EventLoop loop = net.start("server");
    URI uri =
        net.serve(
            MessagePool.create(loop, 64, 64, 8),
            (session, request) -> answers.add(() -> Network.echo(session, request)));
    try (ClientSession session = ClientSession.connect(uri)) {
      CompletableFuture<ByteBuffer> late = session.call(UTF_8.encode("late"));
      assertThrows(TimeoutException.class, () -> late.get(1, TimeUnit.MILLISECONDS));
      loop.execute(answers.take());
      Checks.eventually("it completes with nobody waiting", late::isDone);
      assertEquals(UTF_8.encode("late"), late.get());

      CompletableFuture<ByteBuffer> unwanted = session.call(UTF_8.encode("unwanted"));
      Future<ByteBuffer> waiting = Checks.inBackground(unwanted::join);
      Checks.eventually("it is waited for", () -> unwanted.getNumberOfDependents() > 0);
      Runnable answer = answers.take();
      unwanted.cancel(true);
      Checks.failsWith(CancellationException.class, waiting);
      loop.execute(answer);
    }
  }
}
