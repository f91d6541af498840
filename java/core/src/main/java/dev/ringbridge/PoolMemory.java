package dev.ringbridge;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.MBeans;
import dev.ringbridge.internal.Settings;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The budget that all pools share. Native code enforces it. */
final class PoolMemory implements PoolMemoryMXBean {
  private static final long MAX_PAUSE_MILLIS = 256;

  private static @Nullable PoolMemory instance;

  private final long limit = Settings.maxMemory();

  static synchronized PoolMemory get() {
    if (instance == null) {
      instance = new PoolMemory();
      MBeans.show("PoolMemory", instance);
    }
    return instance;
  }

  /** Maps a pool. Like the JDK, it has the collector look for dropped ones before it gives up. */
  long createPool(int bufferSize, int count) {
    for (long pauseMillis = 1; ; pauseMillis *= 2) {
      try {
        return Bridge.poolCreate(bufferSize, count, limit);
      } catch (OutOfMemoryError full) {
        if (pauseMillis > MAX_PAUSE_MILLIS || (long) bufferSize * count > limit) {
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
