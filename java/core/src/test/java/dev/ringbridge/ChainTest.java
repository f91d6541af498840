package dev.ringbridge;

import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.reapAll;
import static dev.ringbridge.support.Data.result;
import static dev.ringbridge.support.Data.results;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Data;
import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ChainTest extends RingFixture {
  private static final int CANCELLED = -Errno.ECANCELED.code();

  @Test
  void aStepSeesWhatTheOneBeforeItDid() throws IOException {
    ByteBuffer buffer = pool.acquire();
    ring.chain(
        () -> {
          ring.prepRead(directFile, buffer, 0, BLOCK, BLOCK, 1);
          ring.prepWrite(directFile, buffer, 0, BLOCK, 0, 2);
        });
    assertEquals(List.of(new Completion(1, BLOCK), new Completion(2, BLOCK)), reapAll(ring));
    assertArrayEquals(contents(BLOCK, BLOCK), Arrays.copyOf(Files.readAllBytes(path), BLOCK));
  }

  @Test
  void aShortReadCancelsTheRestAndNothingAfterTheChain() throws IOException {
    ring.chain(
        () -> {
          ring.prepRead(file, pool.acquire(), BLOCKS * BLOCK - 1, 0);
          ring.prepWrite(file, pool.acquire(), 0, 1);
        });
    ring.prepNop(2);
    assertEquals(
        Set.of(new Completion(0, 1), new Completion(1, CANCELLED), new Completion(2, 0)),
        Set.copyOf(reapAll(ring)));
    assertArrayEquals(contents(0, BLOCKS * BLOCK), Files.readAllBytes(path));
  }

  @Test
  void aFailedSyncKeepsTheRenameAfterItFromHappening() throws IOException {
    try (RingFile unsyncable = RingFile.open(Path.of("/dev/null"), WRITE)) {
      ring.chain(
          () -> {
            ring.prepFsync(unsyncable, 0);
            ring.prepRename(path, directory.resolve("installed"), 0);
          });
      assertEquals(List.of(-Errno.EINVAL.code(), CANCELLED), results(ring));
      assertTrue(Files.exists(path));
    }
  }

  @Test
  void aChainThatThrowsQueuesNothingAndHoldsNothing() throws IOException {
    ByteBuffer buffer = pool.acquire();
    PendingFile pending = PendingFile.of(path);
    Runnable steps =
        () -> {
          ring.prepOpen(pending, 0);
          ring.prepWrite(file, buffer, 0, 0);
          ring.prepClose(file, 0);
          ring.prepRead(directFile, buffer, 1, 0);
        };
    assertThrows(AlignmentException.class, () -> ring.chain(steps));

    assertEquals(0, ring.submit());
    assertTrue(file.isOpen());
    pool.release(buffer);
    assertSame(buffer, pool.acquire());
    ring.prepOpen(pending, 0);
    assertEquals(0, result(ring));
    pending.get().close();
  }

  @Test
  void aChainBeingBuiltCannotBeSubmittedOrNested() throws IOException {
    ring.chain(
        () -> {
          ring.prepNop(0);
          refused(IllegalStateException.class, ring::submit, "a chain is being built");
          refused(
              IllegalStateException.class, () -> ring.submitAndWait(1), "a chain is being built");
          refused(
              IllegalStateException.class, () -> ring.chain(() -> {}), "a chain is being built");
          ring.prepNop(0);
        });
    assertEquals(List.of(0, 0), results(ring));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 8, 9, 2000})
  void aChainOfAnyLengthKeepsItsOrder(int steps) throws IOException {
    ring.prepFadvise(file, Advice.NORMAL, 0, 0, -1);
    ring.chain(
        () ->
            IntStream.range(0, steps)
                .forEach(i -> ring.prepWrite(file, Data.direct(new byte[] {(byte) i}), 0, i)));
    List<Long> order =
        reapAll(ring).stream().map(Completion::userData).filter(id -> id >= 0).toList();
    assertEquals(LongStream.range(0, steps).boxed().toList(), order);
    assertEquals(steps == 0 ? contents(0, 1)[0] : (byte) (steps - 1), Files.readAllBytes(path)[0]);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aChainGoesOnWhileTheOwnerComputes(boolean withSync) throws IOException {
    ByteBuffer last = pool.acquire().putLong(0, 0);
    ring.chain(
        () -> {
          ring.prepWrite(directFile, pool.acquire().putLong(0, 1), 0, 0);
          ring.prepRead(directFile, pool.acquire(), 0, 0);
          if (withSync) {
            ring.prepFdatasync(directFile, 0);
          }
          ring.prepRead(directFile, last, 0, 0);
        });
    ring.submit();
    // No system call in this loop gives the kernel a chance.
    while (last.getLong(0) == 0) {
      assertFalse(Thread.currentThread().isInterrupted(), "the chain stalled");
    }
    assertEquals(
        withSync ? List.of(BLOCK, BLOCK, 0, BLOCK) : List.of(BLOCK, BLOCK, BLOCK), results(ring));
  }

  @Test
  void aTransferTooLongForTheKernelFallsShortAndEndsItsChain() throws IOException {
    ByteBuffer[] buffers = new ByteBuffer[1024];
    Arrays.fill(buffers, ByteBuffer.allocateDirect(2 << 20));
    buffers[0] = buffers[0].slice(1, (2 << 20) - 1);
    try (RingFile sink = RingFile.open(Path.of("/dev/null"), WRITE)) {
      ring.chain(
          () -> {
            ring.prepWritev(sink, buffers, 0, 0);
            ring.prepNop(0);
          });
      List<Integer> results = results(ring);
      assertTrue(results.get(0) > 0 && results.get(0) < Integer.MAX_VALUE);
      assertEquals(CANCELLED, results.get(1));
    }
  }
}
