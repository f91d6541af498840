package dev.ringbridge.messaging;

import dev.ringbridge.Ring;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** What other threads hand to a loop. Each task that it takes is run exactly once. */
final class Tasks {
  static final int LIMIT = 1 << 20;

  /** After this many, the sessions have their turn. */
  private static final int MAX_IN_A_TURN = 1024;

  private static final int SEALED = Integer.MIN_VALUE;

  private final Queue<Runnable> queue = new ConcurrentLinkedQueue<>();

  /** Raised before a task is queued, and lowered after it has run. */
  private final AtomicInteger count = new AtomicInteger();

  private final Ring ring;

  /** Raised before the loop's last look at the count, and read after raising that. */
  private volatile boolean sleeping;

  Tasks(Ring ring) {
    this.ring = ring;
  }

  /** Returns false once it is sealed. */
  boolean add(Runnable task) {
    if (count.getAndUpdate(tasks -> tasks == SEALED ? SEALED : tasks + 1) == SEALED) {
      return false;
    }
    try {
      queue.add(task);
    } catch (Error e) {
      count.decrementAndGet();
      throw e;
    }
    if (sleeping) {
      ring.wakeup();
    }
    return true;
  }

  boolean isFull() {
    return count.get() >= LIMIT;
  }

  /** Runs up to {@code limit} tasks, and returns how many. */
  int run(long limit) {
    int ran = 0;
    while (ran < Math.min(limit, MAX_IN_A_TURN)) {
      Runnable task = queue.poll();
      if (task == null) {
        break;
      }
      Router.guarded(task);
      ran++;
    }
    if (ran > 0) {
      count.addAndGet(-ran);
    }
    return ran;
  }

  /** Returns whether the loop may sleep. If so, a new task wakes it, until {@link #awake}. */
  boolean doze() {
    sleeping = true;
    return count.get() == 0;
  }

  void awake() {
    sleeping = false;
  }

  /** Refuses all further tasks, unless there is one to run. */
  boolean seal() {
    return count.compareAndSet(0, SEALED);
  }
}
