package dev.ringbridge;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Log;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** The one thread that watches rings for other event loops. It starts on first use. */
final class ReadyNotifier {
  private static final AtomicLong LAST_KEY = new AtomicLong();
  private static final Map<Long, Runnable> WAITING = new ConcurrentHashMap<>();

  private static volatile boolean running;

  private ReadyNotifier() {}

  static long newKey() {
    return LAST_KEY.incrementAndGet();
  }

  /** Runs {@code action} once, when the ring may have a completion. */
  static void watch(long ring, long key, Runnable action) throws IOException {
    WAITING.put(key, action);
    try {
      Bridge.watch(ring, key);
      if (!running) {
        start();
      }
    } catch (IOException | RuntimeException | Error e) {
      forget(key);
      throw e;
    }
  }

  static void forget(long key) {
    WAITING.remove(key);
  }

  private static synchronized void start() {
    if (!running) {
      Background.start("ringbridge-notifier", ReadyNotifier::run);
      running = true;
    }
  }

  private static void run() {
    try {
      while (true) {
        for (long key : Bridge.awaitWatched()) {
          tell(key);
        }
      }
    } catch (IOException e) {
      Log.get().log(Level.ERROR, "cannot watch rings", e);
    } finally {
      running = false;
    }
  }

  private static void tell(long key) {
    Runnable action = WAITING.remove(key);
    try {
      if (action != null) {
        action.run();
      }
    } catch (RuntimeException | Error e) {
      Log.get().log(Level.WARNING, "an executor failed to take a ring's whenReady task", e);
    }
  }
}
