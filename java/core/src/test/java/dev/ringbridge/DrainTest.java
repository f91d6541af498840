package dev.ringbridge;

import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.reapAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.management.ThreadMXBean;
import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class DrainTest extends RingFixture {
  private final List<Long> seen = new ArrayList<>();

  private void complete(int count) throws IOException {
    for (int i = 0; i < count; i++) {
      ring.prepNop(i);
    }
    ring.submitAndWait(count);
  }

  @Test
  void aLimitLeavesTheRestInTheRing() throws IOException {
    complete(5);
    assertEquals(0, ring.drain((userData, result) -> seen.add(userData), 0));
    assertEquals(2, ring.drain((userData, result) -> seen.add(userData), 2));
    assertEquals(List.of(0L, 1L), seen);
    assertEquals(3, ring.counters().inFlight());
    assertEquals(3, reapAll(ring).size());
  }

  @Test
  void aConsumerThatThrowsLosesNoOtherCompletion() throws IOException {
    complete(4);
    CompletionConsumer failing =
        (userData, result) -> {
          seen.add(userData);
          if (userData == 1) {
            throw new IOException("from the consumer");
          }
        };
    refused(IOException.class, () -> ring.drain(failing), "from the consumer");
    assertEquals(2, ring.drain(failing));
    assertEquals(List.of(0L, 1L, 2L, 3L), seen);
  }

  @Test
  void aConsumerThatKeepsSubmittingDoesNotDrainForEver() throws IOException {
    complete(3);
    CompletionConsumer resubmitting =
        (userData, result) -> {
          ring.prepNop(userData);
          ring.submit();
        };
    assertEquals(3, ring.drain(resubmitting));
  }

  @Test
  void aConsumerMayReapFromTheRingOrCloseIt() throws IOException {
    complete(6);
    int drained =
        ring.drain(
            (userData, result) -> {
              seen.add(userData);
              seen.add(ring.poll().userData());
              if (userData == 2) {
                ring.close();
              }
            });
    assertEquals(2, drained);
    assertEquals(List.of(0L, 1L, 2L, 3L), seen);
  }

  @Test
  void aConsumerCanReuseTheBufferOfItsOwnRequest() throws IOException {
    try (BufferPool single = BufferPool.create(BLOCK, 1)) {
      ByteBuffer buffer = single.acquire();
      ring.prepRead(file, buffer, 0, 0);
      single.release(buffer);
      ring.submitAndWait(1);
      assertEquals(
          1, ring.drain((userData, result) -> assertEquals(0, single.acquire().position())));
    }
  }

  @Test
  void preparingAndDrainingAllocateNothing() throws IOException {
    var threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
    CompletionConsumer check = (userData, result) -> Errno.check(result);
    ByteBuffer buffer = pool.acquire();
    int requests = 10_000;
    long allocated = 0;
    for (int pass = 0; pass < 2; pass++) {
      long before = threads.getCurrentThreadAllocatedBytes();
      for (int i = 0; i < requests; i++) {
        ring.prepRead(file, buffer.clear(), 0, i);
        ring.submitAndWait(1);
        ring.drain(check);
      }
      allocated = threads.getCurrentThreadAllocatedBytes() - before;
    }
    // The smallest object takes 16 bytes. Compiling the loop allocates a little, once.
    assertTrue(allocated < requests, allocated + " bytes");
  }

  @Test
  void countersFollowTheRequestsAndAnyThreadMayReadThem() throws Exception {
    for (int i = 0; i < 5; i++) {
      ring.prepRead(file, pool.acquire(), 0, i);
    }
    assertEquals(new RingCounters(0, 0, 0), ring.counters());
    assertEquals(5, ring.submit());
    ring.poll();
    long systemCalls = ring.backend() == Backend.IO_URING ? 1 : 5;
    assertEquals(new RingCounters(5, 1, systemCalls), onAnotherThread(ring::counters));
    assertEquals(4, ring.counters().inFlight());
    ring.close();
    assertEquals(0, ring.counters().inFlight());
  }
}
