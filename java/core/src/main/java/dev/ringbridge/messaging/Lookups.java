package dev.ringbridge.messaging;

import dev.ringbridge.internal.Background;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The threads that look names up, since that may take seconds. */
final class Lookups {
  private static final int MAX_THREADS = 64;

  private static final ThreadPoolExecutor THREADS =
      new ThreadPoolExecutor(
          MAX_THREADS,
          MAX_THREADS,
          5,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          task -> Background.daemon("ringbridge-lookup", task));

  static {
    THREADS.allowCoreThreadTimeOut(true);
  }

  private Lookups() {}

  static void run(Location location, Runnable lookUp) {
    if (location.isNumeric()) {
      lookUp.run();
    } else {
      THREADS.execute(lookUp);
    }
  }
}
