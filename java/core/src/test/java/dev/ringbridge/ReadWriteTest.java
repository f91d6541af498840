package dev.ringbridge;

import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.filled;
import static dev.ringbridge.support.Data.reapAll;
import static dev.ringbridge.support.Data.result;
import static dev.ringbridge.support.Data.results;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ReadWriteTest extends RingFixture {
  @Test
  void theRingRunsOnTheDriverThatThePropertyNames() throws IOException {
    if (System.getProperty("ringbridge.backend").equals("portable")) {
      assertEquals(Backend.PORTABLE, ring.backend());
      return;
    }
    try {
      Ring.builder().backend(Backend.IO_URING).open().close();
    } catch (IOException unavailable) {
      skipUnless(false, "no test reaches io_uring here: " + unavailable.getMessage());
    }
    assertEquals(Backend.IO_URING, ring.backend());
  }

  @Test
  void aReadFillsWhatRemainsAndReapingAdvancesThePosition() throws IOException {
    ByteBuffer buffer = ByteBuffer.allocateDirect(100).position(10).limit(30);
    ring.prepRead(file, buffer, 1000, -7);
    assertEquals(1, ring.submitAndWait(1));

    assertEquals(new Completion(-7, 20), ring.peek());
    assertEquals(10, buffer.position());
    assertEquals(20, ring.poll().bytes());
    assertEquals(30, buffer.position());
    assertNull(ring.poll());
    ByteBuffer expected = ByteBuffer.allocate(100).put(10, contents(1000, 20));
    assertEquals(expected, buffer.clear());
  }

  @Test
  void theIndexedFormsLeaveThePositionAlone() throws IOException {
    ByteBuffer slab = ByteBuffer.allocateDirect(100).position(3);
    ring.prepRead(file, slab, 40, 20, 1000, 0);
    assertEquals(20, result(ring));
    ring.prepWrite(file, slab, 40, 20, 0, 0);
    assertEquals(20, result(ring));
    assertEquals(3, slab.position());
    assertArrayEquals(contents(1000, 20), Arrays.copyOf(Files.readAllBytes(path), 20));
  }

  @Test
  void offsetsPastFourGibibytesWork() throws IOException {
    long offset = 5L << 30;
    ring.prepWrite(file, Data.direct(Data.bytes(9)), offset, 0);
    assertEquals(9, result(ring));
    assertEquals(offset + 9, Files.size(path));
    ByteBuffer buffer = pool.acquire();
    ring.prepRead(directFile, buffer, offset, 0);
    assertEquals(9, result(ring));
    assertArrayEquals(Data.bytes(9), filled(buffer));
  }

  @Test
  void reapingNeverFailsOnABuffersState() throws IOException {
    ByteBuffer buffer = pool.acquire();
    ring.prepRead(file, buffer, 0, 0);
    buffer.limit(5);
    assertEquals(BLOCK, result(ring));
    assertEquals(5, buffer.position());
  }

  @Test
  void aReadOnlyBufferCanBeWrittenAndAMappedOneReadInto() throws IOException {
    ring.prepWrite(file, Data.direct(Data.bytes(50)).asReadOnlyBuffer(), 0, 0);
    assertEquals(50, result(ring));
    try (FileChannel other = FileChannel.open(Data.file(directory, 50 + 1), READ, WRITE)) {
      ByteBuffer mapped = other.map(FileChannel.MapMode.READ_WRITE, 1, 50);
      ring.prepRead(file, mapped, 0, 0);
      assertEquals(50, result(ring));
      assertArrayEquals(Data.bytes(50), filled(mapped));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void farMoreRequestsThanTheQueuesHoldAllComplete(boolean forceAsync) throws IOException {
    int requests = 5000;
    try (Ring small = Ring.builder().depth(2).forceAsync(forceAsync).open();
        BufferPool many = BufferPool.create(BLOCK, requests)) {
      List<ByteBuffer> buffers = Stream.generate(many::acquire).limit(requests).toList();
      for (int i = 0; i < requests; i++) {
        small.prepRead(i % 3 == 0 ? file : directFile, buffers.get(i), i % BLOCKS * BLOCK, i);
      }
      List<Long> ended = reapAll(small).stream().map(Completion::userData).sorted().toList();

      assertEquals(LongStream.range(0, requests).boxed().toList(), ended);
      for (int i = 0; i < requests; i++) {
        assertArrayEquals(contents(i % BLOCKS * BLOCK, BLOCK), filled(buffers.get(i)));
      }
    }
  }

  @Test
  void completionsThatOverflowTheKernelsQueueReachABarePoll() throws Exception {
    for (int i = 0; i < BLOCKS; i++) {
      ring.prepRead(directFile, pool.acquire(), 0, 0);
    }
    ring.submit();
    Thread.sleep(50);
    for (int reaped = 0; reaped < BLOCKS; ) {
      Completion done = ring.poll();
      if (done != null) {
        assertEquals(BLOCK, done.bytes());
        reaped++;
      }
    }
    assertEquals(0, ring.counters().inFlight());
  }

  @Test
  void aDirectReadGivesTheBytesOfEveryFileLengthAroundABlockAndTouchesNoOthers()
      throws IOException {
    try (BufferPool wide = BufferPool.create(4 * BLOCK, 1)) {
      ByteBuffer buffer = wide.acquire();
      for (int boundary : new int[] {1, 512, BLOCK, 2 * BLOCK - 1}) {
        for (int length = boundary - 1; length <= boundary + 1; length++) {
          byte[] guard = Data.bytes(BLOCK);
          buffer.clear().put(0, guard).put(3 * BLOCK, guard);
          ByteBuffer middle = buffer.slice(BLOCK, 2 * BLOCK);
          try (RingFile each = RingFile.open(Data.file(directory, length), RingOption.DIRECT)) {
            ring.prepRead(each, middle, 0, 0);
            assertEquals(length, result(ring));
          }
          assertArrayEquals(Data.bytes(length), filled(middle));
          assertEquals(ByteBuffer.wrap(guard), buffer.slice(0, BLOCK));
          assertEquals(ByteBuffer.wrap(guard), buffer.slice(3 * BLOCK, BLOCK));
        }
      }
    }
  }

  @Test
  void directReadsAndWritesLeaveThePageCacheAlone() throws IOException {
    Path cold = directory.resolve("cold");
    try (RingFile direct = RingFile.open(cold, CREATE_NEW, READ, WRITE, RingOption.DIRECT);
        FileChannel channel = FileChannel.open(cold)) {
      ring.chain(
          () -> {
            ring.prepWrite(direct, pool.acquire(), 0, 0);
            ring.prepRead(direct, pool.acquire(), 0, 0);
          });
      assertEquals(List.of(BLOCK, BLOCK), results(ring));
      ring.prepRead(direct, pool.acquire(), 0, 0);
      assertEquals(BLOCK, result(ring));
      assertFalse(channel.map(FileChannel.MapMode.READ_ONLY, 0, BLOCK).isLoaded());
    }
  }

  @Test
  void cachedReadsCompleteWhileSubmittingEvenAtTheEndOfTheFile() throws IOException {
    try (RingFile cached = RingFile.open(Data.file(directory, BLOCK + 5))) {
      for (int block = 0; block < 3; block++) {
        ring.prepRead(cached, pool.acquire(), block * BLOCK, 0);
      }
      assertEquals(3, ring.submitAndWait(0));
      assertEquals(List.of(BLOCK, 5, 0), results(ring));
    }
  }

  @ParameterizedTest
  @CsvSource({"false, false, 0", "true, false, 1", "false, true, 1"})
  void aCachedReadStartsAWorkerOnlyIfItIsForcedTo(boolean byRing, boolean byRequest, int workers)
      throws Exception {
    RequestOption[] options =
        byRequest ? new RequestOption[] {RequestOption.ASYNC} : new RequestOption[0];
    onAnotherThread(
        () -> {
          long before = Proc.workers();
          try (Ring fresh = Ring.builder().forceAsync(byRing).open()) {
            fresh.prepRead(file, pool.acquire(), 0, 0, options);
            assertEquals(BLOCK, result(fresh));
            assertEquals(before + workers, Proc.workers());
          }
          return null;
        });
  }

  @Test
  void aReadThatIsOnlyPartlyCachedIsStillWhole() throws IOException {
    // A direct write drops its own pages from the cache.
    ring.prepWrite(
        directFile,
        pool.acquire().put(contents((BLOCKS - 1) * BLOCK, BLOCK)).flip(),
        (BLOCKS - 1) * BLOCK,
        0);
    assertEquals(BLOCK, result(ring));
    ByteBuffer whole = ByteBuffer.allocateDirect(BLOCKS * BLOCK);
    ring.prepRead(file, whole, 0, 0);
    assertEquals(BLOCKS * BLOCK, result(ring));
    assertArrayEquals(contents(0, BLOCKS * BLOCK), filled(whole));
  }

  @Test
  void aVectoredRequestMovesEachBufferByItsShare() throws IOException {
    ByteBuffer[] buffers = {
      pool.acquire().limit(10), pool.acquire().limit(0), pool.acquire(), pool.acquire()
    };
    int offset = BLOCKS * BLOCK - 25;
    ring.prepReadv(file, buffers, offset, 0);
    assertEquals(25, result(ring));
    assertEquals(List.of(10, 0, 15, 0), Stream.of(buffers).map(ByteBuffer::position).toList());

    ring.prepWritev(file, new ByteBuffer[] {buffers[0].flip(), buffers[2].flip()}, 0, 0);
    assertEquals(25, result(ring));
    assertArrayEquals(contents(offset, 25), Arrays.copyOf(Files.readAllBytes(path), 25));
  }

  @Test
  void aFailedRequestGivesTheKernelsError() throws IOException {
    try (RingFile full = RingFile.open(Path.of("/dev/full"), WRITE)) {
      ByteBuffer buffer = pool.acquire();
      ring.prepWrite(full, buffer, 0, 0);
      Completion done = reapAll(ring).get(0);
      assertSame(Errno.ENOSPC, Errno.of(done.result()));
      refused(IOException.class, done::bytes, "ENOSPC");
      assertEquals(0, buffer.position());
    }
  }
}
