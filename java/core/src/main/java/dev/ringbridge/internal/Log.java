package dev.ringbridge.internal;

import java.lang.System.Logger.Level;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** What the library has to tell its operator. */
public final class Log {
  private static final Set<String> WARNINGS = ConcurrentHashMap.newKeySet();

  private Log() {}

  /** Getting the logger starts the logging system, so ask only with something to say. */
  public static System.Logger get() {
    return System.getLogger("dev.ringbridge");
  }

  /** Logs a warning, unless it has been logged before. */
  public static void warnOnce(String message) {
    if (WARNINGS.add(message)) {
      get().log(Level.WARNING, message);
    }
  }

  /** Logs why a ring is not on io_uring, if there is such a cause. */
  public static void warnOfFallback(@Nullable String cause) {
    if (cause != null) {
      warnOnce("using the portable driver, because " + cause);
    }
  }
}
