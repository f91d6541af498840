package dev.ringbridge;

import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.reapAll;
import static dev.ringbridge.support.Data.result;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Mounts;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads that fail, fall short and hang. */
class ReadFaultTest extends RingFixture {
  private static final Duration BRIEFLY = Duration.ofMillis(100);
  private static final int CANCELLED = -Errno.ECANCELED.code();

  @RegisterExtension final Mounts mounts = new Mounts();
  private Path faulty;

  @BeforeEach
  void mount() throws Exception {
    faulty = mounts.faulty();
  }

  private RingFile hanging() throws IOException {
    return RingFile.open(faulty.resolve("hangs"));
  }

  /** Answers the reads that hang, for as long as it takes. */
  private void releaseUntil(Callable<Boolean> done) throws Exception {
    eventually("the reads end", () -> Files.exists(faulty.resolve("release")) && done.call());
  }

  private List<Completion> releaseAndReap(Ring ring) throws Exception {
    releaseUntil(() -> ring.submitAndWait(0) == ring.counters().inFlight());
    return reapAll(ring);
  }

  @Test
  void aFailedReadGivesItsErrorAndAShortOneItsCount() throws IOException {
    try (RingFile fails = RingFile.open(faulty.resolve("fails"));
        RingFile half = RingFile.open(faulty.resolve("short"))) {
      ByteBuffer buffer = pool.acquire();
      ring.prepRead(fails, buffer, 0, 0);
      assertSame(Errno.EIO, Errno.of(result(ring)));
      ring.prepRead(half, buffer, 0, 0);
      assertEquals(BLOCK / 2, result(ring));
      assertEquals(BLOCK / 2, buffer.position());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"hangs", "holds"})
  void aHangingReadHoldsUpNeitherSubmitNorOtherRequests(String name) throws Exception {
    try (RingFile hangs = RingFile.open(faulty.resolve(name))) {
      ring.prepRead(hangs, pool.acquire(), 0, 1);
      ring.prepRead(directFile, pool.acquire(), 0, 2);
      ring.prepFsync(file, 3);
      assertEquals(2, ring.submitAndWait(2));
      assertEquals(2, ring.submitAndWait(3, BRIEFLY));
      assertEquals(new Completion(1, BLOCK), releaseAndReap(ring).get(2));
    }
  }

  @Test
  void aCancelledReadKeepsItsBufferUntilItReallyEnds() throws Exception {
    try (RingFile hangs = hanging();
        BufferPool single = BufferPool.create(BLOCK, 1)) {
      ByteBuffer buffer = single.acquire();
      long ticket = ring.prepRead(hangs, buffer, 0, 0);
      ring.submitAndWait(1, BRIEFLY);
      single.release(buffer);
      assertTrue(ring.cancel(ticket));
      assertEquals(0, ring.submitAndWait(1, BRIEFLY));
      assertNull(single.tryAcquire());
      assertEquals(List.of(new Completion(0, BLOCK)), releaseAndReap(ring));
      assertEquals(7, single.acquire().get(0));
    }
  }

  @Test
  void requestsThatWaitForAWorkerCanBeCancelledAndTimeOut() throws Exception {
    // A new thread, because the rings of one thread share the kernel's workers.
    onAnotherThread(
        () -> {
          try (RingFile hangs = hanging();
              Ring narrow = Ring.builder().maxWorkers(1).open()) {
            narrow.prepRead(hangs, pool.acquire(), 0, 0);
            narrow.submitAndWait(1, BRIEFLY);

            assertTrue(narrow.cancel(narrow.prepRead(hangs, pool.acquire(), 0, 1)));
            narrow.submitAndWait(1);
            assertEquals(new Completion(1, CANCELLED), narrow.poll());

            narrow.setDeadline(narrow.prepRead(hangs, pool.acquire(), 0, 2), BRIEFLY);
            narrow.submitAndWait(1);
            assertEquals(new Completion(2, -Errno.ETIMEDOUT.code()), narrow.poll());

            // A foreign loop hears of a deadline too.
            narrow.setDeadline(narrow.prepRead(hangs, pool.acquire(), 0, 3), BRIEFLY);
            while (narrow.peek() == null) {
              CountDownLatch ready = new CountDownLatch(1);
              narrow.whenReady(Runnable::run, ready::countDown);
              ready.await();
            }
            assertEquals(new Completion(3, -Errno.ETIMEDOUT.code()), narrow.poll());
            return releaseAndReap(narrow);
          }
        });
  }

  @Test
  void cancellingALaterStepEndsItsChainThere() throws Exception {
    try (RingFile hangs = hanging()) {
      AtomicLong second = new AtomicLong();
      ring.chain(
          () -> {
            ring.prepRead(hangs, pool.acquire(), 0, 0);
            second.set(ring.prepDelete(path, 0));
            ring.prepNop(0);
          });
      assertTrue(ring.cancel(second.get()));
      assertEquals(
          List.of(BLOCK, CANCELLED, CANCELLED),
          releaseAndReap(ring).stream().map(Completion::result).toList());
      assertTrue(Files.exists(path));
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 0})
  void workersStopAtTheCap(int cap) throws Exception {
    onAnotherThread(
        () -> {
          long expected = Proc.workers() + (cap == 0 ? 32 : cap);
          try (RingFile hangs = hanging();
              Ring capped = cap == 0 ? Ring.open(256) : Ring.builder().maxWorkers(cap).open()) {
            Ring.builder().maxWorkers(64).open().close();
            IntStream.range(0, BLOCKS).forEach(i -> capped.prepRead(hangs, pool.acquire(), 0, i));
            capped.submit();
            eventually("the workers start", () -> Proc.workers() >= expected);
            capped.submitAndWait(1, BRIEFLY);
            assertEquals(expected, Proc.workers());
            assertEquals(BLOCKS, releaseAndReap(capped).size());
          }
          return null;
        });
  }

  @Test
  void aCloseThatRunsOutOfTimeKeepsTheBufferUntilTheReadEnds() throws Exception {
    try (RingFile hangs = hanging();
        BufferPool single = BufferPool.create(BLOCK, 1)) {
      Ring impatient = Ring.builder().closeTimeout(BRIEFLY).open();
      ByteBuffer buffer = single.acquire();
      impatient.prepRead(hangs, buffer, 0, 0);
      single.release(buffer);
      refused(IOException.class, impatient::close, "1 requests made no progress");
      refused(IllegalStateException.class, impatient::submit, "closed");
      assertNull(single.tryAcquire());
      releaseUntil(() -> single.tryAcquire() != null);
      assertEquals(7, buffer.get(0));
    }
  }

  @Test
  void aWriteWhoseDeadlinePassesBehindASlowReadNeverStarts() throws Exception {
    try (RingFile hangs = hanging()) {
      ring.chain(
          () -> {
            ring.prepRead(hangs, pool.acquire(), 0, 0);
            ring.setDeadline(ring.prepWrite(file, pool.acquire(), 0, 1), BRIEFLY);
          });
      ring.submitAndWait(1, BRIEFLY.multipliedBy(2));
      assertEquals(new Completion(1, -Errno.ETIMEDOUT.code()), releaseAndReap(ring).get(1));
    }
  }
}
