package dev.ringbridge.channel;

import dev.ringbridge.internal.Dispatcher;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Takes the result of one asynchronous call to whoever wants it, on a thread that may run them. */
final class Outcome<T> implements Runnable {
  /** An executor that runs tasks on the caller nests handlers, but only this deep. */
  private static final int MAX_DEPTH = 16;

  /** How many executors' handlers are on this thread's stack. */
  private static final ThreadLocal<int[]> DEPTH = ThreadLocal.withInitial(() -> new int[1]);

  /** What a receiver can do, and so where it may run. */
  enum Kind {
    /** Nothing but wake a waiting thread. It runs anywhere. */
    WAKES,
    /** Run dependent actions, which it has none of until the call has returned. */
    COMPLETES,
    /** Anything. It runs only on the channel's threads. */
    HANDLES
  }

  /** Is given a value or a failure. */
  interface Receiver<T> {
    void receive(@Nullable T value, @Nullable Throwable failure);
  }

  final Kind kind;
  private final @Nullable ExecutorService executor;
  private final Receiver<T> receiver;
  private @Nullable T value;
  private @Nullable Throwable failure;

  /** Without an executor, the channel's threads are the {@link Dispatcher}'s. */
  Outcome(Kind kind, @Nullable ExecutorService executor, Receiver<T> receiver) {
    this.kind = kind;
    this.executor = executor;
    this.receiver = receiver;
  }

  /** Whether the current thread is one of a channel's, and is running a user's code for it. */
  static boolean isInHandler() {
    return Dispatcher.isWorker() || DEPTH.get()[0] > 0;
  }

  static boolean isShutDown(ExecutorService executor) {
    try {
      return executor.isShutdown();
    } catch (IllegalStateException | UnsupportedOperationException managedByAContainer) {
      return false;
    }
  }

  /** Ends the call before it returns. */
  void endAtOnce(@Nullable T value, @Nullable Throwable failure) {
    if (kind != Kind.HANDLES) {
      receiver.receive(value, failure);
      return;
    }
    this.value = value;
    this.failure = failure;
    if (executor == null) {
      Dispatcher.executeNext(this);
    } else if (DEPTH.get()[0] >= MAX_DEPTH) {
      Dispatcher.execute(this);
    } else {
      handOver(executor, Dispatcher::execute);
    }
  }

  /**
   * Ends the call later, without running a user's code. The caller then calls {@link
   * Dispatcher#wake}.
   */
  void end(@Nullable T value, @Nullable Throwable failure) {
    if (kind == Kind.WAKES) {
      receiver.receive(value, failure);
    } else {
      this.value = value;
      this.failure = failure;
      Dispatcher.add(this);
    }
  }

  /** On a thread of the dispatcher's. */
  @Override
  public void run() {
    if (executor == null) {
      receiver.receive(value, failure);
    } else {
      handOver(executor, Runnable::run);
    }
  }

  /** An executor that is shut down may drop a task in silence, so then both are given it. */
  private void handOver(ExecutorService executor, Executor standIn) {
    AtomicBoolean begun = new AtomicBoolean();
    Runnable once =
        () -> {
          if (!begun.getAndSet(true)) {
            receiveNested();
          }
        };
    try {
      executor.execute(once);
      if (begun.get() || !isShutDown(executor)) {
        return;
      }
    } catch (RejectedExecutionException fullOrShutDown) {
      // The stand-in runs it.
    }
    standIn.execute(once);
  }

  private void receiveNested() {
    int[] depth = DEPTH.get();
    depth[0]++;
    try {
      receiver.receive(value, failure);
    } catch (Throwable thrown) {
      Dispatcher.reportUncaught(thrown);
    } finally {
      depth[0]--;
    }
  }
}
