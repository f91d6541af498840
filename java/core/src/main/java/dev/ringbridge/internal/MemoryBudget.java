package dev.ringbridge.internal;

import dev.ringbridge.PoolMemoryMXBean;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** The budget that all pools, range readers and streams share. Native code enforces it. */
public final class MemoryBudget implements PoolMemoryMXBean {
  private static final long MAX_PAUSE_MILLIS = 256;

  private static @Nullable MemoryBudget instance;

  private final long limit = Settings.maxMemory();

  private MemoryBudget() {}

  public static synchronized MemoryBudget get() {
    if (instance == null) {
      instance = new MemoryBudget();
      MBeans.show("PoolMemory", instance);
    }
    return instance;
  }

  /**
   * Maps so many bytes, through a call that takes the limit and gives a handle. Like the JDK, it
   * has the collector look for dropped memory before it gives up.
   */
  public long map(long bytes, LongUnaryOperator create) {
    for (long pauseMillis = 1; ; pauseMillis *= 2) {
      try {
        return create.applyAsLong(limit);
      } catch (OutOfMemoryError full) {
        if (pauseMillis > MAX_PAUSE_MILLIS || bytes > limit) {
          throw full;
        }
      }
      if (pauseMillis == 1) {
        System.gc();
      }
      // Parking returns at once for an interrupted thread.
      boolean interrupted = Thread.interrupted();
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(pauseMillis));
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  @Override
  public long getLimit() {
    return limit;
  }

  @Override
  public long getUsed() {
    return Bridge.budgetUsed();
  }

  @Override
  public long getPoolCount() {
    return Bridge.budgetPools();
  }
}
