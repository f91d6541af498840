package dev.ringbridge.internal;

import java.lang.System.Logger.Level;
import java.lang.ref.Cleaner;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The library's Java threads, none of which keeps the JVM from exiting. */
public final class Background {
  /** Frees what users drop. Its actions must not wait for requests. */
  public static final Cleaner CLEANER = Cleaner.create();

  private static final Set<String> WARNINGS = ConcurrentHashMap.newKeySet();

  private Background() {}

  /** Starts a daemon thread that keeps nothing of its starter's alive. */
  public static void start(String name, Runnable task) {
    daemon(name, task).start();
  }

  /** Such a thread, yet to be started. */
  public static Thread daemon(String name, Runnable task) {
    Thread thread = new Thread(null, task, name, 0, false);
    thread.setContextClassLoader(Background.class.getClassLoader());
    thread.setDaemon(true);
    return thread;
  }

  /** Logs a warning, unless it has been logged before. */
  public static void warnOnce(String message) {
    if (WARNINGS.add(message)) {
      log().log(Level.WARNING, message);
    }
  }

  /** Logs why a ring is not on io_uring, if there is such a cause. */
  public static void warnOfFallback(@Nullable String cause) {
    if (cause != null) {
      warnOnce("using the portable driver, because " + cause);
    }
  }

  /**
   * The library's logger. Getting it starts the logging system, so ask only with something to say.
   */
  public static System.Logger log() {
    return System.getLogger("dev.ringbridge");
  }
}
