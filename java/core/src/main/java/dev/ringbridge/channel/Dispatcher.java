package dev.ringbridge.channel;

import dev.ringbridge.internal.Background;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The threads that run completion handlers, and whatever else may block.
 *
 * <p>Waking a thread costs more than a read, so one thread takes a whole batch of tasks. Any task
 * may block, though. So while there are tasks a watcher looks every millisecond, and adds threads
 * if the queue is not moving.
 */
final class Dispatcher {
  private static final int PROCESSORS = Runtime.getRuntime().availableProcessors();

  /** The most threads for tasks that block, and for tasks that are merely slow. */
  private static final int MAX_THREADS = 4096;

  private static final int MAX_THREADS_FOR_SLOW_TASKS = 256;

  private static final long TICK_NANOS = 1_000_000;

  /** Tasks are slow if a thread gets through fewer than this many in a tick. */
  private static final int BRISK_TASKS_PER_TICK = 20;

  private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(30);

  private static final Queue<Runnable> TASKS = new ConcurrentLinkedQueue<>();

  private static final Object LOCK = new Object();

  // Guarded by the lock. The worker that went idle last is first, so that the others can retire.
  private static final Set<Worker> WORKERS = new HashSet<>();
  private static final Deque<Worker> IDLE = new ArrayDeque<>();
  private static @Nullable Thread watcher;

  /** Lowered before the watcher looks at the queue, and read after adding to it. */
  private static volatile boolean watching;

  /** A worker has been woken, and has yet to look at the queue. */
  private static volatile boolean waking;

  private Dispatcher() {}

  static void execute(Runnable task) {
    add(task);
    wake();
  }

  /** Queues a task. The caller then calls {@link #wake} or {@link #watch}. */
  static void add(Runnable task) {
    TASKS.add(task);
  }

  /** Has a thread look at the queued tasks. */
  static void wake() {
    if (!TASKS.isEmpty()) {
      if (!waking) {
        wakeIdleWorker();
      }
      watch();
    }
  }

  /** Makes sure that the queued tasks run, for a worker that expects to come to them itself. */
  static void watch() {
    if (!watching) {
      rouseWatcher();
    }
  }

  static int threads() {
    synchronized (LOCK) {
      return WORKERS.size();
    }
  }

  private static boolean wakeIdleWorker() {
    Worker worker;
    synchronized (LOCK) {
      worker = IDLE.poll();
      if (worker == null) {
        return false;
      }
      waking = true;
      worker.idle = false;
    }
    LockSupport.unpark(worker.thread);
    return true;
  }

  private static void rouseWatcher() {
    synchronized (LOCK) {
      if (watcher == null) {
        Thread thread = Background.daemon("ringbridge-watcher", new Watcher());
        thread.start();
        watcher = thread;
      }
      watching = true;
      LockSupport.unpark(watcher);
    }
  }

  private static final class Worker implements Runnable {
    final Thread thread = Background.daemon("ringbridge-handler", this);
    final AtomicLong taken = new AtomicLong();
    volatile boolean idle;

    @Override
    public void run() {
      do {
        waking = false;
        for (Runnable task = TASKS.poll(); task != null; task = TASKS.poll()) {
          taken.lazySet(taken.get() + (task instanceof Outcome<?> outcome ? outcome.weight() : 1));
          perform(task);
        }
      } while (rest());
    }

    private void perform(Runnable task) {
      // An interrupt that was meant for the last task would close this one's channel.
      Thread.interrupted();
      try {
        task.run();
      } catch (RuntimeException | Error e) {
        Outcome.reportUncaught(e);
      }
    }

    /** Returns false once it has been idle for long enough to retire. */
    private boolean rest() {
      synchronized (LOCK) {
        if (!TASKS.isEmpty()) {
          return true;
        }
        idle = true;
        IDLE.push(this);
      }
      long end = System.nanoTime() + IDLE_NANOS;
      for (long left = IDLE_NANOS; idle && left > 0; left = end - System.nanoTime()) {
        Thread.interrupted();
        LockSupport.parkNanos(left);
      }
      return !idle || !retire();
    }

    private boolean retire() {
      synchronized (LOCK) {
        return IDLE.removeLastOccurrence(this) && WORKERS.remove(this);
      }
    }
  }

  private static final class Watcher implements Runnable {
    private long takenBefore;
    private boolean queuedBefore;
    private int addedBefore;

    @Override
    public void run() {
      while (true) {
        boolean active = true;
        try {
          active = look();
        } catch (OutOfMemoryError noThreadOrNoHeap) {
          // It tries again at the next tick.
        }
        Thread.interrupted();
        if (active) {
          LockSupport.parkNanos(TICK_NANOS);
        } else {
          watching = false;
          if (TASKS.isEmpty()) {
            LockSupport.park();
          }
          watching = true;
        }
      }
    }

    /** Adds the workers that the queue needs, and returns whether anything is going on. */
    private boolean look() {
      long taken = 0;
      int awake;
      synchronized (LOCK) {
        for (Worker worker : WORKERS) {
          taken += worker.taken.get();
        }
        awake = WORKERS.size() - IDLE.size();
      }
      long progress = Math.abs(taken - takenBefore);
      boolean queued = !TASKS.isEmpty();
      int wanted = queued && (queuedBefore || awake == 0) ? workersToAdd(awake, progress) : 0;
      takenBefore = taken;
      queuedBefore = queued;
      addedBefore = wanted;
      for (int added = 0; added < wanted; added++) {
        if (!wakeIdleWorker()) {
          startWorker();
        }
      }
      return queued || progress > 0;
    }

    private int workersToAdd(int awake, long progress) {
      // Only the workers that were just added have taken a task, so all the others are blocked.
      if (progress <= addedBefore) {
        int most = Math.min(Math.max(awake, 1), MAX_THREADS - awake);
        return (int) TASKS.stream().limit(most).count();
      }
      boolean slow = progress < (long) awake * BRISK_TASKS_PER_TICK;
      return awake < (slow ? MAX_THREADS_FOR_SLOW_TASKS : PROCESSORS) ? 1 : 0;
    }

    private static void startWorker() {
      Worker worker = new Worker();
      worker.thread.start();
      synchronized (LOCK) {
        WORKERS.add(worker);
      }
    }
  }
}
