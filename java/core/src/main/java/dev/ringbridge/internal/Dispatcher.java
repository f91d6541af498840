package dev.ringbridge.internal;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The threads that run completion handlers, and whatever else may block.
 *
 * <p>Waking a thread costs more than a read, so one thread takes a whole batch of tasks. Any task
 * may block, though. So while there are tasks a watcher looks every millisecond, and adds threads
 * if the queue is not moving.
 */
public final class Dispatcher {
  private static final int PROCESSORS = Runtime.getRuntime().availableProcessors();

  /** The most threads for tasks that block, and for tasks that are merely slow. */
  private static final int MAX_THREADS = 4096;

  private static final int MAX_THREADS_FOR_SLOW_TASKS = 256;

  private static final long TICK_NANOS = 1_000_000;

  /** Tasks are slow if a thread gets through fewer than this many in a tick. */
  private static final int BRISK_TASKS_PER_TICK = 20;

  /** How many tasks follow one another on a worker before the queue has its turn. */
  private static final int MAX_STREAK = 32;

  private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(30);

  private static final Queue<Runnable> TASKS = new ConcurrentLinkedQueue<>();

  private static final ThreadLocal<@Nullable Worker> CURRENT = new ThreadLocal<>();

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

  public static void execute(Runnable task) {
    add(task);
    wake();
  }

  /**
   * On a worker, has that run the task after its current one, unless it blocks. That wakes nobody.
   */
  public static void executeNext(Runnable task) {
    Worker worker = CURRENT.get();
    if (worker == null) {
      execute(task);
      return;
    }
    if (!worker.next.compareAndSet(null, task)) {
      add(task);
    }
    watch();
  }

  public static boolean isWorker() {
    return CURRENT.get() != null;
  }

  /** Does what the JVM would if the thread died of it, and lets the thread go on. */
  public static void reportUncaught(Throwable thrown) {
    Thread thread = Thread.currentThread();
    try {
      thread.getUncaughtExceptionHandler().uncaughtException(thread, thrown);
    } catch (RuntimeException | Error ignoredByTheJvmToo) {
      // There is nobody left to tell.
    }
  }

  /** Queues a task. The caller then calls {@link #wake}. */
  public static void add(Runnable task) {
    TASKS.add(task);
  }

  /** Has a thread look at the queued tasks. */
  public static void wake() {
    if (!TASKS.isEmpty()) {
      if (!waking) {
        wakeIdleWorker();
      }
      watch();
    }
  }

  private static void watch() {
    if (!watching) {
      rouseWatcher();
    }
  }

  public static int threads() {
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
    final AtomicReference<@Nullable Runnable> next = new AtomicReference<>();
    volatile boolean idle;

    /** What the watcher last saw in {@link #taken}. */
    long takenBefore;

    @Override
    public void run() {
      CURRENT.set(this);
      do {
        waking = false;
        for (Runnable task = TASKS.poll(); task != null; task = TASKS.poll()) {
          for (int streak = 0; task != null && streak < MAX_STREAK; streak++) {
            perform(task);
            task = next.getAndSet(null);
          }
          if (task != null) {
            add(task);
            watch();
          }
        }
      } while (rest());
    }

    private void perform(Runnable task) {
      taken.lazySet(taken.get() + 1);
      // An interrupt that was meant for the last task would close this one's channel.
      Thread.interrupted();
      try {
        task.run();
      } catch (Throwable thrown) {
        reportUncaught(thrown);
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
          if (!hasTasks()) {
            LockSupport.park();
          }
          watching = true;
        }
      }
    }

    /** Adds the workers that the queue needs, and returns whether anything is going on. */
    private boolean look() {
      long progress = 0;
      int awake;
      synchronized (LOCK) {
        for (Worker worker : WORKERS) {
          long taken = worker.taken.get();
          Runnable stuck = taken == worker.takenBefore ? worker.next.getAndSet(null) : null;
          if (stuck != null) {
            add(stuck);
            queuedBefore = true;
          }
          progress += taken - worker.takenBefore;
          worker.takenBefore = taken;
        }
        awake = WORKERS.size() - IDLE.size();
      }
      boolean queued = !TASKS.isEmpty();
      int wanted = queued && (queuedBefore || awake == 0) ? workersToAdd(awake, progress) : 0;
      queuedBefore = queued;
      addedBefore = wanted;
      for (int added = 0; added < wanted; added++) {
        if (!wakeIdleWorker()) {
          startWorker();
        }
      }
      return queued || progress > 0;
    }

    private static boolean hasTasks() {
      synchronized (LOCK) {
        return !TASKS.isEmpty() || WORKERS.stream().anyMatch(worker -> worker.next.get() != null);
      }
    }

    private int workersToAdd(int awake, long progress) {
      // Only the workers that were just added have taken a task, so all the others are blocked.
      if (progress <= addedBefore) {
        int most = Math.max(0, Math.min(Math.max(awake, 1), MAX_THREADS - awake));
        return (int) TASKS.stream().limit(most).count();
      }
      boolean slow = progress < (long) awake * BRISK_TASKS_PER_TICK;
      return awake < (slow ? MAX_THREADS_FOR_SLOW_TASKS : PROCESSORS) ? 1 : 0;
    }

    private static void startWorker() {
      if (threads() == MAX_THREADS) {
        return;
      }
      Worker worker = new Worker();
      worker.thread.start();
      synchronized (LOCK) {
        WORKERS.add(worker);
      }
    }
  }
}
