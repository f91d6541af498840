package dev.ringbridge.support;

import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.function.Executable;

/**
 * The two kinds of thread. Virtual ones are reached by reflection, since the tests compile for 17.
 */
public enum Threads {
  PLATFORM,
  VIRTUAL;

  public static final boolean HAS_VIRTUAL = Runtime.version().feature() >= 21;

  /** A task and the thread that runs it. */
  public record Running<T>(Thread thread, FutureTask<T> result) {
    public void awaitParked() throws Exception {
      Checks.eventually("the thread parks", () -> thread.getState() == Thread.State.WAITING);
    }
  }

  public void skipUnlessAvailable() {
    Checks.skipUnless(this == PLATFORM || HAS_VIRTUAL, "virtual threads need JDK 21");
  }

  public <T> Running<T> start(Callable<T> task) throws ReflectiveOperationException {
    skipUnlessAvailable();
    FutureTask<T> result = new FutureTask<>(task);
    if (this == VIRTUAL) {
      return new Running<>(
          (Thread)
              Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, result),
          result);
    }
    Thread thread = new Thread(result);
    thread.setDaemon(true);
    thread.start();
    return new Running<>(thread, result);
  }

  /** Runs a task on a new thread, and throws what it throws. */
  public void run(Executable task) throws Throwable {
    Throwable failure =
        start(
                () -> {
                  try {
                    task.execute();
                    return null;
                  } catch (Throwable thrown) {
                    return thrown;
                  }
                })
            .result()
            .get();
    if (failure != null) {
      throw failure;
    }
  }
}
