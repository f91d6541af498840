package dev.ringbridge.messaging;

import dev.ringbridge.CompletionConsumer;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Dispatcher;
import dev.ringbridge.internal.SharedRing;
import dev.ringbridge.internal.Spinner;
import java.io.IOException;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Drives a loop: callbacks, then one flush, then a wait, again and again. */
final class Turns {
  /**
   * A larger batch is answered in parts, so that the peer works on one while this makes the next.
   */
  private static final int EVENTS_IN_A_TURN = 512;

  private final long loop;
  private final SharedRing ring;
  private final Commands commands;
  private final Router router;
  private final Tasks tasks;
  private final Spinner spinner = new Spinner();
  private final CompletionConsumer guardedFileHandler = this::onFileCompletion;

  volatile @Nullable CompletionConsumer fileHandler;

  /** How long to poll after the last event, or -1 to leave that to the spinner. */
  volatile long pollNanos = -1;

  private int filesReady;
  private boolean busy;
  private long idleSince;

  Turns(long loop, SharedRing ring, Commands commands, Router router, Tasks tasks) {
    this.loop = loop;
    this.ring = ring;
    this.commands = commands;
    this.router = router;
    this.tasks = tasks;
  }

  /**
   * Turns until {@code count} callbacks have run, the timeout passes, the thread is interrupted or
   * it is {@code done}. It looks for events at least once, unless one of the others comes first.
   */
  long run(long count, long timeoutNanos, BooleanSupplier done) throws IOException {
    long start = System.nanoTime();
    long callbacks = 0;
    for (boolean looked = false; ; looked = true) {
      long ran = callBack(count - callbacks);
      callbacks += ran;
      commands.carryOut();
      long sleep = Bridge.loopFlush(loop, ring.handle());
      router.wakeDispatcher();

      long left =
          timeoutNanos == Bridge.FOREVER
              ? Long.MAX_VALUE
              : timeoutNanos - (System.nanoTime() - start);
      boolean timeIsUp = left <= 0 || Thread.currentThread().isInterrupted();
      if (callbacks >= count || done.getAsBoolean() || (timeIsUp && looked)) {
        ring.ring().submit();
        return callbacks;
      }
      if (ran > 0 || sleep == 0) {
        spinner.foundWork();
        busy = true;
      }
      if (timeIsUp || sleep == 0 || router.hasEvents() || keepsPolling()) {
        filesReady = ring.awaitNews(0);
      } else {
        sleep(
            timeoutNanos == Bridge.FOREVER
                ? sleep
                : sleep == Bridge.FOREVER ? left : Math.min(sleep, left));
      }
      router.receive();
    }
  }

  /** A turn that asks nothing of the ring, and so works even if that has failed. */
  void turnWithoutWaiting() {
    router.deliver(Long.MAX_VALUE);
    tasks.run(Long.MAX_VALUE);
    commands.carryOut();
    Bridge.loopFlush(loop, ring.handle());
    router.wakeDispatcher();
    router.receive();
  }

  private long callBack(long limit) throws IOException {
    long ran = router.deliver(Math.min(limit, EVENTS_IN_A_TURN));
    if (filesReady > 0) {
      filesReady = 0;
      ran += ring.ring().drain(guardedFileHandler, (int) Math.min(limit - ran, Integer.MAX_VALUE));
    }
    return ran + tasks.run(limit - ran);
  }

  private boolean keepsPolling() {
    long nanos = pollNanos;
    if (nanos < 0) {
      return spinner.goesOn();
    }
    if (busy) {
      busy = false;
      idleSince = System.nanoTime();
      return nanos > 0;
    }
    return System.nanoTime() - idleSince < nanos;
  }

  private void sleep(long nanos) throws IOException {
    Bridge.loopStopPolling(loop, ring.handle());
    try {
      filesReady = ring.awaitNews(tasks.doze() ? nanos : 0);
    } finally {
      tasks.awake();
    }
  }

  private void onFileCompletion(long userData, int result) {
    try {
      Objects.requireNonNull(fileHandler).accept(userData, result);
    } catch (Throwable thrown) {
      Dispatcher.reportUncaught(thrown);
    }
  }
}
