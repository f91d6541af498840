package dev.ringbridge;

import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.result;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ringbridge.support.Data;
import dev.ringbridge.support.RingFixture;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class OwnershipTest extends RingFixture {
  @Test
  void aRingBelongsToItsFirstUserNotItsBuilder() throws Exception {
    try (Ring built = onAnotherThread(() -> Ring.open(4))) {
      built.prepRead(file, pool.acquire(), 0, 0);
      assertEquals(BLOCK, result(built));
    }
  }

  @Test
  void anotherThreadCanNeitherUseNorCloseIt() throws Exception {
    ring.prepNop(0);
    String owner = Thread.currentThread().getName();
    for (Executable call :
        List.<Executable>of(() -> ring.prepNop(1), ring::submit, ring::poll, ring::close)) {
      onAnotherThread(() -> refused(IllegalStateException.class, call, owner, "another"));
    }
    assertEquals(0, result(ring));
  }

  @Test
  void anyoneMayCloseItOnceItsOwnerHasEndedAndItsWritesStillLand() throws Exception {
    onAnotherThread(
        () -> {
          for (int i = 0; i < BLOCKS; i++) {
            ring.prepRead(directFile, pool.acquire(), 0, 0);
          }
          ring.submit();
          ring.prepFsync(file, 0);
          return ring.prepWrite(file, Data.direct(Data.bytes(9)), 0, 0);
        });
    refused(IllegalStateException.class, ring::submit, "another");
    ring.close();
    assertArrayEquals(Data.bytes(9), Arrays.copyOf(Files.readAllBytes(path), 9));
  }

  @Test
  void aVirtualThreadCannotOwnOne() throws Exception {
    skipUnless(Runtime.version().feature() >= 21, "virtual threads need JDK 21");
    FutureTask<?> attempt =
        new FutureTask<>(
            () -> refused(IllegalStateException.class, () -> ring.prepNop(0), "virtual thread"));
    Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, attempt);
    attempt.get();
    ring.prepNop(0);
    assertEquals(0, result(ring));
  }
}
