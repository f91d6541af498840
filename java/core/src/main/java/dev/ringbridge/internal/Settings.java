package dev.ringbridge.internal;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The system properties that tune the library. */
public final class Settings {
  private static final int MAX_ENGINE_THREADS = 64;

  private Settings() {}

  /** The {@code Bridge.BACKEND_*} that {@code ringbridge.backend} names. */
  public static int backend() {
    String value = System.getProperty("ringbridge.backend", "auto");
    return switch (value.toLowerCase(Locale.ROOT)) {
      case "auto" -> Bridge.BACKEND_AUTO;
      case "io_uring" -> Bridge.BACKEND_IO_URING;
      case "portable" -> Bridge.BACKEND_PORTABLE;
      default ->
          throw new IllegalArgumentException(
              "ringbridge.backend is \"%s\"; use auto, io_uring or portable".formatted(value));
    };
  }

  /** The bytes that {@code ringbridge.maxMemory} allows, or else the JVM's direct-memory limit. */
  public static long maxMemory() {
    String value = System.getProperty("ringbridge.maxMemory");
    if (value == null) {
      return JdkInternals.maxDirectMemory();
    }
    Matcher size = Pattern.compile("(\\d{1,18})([kmgt]?)").matcher(value.toLowerCase(Locale.ROOT));
    if (!size.matches()) {
      throw new IllegalArgumentException(
          "ringbridge.maxMemory is \"%s\"; use a whole number of bytes, or one such as 512m or 8g"
              .formatted(value));
    }
    int shift = size.group(2).isEmpty() ? 0 : 10 * ("kmgt".indexOf(size.group(2)) + 1);
    return Math.min(Long.parseLong(size.group(1)), Long.MAX_VALUE >> shift) << shift;
  }

  /**
   * The number that {@code ringbridge.engineThreads} gives, or one for every 8 processors up to 4.
   */
  public static int engineThreads() {
    String value = System.getProperty("ringbridge.engineThreads");
    if (value == null) {
      return Math.min(4, (Runtime.getRuntime().availableProcessors() + 7) / 8);
    }
    int threads = value.matches("\\d{1,3}") ? Integer.parseInt(value) : 0;
    if (threads < 1 || threads > MAX_ENGINE_THREADS) {
      throw new IllegalArgumentException(
          "ringbridge.engineThreads is \"%s\"; use a number from 1 to %d"
              .formatted(value, MAX_ENGINE_THREADS));
    }
    return threads;
  }

  /** Whether {@code ringbridge.jmx} allows MBeans. */
  public static boolean jmx() {
    return !"false".equalsIgnoreCase(System.getProperty("ringbridge.jmx"));
  }
}
