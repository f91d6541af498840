package dev.ringbridge.channel;

import dev.ringbridge.internal.Dispatcher;
import java.io.IOException;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Parks the thread that creates it, until another thread has a result for it. */
final class Waiter<T> {
  private final Thread thread = Thread.currentThread();
  private @Nullable T value;
  private @Nullable Throwable failure;
  private volatile boolean ended;

  void end(@Nullable T value, @Nullable Throwable failure) {
    this.value = value;
    this.failure = failure;
    ended = true;
    LockSupport.unpark(thread);
  }

  /**
   * Waits for the end, whatever happens, since the work may be using the caller's buffer. An
   * interrupt runs {@code onInterrupt}, and the thread has its interrupt status again afterwards.
   */
  @SuppressWarnings("NullAway") // The value is null only where T allows that.
  T await(Runnable onInterrupt) throws IOException {
    boolean interrupted = false;
    while (!ended) {
      LockSupport.park(this);
      if (Thread.interrupted()) {
        interrupted = true;
        try {
          onInterrupt.run();
        } catch (RuntimeException | Error e) {
          Dispatcher.reportUncaught(e);
        }
      }
    }
    if (interrupted) {
      thread.interrupt();
    }
    if (failure instanceof IOException checked) {
      throw checked;
    }
    if (failure instanceof RuntimeException unchecked) {
      throw unchecked;
    }
    if (failure != null) {
      throw (Error) failure;
    }
    return value;
  }
}
