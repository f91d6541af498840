package dev.ringbridge.channel;

import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/** Takes the result of one asynchronous call to whoever wants it, on a thread that may run them. */
final class Outcome<T> implements Runnable {
  /** A handler that starts a cached read calls the next handler itself, but only this deep. */
  private static final int MAX_DEPTH = 16;

  private static final ThreadLocal<@Nullable Nesting> NESTING = new ThreadLocal<>();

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

  /** The receivers that are on one thread's stack. */
  private static final class Nesting {
    int depth;
    @Nullable Executor executor;
  }

  private final Kind kind;
  private final @Nullable Executor executor;
  private final Receiver<T> receiver;
  private @Nullable T value;
  private @Nullable Throwable failure;
  private boolean endsChain;

  /** Without an executor, the channel's threads are the {@link Dispatcher}'s. */
  Outcome(Kind kind, @Nullable Executor executor, Receiver<T> receiver) {
    this.kind = kind;
    this.executor = executor;
    this.receiver = receiver;
  }

  /** Whether the current thread is one of a channel's, and is running a user's code for it. */
  static boolean isInHandler() {
    Nesting nesting = NESTING.get();
    return nesting != null && nesting.depth > 0;
  }

  /** Ends the call before it returns. */
  void endAtOnce(@Nullable T value, @Nullable Throwable failure) {
    if (kind != Kind.HANDLES) {
      receiver.receive(value, failure);
      return;
    }
    this.value = value;
    this.failure = failure;
    Nesting nesting = NESTING.get();
    int depth = nesting == null ? 0 : nesting.depth;
    if (depth >= MAX_DEPTH) {
      endsChain = true;
      // Not straight to the executor, which may be one that runs its tasks on the caller.
      Dispatcher.add(this);
      if (executor == null && nesting != null && nesting.executor == null) {
        Dispatcher.watch();
      } else {
        Dispatcher.wake();
      }
    } else if (nesting != null && depth > 0 && nesting.executor == executor) {
      receive(nesting);
    } else if (executor == null || !handOver(executor)) {
      Dispatcher.execute(this);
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

  /** How many receivers have run for this one trip through the dispatcher's queue. */
  int weight() {
    return endsChain ? MAX_DEPTH : 1;
  }

  /** On a thread of the dispatcher's, which also stands in for an executor that refuses. */
  @Override
  public void run() {
    if (executor == null || !handOver(executor)) {
      receiveOn(null);
    }
  }

  private boolean handOver(Executor executor) {
    try {
      executor.execute(() -> receiveOn(executor));
      return true;
    } catch (RejectedExecutionException fullOrShutDown) {
      return false;
    }
  }

  private void receiveOn(@Nullable Executor owner) {
    Nesting nesting = NESTING.get();
    if (nesting == null) {
      nesting = new Nesting();
      NESTING.set(nesting);
    }
    Executor outer = nesting.executor;
    nesting.executor = owner;
    receive(nesting);
    nesting.executor = outer;
  }

  private void receive(Nesting nesting) {
    nesting.depth++;
    try {
      receiver.receive(value, failure);
    } catch (Throwable thrown) {
      reportUncaught(thrown);
    } finally {
      nesting.depth--;
    }
  }

  /** Does what the JVM would if the thread died of it, and lets the thread go on. */
  static void reportUncaught(Throwable thrown) {
    Thread thread = Thread.currentThread();
    try {
      thread.getUncaughtExceptionHandler().uncaughtException(thread, thrown);
    } catch (RuntimeException | Error ignoredByTheJvmToo) {
      // There is nobody left to tell.
    }
  }
}
