package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.PREFER_DIRECT;
import static dev.ringbridge.support.Checks.afterCollections;
import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.failsWith;
import static dev.ringbridge.support.Checks.refused;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.DSYNC;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.ringbridge.BufferPool;
import dev.ringbridge.RingFile;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Mounts;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Channels on other file systems, and on disks that fill up or fail. */
class DisksTest {
  @RegisterExtension final Mounts mounts = new Mounts();

  @ParameterizedTest
  @CsvSource({"ext4, 4096", "xfs, 512", "btrfs, 4096", "overlay, 0", "tmpfs, 0"})
  void bothChannelsAgreeWithTheJdks(String type, int sectorBytes) throws Exception {
    Path at =
        switch (type) {
          case "overlay" -> mounts.overlay();
          case "tmpfs" -> mounts.mount("tmpfs", "size=64m", "tmpfs");
          default -> mounts.disk(type, 320, sectorBytes);
        };
    new Oracle(at, PREFER_DIRECT).compareBlocking(3);
    new Oracle(at, PREFER_DIRECT).compareAsynchronous(2);
    new Oracle(at).compareAsynchronous(2);
    afterCollections(
        "the mappings go",
        () -> !Files.readString(Path.of("/proc/self/maps")).contains(at.toString()));
  }

  @Test
  void aBlockDeviceTakesAnyOffset() throws Exception {
    Path device = mounts.loopDevice(mounts.directory(), 1, 4096);
    try (FileChannel channel = RingFileChannel.open(device, READ, WRITE, DIRECT)) {
      assertEquals(1 << 20, channel.size());
      assertEquals(20_000, channel.write(ByteBuffer.wrap(Data.bytes(20_000)), 777));
      ByteBuffer back = ByteBuffer.allocate(20_000);
      channel.read(back, 777);
      assertArrayEquals(Data.bytes(20_000), back.array());
    }
  }

  @Test
  void aFullDiskGivesAShortCountAndThenItsError() throws Exception {
    Path path = mounts.mount("tmpfs", "size=100k", "tmpfs").resolve("file");
    try (FileChannel blocking = RingFileChannel.open(path, CREATE, WRITE);
        RingAsyncChannel asynchronous = RingAsyncChannel.open(path, WRITE)) {
      ByteBuffer bytes = ByteBuffer.allocate(1 << 20);
      assertEquals(100 << 10, blocking.write(bytes));
      refused(IOException.class, () -> blocking.write(bytes), "ENOSPC");
      assertEquals(100 << 10, bytes.position());
      assertEquals(100 << 10, blocking.position());
      assertContains(
          failsWith(IOException.class, asynchronous.write(bytes, 100 << 10)).getMessage(),
          "ENOSPC");
    }
  }

  @Test
  void afterAFailedForceEveryWriteAndForceFails() throws Exception {
    Path device = mounts.loopDevice(mounts.mount("tmpfs", "size=1m", "tmpfs"), 16, 512);
    try (RingAsyncChannel channel = RingAsyncChannel.open(device, WRITE)) {
      channel.write(ByteBuffer.wrap(Data.bytes(4 << 20)), 0).get();
      failsWith(IOException.class, channel.forceAsync(false));
      assertThrows(IOException.class, () -> channel.force(false));
      failsWith(IOException.class, channel.write(ByteBuffer.allocate(1), 0));
    }
  }

  @Test
  void aChannelThatSyncsEachWriteRecoversFromAFullDisk() throws Exception {
    Path path = mounts.mount("tmpfs", "size=1m", "tmpfs").resolve("file");
    try (FileChannel channel = RingFileChannel.open(path, CREATE, WRITE, DSYNC)) {
      ByteBuffer bytes = ByteBuffer.allocate(2 << 20);
      assertEquals(1 << 20, channel.write(bytes));
      refused(IOException.class, () -> channel.write(bytes), "ENOSPC");
      assertEquals(10, channel.truncate(0).write(ByteBuffer.allocate(10)));
      channel.force(true);
    }
  }

  @Test
  void aWriteThatIsRefusedCostsTheChannelNothing() throws Exception {
    Path path = mounts.disk("ext4", 16, 512).resolve("file");
    try (FileChannel channel = RingFileChannel.open(path, CREATE, WRITE, DSYNC, DIRECT)) {
      for (int length : new int[] {1, 4096}) {
        refused(
            IOException.class, () -> channel.write(ByteBuffer.allocate(length), 1L << 60), "EFBIG");
        assertEquals(length, channel.write(ByteBuffer.allocate(length), 0));
      }
    }
  }

  @Test
  void streamsAndRangesWorkOnSectorsOfAPage() throws Exception {
    Path disk = mounts.disk("xfs", 320, 4096);
    StreamTest.compare(disk, 3);
    try (RingFile file = RingFile.open(Data.file(disk, 3_000_001), DIRECT);
        RangeReader reader = RangeReader.create(8 << 20);
        RangeBatch batch = reader.read(List.of(Range.of(file, 513, 2_999_488)))) {
      assertEquals(ByteBuffer.wrap(Data.bytes(3_000_001), 513, 2_999_488), batch.get(0));
    }
  }

  @Test
  void aWriteThatFailsBehindItsCallerFailsEveryLaterCall() throws Exception {
    Path path = mounts.disk("ext4", 16, 512).resolve("file");
    byte[] bytes = Data.bytes(20 << 20);
    RingOutputStream out = RingOutputStream.open(path);
    refused(IOException.class, () -> out.write(bytes), "ENOSPC", "file");
    refused(IOException.class, () -> out.write(1), "ENOSPC");
    refused(IOException.class, out::flush, "ENOSPC");
    refused(IOException.class, out::close, "ENOSPC");
    byte[] stored = Files.readAllBytes(path);
    assertArrayEquals(Arrays.copyOf(bytes, stored.length), stored);
  }

  @Test
  void aFailureBehindTheLastFullChunkSurfacesAtTheNextWrite() throws Exception {
    Path path = mounts.mount("tmpfs", "size=8k", "tmpfs").resolve("file");
    RingOutputStream out = RingOutputStream.open(path);
    out.write(new byte[(64 << 10) + 1]);
    refused(
        IOException.class,
        () -> eventually("an empty write fails", () -> out.write(ByteBuffer.allocate(0)) != 0),
        "ENOSPC");
    refused(IOException.class, out::close, "ENOSPC");
  }

  /**
   * The edge would read its page while the long write is on its way, and write the old bytes back.
   * On ext4 the two never overlap.
   */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anEdgeDoesNotUndoADirectWriteThatEndsInItsPage(boolean device) throws Exception {
    int length = (16 << 20) + 512;
    Path path =
        device
            ? mounts.loopDevice(mounts.directory(), 20, 512)
            : Data.file(mounts.disk("xfs", 320, 512), length + 4096);
    try (RingAsyncChannel asynchronous = RingAsyncChannel.open(path, WRITE, DIRECT);
        RingFileChannel blocking = RingFileChannel.open(path, READ, WRITE, DIRECT);
        BufferPool pool = BufferPool.create(length, 1)) {
      ByteBuffer sectors = pool.acquire();
      ByteBuffer back = ByteBuffer.allocate(2);
      for (byte round = 1; round <= 30; round++) {
        blocking.force(false);
        Future<Integer> direct = asynchronous.write(sectors.clear().put(length - 1, round), 0);
        LockSupport.parkNanos(round * 30_000L);
        blocking.write(ByteBuffer.wrap(new byte[] {round}), length);
        direct.get();
        blocking.read(back.clear(), length - 1);
        assertArrayEquals(new byte[] {round, round}, back.array());
      }
    }
  }
}
