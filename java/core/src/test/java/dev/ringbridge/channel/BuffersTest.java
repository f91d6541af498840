package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.UNINTERRUPTIBLE;
import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.failsWith;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.filled;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.ringbridge.BufferPool;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.TestArena;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Arenas, pools and mappings as a channel's buffers. */
class BuffersTest {
  @TempDir Path directory;
  private RingFileChannel blocking;
  private RingAsyncChannel asynchronous;

  @BeforeEach
  void open() throws IOException {
    Path path = Data.file(directory, BLOCK);
    blocking = RingFileChannel.open(path, READ, WRITE, DIRECT);
    asynchronous = RingAsyncChannel.open(path, READ, WRITE, DIRECT);
  }

  @AfterEach
  void close() throws IOException {
    blocking.close();
    asynchronous.close();
  }

  @ParameterizedTest
  @EnumSource
  void aBlockingCallTakesAConfinedArenasBuffer(Threads kind) throws Throwable {
    kind.run(
        () -> {
          try (TestArena arena = TestArena.confined()) {
            ByteBuffer buffer = arena.allocate(BLOCK);
            assertEquals(BLOCK, blocking.read(buffer, 0));
            assertArrayEquals(Data.bytes(BLOCK), filled(buffer));
            assertEquals(BLOCK, blocking.write(buffer.flip(), 1));
            ByteBuffer back = ByteBuffer.allocate(BLOCK);
            blocking.read(back, 1);
            assertArrayEquals(Data.bytes(BLOCK), back.array());
          }
        });
  }

  @Test
  void anAsynchronousCallTakesASharedArenasBufferAndRefusesAConfinedOnes() throws Exception {
    try (TestArena shared = TestArena.shared();
        TestArena confined = TestArena.confined()) {
      ByteBuffer buffer = shared.allocate(BLOCK);
      assertEquals(BLOCK, asynchronous.readAsync(buffer, 0).get());
      assertArrayEquals(Data.bytes(BLOCK), filled(buffer));
      refused(
          IllegalArgumentException.class,
          () -> asynchronous.read(confined.allocate(BLOCK), 0),
          "confined",
          "shared Arena");
      refused(
          IllegalArgumentException.class,
          () -> asynchronous.write(confined.allocate(BLOCK), 0),
          "confined");
    }
  }

  @Test
  void aDeadBufferIsRefusedAndHoldsNothing() throws Exception {
    TestArena arena = TestArena.shared();
    ByteBuffer dead = arena.allocate(BLOCK);
    arena.close();
    assertThrows(IllegalStateException.class, () -> blocking.read(dead, 0));
    assertThrows(IllegalStateException.class, () -> asynchronous.write(dead, 0));
    try (TestArena alive = TestArena.shared()) {
      assertThrows(
          IllegalStateException.class,
          () -> blocking.read(new ByteBuffer[] {alive.allocate(1), dead}));
    }
  }

  @Test
  void aBufferThatWasReleasedToItsPoolIsRefused() {
    try (BufferPool pool = BufferPool.create(BLOCK, 1)) {
      ByteBuffer buffer = pool.acquire();
      pool.release(buffer);
      refused(IllegalStateException.class, () -> blocking.read(buffer, 0), "released");
      refused(IllegalStateException.class, () -> asynchronous.read(buffer, 0), "released");
    }
  }

  @Test
  void aReadThatSuppliesItsBufferGivesExactlyItsBytes() throws Exception {
    try (BufferPool pool = BufferPool.create(BLOCK, 1)) {
      ByteBuffer buffer = asynchronous.readAsync(pool, 100, BLOCK - 60).get();
      assertEquals(ByteBuffer.wrap(Data.bytes(BLOCK), BLOCK - 60, 60), buffer);
      pool.release(buffer);
      buffer = asynchronous.readAsync(pool, 100, BLOCK).get();
      assertEquals(0, buffer.remaining());
      pool.release(buffer);

      refused(
          IllegalArgumentException.class, () -> asynchronous.readAsync(pool, BLOCK + 1, 0), "4097");
      refused(
          IllegalArgumentException.class, () -> asynchronous.readAsync(pool, 1, -1), "negative");
      asynchronous.close();
      failsWith(ClosedChannelException.class, asynchronous.readAsync(pool, 1, 0));
      assertNotNull(pool.tryAcquire());
    }
  }

  @Test
  void aCallMovesAtMostAsManyBuffersAsTheJdks() throws IOException {
    ByteBuffer[] buffers =
        Stream.generate(() -> ByteBuffer.allocate(1)).limit(1500).toArray(ByteBuffer[]::new);
    assertEquals(1024, blocking.read(buffers));
    assertEquals(476, blocking.read(buffers));
    assertEquals(Data.bytes(BLOCK)[1499], buffers[1499].get(0));
  }

  @Test
  void aMappingWhoseFileHasShrunkFailsTheCallAndNotTheJvm() throws Exception {
    try (FileChannel other = FileChannel.open(Data.file(directory, 2 * BLOCK), READ, WRITE)) {
      MappedByteBuffer mapped = other.map(FileChannel.MapMode.READ_WRITE, 0, 2 * BLOCK);
      assertEquals(100, blocking.read(mapped.slice(5, 100), 1));
      assertEquals(ByteBuffer.wrap(Data.bytes(BLOCK), 1, 100), mapped.slice(5, 100));
      other.truncate(0);
      refused(IOException.class, () -> blocking.read(mapped.slice(5, 100), 1), "EFAULT");
      assertContains(
          failsWith(IOException.class, asynchronous.write(mapped.slice(1, BLOCK), 0)).getMessage(),
          "EFAULT");
      assertEquals(1, asynchronous.read(ByteBuffer.allocate(1), 0).get());
    }
  }

  @Test
  void aChannelMapsIntoAnArena() throws Exception {
    skipUnless(TestArena.HELD, "mapping into an Arena needs JDK 22");
    ByteBuffer mapped;
    try (TestArena arena = TestArena.confined()) {
      mapped = arena.map(blocking, FileChannel.MapMode.READ_WRITE, 10, BLOCK);
      assertEquals(Data.bytes(BLOCK)[10], mapped.get(0));
      assertEquals(BLOCK + 10, blocking.size());
    }
    assertThrows(IllegalStateException.class, () -> mapped.get(0));
  }

  @Test
  void confinedBuffersFareTheSameWhereTheJdkServesTheFile() throws Exception {
    skipUnless(TestArena.HELD, "only the Arenas of JDK 22 can be told by public methods");
    try (TestArena arena = TestArena.confined();
        FileChannel zeros = RingFileChannel.open(Path.of("/dev/zero"), UNINTERRUPTIBLE);
        RingAsyncChannel later = RingAsyncChannel.open(Path.of("/dev/zero"))) {
      assertEquals(9, zeros.read(arena.allocate(9)));
      refused(IllegalArgumentException.class, () -> later.read(arena.allocate(9), 0), "confined");
    }
  }

  @Test
  void manySmallBuffersAreFilledInOrderUnlessOneHasBeenReleased() throws IOException {
    try (BufferPool pool = BufferPool.create(40, 1);
        FileChannel cached = RingFileChannel.open(Data.file(directory, 3990))) {
      ByteBuffer[] buffers = new ByteBuffer[100];
      Arrays.setAll(buffers, i -> i == 77 ? pool.acquire() : ByteBuffer.allocateDirect(40));
      assertEquals(3990, cached.read(buffers));
      ByteBuffer all = ByteBuffer.allocate(3990);
      Stream.of(buffers).forEach(buffer -> all.put(buffer.flip()));
      assertArrayEquals(Data.bytes(3990), all.array());

      Stream.of(buffers).forEach(ByteBuffer::clear);
      pool.release(buffers[77]);
      refused(IllegalStateException.class, () -> cached.position(0).read(buffers), "released");
      assertEquals(0, buffers[0].position());
    }
  }
}
