package dev.ringbridge;

import static dev.ringbridge.support.Checks.afterCollections;
import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static dev.ringbridge.support.Data.BLOCK;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.ringbridge.internal.JdkInternals;
import dev.ringbridge.support.Command;
import dev.ringbridge.support.Proc;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BufferPoolTest {
  private static final int GIB = 1 << 30;

  @Test
  void buffersLieEndToEndOnPageBoundariesOfHugePages() throws IOException {
    try (BufferPool pool = BufferPool.create(BLOCK, 1024)) {
      long first = JdkInternals.address(pool.acquire());
      assertEquals(0, first % (2 << 20));
      for (int i = 1; i < pool.count(); i++) {
        assertEquals(first + (long) i * BLOCK, JdkInternals.address(pool.acquire()));
      }
      skipUnless(
          Files.exists(Path.of("/sys/kernel/mm/transparent_hugepage")),
          "the kernel has no huge pages");
      assertContains(Proc.mappingFlags(first), " hg");
    }
  }

  @Test
  void aBufferComesResetWithItsOldBytes() {
    try (BufferPool pool = BufferPool.create(1000, 1)) {
      pool.release(pool.acquire().put((byte) 9).limit(5).order(ByteOrder.LITTLE_ENDIAN));
      ByteBuffer buffer = pool.acquire();
      assertEquals(
          List.of(0, 1000, 1000), List.of(buffer.position(), buffer.limit(), buffer.capacity()));
      assertEquals(ByteOrder.BIG_ENDIAN, buffer.order());
      assertEquals(9, buffer.get(0));
    }
  }

  @Test
  void aPoolMayPassTwoGibibytesAndItsBuffersStayApart() {
    try (BufferPool pool = BufferPool.create(GIB, 3)) {
      List<ByteBuffer> buffers = Stream.generate(pool::acquire).limit(3).toList();
      for (int i = 0; i < 3; i++) {
        buffers.get(i).putInt(0, i).putInt(GIB - 4, i);
      }
      for (int i = 0; i < 3; i++) {
        assertEquals(
            List.of(i, i), List.of(buffers.get(i).getInt(0), buffers.get(i).getInt(GIB - 4)));
        pool.release(buffers.get(i));
      }
    }
  }

  @Test
  void sizesOutOfRangeAreRefused() {
    refused(IllegalArgumentException.class, () -> BufferPool.create(0, 1), "size 0");
    refused(IllegalArgumentException.class, () -> BufferPool.create(GIB + 1, 1), "size 1073741825");
    refused(IllegalArgumentException.class, () -> BufferPool.create(1, -1), "count -1");
    refused(OutOfMemoryError.class, () -> BufferPool.create(GIB, 1 << 26), "ringbridge.maxMemory");
  }

  @Test
  void anEmptyPoolThrowsGivesNullOrTimesOut() {
    try (BufferPool pool = BufferPool.create(BLOCK, 1)) {
      pool.acquire();
      refused(IllegalStateException.class, pool::acquire, "all 1 buffers");
      assertNull(pool.tryAcquire());
      assertThrows(TimeoutException.class, () -> pool.acquire(Duration.ofMillis(5)));
      Thread.currentThread().interrupt();
      assertThrows(InterruptedException.class, () -> pool.acquire(Duration.ofHours(1)));
    }
  }

  @Test
  void releasingAFreeOrForeignBufferIsRefused() {
    try (BufferPool pool = BufferPool.create(BLOCK, 2);
        BufferPool other = BufferPool.create(BLOCK, 1)) {
      ByteBuffer buffer = pool.acquire();
      for (ByteBuffer foreign :
          List.of(
              other.acquire(),
              buffer.duplicate(),
              buffer.slice(1, 1),
              ByteBuffer.allocate(1),
              ByteBuffer.allocateDirect(1))) {
        refused(IllegalArgumentException.class, () -> pool.release(foreign), "not from this pool");
      }
      pool.release(buffer);
      refused(IllegalStateException.class, () -> pool.release(buffer), "already been released");
      assertNotSame(pool.acquire(), pool.acquire());
    }
  }

  @Test
  void waitingThreadsTakeTurnsAndNeverShareABuffer() throws Exception {
    try (BufferPool pool = BufferPool.create(8, 2)) {
      List<Future<?>> threads = new ArrayList<>();
      for (int thread = 0; thread < 8; thread++) {
        long mark = thread;
        threads.add(
            inBackground(
                () -> {
                  for (int i = 0; i < 3000; i++) {
                    ByteBuffer buffer = pool.acquire(Duration.ofHours(1)).putLong(0, mark);
                    LockSupport.parkNanos(1000);
                    assertEquals(mark, buffer.getLong(0));
                    pool.release(buffer);
                  }
                  return null;
                }));
      }
      for (Future<?> thread : threads) {
        thread.get();
      }
    }
  }

  @Test
  void closingEndsEveryWaitAndLeavesViewsSafeToTouch() throws Exception {
    BufferPool pool = BufferPool.create(BLOCK, 1);
    ByteBuffer buffer = pool.acquire().put(0, (byte) 1);
    Callable<?> wait =
        () ->
            refused(IllegalStateException.class, () -> pool.acquire(Duration.ofHours(1)), "closed");
    List<Future<?>> waiters = List.of(inBackground(wait), inBackground(wait), inBackground(wait));
    Thread.sleep(20);
    pool.close();
    for (Future<?> waiter : waiters) {
      waiter.get();
    }
    assertEquals(0, buffer.get(0));
    pool.release(buffer);
    pool.close();
  }

  @Test
  void theBudgetFollowsTheJvmsLimitOrItsOwnProperty() throws Exception {
    Command.java("-XX:MaxDirectMemorySize=8m").andMain(EightMebibyteBudget.class).run();
    Command.java("-XX:MaxDirectMemorySize=1m", "-Dringbridge.maxMemory=8M")
        .andMain(EightMebibyteBudget.class)
        .run();
    assertContains(
        Command.java("-Dringbridge.maxMemory=1.5g").andMain(EightMebibyteBudget.class).run(1),
        "ringbridge.maxMemory is \"1.5g\"");
  }

  /** In a JVM of its own, where no other pool counts. */
  static final class EightMebibyteBudget {
    private static final int MIB = 1 << 20;

    public static void main(String[] args) throws Exception {
      assertEquals(8 * MIB, Proc.poolMemory("Limit"));
      try (BufferPool pool = BufferPool.create(MIB, 6)) {
        assertEquals(
            List.of(6L * MIB, 1L), List.of(Proc.poolMemory("Used"), Proc.poolMemory("PoolCount")));
        refused(
            OutOfMemoryError.class,
            () -> BufferPool.create(MIB, 3),
            "3145728 bytes",
            "8388608",
            "6291456");
      }
      assertEquals(0, Proc.poolMemory("Used"));

      // Dropped pools make room for new ones.
      for (int i = 0; i < 5; i++) {
        BufferPool.create(MIB, 6).acquire();
      }

      // A slice of a dropped pool's buffer keeps its bytes, and then they are reclaimed.
      List<ByteBuffer> kept =
          new ArrayList<>(List.of(BufferPool.create(MIB, 6).acquire().putLong(8, 42).slice(8, 8)));
      assertThrows(OutOfMemoryError.class, () -> BufferPool.create(MIB, 6));
      assertEquals(42, kept.get(0).getLong());
      kept.clear();
      afterCollections("the pool is reclaimed", () -> Proc.poolMemory("Used") == 0);
    }
  }
}
