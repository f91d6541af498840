package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.BACKGROUND;
import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.UNINTERRUPTIBLE;
import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.failsWith;
import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.BufferPool;
import dev.ringbridge.RingFile;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Mounts;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.TestArena;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Requests that the kernel holds on to, on a file system that answers only when told to. */
// A test that fails would wait for ever in close, until its file system is unmounted.
@Timeout(value = 40, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class HangTest {
  @RegisterExtension final Mounts mounts = new Mounts();
  @TempDir Path directory;
  private Path faulty;
  private Path hangs;

  @BeforeEach
  void mount() throws Exception {
    faulty = mounts.faulty();
    hangs = faulty.resolve("hangs");
  }

  private void awaitHanging() throws Exception {
    eventually(
        "a request reaches the file system", () -> Files.size(faulty.resolve("hanging")) > 0);
  }

  private void releaseUntil(Future<?> done) throws Exception {
    eventually("the requests end", () -> Files.exists(faulty.resolve("release")) && done.isDone());
  }

  @Test
  void aCancelledReadKeepsItsBufferUntilItIsReleased() throws Exception {
    try (RingAsyncChannel channel = RingAsyncChannel.open(faulty.resolve("holds"));
        BufferPool pool = BufferPool.create(BLOCK, 1)) {
      ByteBuffer buffer = pool.acquire();
      IoFuture<Integer> read = channel.readAsync(buffer, 0);
      awaitHanging();
      assertTrue(read.cancel(true));
      assertTrue(read.isCancelled() && channel.isOpen());
      pool.release(buffer);
      assertThrows(TimeoutException.class, () -> read.released().get(100, MILLISECONDS));
      assertNull(pool.tryAcquire());

      var waiter = inBackground(() -> pool.acquire(Duration.ofMinutes(1)));
      releaseUntil(read.released());
      assertEquals(0, waiter.get().position());
    }
  }

  @Test
  void aReadThatSuppliesItsBufferTakesItBackAfterATimeout() throws Exception {
    try (RingAsyncChannel channel = RingAsyncChannel.open(faulty.resolve("holds"));
        BufferPool pool = BufferPool.create(BLOCK, 1)) {
      IoFuture<ByteBuffer> read = channel.readAsync(pool, BLOCK, 0);
      awaitHanging();
      failsWith(TimeoutException.class, read.orTimeout(1, MILLISECONDS));
      assertNull(pool.tryAcquire());
      releaseUntil(read.released());
      assertNotNull(pool.tryAcquire());
    }
  }

  @Test
  void anArenaStaysOpenWhileARequestHasItsBuffer() throws Exception {
    skipUnless(TestArena.HELD, "JDK 17's foreign buffers are copied, not held");
    try (RingAsyncChannel channel = RingAsyncChannel.open(hangs);
        TestArena arena = TestArena.shared()) {
      Future<Integer> read = channel.read(arena.allocate(BLOCK), 0);
      assertThrows(IllegalStateException.class, arena::close);
      releaseUntil(read);
    }
  }

  @Test
  void waitingRequestsEndAtOnceOnCancelOrCloseAndLeaveTheirBuffersAlone() throws Exception {
    try (RingAsyncChannel stuck = RingAsyncChannel.open(faulty.resolve("holds"));
        RingAsyncChannel other = RingAsyncChannel.open(Data.file(directory, BLOCK), DIRECT)) {
      CompletableFuture<?>[] all = new CompletableFuture<?>[300];
      Arrays.setAll(all, i -> stuck.readAsync(ByteBuffer.allocateDirect(10), 0));
      ByteBuffer untouched = ByteBuffer.allocate(10);
      IoFuture<Integer> cancelled = other.readAsync(untouched, 0);
      IoFuture<Integer> closed = other.readAsync(untouched, 0);
      eventually("both wait", () -> Proc.engine("Waiting") > 2);

      cancelled.cancel(false);
      cancelled.released().get();
      other.close();
      failsWith(AsynchronousCloseException.class, closed);
      releaseUntil(CompletableFuture.allOf(all));
      assertEquals(ByteBuffer.allocate(10), untouched);
    }
  }

  @Test
  void closeWaitsUntilTheKernelHasLetGo() throws Exception {
    RingAsyncChannel channel = RingAsyncChannel.open(faulty.resolve("holds"));
    Future<Integer> read = channel.read(ByteBuffer.allocateDirect(BLOCK), 0);
    awaitHanging();
    var closer =
        Threads.PLATFORM.start(
            () -> {
              channel.close();
              return read.isDone();
            });
    closer.awaitParked();
    assertFalse(channel.isOpen());
    releaseUntil(closer.result());
    assertTrue(closer.result().get());
    assertFalse(Proc.hasOpen(faulty.resolve("holds")));
  }

  @ParameterizedTest
  @CsvSource({"PLATFORM, true", "PLATFORM, false", "VIRTUAL, true", "VIRTUAL, false"})
  void anInterruptedCallDoesNotReturnWhileTheKernelHasItsBuffer(Threads kind, boolean interruptible)
      throws Exception {
    try (FileChannel channel =
        RingFileChannel.open(faulty.resolve("holds"), interruptible ? READ : UNINTERRUPTIBLE)) {
      var reader =
          kind.start(
              () -> channel.read(ByteBuffer.allocateDirect(BLOCK)) + " " + Thread.interrupted());
      awaitHanging();
      reader.thread().interrupt();
      assertThrows(TimeoutException.class, () -> reader.result().get(100, MILLISECONDS));
      releaseUntil(reader.result());
      if (interruptible) {
        failsWith(ClosedByInterruptException.class, reader.result());
      } else {
        assertEquals("4096 true", reader.result().get());
      }
      assertEquals(!interruptible, channel.isOpen());
    }
  }

  @Test
  void virtualThreadsThatWaitHoldNoCarrier() throws Throwable {
    try (FileChannel channel = RingFileChannel.open(faulty.resolve("holds"), READ, WRITE)) {
      List<Threads.Running<?>> all = new ArrayList<>();
      for (int i = 0; i < 100; i++) {
        all.add(Threads.VIRTUAL.start(() -> channel.read(ByteBuffer.allocate(1), 0)));
        all.add(Threads.VIRTUAL.start(() -> channel.write(ByteBuffer.allocate(1), 0)));
        all.add(
            Threads.VIRTUAL.start(
                () -> {
                  channel.force(false);
                  return 0;
                }));
      }
      // One that blocks in native code counts as runnable.
      for (Threads.Running<?> each : all) {
        each.awaitParked();
      }
      for (Threads.Running<?> each : all) {
        releaseUntil(each.result());
        each.result().get();
      }
    }
  }

  @Test
  void slowSyncsAndWritesLeaveReadsTheirWorkers() throws Exception {
    try (RingAsyncChannel slow = RingAsyncChannel.open(faulty.resolve("holds"), WRITE);
        RingAsyncChannel reads = RingAsyncChannel.open(Data.file(directory, BLOCK), DIRECT)) {
      CompletableFuture<?>[] all = new CompletableFuture<?>[1200];
      Arrays.setAll(
          all, i -> i < 600 ? slow.forceAsync(true) : slow.writeAsync(ByteBuffer.allocate(1), 0));
      awaitHanging();
      for (int i = 0; i < 100; i++) {
        assertEquals(10, reads.read(ByteBuffer.allocate(10), 0).get());
      }
      assertTrue(Stream.of(all).noneMatch(Future::isDone));
      releaseUntil(CompletableFuture.allOf(all));
    }
  }

  @Test
  void backgroundWorkKeepsLittleAtTheDeviceWhileOtherWorkGoesOn() throws Exception {
    try (RingAsyncChannel bulk = RingAsyncChannel.open(faulty.resolve("holds"), BACKGROUND);
        RingAsyncChannel other = RingAsyncChannel.open(Data.file(directory, BLOCK))) {
      CompletableFuture<?>[] all = new CompletableFuture<?>[20];
      for (int i = 0; i < all.length; i++) {
        other.read(ByteBuffer.allocate(1), 0).get();
        all[i] = bulk.readAsync(ByteBuffer.allocateDirect(1 << 20), 0);
      }
      awaitHanging();
      Thread.sleep(50);
      assertTrue(Files.size(faulty.resolve("hanging")) <= 1 << 20);
      releaseUntil(CompletableFuture.allOf(all));
      assertEquals(1 << 20, all[19].get());
    }
  }

  @Test
  void shortReadsAreResumedAndErrorsNameTheFile() throws Exception {
    try (RingAsyncChannel halves = RingAsyncChannel.open(faulty.resolve("short"));
        RingAsyncChannel fails = RingAsyncChannel.open(faulty.resolve("fails"))) {
      // The last byte's half is nothing, which reads as the end of the file.
      assertEquals(BLOCK - 1, halves.read(ByteBuffer.allocate(BLOCK), 0).get());
      assertContains(
          failsWith(IOException.class, fails.read(ByteBuffer.allocate(1), 0)).getMessage(),
          "cannot read",
          "fails",
          "EIO");
    }
  }

  @Test
  void aRangeThatFailsOrHangsHoldsNoOtherUp() throws Exception {
    try (RingFile fails = RingFile.open(faulty.resolve("fails"));
        RingFile holds = RingFile.open(faulty.resolve("holds"));
        RingFile good = RingFile.open(Data.file(directory, 10));
        RangeReader reader = RangeReader.create(1 << 20);
        InputStream failing = RingInputStream.open(fails.path())) {
      refused(IOException.class, failing::read, "EIO");
      RangeBatch batch =
          reader.read(
              List.of(Range.of(holds, 0, 10), Range.of(fails, 5, 10), Range.of(good, 0, 10)));
      assertEquals(3, batch.next() + batch.next());
      refused(IOException.class, () -> batch.get(1), "10 bytes at offset 5", "fails", "EIO");
      assertEquals(ByteBuffer.wrap(Data.bytes(10)), batch.get(2));
      awaitHanging();

      var closer =
          Threads.PLATFORM.start(
              () -> {
                batch.close();
                return null;
              });
      closer.awaitParked();
      assertEquals(BLOCK, reader.usedBytes());
      releaseUntil(closer.result());
      assertEquals(0, reader.usedBytes());
    }
  }

  @Test
  void aPrefetchStartsNothingWhileADemandBatchHasReadsToStart() throws Exception {
    try (RingFile holds = RingFile.open(faulty.resolve("holds"));
        RingFile good = RingFile.open(Data.file(directory, 10));
        RangeReader reader = RangeReader.create(64 << 20);
        RangeBatch demand = reader.read(List.of(Range.of(holds, 0, 32 << 20)));
        RangeBatch prefetch = reader.prefetch(List.of(Range.of(good, 0, 10)))) {
      awaitHanging();
      assertEquals(32 << 20, reader.usedBytes());
      releaseUntil(Threads.PLATFORM.start(() -> demand.get(0)).result());
      assertEquals(ByteBuffer.wrap(Data.bytes(10)), prefetch.get(0));
    }
  }
}
