package dev.ringbridge.messaging;

import dev.ringbridge.Backend;
import dev.ringbridge.CompletionConsumer;
import dev.ringbridge.Ring;
import dev.ringbridge.internal.Arguments;
import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.MemoryBudget;
import dev.ringbridge.internal.Ownership;
import dev.ringbridge.internal.SharedRing;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ref.Cleaner;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Sessions, portals and file requests that one platform thread serves: the first that runs the loop
 * or uses a message or session of it. Any thread may {@link #stop} it, {@link #close} it, {@link
 * #execute} a task on it, or set up a pool, portal or session for it.
 *
 * <p>Each turn delivers a batch of events, runs tasks, sends all that those produced, and then
 * waits. Nothing is sent, and no peer is kept alive, unless the loop is running.
 */
public final class EventLoop implements Runnable, Executor, Closeable {
  private static final Duration GRACE = Duration.ofSeconds(5);

  /** How long another thread's close waits for an owner that is not running the loop. */
  private static final long IDLE_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(2);

  /** How long past the grace it waits for one that is, whose callback may be waiting for it. */
  private static final long BUSY_PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(10);

  private final Ownership ownership =
      new Ownership("loop", "use ClientSession.call", "hand the work to EventLoop.execute");
  private final SharedRing ring;
  private final long handle;
  private final Cleaner.Cleanable cleanable;
  private final Tasks tasks;
  private final Turns turns;
  final Commands commands;
  final Router router;
  final long ringHandle;

  /**
   * Holds the loop from its owner's thread. So the cleaner never frees it under a native call, all
   * of which that thread makes.
   */
  @SuppressWarnings("ThreadLocalUsage")
  private final ThreadLocal<EventLoop> root = new ThreadLocal<>();

  /** The owner, once it has set the root. */
  private @Nullable Thread rooted;

  private final AtomicBoolean stopWanted = new AtomicBoolean();
  private final CountDownLatch closed = new CountDownLatch(1);
  private volatile boolean running;

  /** The grace in nanoseconds once it has been asked to close, and until then -1. */
  private volatile long graceNanos = -1;

  private volatile boolean graceIsOver;

  private EventLoop() throws IOException {
    long handle = MemoryBudget.get().map(0, Bridge::loopOpen);
    this.handle = handle;
    cleanable = Background.CLEANER.register(this, () -> Bridge.loopFree(handle));
    ring = SharedRing.open(ownership);
    ringHandle = ring.handle();
    commands = new Commands(handle);
    router = new Router(handle, ringHandle);
    tasks = new Tasks(ring.ring());
    turns = new Turns(handle, ring, commands, router, tasks);
  }

  /** Opens a loop, which has no owner until it is used. */
  public static EventLoop open() throws IOException {
    return new EventLoop();
  }

  /**
   * Opens a loop and runs it on a new thread, which keeps the JVM alive until the loop is closed.
   * Stopping it, or interrupting that thread, closes it.
   */
  public static EventLoop start(String threadName) throws IOException {
    return start(
        task -> {
          Thread thread = new Thread(task, threadName);
          thread.setDaemon(false);
          return thread;
        });
  }

  static EventLoop start(Function<Runnable, Thread> newThread) throws IOException {
    EventLoop loop = new EventLoop();
    loop.running = true;
    loop.ownership.start(newThread.apply(loop::runAndClose));
    return loop;
  }

  /** Returns the driver that the loop runs on. */
  public Backend backend() {
    return ring.ring().backend();
  }

  /**
   * Returns the loop's ring, for file requests. The loop submits what is prepared on it, and passes
   * each completion to {@code handler}, which replaces any earlier one. The ring has the loop's
   * owner, and closes with the loop. Any thread may call this.
   */
  public Ring ring(CompletionConsumer handler) {
    turns.fileHandler = Objects.requireNonNull(handler, "handler");
    return ring.ring();
  }

  /**
   * Has the loop poll, at the cost of a whole processor, for this long after each event before it
   * sleeps. Zero has it sleep at once. By default it polls for 50 µs, as long as that pays off. Any
   * thread may call this.
   */
  public void setBusyPolling(Duration time) {
    turns.pollNanos = Arguments.nanos(time);
  }

  /**
   * Runs until the loop is stopped or closed, or the thread is interrupted.
   *
   * @throws IllegalStateException if the loop is another thread's, or is running already
   */
  @Override
  public void run() {
    run(Long.MAX_VALUE, Bridge.FOREVER);
  }

  /**
   * As {@link #run()}, for at most {@code time}. With zero it takes one turn, and never sleeps.
   *
   * @return how many events, file completions and tasks there were
   */
  public long run(Duration time) {
    return run(Long.MAX_VALUE, Arguments.nanos(time));
  }

  /** As {@link #run(Duration)}, for at most {@code count} events, file completions and tasks. */
  public long run(long count, Duration time) {
    return run(Arguments.notNegative("count", count), Arguments.nanos(time));
  }

  /** Has the current run return at the end of its turn or, if there is none, the next one. */
  public void stop() {
    stopWanted.set(true);
    ring.ring().wakeup();
  }

  /**
   * Runs a task on the loop's thread, after those handed over before it, even if the loop closes.
   *
   * @throws RejectedExecutionException if the loop is closed, or has 1,048,576 tasks waiting
   */
  @Override
  public void execute(Runnable task) {
    Objects.requireNonNull(task, "task");
    if (tasks.isFull()) {
      throw new RejectedExecutionException(
          "the loop has " + Tasks.LIMIT + " tasks waiting, its limit");
    }
    if (graceIsOver || !tasks.add(task)) {
      throw new RejectedExecutionException("the loop is closed");
    }
  }

  /** As {@link #close(Duration)}, with a grace of 5 seconds. */
  @Override
  public void close() throws IOException {
    close(GRACE);
  }

  /**
   * Closes the portals, closes the sessions gracefully, and aborts those that are left after {@code
   * grace}. Every request and session has had its callback by the end. Then it closes the pools and
   * the ring. It may be repeated.
   *
   * <p>From a callback, it returns at once and the loop closes before its run returns. From another
   * thread, it waits until the loop has closed.
   *
   * @throws IOException as {@link Ring#close} does
   * @throws IllegalStateException if the owner is another live thread that is not running the loop,
   *     or has not closed it 10 seconds after the grace. The loop then closes at its next turn.
   */
  public void close(Duration grace) throws IOException {
    synchronized (this) {
      graceNanos = isClosing() ? graceNanos : Arguments.nanos(grace);
    }
    ring.ring().wakeup();
    if (isMine() ? !running : awaitCloseOrOwnership()) {
      shutDown();
    }
  }

  /** Checks that this thread may use the loop, and returns the native one, brought up to date. */
  long enter() {
    claim();
    commands.carryOut();
    return handle;
  }

  /** As {@link #enter}, for a caller that the waiting commands make no difference to. */
  long claim() {
    if (rooted != Thread.currentThread()) {
      if (!isMine()) {
        ownership.claim();
      }
      root.set(this);
      rooted = Thread.currentThread();
    }
    return handle;
  }

  boolean isMine() {
    return ownership.isMine();
  }

  boolean isClosing() {
    return graceNanos >= 0;
  }

  /** As {@link #execute}, for the library's own tasks. False once the loop has closed. */
  boolean post(Runnable task) {
    return tasks.add(task);
  }

  /** Posts a task that gives the loop a new portal or session. */
  void admit(Runnable task) {
    if (isClosing() || !post(task)) {
      throw new IllegalStateException("the loop is closed");
    }
  }

  private long run(long count, long timeoutNanos) {
    if (isClosing() && !isMine()) {
      return 0;
    }
    enter();
    if (running) {
      throw new IllegalStateException("the loop is running already, so a callback cannot run it");
    }
    try {
      long callbacks;
      running = true;
      try {
        callbacks = turns.run(count, timeoutNanos, () -> stopWanted.get() || isClosing());
      } finally {
        running = isClosing();
        stopWanted.set(false);
      }
      if (running) {
        shutDown();
      }
      return callbacks;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void runAndClose() {
    try (this) {
      running = false;
      run();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns whether this thread has become the owner. If not, the loop has closed. */
  private boolean awaitCloseOrOwnership() {
    boolean interrupted = false;
    try {
      long start = System.nanoTime();
      for (long lastRan = start, now = start;
          now - lastRan < IDLE_PATIENCE_NANOS && now - start - BUSY_PATIENCE_NANOS < graceNanos;
          now = System.nanoTime(), lastRan = running ? now : lastRan) {
        if (ownership.takeOver()) {
          return true;
        }
        try {
          if (closed.await(5, TimeUnit.MILLISECONDS)) {
            return false;
          }
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
      throw new IllegalStateException(
          "the loop belongs to another thread, which is %s; it will close when that next turns it"
              .formatted(running ? "stuck in a callback" : "not running it"));
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private void shutDown() throws IOException {
    enter();
    running = true;
    boolean interrupted = Thread.interrupted();
    try (Closeable rest = this::abortAndFree) {
      // As a task, so that it follows the calls that were made before it.
      AtomicBoolean told = new AtomicBoolean();
      tasks.add(
          () -> {
            told.set(true);
            endSessions(id -> Bridge.sessionClose(enter(), id));
          });
      turns.run(Long.MAX_VALUE, graceNanos, () -> told.get() && router.hasNoEndpoints());
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private void endSessions(IntConsumer how) {
    router.portals().forEach(ServerPortal::close);
    for (Endpoint endpoint : router.endpoints()) {
      if (endpoint instanceof Session session) {
        session.stopTakingWork();
      }
      how.accept(endpoint.id);
    }
  }

  private void abortAndFree() throws IOException {
    graceIsOver = true;
    try (Closeable last = ring::close) {
      do {
        endSessions(id -> Bridge.sessionAbort(enter(), id, false, "the event loop has closed"));
        turns.turnWithoutWaiting();
      } while (!router.hasNoEndpoints() || !tasks.seal());
    } finally {
      rooted = null;
      router.pools().forEach(MessagePool::gone);
      cleanable.clean();
      root.remove();
      closed.countDown();
    }
  }
}
