package dev.ringbridge.internal;

import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Checks and conversions that several public methods share. */
public final class Arguments {
  private Arguments() {}

  public static long notNegative(String name, long value) {
    if (value < 0) {
      throw new IllegalArgumentException(name + " " + value + " is negative");
    }
    return value;
  }

  public static int notNegative(String name, int value) {
    return (int) notNegative(name, (long) value);
  }

  /** A negative time is none, and one that is too long to count is the longest. */
  public static long nanos(Duration time) {
    return Math.max(0, TimeUnit.NANOSECONDS.convert(time));
  }
}
