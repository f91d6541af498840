package dev.ringbridge;

import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.reapAll;
import static dev.ringbridge.support.Data.result;
import static dev.ringbridge.support.Data.results;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.RingFixture;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FileOperationsTest extends RingFixture {
  @Test
  void aFileIsInstalledByOneChain() throws IOException {
    Path draft = directory.resolve("draft");
    PendingFile pending = PendingFile.of(draft, CREATE_NEW, WRITE);
    ring.prepOpen(pending, 0);
    refused(IllegalStateException.class, pending::get, "not open yet");
    refused(IllegalStateException.class, () -> ring.prepOpen(pending, 0), "one request");
    assertEquals(0, result(ring));

    RingFile next = pending.get();
    ring.chain(
        () -> {
          ring.prepWrite(next, Data.direct(Data.bytes(100)), 0, 0);
          ring.prepFsync(next, 0);
          ring.prepClose(next, 0);
          ring.prepRename(draft, path, 0);
          ring.prepSyncDirectory(directory, 0);
        });
    ring.submitAndWait(5);
    // The worker closed it, not the reaping below.
    assertFalse(Proc.hasOpen(path));
    assertEquals(List.of(100, 0, 0, 0, 0), results(ring));
    assertFalse(next.isOpen());
    assertFalse(Files.exists(draft));
    assertArrayEquals(Data.bytes(100), Files.readAllBytes(path));
  }

  @Test
  void aFailedOpenGivesTheExceptionThatOpenWouldThrow() throws IOException {
    Path missing = directory.resolve("missing");
    PendingFile first = PendingFile.of(missing);
    PendingFile second = PendingFile.of(path);
    ring.chain(
        () -> {
          ring.prepOpen(first, 0);
          ring.prepOpen(second, 0);
        });
    assertEquals(
        List.of(Errno.ENOENT, Errno.ECANCELED), results(ring).stream().map(Errno::of).toList());
    assertEquals(missing.toString(), assertThrows(NoSuchFileException.class, first::get).getFile());
    refused(IOException.class, second::get, "ECANCELED");
  }

  @Test
  void anOpenThatWasNeverReapedLeavesNoDescriptor() throws IOException {
    Path other = Data.file(directory, 1);
    PendingFile pending = PendingFile.of(other);
    ring.prepOpen(pending, 0);
    ring.close();
    assertFalse(Proc.hasOpen(other));
    refused(IOException.class, pending::get, "ring was closed");
  }

  @Test
  void deleteDoesWhatFilesDeleteDoes() throws IOException {
    Path folder = Files.createDirectory(directory.resolve("folder"));
    Path inside = Files.createFile(folder.resolve("inside"));
    Path link = Files.createSymbolicLink(directory.resolve("link"), folder);
    ring.prepDelete(folder, 0);
    assertThrows(DirectoryNotEmptyException.class, reapAll(ring).get(0)::bytes);
    for (Path each : List.of(link, inside, folder)) {
      assertTrue(Files.exists(each));
      ring.prepDelete(each, 0);
      assertEquals(0, result(ring));
      assertFalse(Files.exists(each, LinkOption.NOFOLLOW_LINKS));
    }
    ring.prepDelete(folder, 0);
    assertThrows(NoSuchFileException.class, reapAll(ring).get(0)::bytes);
    ring.prepSyncDirectory(path, 0);
    assertSame(Errno.ENOTDIR, Errno.of(result(ring)));
  }

  @Test
  void fallocateChangesTheSpaceThatAFileTakes() throws Exception {
    long size = file.size();
    ring.prepFallocate(file, Allocation.KEEP_SIZE, 0, 4 * size, 0);
    assertEquals(0, result(ring));
    assertEquals(size, file.size());
    assertTrue(bytesOnDisk() >= 4 * size);

    ring.prepFallocate(file, Allocation.EXTEND, 0, 4 * size, 0);
    assertEquals(0, result(ring));
    assertEquals(4 * size, file.size());

    ring.prepFallocate(file, Allocation.PUNCH_HOLE, 0, 4 * size, 0);
    assertEquals(0, result(ring));
    assertTrue(bytesOnDisk() < size);
    assertArrayEquals(new byte[(int) (4 * size)], Files.readAllBytes(path));
  }

  private long bytesOnDisk() throws Exception {
    return 512 * Long.parseLong(Command.of("stat", "--format=%b", path).run().strip());
  }

  /** The cache drops only clean pages, so dropping them shows that they reached the disk. */
  @ParameterizedTest
  @ValueSource(strings = {"fsync", "fdatasync", "durable write", "DSYNC", "SYNC"})
  void durableBytesAreCleanInTheCache(String how) throws IOException {
    Path log = directory.resolve("log");
    OpenOption option = how.endsWith("SYNC") ? StandardOpenOption.valueOf(how) : WRITE;
    try (RingFile each = RingFile.open(log, CREATE_NEW, WRITE, option);
        FileChannel channel = FileChannel.open(log)) {
      RequestOption[] options =
          how.equals("durable write")
              ? new RequestOption[] {RequestOption.DSYNC}
              : new RequestOption[0];
      ring.chain(
          () -> {
            ring.prepWrite(each, pool.acquire(), 0, 0, options);
            switch (how) {
              case "fsync" -> ring.prepFsync(each, 0);
              case "fdatasync" -> ring.prepFdatasync(each, 0);
              default -> ring.prepNop(0);
            }
            ring.prepFadvise(each, Advice.DONT_NEED, 0, 0, 0);
          });
      assertEquals(List.of(BLOCK, 0, 0), results(ring));
      assertFalse(channel.map(FileChannel.MapMode.READ_ONLY, 0, BLOCK).isLoaded());
    }
  }

  @Test
  void aStaleOrMadeUpTicketCancelsNothing() throws IOException {
    long stale = ring.prepNop(0);
    assertEquals(0, result(ring));
    ring.prepFsync(file, 0);
    for (long ticket : new long[] {stale, 0, -1, Long.MAX_VALUE}) {
      assertFalse(ring.cancel(ticket));
      assertFalse(ring.setDeadline(ticket, Duration.ZERO));
    }
    assertEquals(0, result(ring));
  }

  @Test
  void aDeadlineThatIsMetChangesNothing() throws IOException {
    assertTrue(
        ring.setDeadline(ring.prepRead(directFile, pool.acquire(), 0, 0), Duration.ofHours(1)));
    assertEquals(BLOCK, result(ring));
  }

  @Test
  void aRequestWhoseDeadlinePassesBeforeItIsSubmittedNeverStarts() throws IOException {
    for (boolean peekFirst : new boolean[] {false, true}) {
      ring.setDeadline(ring.prepWrite(directFile, pool.acquire(), 0, 0), Duration.ZERO);
      if (peekFirst) {
        assertNull(ring.peek());
        assertEquals(0, ring.counters().inFlight());
      }
      assertSame(Errno.ETIMEDOUT, Errno.of(result(ring)));
    }
    assertArrayEquals(contents(0, BLOCKS * BLOCK), Files.readAllBytes(path));
  }

  @Test
  void aStepDoesNotStartAfterItsDeadline() throws IOException {
    ring.chain(
        () -> {
          ring.prepFsync(file, 0);
          ring.setDeadline(ring.prepDelete(path, 0), Duration.ZERO);
          ring.prepNop(0);
        });
    assertEquals(List.of(0, -Errno.ETIMEDOUT.code(), -Errno.ECANCELED.code()), results(ring));
    assertTrue(Files.exists(path));
  }

  @Test
  void aRequestThatIsCancelledBeforeItIsSubmittedNeverStarts() throws IOException {
    assertTrue(ring.cancel(ring.prepWrite(directFile, pool.acquire(), 0, 0)));
    assertSame(Errno.ECANCELED, Errno.of(result(ring)));
    assertArrayEquals(contents(0, BLOCKS * BLOCK), Files.readAllBytes(path));
  }
}
