package dev.ringbridge;

import static dev.ringbridge.support.Checks.afterCollections;
import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.filled;
import static dev.ringbridge.support.Data.reapAll;
import static dev.ringbridge.support.Data.result;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.internal.JdkInternals;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** Nothing that a request uses goes away, or goes to someone else, before the request ends. */
class LifetimeTest extends RingFixture {
  @Test
  void aClosedFilesRequestsStillReadThatFileThoughOthersAreOpened() throws IOException {
    ByteBuffer buffer = pool.acquire();
    ring.prepRead(file, buffer, 0, 0);
    file.close();
    directFile.close();
    assertTrue(Proc.hasOpen(path));
    try (RingFile first = RingFile.open(Data.file(directory, BLOCK));
        RingFile second = RingFile.open(Data.file(directory, BLOCK))) {
      assertEquals(BLOCK, result(ring));
    }
    assertArrayEquals(contents(0, BLOCK), filled(buffer));
    assertFalse(Proc.hasOpen(path));
  }

  @Test
  void aMuchUsedFileIsNotMistakenForTheNextOneWithItsNumber() throws IOException {
    ByteBuffer buffer = pool.acquire();
    for (int length = 1; length < 5; length++) {
      try (RingFile each = RingFile.open(Data.file(directory, length))) {
        for (int i = 0; i < 300; i++) {
          ring.prepRead(each, buffer.clear(), 0, 0);
          assertEquals(length, result(ring));
        }
      }
    }
  }

  @Test
  void aBufferThatOnlyItsRequestRefersToLivesUntilItIsReaped() throws Exception {
    WeakReference<ByteBuffer> buffer = readIntoDroppedBuffer(ring);
    System.gc();
    assertNotNull(buffer.get());
    assertEquals(BLOCK, result(ring));
    afterCollections("the buffer goes", () -> buffer.get() == null);
  }

  private WeakReference<ByteBuffer> readIntoDroppedBuffer(Ring ring) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(BLOCK);
    ring.prepRead(file, buffer, 0, 0);
    return new WeakReference<>(buffer);
  }

  @Test
  void aBufferReleasedTooEarlyIsFreeOnlyOnceItsRequestIsReaped() throws Exception {
    try (BufferPool single = BufferPool.create(BLOCK, 1)) {
      ByteBuffer buffer = single.acquire();
      ring.prepRead(file, buffer.slice(100, 10), 0, 0);
      single.release(buffer);
      ring.submitAndWait(1);
      assertNotNull(ring.peek());
      assertNull(single.tryAcquire());

      Future<ByteBuffer> waiter = inBackground(() -> single.acquire(Duration.ofHours(1)));
      Thread.sleep(20);
      ring.poll();
      assertSame(buffer, waiter.get());
    }
  }

  @Test
  void aClosedPoolKeepsItsBytesForTheRequestsThatUseThem() throws IOException {
    ring.prepWrite(directFile, pool.acquire().put(Data.bytes(BLOCK)).flip(), 0, 0);
    pool.close();
    assertEquals(BLOCK, result(ring));
    assertArrayEquals(Data.bytes(BLOCK), Arrays.copyOf(Files.readAllBytes(path), BLOCK));
  }

  @Test
  void closingWaitsForWhatWasOnlyPreparedThoughTheThreadIsInterrupted() throws IOException {
    ByteBuffer read = pool.acquire();
    ring.prepRead(directFile, read, BLOCK, 0);
    ring.prepWrite(directFile, pool.acquire().put(Data.bytes(BLOCK)).flip(), 0, 0);
    Thread.currentThread().interrupt();
    ring.close();
    assertTrue(Thread.interrupted());
    assertArrayEquals(contents(BLOCK, BLOCK), filled(read));
    assertArrayEquals(Data.bytes(BLOCK), Arrays.copyOf(Files.readAllBytes(path), BLOCK));
  }

  @Test
  void closingReportsAFailedWriteThatNobodyReaped() throws IOException {
    try (RingFile full = RingFile.open(Path.of("/dev/full"), WRITE)) {
      ring.prepRead(file, pool.acquire(), BLOCKS * BLOCK - 1, 1);
      ring.prepWrite(full, pool.acquire(), 0, 42);
      refused(IOException.class, ring::close, "1 failed", "userData 42", "ENOSPC");
    }
  }

  @Test
  void aDroppedRingFinishesItsRequestsAndThenLetsGoOfThem() throws Exception {
    WeakReference<ByteBuffer> buffer = useAndDropRing();
    file.close();
    directFile.close();
    afterCollections("the ring lets go", () -> buffer.get() == null && !Proc.hasOpen(path));
    assertArrayEquals(Data.bytes(9), Arrays.copyOf(Files.readAllBytes(path), 9));
  }

  private WeakReference<ByteBuffer> useAndDropRing() throws IOException {
    Ring dropped = Ring.open(4);
    dropped.prepWrite(file, Data.direct(Data.bytes(9)), 0, 0);
    return readIntoDroppedBuffer(dropped);
  }

  @Test
  void aDroppedFileIsClosed() throws Exception {
    Path other = Data.file(directory, 1);
    assertEquals(1, RingFile.open(other).size());
    afterCollections("the descriptor closes", () -> !Proc.hasOpen(other));
  }

  @Test
  void aChildProcessInheritsNoDescriptorAndNoPoolMemory() throws IOException {
    int closeOnExec = 0x80000;
    Map<Path, String> before = Proc.descriptors();
    try (Ring another = Ring.open(1);
        RingFile opened = RingFile.open(path)) {
      Map<Path, String> added = Proc.descriptors();
      added.entrySet().removeAll(before.entrySet());
      added.values().removeIf(target -> target.startsWith("/proc"));
      assertEquals(ring.backend() == Backend.IO_URING ? 3 : 2, added.size(), added.toString());
      for (Path number : added.keySet()) {
        String flags = Files.readAllLines(Path.of("/proc/self/fdinfo").resolve(number)).get(1);
        assertEquals(closeOnExec, Integer.parseInt(flags.replaceAll("\\D", ""), 8) & closeOnExec);
      }
    }

    long address = JdkInternals.address(pool.acquire());
    assertContains(Proc.mappingFlags(address), " dc");
  }

  @Test
  void callsThatOverflowTheStackLeaveTheRingSound() throws Exception {
    ByteBuffer buffer = pool.acquire();
    List<Runnable> calls =
        List.of(() -> ring.prepNop(0), () -> ring.prepRead(file, buffer, 0, 1, 0, 0), ring::poll);
    for (int round = 0; round < 30; round++) {
      ring.prepNop(0);
      calls.get(round % 3).run();
      ring.submit();
      callWhileUnwinding(calls.get(round % 3));
    }
    reapAll(ring);
    for (int i = 0; i < Ring.MAX_REQUESTS; i++) {
      ring.prepRead(file, buffer, 0, 1, 0, i);
    }
    assertEquals(Ring.MAX_REQUESTS, reapAll(ring).stream().distinct().count());
  }

  /** Tries a call at each depth from the end of the stack up, until it fits. */
  @SuppressWarnings("InfiniteRecursion")
  private static void callWhileUnwinding(Runnable call) {
    try {
      callWhileUnwinding(call);
    } catch (StackOverflowError e) {
      call.run();
    }
  }

  @Test
  void aPathThatClosesTheRingCannotFreeItUnderTheCall() {
    InvocationHandler closing =
        (proxy, method, arguments) -> {
          ring.close();
          return method.invoke(path, arguments);
        };
    Path wrapper = (Path) Proxy.newProxyInstance(null, new Class<?>[] {Path.class}, closing);
    refused(IllegalStateException.class, () -> ring.prepDelete(wrapper, 0), "the ring is closed");
  }

  @Test
  void aFileThatWasClosedThroughTheRingGoesAfterItsLastRequest() throws Exception {
    Path other = Data.file(directory, BLOCK);
    try (RingFile shared = RingFile.open(other);
        Ring second = Ring.open(4)) {
      second.prepRead(shared, pool.acquire(), 0, 0);
      ring.prepClose(shared, 0);
      assertEquals(0, result(ring));
      assertTrue(Proc.hasOpen(other));
      assertEquals(BLOCK, result(second));
      eventually("a worker closes it", () -> !Proc.hasOpen(other));
    }
  }
}
