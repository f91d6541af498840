package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.BACKGROUND;
import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.PREFER_DIRECT;
import static dev.ringbridge.RingOption.UNINTERRUPTIBLE;
import static dev.ringbridge.support.Checks.assertContains;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Threads;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class OracleTest {
  private static final int SEEDS = 14;

  @TempDir Path directory;

  @ParameterizedTest
  @EnumSource
  void aFileChannelAgreesWithTheJdks(Threads kind) throws Throwable {
    kind.run(() -> new Oracle(directory).compareBlocking(SEEDS));
  }

  @ParameterizedTest
  @EnumSource
  void aDirectFileChannelAgreesWithTheJdksCachedOne(Threads kind) throws Throwable {
    kind.run(() -> new Oracle(directory, DIRECT).compareBlocking(SEEDS));
  }

  @Test
  void aFileChannelsOwnOptionsChangeNoResult() throws Exception {
    new Oracle(directory, BACKGROUND, UNINTERRUPTIBLE).compareBlocking(SEEDS / 2);
    try (RingAsyncChannel busy = RingAsyncChannel.open(Data.file(directory, 1))) {
      var foreground =
          Threads.PLATFORM.start(
              () -> {
                while (true) {
                  busy.read(ByteBuffer.allocate(1), 0).get();
                  Thread.sleep(10);
                }
              });
      new Oracle(directory, BACKGROUND).compareBlocking(SEEDS / 2);
      new Oracle(directory, BACKGROUND, DIRECT).compareBlocking(SEEDS / 2);
      foreground.thread().interrupt();
    }
  }

  @Test
  void anAsynchronousChannelAgreesWithTheJdks() throws Exception {
    new Oracle(directory).compareAsynchronous(SEEDS);
    new Oracle(directory, DIRECT).compareAsynchronous(SEEDS);
    new Oracle(directory, BACKGROUND).compareAsynchronous(SEEDS / 2);
  }

  @Test
  void bothAgreeWithTheJdksWhereNoNativeLibraryLoads() throws Exception {
    String output =
        Command.java("-Dos.arch=unheard-of").andMain(WithoutLibrary.class, directory).run();
    assertContains(output, "channels use the JDK's", "no native library for linux-unheard-of");
  }

  @ParameterizedTest
  @ValueSource(strings = {"io_uring_setup,io_setup", "io_uring_setup,io_getevents"})
  void aDirectChannelAgreesWithTheJdksWhereTheKernelRunsNothingAsynchronously(String blocked)
      throws Exception {
    String output =
        Command.of(Command.RIG, "block", blocked)
            .andJava("-Dringbridge.backend=auto")
            .andMain(OnWorkers.class, directory)
            .run();
    assertContains(output, "using the portable driver", "seccomp");
  }

  static final class OnWorkers {
    public static void main(String[] args) throws Exception {
      new Oracle(Path.of(args[0]), DIRECT).compareAsynchronous(6);
    }
  }

  static final class WithoutLibrary {
    public static void main(String[] args) throws Exception {
      Path directory = Path.of(args[0]);
      new Oracle(directory, DIRECT).compareBlocking(7);
      new Oracle(directory, PREFER_DIRECT, BACKGROUND).compareAsynchronous(6);
      Path path = Data.file(directory, 10);
      try (RingFileChannel blocking = RingFileChannel.open(path, DIRECT, UNINTERRUPTIBLE);
          RingAsyncChannel asynchronous = RingAsyncChannel.open(path, WRITE)) {
        assertFalse(blocking.isDirect());
        Thread.currentThread().interrupt();
        assertEquals(10, blocking.read(ByteBuffer.allocate(20)));
        assertEquals(10, blocking.map(FileChannel.MapMode.READ_ONLY, 0, 10).remaining());
        assertEquals(10, asynchronous.size());
        assertTrue(Thread.interrupted());
        assertEquals(3, asynchronous.writeAsync(ByteBuffer.allocate(3), 10).get());
        asynchronous.forceAsync(true).get();
        assertEquals(13, blocking.size());
      }
    }
  }
}
