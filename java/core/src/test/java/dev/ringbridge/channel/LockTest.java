package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.UNINTERRUPTIBLE;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.failsWith;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.FileLockInterruptionException;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Locks, against another process. */
class LockTest {
  @TempDir Path directory;
  private Path path;

  @BeforeEach
  void create() throws IOException {
    path = Data.file(directory, 100);
  }

  /** Says whether it got the lock, and holds that until its input ends. */
  static final class Other {
    public static void main(String[] args) throws IOException {
      try (FileChannel channel = FileChannel.open(Path.of(args[0]), WRITE)) {
        System.out.println(channel.tryLock() != null);
        System.in.readAllBytes();
      }
    }
  }

  private Process other(boolean getsLock) throws IOException {
    Process process = Command.java().andMain(Other.class, path).start();
    assertEquals(String.valueOf(getsLock), process.inputReader(UTF_8).readLine());
    return process;
  }

  private static void end(Process process) throws Exception {
    process.getOutputStream().close();
    assertEquals(0, process.waitFor());
  }

  @Test
  void aLockHoldsThroughEveryUseAndEndsWithItsChannel() throws Exception {
    FileLock lock;
    try (FileChannel channel = RingFileChannel.open(path, READ, WRITE, DIRECT)) {
      lock = channel.lock();
      assertSame(channel, lock.channel());
      channel.write(ByteBuffer.allocate(3), 1);
      channel.map(FileChannel.MapMode.READ_ONLY, 0, 1);
      end(other(false));
    }
    assertFalse(lock.isValid());
    assertThrows(ClosedChannelException.class, lock::release);
    assertFalse(Proc.hasOpen(path));
    end(other(true));
  }

  @Test
  void theJdksChannelsSeeOurLocks() throws Exception {
    try (RingAsyncChannel ours = RingAsyncChannel.open(path, WRITE);
        FileChannel jdks = FileChannel.open(path, WRITE)) {
      try (FileLock lock = ours.lock().get()) {
        assertThrows(OverlappingFileLockException.class, jdks::tryLock);
      }
      assertNotNull(jdks.tryLock());
      assertThrows(OverlappingFileLockException.class, ours::lock);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aWaitForALockEndsByInterruptByCloseOrWithTheLock(Threads kind) throws Exception {
    kind.skipUnlessAvailable();
    Process holder = other(true);
    try (FileChannel interrupted = RingFileChannel.open(path, WRITE);
        FileChannel closed = RingFileChannel.open(path, WRITE);
        FileChannel patient = RingFileChannel.open(path, WRITE, UNINTERRUPTIBLE)) {
      assertNull(patient.tryLock());
      var first = kind.start(interrupted::lock);
      awaitWaiter(true);
      first.thread().interrupt();
      failsWith(FileLockInterruptionException.class, first.result());
      assertFalse(interrupted.isOpen());

      var second = kind.start(closed::lock);
      awaitWaiter(true);
      closed.close();
      failsWith(AsynchronousCloseException.class, second.result());

      var third = kind.start(patient::lock);
      awaitWaiter(true);
      third.thread().interrupt();
      end(holder);
      assertTrue(third.result().get().isValid());
    } finally {
      holder.destroy();
    }
  }

  @Test
  void anAsynchronousWaitEndsByCloseAndLeavesNoLockIfCancelled() throws Exception {
    Process holder = other(true);
    try (RingAsyncChannel closed = RingAsyncChannel.open(path, WRITE);
        RingAsyncChannel cancelled = RingAsyncChannel.open(path, WRITE)) {
      CompletableFuture<FileLock> first = new CompletableFuture<>();
      closed.lock(first, Handlers.completing());
      assertThrows(OverlappingFileLockException.class, closed::lock);
      awaitWaiter(true);
      closed.close();
      failsWith(AsynchronousCloseException.class, first);

      Future<FileLock> second = cancelled.lock();
      awaitWaiter(true);
      assertTrue(second.cancel(true));
      end(holder);
      awaitWaiter(false);
      end(other(true));
      assertTrue(cancelled.lock().get().isValid());
    } finally {
      holder.destroy();
    }
  }

  private void awaitWaiter(boolean present) throws Exception {
    String inode = ":" + Files.getAttribute(path, "unix:ino") + " ";
    eventually(
        "the kernel's list of waiters changes",
        () ->
            present
                == Files.readAllLines(Path.of("/proc/locks")).stream()
                    .anyMatch(line -> line.contains("->") && line.contains(inode)));
  }
}
