package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.filled;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.ringbridge.support.Data;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Direct I/O at any offset and length. */
class DirectTest {
  @TempDir Path directory;

  @Test
  void aFileHasExactlyTheLengthWrittenAroundEveryBoundary() throws Exception {
    for (int boundary : new int[] {1, 512, BLOCK, 2 * BLOCK, 4 << 20, 9 << 20}) {
      for (int length = boundary - 1; length <= boundary + 1; length++) {
        Path path = directory.resolve(boundary + "-" + length);
        byte[] bytes = Data.bytes(length);
        try (RingFileChannel blocking = RingFileChannel.open(path, CREATE, WRITE, DIRECT);
            RingAsyncChannel asynchronous = RingAsyncChannel.open(path, READ, WRITE, DIRECT)) {
          assertEquals(length, blocking.write(ByteBuffer.wrap(bytes)));
          assertEquals(length, Files.size(path));
          assertEquals(length, asynchronous.write(Data.direct(bytes), length).get());
          assertEquals(2L * length, Files.size(path));
          ByteBuffer back = ByteBuffer.allocateDirect(2 * length + 7);
          assertEquals(length == 0 ? -1 : 2 * length, asynchronous.read(back, 0).get());
          assertArrayEquals(
              ByteBuffer.allocate(2 * length).put(bytes).put(bytes).array(), filled(back));
        }
      }
    }
  }

  /**
   * Whole sectors go past the cache and the rest through it, in the same pages at the same time.
   */
  @Test
  void neighbouringWritesThroughTwoChannelsLoseNoByte() throws Exception {
    int size = 64 * BLOCK;
    Path path = Data.file(directory, size);
    SplittableRandom random = new SplittableRandom(1);
    try (RingAsyncChannel asynchronous = RingAsyncChannel.open(path, READ, WRITE, DIRECT);
        RingFileChannel blocking = RingFileChannel.open(path, WRITE, DIRECT)) {
      ExecutorService threads = Executors.newFixedThreadPool(8);
      for (int round = 0; round < 30; round++) {
        byte[] bytes = new byte[size];
        random.nextBytes(bytes);
        List<Future<Integer>> writes = new ArrayList<>();
        for (int start = 0, end; start < size; start = end) {
          end =
              start % 512 == 0 && random.nextInt(4) == 0
                  ? start + random.nextInt(1, 512)
                  : (start / 512 + 1) * 512;
          ByteBuffer part = ByteBuffer.wrap(bytes, start, end - start);
          long offset = start;
          writes.add(
              random.nextBoolean()
                  ? asynchronous.write(part, offset)
                  : threads.submit(() -> blocking.write(part, offset)));
        }
        for (Future<Integer> write : writes) {
          write.get();
        }
        blocking.force(false);
        ByteBuffer back = ByteBuffer.allocate(size);
        asynchronous.read(back, 0).get();
        assertArrayEquals(bytes, back.array(), "round " + round);
      }
      threads.shutdown();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void recordsAppendedThroughSeveralChannelsStayWhole(boolean direct) throws Exception {
    Path path = Data.file(directory, 0);
    int[] lengths = {BLOCK, 512, 777, 300_000};
    int records = 40;
    List<Future<?>> writers = new ArrayList<>();
    for (int writer = 0; writer < lengths.length; writer++) {
      byte[] record = new byte[lengths[writer]];
      Arrays.fill(record, (byte) writer);
      Threads kind = Threads.HAS_VIRTUAL && writer % 2 == 0 ? Threads.VIRTUAL : Threads.PLATFORM;
      writers.add(
          kind.start(
                  () -> {
                    try (FileChannel channel =
                        RingFileChannel.open(path, APPEND, direct ? DIRECT : WRITE)) {
                      for (int i = 0; i < records; i++) {
                        channel.write(ByteBuffer.wrap(record));
                      }
                    }
                    return null;
                  })
              .result());
    }
    for (Future<?> writer : writers) {
      writer.get();
    }
    byte[] bytes = Files.readAllBytes(path);
    assertEquals(records * IntStream.of(lengths).sum(), bytes.length);
    for (int at = 0; at < bytes.length; at += lengths[bytes[at]]) {
      for (int i = 1; i < lengths[bytes[at]]; i++) {
        assertEquals(bytes[at], bytes[at + i]);
      }
    }
  }

  @Test
  void onlyAWritesEdgesEnterThePageCache() throws Exception {
    Path path = directory.resolve("new");
    try (FileChannel channel = RingFileChannel.open(path, CREATE, READ, WRITE, DIRECT)) {
      channel.write(ByteBuffer.wrap(Data.bytes(64 * BLOCK)), 100);
      channel.read(ByteBuffer.allocate(64 * BLOCK), 33);
      MappedByteBuffer whole = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size());
      for (int page = 1; page < 64; page++) {
        assertFalse(whole.slice(page * BLOCK, BLOCK).isLoaded(), "page " + page);
      }
    }
  }

  @Test
  void theLargestOffsetsAreTheEndOfTheFileOrAnError() throws Exception {
    try (FileChannel channel = RingFileChannel.open(Data.file(directory, 1), READ, WRITE, DIRECT)) {
      assertEquals(-1, channel.read(ByteBuffer.allocate(5), Long.MAX_VALUE - 10));
      refused(
          IOException.class,
          () -> channel.read(ByteBuffer.allocate(50), Long.MAX_VALUE - 10),
          "EINVAL");
      refused(
          IOException.class,
          () -> channel.write(ByteBuffer.allocate(5), Long.MAX_VALUE - 10),
          "cannot write",
          "data");
      assertEquals(1, channel.size());
    }
  }
}
