package dev.ringbridge.messaging;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** A request from any thread, which is copied to its session's loop and back. */
final class Call extends CompletableFuture<ByteBuffer> {
  /** For a session that has only calls, whose futures are told of any failure. */
  static final ClientSession.Handler NO_HANDLER =
      new ClientSession.Handler() {
        @Override
        public void onResponse(ClientSession session, Message message) {}

        @Override
        public void onError(ClientSession session, Message message, MessagingException failure) {}

        @Override
        public void onClosed(ClientSession session, @Nullable MessagingException failure) {}
      };

  private static final CompletableFuture<Runnable> NO_TURN = completedFuture(() -> {});

  private static @Nullable EventLoop sharedLoop;

  private final ClientSession session;

  /** Its message while it is in flight, or else -1. Only the loop's thread uses it. */
  private int message = -1;

  /** Someone outside is completing it, so its cancelling must not. */
  private volatile boolean stopped;

  /** Gives a thread that only waits its completion to run, which spares waking a third. */
  private volatile @Nullable CompletableFuture<Runnable> waiter;

  private Call(ClientSession session) {
    this.session = session;
  }

  static synchronized EventLoop sharedLoop() {
    if (sharedLoop == null || sharedLoop.isClosing()) {
      try {
        sharedLoop = EventLoop.start(task -> Background.daemon("ringbridge-calls", task));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return sharedLoop;
  }

  static CompletableFuture<ByteBuffer> start(
      ClientSession session, ByteBuffer request, long timeoutNanos) {
    if (!session.isOpen()) {
      return failedFuture(session.whyClosed());
    }
    if (request.remaining() > MessagePool.MAX_BYTES) {
      return failedFuture(
          new MessagingException(
              MessagingException.Reason.TOO_LARGE,
              "the request has %d bytes, and the most is %d"
                  .formatted(request.remaining(), MessagePool.MAX_BYTES)));
    }
    byte[] bytes = new byte[request.remaining()];
    request.get(request.position(), bytes);
    Call call = new Call(session);
    long madeAt = timeoutNanos > 0 ? System.nanoTime() : 0;
    try {
      session.loop.execute(() -> call.send(bytes, timeoutNanos, madeAt));
    } catch (RejectedExecutionException e) {
      return failedFuture(session.loop.isClosing() ? session.whyClosed() : e);
    }
    return call;
  }

  /** Takes its event, on the loop's thread. */
  void end(@Nullable MessagingException failure) {
    int id = message;
    message = -1;
    try {
      byte[] response = Bridge.callFinish(session.loop.enter(), id, failure == null);
      if (response != null) {
        Runnable completion = () -> super.complete(ByteBuffer.wrap(response));
        CompletableFuture<Runnable> waiting = waiter;
        if (waiting == null || !waiting.complete(completion)) {
          session.loop.router.dispatch(completion);
        }
      } else {
        fail(Objects.requireNonNull(failure));
      }
    } catch (OutOfMemoryError e) {
      fail(e);
    }
  }

  @Override
  public ByteBuffer get() throws InterruptedException, ExecutionException {
    CompletableFuture<Runnable> turn = offerToComplete();
    try {
      turn.get();
    } finally {
      withdraw(turn);
    }
    return super.get();
  }

  @Override
  public ByteBuffer get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    CompletableFuture<Runnable> turn = offerToComplete();
    try {
      turn.get(timeout, unit);
    } finally {
      withdraw(turn);
    }
    return super.get(timeout, unit);
  }

  @Override
  public ByteBuffer join() {
    offerToComplete().join().run();
    return super.join();
  }

  /** Gives what to run once the wait is over. Others' actions are left to the handlers' threads. */
  private CompletableFuture<Runnable> offerToComplete() {
    // A pool's worker runs other tasks while it waits, and one of those may wait for this.
    if (isDone()
        || getNumberOfDependents() > 0
        || Thread.currentThread() instanceof ForkJoinWorkerThread) {
      return NO_TURN;
    }
    CompletableFuture<Runnable> turn = new CompletableFuture<>();
    waiter = turn;
    var unused = whenComplete((response, failure) -> turn.complete(() -> {}));
    return turn;
  }

  private static void withdraw(CompletableFuture<Runnable> turn) {
    turn.complete(() -> {});
    turn.join().run();
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    stop();
    return super.cancel(mayInterruptIfRunning);
  }

  @Override
  public boolean complete(ByteBuffer value) {
    stop();
    return super.complete(value);
  }

  @Override
  public boolean completeExceptionally(Throwable failure) {
    Objects.requireNonNull(failure);
    stop();
    return super.completeExceptionally(failure);
  }

  private void send(byte[] request, long timeoutNanos, long madeAt) {
    if (stopped) {
      return;
    }
    long left =
        timeoutNanos > 0 ? Math.max(0, timeoutNanos - (System.nanoTime() - madeAt)) : timeoutNanos;
    EventLoop loop = session.loop;
    try {
      if (session.hasEnded()) {
        fail(session.whyClosed());
        return;
      }
      message = (int) Bridge.callStart(loop.enter(), session.startedId(), request, left);
      loop.router.add(message, this);
    } catch (IllegalStateException | OutOfMemoryError pastALimit) {
      fail(pastALimit);
    }
  }

  private void fail(Throwable failure) {
    if (!stopped) {
      session.loop.router.dispatch(() -> super.completeExceptionally(failure));
    }
  }

  private void stop() {
    if (!isDone()) {
      stopped = true;
      session.later(
          () -> {
            if (message >= 0) {
              Bridge.messageCancel(session.loop.enter(), message);
            }
          });
    }
  }
}
