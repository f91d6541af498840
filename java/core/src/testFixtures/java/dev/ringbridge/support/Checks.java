package dev.ringbridge.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.function.Executable;

/** Assertions and waits that many tests share. */
public final class Checks {
  private Checks() {}

  /** Asserts that a call throws, with a message that has each of the given parts. */
  public static <T extends Throwable> T refused(Class<T> type, Executable call, String... parts) {
    T thrown = assertThrows(type, call);
    assertContains(thrown.getMessage(), parts);
    return thrown;
  }

  /** Asserts that a future fails with exactly this type of exception. */
  public static <T extends Throwable> T failsWith(Class<T> type, Future<?> future) {
    Throwable cause = assertThrows(ExecutionException.class, future::get).getCause();
    assertEquals(type, cause.getClass(), cause::toString);
    return type.cast(cause);
  }

  public static void assertContains(String text, String... parts) {
    for (String part : parts) {
      assertTrue(text.contains(part), () -> "no \"" + part + "\" in: " + text);
    }
  }

  /** Skips the test, and says why in the build's output. */
  public static void skipUnless(boolean condition, String reason) {
    if (!condition) {
      System.err.println("SKIPPED because " + reason);
      Assumptions.abort(reason);
    }
  }

  public static void eventually(String what, Callable<Boolean> condition) throws Exception {
    long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
    while (!condition.call()) {
      assertTrue(System.nanoTime() < end, "never happened: " + what);
      Thread.sleep(2);
    }
  }

  public static void afterCollections(String what, Callable<Boolean> condition) throws Exception {
    eventually(
        what,
        () -> {
          System.gc();
          return condition.call();
        });
  }

  /** Runs a task on a new thread, which has ended by the time this returns. */
  public static <T> T onAnotherThread(Callable<T> task) throws Exception {
    FutureTask<T> result = new FutureTask<>(task);
    Thread thread = new Thread(result, "another");
    thread.start();
    thread.join();
    return result.get();
  }

  public static <T> FutureTask<T> inBackground(Callable<T> task) {
    FutureTask<T> result = new FutureTask<>(task);
    new Thread(result).start();
    return result;
  }
}
