package dev.ringbridge;

import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.result;
import static dev.ringbridge.support.Data.results;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Data;
import dev.ringbridge.support.Mounts;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Disks that fill up and fail. */
class DiskFaultTest {
  private static final int MIB = 1 << 20;
  private static final int CANCELLED = -Errno.ECANCELED.code();

  @RegisterExtension final Mounts mounts = new Mounts();

  @Test
  void aFullDiskGivesAShortWriteThatEndsItsChainAndThenEnospc() throws Exception {
    Path directory = mounts.disk("ext4", 8, 512);
    try (RingFile file = RingFile.open(directory.resolve("data"), CREATE_NEW, WRITE);
        BufferPool pool = BufferPool.create(16 * MIB, 1);
        Ring ring = Ring.open(4)) {
      ByteBuffer buffer = pool.acquire();
      for (Runnable next :
          List.<Runnable>of(() -> ring.prepNop(0), () -> ring.prepFsync(file, 0))) {
        file.truncate(0);
        ring.chain(
            () -> {
              ring.prepWrite(file, buffer.clear(), 0, 0);
              next.run();
            });
        assertEquals(List.of((int) sizeWhenDone(ring, file), CANCELLED), results(ring));
        assertEquals(file.size(), buffer.position());
        assertTrue(buffer.position() > 0 && buffer.hasRemaining());
      }
      ring.prepFallocate(file, Allocation.EXTEND, 0, 16 * MIB, 0);
      assertSame(Errno.ENOSPC, Errno.of(result(ring)));
      ring.prepWrite(file, buffer, 32 * MIB, 0);
      assertSame(Errno.ENOSPC, Errno.of(result(ring)));

      // Nothing was lost, so the file works again once there is room.
      file.truncate(0);
      ring.prepWrite(file, buffer, 0, BLOCK, 0, 0, RequestOption.DSYNC);
      assertEquals(BLOCK, result(ring));
    }
  }

  private static long sizeWhenDone(Ring ring, RingFile file) throws IOException {
    ring.submitAndWait(Ring.MAX_REQUESTS);
    return file.size();
  }

  /** A device that accepts writes into the cache, and has room for only its first mebibyte. */
  private Path failingDevice() throws Exception {
    return mounts.loopDevice(mounts.mount("tmpfs", "size=1m", "tmpfs"), 16, 512);
  }

  @Test
  void afterAFailedSyncEveryWriteAndSyncFailsOnEveryRingUntilTheFileIsReopened() throws Exception {
    Path device = failingDevice();
    ByteBuffer big = Data.direct(Data.bytes(MIB));
    try (RingFile file = RingFile.open(device, READ, WRITE);
        Ring ring = Ring.open(8);
        Ring other = Ring.open(8)) {
      ring.prepWrite(file, big, 0, 0, RequestOption.DSYNC);
      assertEquals(MIB, result(ring));
      ring.prepWrite(file, big.clear(), MIB, 0);
      assertEquals(MIB, result(ring));

      // Linux hands the error to just one of these, and the first ring reaps none of them yet.
      IntStream.range(0, 8).forEach(i -> ring.prepFdatasync(file, i));
      ring.submit();
      other.prepFsync(file, 0);
      int failure = result(other);
      assertTrue(failure < 0);
      assertEquals(Collections.nCopies(8, failure), results(ring));

      other.prepFsync(file, 0);
      other.prepWrite(file, big.clear(), 0, 0);
      assertEquals(List.of(failure, failure), results(other));
      other.prepRead(file, big, 0, BLOCK, 0, 0);
      assertEquals(BLOCK, result(other));
    }
    try (RingFile reopened = RingFile.open(device, WRITE);
        Ring ring = Ring.open(8)) {
      ring.prepWrite(reopened, big, 0, BLOCK, 0, 0, RequestOption.DSYNC);
      assertEquals(BLOCK, result(ring));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aFailedDurableWriteCountsAsAFailedSync(boolean direct) throws Exception {
    try (RingFile file =
            RingFile.open(
                failingDevice(),
                WRITE,
                StandardOpenOption.DSYNC,
                direct ? RingOption.DIRECT : WRITE);
        BufferPool pool = BufferPool.create(MIB, 2);
        Ring ring = Ring.open(8)) {
      ring.prepWrite(file, pool.acquire(), 0, 0);
      assertEquals(MIB, result(ring));
      ring.prepWrite(file, pool.acquire(), MIB, 0);
      int failure = result(ring);
      assertTrue(failure < 0);
      ring.prepFsync(file, 0);
      assertEquals(failure, result(ring));
    }
  }

  @Test
  void aChainPreparedBeforeItsFileFailedEndsAtThatWrite() throws Exception {
    ByteBuffer big = Data.direct(Data.bytes(2 * MIB));
    try (RingFile file = RingFile.open(failingDevice(), WRITE);
        Ring ring = Ring.open(8);
        Ring other = Ring.open(8)) {
      ring.chain(
          () -> {
            ring.prepWrite(file, big, 0, BLOCK, 0, 0);
            ring.prepNop(0);
          });
      other.prepWrite(file, big, 0, 0, RequestOption.DSYNC);
      assertEquals(List.of(result(other), CANCELLED), results(ring));
    }
  }
}
