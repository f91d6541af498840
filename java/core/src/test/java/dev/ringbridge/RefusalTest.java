package dev.ringbridge;

import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.reapAll;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.NonReadableChannelException;
import java.nio.channels.NonWritableChannelException;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Bad calls get a clear error, queue nothing, and leave the ring usable. */
class RefusalTest extends RingFixture {
  private void refusedCleanly(Class<? extends Throwable> type, Executable call, String... parts)
      throws IOException {
    refused(type, call, parts);
    ring.prepNop(1);
    assertEquals(List.of(new Completion(1, 0)), reapAll(ring));
  }

  @Test
  void heapAndReadOnlyBuffers() throws IOException {
    ByteBuffer heap = ByteBuffer.allocate(8);
    refusedCleanly(
        IllegalArgumentException.class, () -> ring.prepRead(file, heap, 0, 0), "heap buffer");
    refusedCleanly(
        IllegalArgumentException.class, () -> ring.prepWrite(file, heap, 0, 0), "heap buffer");
    ByteBuffer readOnly = pool.acquire().asReadOnlyBuffer();
    refusedCleanly(
        IllegalArgumentException.class, () -> ring.prepRead(file, readOnly, 0, 0), "read-only");
    ByteBuffer[] mixed = {pool.acquire(), readOnly};
    refusedCleanly(
        IllegalArgumentException.class, () -> ring.prepReadv(file, mixed, 0, 0), "read-only");
  }

  @Test
  void rangesOutsideTheBufferOrAnyFile() throws IOException {
    ByteBuffer buffer = pool.acquire().limit(100);
    refusedCleanly(
        IllegalArgumentException.class,
        () -> ring.prepRead(file, buffer, -1, 0),
        "offset -1 is negative");
    refusedCleanly(
        IllegalArgumentException.class,
        () -> ring.prepWrite(file, buffer, Long.MAX_VALUE, 0),
        "largest offset");
    refusedCleanly(
        IndexOutOfBoundsException.class, () -> ring.prepRead(file, buffer, 90, 11, 0, 0));
    refusedCleanly(IndexOutOfBoundsException.class, () -> ring.prepRead(file, buffer, -1, 1, 0, 0));
    refusedCleanly(IndexOutOfBoundsException.class, () -> ring.prepRead(file, buffer, 1, -1, 0, 0));
    refusedCleanly(
        IllegalArgumentException.class,
        () -> ring.prepFallocate(file, Allocation.EXTEND, 0, 0, 0),
        "length of 0");
    refusedCleanly(
        IllegalArgumentException.class,
        () -> ring.prepFadvise(file, Advice.RANDOM, 0, -1, 0),
        "length -1");
  }

  @Test
  void eachMisalignment() throws IOException {
    int block = directFile.alignment().offset();
    int memory = directFile.alignment().memory();
    try (BufferPool wide = BufferPool.create(2 * BLOCK, 1)) {
      ByteBuffer buffer = wide.acquire();
      refusedCleanly(
          AlignmentException.class,
          () -> ring.prepRead(directFile, buffer, 1000, 0),
          "direct read of " + path,
          "offset 1000 is not a multiple of " + block);
      refusedCleanly(
          AlignmentException.class,
          () -> ring.prepWrite(directFile, buffer, 0, 100, 0, 0),
          "direct write to " + path,
          "length 100 is not a multiple of " + block);
      refusedCleanly(
          AlignmentException.class,
          () -> ring.prepRead(directFile, buffer, 1, BLOCK, 0, 0),
          "address",
          "is not a multiple of " + memory);
      ByteBuffer[] halves = {buffer.slice(0, block / 2), buffer.slice(BLOCK, block / 2)};
      refusedCleanly(
          AlignmentException.class,
          () -> ring.prepReadv(directFile, halves, 0, 0),
          "length " + block / 2);
    }
  }

  @Test
  void accessThatTheFileWasNotOpenedFor() throws IOException {
    try (RingFile reader = RingFile.open(path);
        RingFile writer = RingFile.open(path, WRITE)) {
      refusedCleanly(
          NonWritableChannelException.class,
          () -> ring.prepWrite(reader, pool.acquire(), 0, 0),
          "without WRITE");
      refusedCleanly(
          NonReadableChannelException.class,
          () -> ring.prepRead(writer, pool.acquire(), 0, 0),
          "without READ");
      refusedCleanly(
          NonWritableChannelException.class,
          () -> ring.prepFallocate(reader, Allocation.EXTEND, 0, 1, 0));
    }
    refusedCleanly(
        IllegalArgumentException.class,
        () -> ring.prepRead(file, pool.acquire(), 0, 0, RequestOption.DSYNC),
        "for writes");
  }

  @Test
  void closedAndReleasedThings() throws IOException {
    ByteBuffer released = pool.acquire();
    ByteBuffer held = pool.acquire();
    pool.release(released);
    refusedCleanly(
        IllegalStateException.class, () -> ring.prepRead(file, released.slice(), 0, 0), "released");
    directFile.close();
    refusedCleanly(
        IllegalStateException.class,
        () -> ring.prepRead(directFile, held, 0, 0),
        path + " is closed");
    refusedCleanly(IllegalStateException.class, () -> ring.prepFsync(directFile, 0), "is closed");
    pool.close();
    refusedCleanly(
        IllegalStateException.class, () -> ring.prepRead(file, held, 0, 0), "pool is closed");
    ring.close();
    for (Executable call :
        List.<Executable>of(
            ring::submit, ring::poll, ring::peek, () -> ring.prepNop(0), () -> ring.cancel(0))) {
      refused(IllegalStateException.class, call, "the ring is closed");
    }
  }

  @Test
  void aRefusedVectorHoldsNoneOfItsBuffers() throws IOException {
    ByteBuffer[] buffers = {pool.acquire(), pool.acquire()};
    pool.release(buffers[1]);
    refusedCleanly(
        IllegalStateException.class, () -> ring.prepReadv(file, buffers, 0, 0), "released");
    pool.release(buffers[0]);
    assertSame(buffers[0], pool.acquire());
  }

  @Test
  void vectorsPastTheLimits() throws IOException {
    ByteBuffer[] buffers = new ByteBuffer[1025];
    Arrays.fill(buffers, ByteBuffer.allocateDirect(2 << 20));
    refusedCleanly(
        IllegalArgumentException.class, () -> ring.prepWritev(file, buffers, 0, 0), "1025 buffers");
    refusedCleanly(
        IllegalArgumentException.class,
        () -> ring.prepWritev(file, Arrays.copyOf(buffers, 1024), 0, 0),
        "2147483648 bytes");
  }

  @Test
  void nulls() throws IOException {
    refusedCleanly(NullPointerException.class, () -> ring.prepRead(null, pool.acquire(), 0, 0));
    refusedCleanly(NullPointerException.class, () -> ring.prepRead(file, null, 0, 0));
    refusedCleanly(NullPointerException.class, () -> ring.prepReadv(file, new ByteBuffer[1], 0, 0));
    refusedCleanly(NullPointerException.class, () -> ring.prepRename(path, null, 0));
    refusedCleanly(NullPointerException.class, () -> ring.prepOpen(null, 0));
    refusedCleanly(NullPointerException.class, () -> ring.chain(null));
  }

  @Test
  void oneRequestPastTheLimit() throws IOException {
    for (int i = 0; i < Ring.MAX_REQUESTS; i++) {
      ring.prepNop(i);
    }
    refused(
        IllegalStateException.class,
        () -> ring.prepRead(file, pool.acquire(), 0, 0),
        "65536 unreaped");
    assertEquals(Ring.MAX_REQUESTS, reapAll(ring).stream().distinct().count());
  }

  @Test
  void optionsOutOfRange() throws IOException {
    refused(IllegalArgumentException.class, () -> Ring.open(0), "depth 0");
    refused(IllegalArgumentException.class, () -> Ring.open(32_769), "depth 32769");
    refused(
        IllegalArgumentException.class, () -> Ring.builder().maxWorkers(0).open(), "maxWorkers 0");
    refusedCleanly(IllegalArgumentException.class, () -> ring.submitAndWait(-1), "count -1");
    refusedCleanly(
        IllegalArgumentException.class, () -> ring.drain((userData, result) -> {}, -1), "limit -1");
  }
}
