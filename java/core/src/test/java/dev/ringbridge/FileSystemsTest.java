package dev.ringbridge;

import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.filled;
import static dev.ringbridge.support.Data.result;
import static dev.ringbridge.support.Data.results;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.FileModel;
import dev.ringbridge.support.Mounts;
import dev.ringbridge.support.Proc;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FileSystemsTest {
  @RegisterExtension final Mounts mounts = new Mounts();

  private static void behaves(Path directory) throws IOException {
    FileModel.check(1, directory, false, 300);
    FileModel.check(2, directory, true, 300);
  }

  @ParameterizedTest
  @CsvSource({"ext4, 64, 512", "ext4, 64, 4096", "xfs, 300, 512", "btrfs, 200, 512"})
  void everyOperationWorksOnDisk(String type, int mebibytes, int sectorBytes) throws Exception {
    Path directory = mounts.disk(type, mebibytes, sectorBytes);
    behaves(directory);
    try (RingFile file = RingFile.open(Data.file(directory, 1), RingOption.DIRECT)) {
      assertEquals(0, file.alignment().offset() % sectorBytes);
    }
  }

  @Test
  void everyOperationWorksOnOverlay() throws Exception {
    Path directory = mounts.overlay();
    behaves(directory);
    RingFileTest.checkCachedRanges(directory);
  }

  @Test
  void everyOperationWorksOnTmpfs() throws Exception {
    behaves(mounts.mount("tmpfs", "size=16m", "tmpfs"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"tmpfs", "overlay"})
  void cachedReadsNeedNoOtherThread(String type) throws Exception {
    Path directory =
        type.equals("tmpfs") ? mounts.mount("tmpfs", "size=16m", "tmpfs") : mounts.overlay();
    Path growing = Data.file(directory, 0);
    try (RingFile file = RingFile.open(growing);
        Ring ring = Ring.open(1)) {
      ByteBuffer buffer = ByteBuffer.allocateDirect(8 << 20);
      long workers = Proc.workers();
      // Whole pages, since on ext4 with 1 KiB blocks the kernel calls a part-written one uncached.
      for (int size : new int[] {BLOCK, 1 << 20, buffer.capacity()}) {
        Files.write(growing, Data.bytes(size));
        ring.prepRead(file, buffer.clear(), 0, 0);
        assertEquals(1, ring.submitAndWait(0));
        assertEquals(size, ring.poll().bytes());
      }
      assertTrue(Proc.workers() <= workers);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {512, 4096})
  void aBlockDeviceHasASizeAndItsOwnAlignment(int sectorBytes) throws Exception {
    Path device = mounts.loopDevice(mounts.directory(), 8, sectorBytes);
    try (RingFile file = RingFile.open(device, READ, WRITE, TRUNCATE_EXISTING, RingOption.DIRECT);
        BufferPool pool = BufferPool.create(sectorBytes, 2);
        Ring ring = Ring.open(4)) {
      assertEquals(8 << 20, file.size());
      assertEquals(sectorBytes, file.alignment().offset());
      long last = file.size() - sectorBytes;
      ByteBuffer read = pool.acquire();
      assertThrows(AlignmentException.class, () -> ring.prepRead(file, read, sectorBytes / 2, 0));
      ring.chain(
          () -> {
            ring.prepWrite(
                file,
                pool.acquire().put(Data.bytes(sectorBytes)).flip(),
                last,
                0,
                RequestOption.DSYNC);
            ring.prepRead(file, read, last, 0);
          });
      assertEquals(List.of(sectorBytes, sectorBytes), results(ring));
      assertArrayEquals(Data.bytes(sectorBytes), filled(read));
    }
  }

  @Test
  void aRefusedDirectOpenNeitherTruncatesNorLeavesANewFile() throws Exception {
    Path directory = mounts.mount("ramfs", "rw", "ramfs");
    Path precious = Data.file(directory, 100);
    assertThrows(
        DirectIoUnsupportedException.class,
        () -> RingFile.open(precious, WRITE, TRUNCATE_EXISTING, RingOption.DIRECT));
    assertArrayEquals(Data.bytes(100), Files.readAllBytes(precious));
    Path fresh = directory.resolve("fresh");
    assertThrows(
        DirectIoUnsupportedException.class,
        () -> RingFile.open(fresh, WRITE, CREATE_NEW, RingOption.DIRECT));
    assertFalse(Files.exists(fresh));
  }

  @Test
  void closingAMuchUsedFileGivesItsSpaceBackThoughTheRingLivesOn() throws Exception {
    Path directory = mounts.mount("tmpfs", "size=16m", "tmpfs");
    long free = Files.getFileStore(directory).getUsableSpace();
    try (Ring ring = Ring.open(8)) {
      RingFile file = RingFile.open(Data.file(directory, 1 << 20), WRITE, DELETE_ON_CLOSE);
      ByteBuffer buffer = ByteBuffer.allocateDirect(1);
      for (int i = 0; i < 300; i++) {
        ring.prepWrite(file, buffer.clear(), 0, 0);
        assertEquals(1, result(ring));
      }
      inBackground(
              () -> {
                file.close();
                return null;
              })
          .get();
      eventually(
          "the space comes back", () -> Files.getFileStore(directory).getUsableSpace() == free);
    }
  }

  @Test
  void aNoexecTemporaryDirectoryNamesThePropertyToSet() throws Exception {
    Path noexec = mounts.mount("tmpfs", "noexec", "tmpfs");
    assertContains(
        Command.java("-Djava.io.tmpdir=" + noexec).andMain(LoadingTest.Probe.class).run(1),
        "-Dringbridge.tmpdir");
  }
}
