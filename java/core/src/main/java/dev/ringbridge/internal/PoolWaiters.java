package dev.ringbridge.internal;

import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The threads that wait for one pool. They park in Java, so virtual ones hold no carrier. */
public final class PoolWaiters {
  private static final Set<PoolWaiters> WAITED_FOR = ConcurrentHashMap.newKeySet();

  private final ReentrantLock lock = new ReentrantLock();
  private final Condition freed = lock.newCondition();

  /** Raised before a waiter tries, and read after a buffer is freed, so one sees the other. */
  private volatile boolean any;

  private int count;

  /** For whoever has freed a buffer, and does not know whose. */
  public static void wakeEveryPool() {
    WAITED_FOR.forEach(PoolWaiters::wakeOne);
  }

  /** Repeats {@code attempt} whenever a buffer may be free. Returns null once the time is up. */
  public @Nullable ByteBuffer await(Supplier<@Nullable ByteBuffer> attempt, long nanos)
      throws InterruptedException {
    lock.lockInterruptibly();
    try {
      if (count++ == 0) {
        WAITED_FOR.add(this);
        any = true;
      }
      ByteBuffer buffer;
      while ((buffer = attempt.get()) == null && nanos > 0) {
        nanos = freed.awaitNanos(nanos);
      }
      return buffer;
    } finally {
      if (--count == 0) {
        any = false;
        WAITED_FOR.remove(this);
      }
      // One signal may stand for several buffers, or for the pool closing, so pass it on.
      freed.signal();
      lock.unlock();
    }
  }

  public void wakeOne() {
    if (any) {
      lock.lock();
      try {
        freed.signal();
      } finally {
        lock.unlock();
      }
    }
  }
}
