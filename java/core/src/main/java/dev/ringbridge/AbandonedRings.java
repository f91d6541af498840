package dev.ringbridge;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Log;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.ref.Cleaner;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Finishes the rings that nobody waits for any more: those dropped without being closed, and those
 * whose close ran out of time. One thread does it, and lives only while there are any.
 */
final class AbandonedRings {
  private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  /** Guarded by the class's lock. */
  private static final List<Requests> RINGS = new ArrayList<>();

  private static boolean running;

  private AbandonedRings() {}

  static Cleaner.Cleanable adoptWhenDropped(Ring ring, Requests requests, long notifierKey) {
    return Background.CLEANER.register(
        ring,
        () -> {
          ReadyNotifier.forget(notifierKey);
          adopt(requests);
        });
  }

  private static synchronized void adopt(Requests ring) {
    if (ring.isClosed()) {
      return;
    }
    RINGS.add(ring);
    if (!running) {
      Background.start("ringbridge-reaper", AbandonedRings::run);
      running = true;
    }
  }

  private static void run() {
    for (List<Requests> rings = remaining(); !rings.isEmpty(); rings = remaining()) {
      boolean allClosed = true;
      for (Requests ring : rings) {
        allClosed &= tryToClose(ring);
      }
      if (!allClosed) {
        // An interrupt would keep it from parking.
        Thread.interrupted();
        LockSupport.parkNanos(PAUSE_NANOS);
      }
    }
  }

  private static synchronized List<Requests> remaining() {
    running = !RINGS.isEmpty();
    return List.copyOf(RINGS);
  }

  private static boolean tryToClose(Requests ring) {
    try {
      if (ring.drainAndClose(0)) {
        ring.checkNoLoss();
      }
    } catch (IOException | RuntimeException | VirtualMachineError e) {
      // Unless it has closed, the kernel may still have its buffers, so it stays for another try.
      if (ring.isClosed()) {
        Log.get().log(Level.WARNING, "a ring that was closed in the background lost data", e);
      }
    }
    synchronized (AbandonedRings.class) {
      return ring.isClosed() && RINGS.remove(ring);
    }
  }
}
