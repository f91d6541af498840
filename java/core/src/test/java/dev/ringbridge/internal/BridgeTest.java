package dev.ringbridge.internal;

import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.filled;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.ringbridge.support.Data;
import java.io.IOException;
import java.lang.ref.Reference;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BridgeTest {
  @Test
  void theNativeMethodsAloneReadAFile(@TempDir Path directory) throws IOException {
    Path path = Data.file(directory, 100);
    ByteBuffer buffer = ByteBuffer.allocateDirect(100);
    long file = Bridge.fileOpen(NativePaths.bytes(path), "data", Bridge.OPEN_READ);
    long ring = Bridge.init(4, 1, Settings.backend());
    try {
      long slot = Bridge.nextSlot(ring);
      Bridge.prepRead(ring, file, Bridge.bufferAddress(buffer), 100, 0, 0);
      assertFalse(Bridge.isPresent(Bridge.peek(ring)));
      assertEquals(1, Bridge.submit(ring));
      long completion = 0;
      while (!Bridge.isPresent(completion)) {
        completion = Bridge.peek(ring);
      }
      assertEquals(slot, Bridge.slotOf(completion));
      assertEquals(100, Bridge.resultOf(completion));
      assertArrayEquals(Data.bytes(100), filled(buffer.position(100)));
    } finally {
      Bridge.close(ring);
      Bridge.fileFree(file);
      Reference.reachabilityFence(buffer);
    }
  }

  @Test
  void aPanicArrivesAsAnError() throws IOException {
    long ring = Bridge.init(4, 1, Settings.backend());
    try {
      refused(InternalError.class, () -> Bridge.reap(ring), "a completion is ready");
    } finally {
      Bridge.close(ring);
    }
  }

  @Test
  void noNativeMethodReturnsAnInt() {
    List<Method> offenders =
        Stream.of(Bridge.class.getDeclaredMethods())
            .filter(
                method ->
                    Modifier.isNative(method.getModifiers()) && method.getReturnType() == int.class)
            .toList();
    assertEquals(List.of(), offenders);
  }

  @Test
  void theJdksFieldsAgreeWithJni() {
    ByteBuffer slice = ByteBuffer.allocateDirect(100).slice(7, 9);
    assertEquals(Bridge.bufferAddress(slice), JdkInternals.address(slice));
    assertFalse(JdkInternals.mayBelongToArena(slice));
  }

  @Test
  void aLibraryOfAnotherVersionIsRefused() {
    refused(
        UnsatisfiedLinkError.class,
        () -> NativeLibrary.checkVersion("0.0.1"),
        "0.0.1",
        Version.CURRENT);
  }

  @ParameterizedTest
  @CsvSource({
    "/usr/lib/x86_64-linux-gnu/libc.so.6, true",
    "/usr/lib64/libc-2.17.so (deleted), true",
    "/lib/ld-musl-aarch64.so.1, false",
    "/usr/lib/x86_64-linux-musl/libc.so, false"
  })
  void theMappedCLibraryPicksTheBuild(String path, boolean glibc) {
    assertEquals(
        glibc, NativeLibrary.hasGlibc("7f10-7f20 r-xp 00026000 fe:00 1234  " + path + "\n"));
  }
}
