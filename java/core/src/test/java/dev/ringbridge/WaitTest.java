package dev.ringbridge;

import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Data.result;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class WaitTest extends RingFixture {
  private static final Duration LONG = Duration.ofHours(1);

  @Test
  void anUntimedWaitEndsWhenNoMoreCanCome() throws IOException {
    assertEquals(0, ring.submitAndWait(1));
    ring.prepRead(directFile, pool.acquire(), 0, 0);
    assertEquals(1, ring.submitAndWait(5));
  }

  @Test
  void aTimedWaitLastsItsTimeWithoutSpinning() throws IOException {
    ring.prepFsync(file, 0);
    ring.prepNop(0);
    long start = System.nanoTime();
    assertEquals(2, ring.submitAndWait(3, Duration.ofMillis(300)));
    assertTrue(System.nanoTime() - start >= 300_000_000);
    assertTrue(ring.counters().systemCalls() < 20, ring.counters().toString());
    assertEquals(2, ring.submitAndWait(3, Duration.ofSeconds(-1)));
    assertEquals(2, ring.submitAndWait(2, Duration.ofSeconds(Long.MAX_VALUE)));
  }

  @Test
  void signalsNeitherShortenNorStretchAWait() throws Exception {
    // The JVM catches SIGPIPE and does nothing, as a profiler's handler would.
    String storm = "for i in $(seq 3000); do kill -PIPE $0 || exit; sleep 0.01; done";
    Process sender = Command.of("sh", "-c", storm, Proc.currentThreadId()).start();
    try {
      while (ring.counters().systemCalls() < 10) {
        ring.prepNop(0);
        long start = System.nanoTime();
        assertEquals(1, ring.submitAndWait(2, Duration.ofMillis(300)));
        assertTrue(System.nanoTime() - start >= 300_000_000);
        ring.poll();
      }
      assertTrue(sender.isAlive(), "the wait outlasted the signals");
    } finally {
      sender.destroyForcibly().waitFor();
    }
  }

  @Test
  void aWakeupEndsOneWaitWhetherItComesBeforeOrDuring() throws Exception {
    ring.wakeup();
    ring.wakeup();
    assertEquals(0, ring.submitAndWait(1, LONG));
    long start = System.nanoTime();
    ring.submitAndWait(1, Duration.ofMillis(20));
    assertTrue(System.nanoTime() - start >= 20_000_000);

    Semaphore waiting = new Semaphore(0);
    int rounds = 5000;
    Future<?> waker =
        inBackground(
            () -> {
              for (int i = 0; i < rounds; i++) {
                waiting.acquire();
                ring.wakeup();
              }
              return null;
            });
    for (int i = 0; i < rounds; i++) {
      waiting.release();
      assertEquals(0, ring.submitAndWait(8, LONG));
    }
    waker.get();
    ring.close();
    ring.wakeup();
  }

  @Test
  void anInterruptEndsAWaitAndNothingElse() throws Exception {
    Thread owner = Thread.currentThread();
    Future<?> interrupter =
        inBackground(
            () -> {
              Thread.sleep(20);
              owner.interrupt();
              return null;
            });
    assertThrows(InterruptedIOException.class, () -> ring.submitAndWait(1, LONG));
    ring.prepNop(0);
    assertEquals(1, ring.submitAndWait(1));
    assertEquals(1, ring.submitAndWait(5));
    assertTrue(Thread.interrupted());
    interrupter.get();

    ring.prepFsync(file, 0);
    assertEquals(2, ring.submitAndWait(2));
  }

  @Test
  void aForeignLoopHearsOfEveryKindOfCompletionWithoutPolling() throws Exception {
    try (Selector selector = Selector.open()) {
      Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
      Executor loop =
          task -> {
            tasks.add(task);
            selector.wakeup();
          };
      ByteBuffer buffer = pool.acquire();
      List<Runnable> requests =
          List.of(
              () -> ring.prepRead(directFile, buffer.clear(), 0, 0),
              () -> ring.prepRead(file, buffer.clear(), 0, 0),
              () -> ring.prepFsync(file, 0));
      for (int round = 0; round < 600; round++) {
        AtomicBoolean reaped = new AtomicBoolean();
        Runnable reap = () -> reaped.set(ring.poll() != null);
        // Asking may come before or after the request.
        if (round % 2 == 0) {
          ring.whenReady(loop, reap);
          requests.get(round % 3).run();
          ring.submit();
        } else {
          requests.get(round % 3).run();
          ring.whenReady(loop, reap);
        }
        while (!reaped.get()) {
          while (tasks.isEmpty()) {
            selector.select();
          }
          tasks.remove().run();
          if (!reaped.get()) {
            ring.whenReady(loop, reap);
          }
        }
      }
    }
  }

  @Test
  void anIdleRingDoesNotCallItsForeignLoop() throws Exception {
    ring.prepFsync(file, 0);
    ring.wakeup();
    ring.submitAndWait(1);
    assertEquals(0, result(ring));
    Semaphore called = new Semaphore(0);
    ring.whenReady(Runnable::run, called::release);
    assertFalse(called.tryAcquire(100, TimeUnit.MILLISECONDS));
    ring.prepNop(0);
    ring.submit();
    called.acquire();
  }

  @Test
  void anInterruptThatHasBeenClearedEndsNoLaterWait() throws IOException {
    Thread.currentThread().interrupt();
    ring.chain(() -> assertThrows(IllegalStateException.class, () -> ring.submitAndWait(1)));
    assertTrue(Thread.interrupted());
    ring.prepFsync(file, 0);
    assertEquals(1, ring.submitAndWait(1));
  }
}
