package dev.ringbridge;

import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.result;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.ringbridge.support.RingFixture;
import dev.ringbridge.support.TestArena;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ArenaTest extends RingFixture {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anArenasBuffersReadAndWriteDirectly(boolean shared) throws IOException {
    try (TestArena arena = shared ? TestArena.shared() : TestArena.confined()) {
      ByteBuffer buffer = arena.allocate(2 * BLOCK);
      ring.prepReadv(directFile, new ByteBuffer[] {buffer.position(BLOCK)}, BLOCK, 0);
      assertEquals(BLOCK, result(ring));
      ring.prepWrite(directFile, buffer.position(BLOCK), 0, 0);
      assertEquals(BLOCK, result(ring));
      assertEquals(2 * BLOCK, buffer.position());
      assertThrows(
          AlignmentException.class, () -> ring.prepRead(directFile, buffer, 1, BLOCK, 0, 0));
    }
    assertArrayEquals(contents(BLOCK, BLOCK), Arrays.copyOf(Files.readAllBytes(path), BLOCK));
  }

  @Test
  void closingAnArenaUnderARequestFailsOneOrTheOther() throws Exception {
    TestArena arena = TestArena.shared();
    ring.prepRead(file, arena.allocate(BLOCK).slice(1, 100), 0, 0);
    if (TestArena.HELD) {
      onAnotherThread(() -> assertThrows(IllegalStateException.class, arena::close));
      assertEquals(100, result(ring));
      arena.close();
    } else {
      arena.close();
      assertSame(Errno.EFAULT, Errno.of(result(ring)));
    }
  }

  @Test
  void aClosedArenasBufferIsRefused() throws IOException {
    ByteBuffer dead;
    try (TestArena arena = TestArena.confined()) {
      dead = arena.allocate(BLOCK);
    }
    assertThrows(IllegalStateException.class, () -> ring.prepRead(file, dead, 0, 0));
    assertThrows(IllegalStateException.class, () -> ring.prepWrite(file, dead, 0, 0));
    assertEquals(0, ring.submit());
  }

  @Test
  void anotherThreadsBufferIsRefused() throws Exception {
    skipUnless(TestArena.EXISTS, "JDK 18 to 21 have no final foreign-memory API");
    ByteBuffer confined = onAnotherThread(() -> TestArena.confined().allocate(BLOCK));
    refused(RuntimeException.class, () -> ring.prepRead(file, confined, 0, 0), "thread");
    assertEquals(0, ring.submit());
  }

  @Test
  void refusedRequestsAbortedChainsAndClosedRingsLetTheArenaClose() throws IOException {
    TestArena arena = TestArena.confined();
    ByteBuffer buffer = arena.allocate(BLOCK);
    ByteBuffer[] mixed = {buffer, ByteBuffer.allocate(1)};
    assertThrows(IllegalArgumentException.class, () -> ring.prepReadv(file, mixed, 0, 0));
    Runnable steps =
        () -> {
          ring.prepRead(file, buffer, 0, 0);
          ring.prepRead(file, buffer, -1, 0);
        };
    assertThrows(IllegalArgumentException.class, () -> ring.chain(steps));
    ring.prepRead(file, buffer, 0, 0);
    ring.close();
    arena.close();
  }
}
