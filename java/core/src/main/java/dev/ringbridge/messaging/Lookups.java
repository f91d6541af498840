package dev.ringbridge.messaging;

import dev.ringbridge.internal.Background;
import java.util.concurrent.Executor;

/** The threads that look names up, since that may take seconds. */
final class Lookups {
  private static final Executor THREADS = Background.pool("ringbridge-lookup", 64);

  private Lookups() {}

  static void run(Location location, Runnable lookUp) {
    if (location.isNumeric()) {
      lookUp.run();
    } else {
      THREADS.execute(lookUp);
    }
  }
}
