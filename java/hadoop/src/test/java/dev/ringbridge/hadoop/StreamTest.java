package dev.ringbridge.hadoop;

import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.failsWith;
import static dev.ringbridge.support.Checks.refused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Manual;
import dev.ringbridge.support.PageCache;
import dev.ringbridge.support.Proc;
import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileRange;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.statistics.StreamStatisticNames;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

public class StreamTest {
  private static final int LENGTH = 12_000_017;
  private static final byte[] BYTES = Data.bytes(LENGTH);

  private FileSystem raw;
  private File file;
  private Path path;

  @BeforeEach
  void writeAColdFile(@TempDir File directory) throws IOException {
    raw = Contracts.configured(new Configuration()).getRaw();
    file = new File(directory, "a file%20+#?.bin");
    path = new Path(file.toString());
    PageCache.evict(Files.write(file.toPath(), BYTES));
  }

  private static List<FileRange> ranges(long seed, int count, int maxLength) {
    SplittableRandom random = new SplittableRandom(seed);
    return Stream.generate(
            () ->
                FileRange.createFileRange(
                    random.nextInt(LENGTH - maxLength), random.nextInt(maxLength)))
        .limit(count)
        .toList();
  }

  private static void check(List<FileRange> ranges) {
    for (FileRange range : ranges) {
      assertEquals(
          ByteBuffer.wrap(BYTES, (int) range.getOffset(), range.getLength()),
          range.getData().join());
    }
  }

  private static void readAndCheck(
      FSDataInputStream in, List<FileRange> ranges, IntFunction<ByteBuffer> allocate)
      throws IOException {
    in.readVectored(ranges, allocate);
    check(ranges);
  }

  @ParameterizedTest
  @CsvSource({"500, 5000", "30, 400000", "30, 6000000"})
  void coldRangesLeaveTheCacheAloneUntilTheyAreWantedAgain(int count, int maxLength)
      throws IOException {
    try (FSDataInputStream in = raw.open(path)) {
      readAndCheck(in, ranges(1, count, maxLength), ByteBuffer::allocate);
      readAndCheck(
          in, ranges(2, count, maxLength), length -> ByteBuffer.allocateDirect(length + 9));
      assertEquals(0, PageCache.cachedPages(file.toPath()));
      readAndCheck(in, ranges(1, count, maxLength), ByteBuffer::allocate);
      assertNotEquals(0, PageCache.cachedPages(file.toPath()));
      // Some are cached by now, and some are not.
      readAndCheck(in, ranges(3, count, maxLength), ByteBuffer::allocate);
    }
    assertFalse(Proc.hasOpen(file.toPath()));
  }

  @Test
  void warmRangesNeedNoDevice() throws IOException {
    try (FSDataInputStream in = raw.open(path)) {
      readAndCheck(in, ranges(0, 1, 100), ByteBuffer::allocate);
      assertArrayEquals(BYTES, in.readAllBytes());
      long before = Proc.deviceReadBytes();
      readAndCheck(in, ranges(1, 100, 300_000), ByteBuffer::allocate);
      assertTrue(Proc.deviceReadBytes() - before < 1 << 20);
    }
  }

  @Test
  void aLongPositionedReadIsDirectAndCountedAndShortAtTheEnd() throws IOException {
    byte[] bytes = new byte[3_000_003];
    try (FSDataInputStream in = raw.open(path)) {
      in.readFully(77, bytes, 3, 3_000_000);
      assertEquals(ByteBuffer.wrap(BYTES, 77, 3_000_000), ByteBuffer.wrap(bytes, 3, 3_000_000));
      assertEquals(0, PageCache.cachedPages(file.toPath()));
      assertEquals(
          3_000_000, in.getIOStatistics().counters().get(StreamStatisticNames.STREAM_READ_BYTES));
      assertEquals(5, in.read(LENGTH - 5, bytes, 0, bytes.length));
      assertEquals(-1, in.read(LENGTH, bytes, 0, bytes.length));
      assertEquals(0, in.getPos());
    }
  }

  @Test
  void aFileThatIsReplacedAfterItWasOpenedIsStillTheOneThatIsRead() throws IOException {
    try (FSDataInputStream in = raw.open(path)) {
      Files.delete(file.toPath());
      Files.write(file.toPath(), new byte[LENGTH]);
      // First they are cold, then wanted again, and then warm.
      for (int pass = 0; pass < 3; pass++) {
        readAndCheck(in, ranges(1, 20, 500_000), ByteBuffer::allocate);
      }
    }
  }

  @Test
  void aRangePastTheEndFailsAloneAndItsBufferIsReleased() throws IOException {
    List<FileRange> ranges =
        List.of(FileRange.createFileRange(5, 5), FileRange.createFileRange(LENGTH - 1, 2));
    Set<Integer> released = ConcurrentHashMap.newKeySet();
    try (FSDataInputStream in = raw.open(path)) {
      in.readVectored(ranges, ByteBuffer::allocate, buffer -> released.add(buffer.capacity()));
      check(ranges.subList(0, 1));
      failsWith(EOFException.class, ranges.get(1).getData());
      assertEquals(Set.of(2), released);
    }
  }

  @Test
  void anAllocatorThatFailsGetsItsBuffersBack() throws IOException {
    List<ByteBuffer> lent = new ArrayList<>();
    IntFunction<ByteBuffer> allocate =
        length -> {
          if (lent.size() == 7) {
            throw new IllegalStateException("no more");
          }
          lent.add(ByteBuffer.allocate(length));
          return lent.get(lent.size() - 1);
        };
    try (FSDataInputStream in = raw.open(path)) {
      refused(
          IllegalStateException.class,
          () -> in.readVectored(ranges(1, 20, 3_000_000), allocate, lent::remove),
          "no more");
      assertEquals(List.of(), lent);
    }
    assertFalse(Proc.hasOpen(file.toPath()));
  }

  @Test
  void closingEndsEveryRangeOnceAndLeavesTheirBuffersAlone() throws Exception {
    int failed = 0;
    for (int seed = 0; seed < 10; seed++) {
      List<FileRange> ranges = ranges(seed, 60, 3_000_000);
      List<byte[]> lent = new ArrayList<>();
      AtomicInteger ends = new AtomicInteger();
      FSDataInputStream in = raw.open(path);
      in.readVectored(
          ranges,
          length -> {
            lent.add(new byte[length]);
            return ByteBuffer.wrap(lent.get(lent.size() - 1));
          },
          buffer -> ends.incrementAndGet());
      in.close();
      lent.forEach(bytes -> Arrays.fill(bytes, (byte) 0));
      for (FileRange range : ranges) {
        Throwable failure = range.getData().handle((bytes, cause) -> cause).get();
        if (failure == null) {
          ends.incrementAndGet();
        } else {
          assertInstanceOf(AsynchronousCloseException.class, failure);
          failed++;
        }
      }
      assertEquals(ranges.size(), ends.get());
      lent.forEach(bytes -> assertArrayEquals(new byte[bytes.length], bytes));
      refused(IOException.class, () -> in.readVectored(ranges, ByteBuffer::allocate), "closed");
    }
    assertNotEquals(0, failed);
  }

  @Test
  void anActionMayWaitForAnotherRangeOfTheSameRead() throws Exception {
    try (FSDataInputStream in = raw.open(path)) {
      List<FileRange> ranges = ranges(1, 40, 2_000_000);
      in.readVectored(ranges, ByteBuffer::allocate);
      ranges.get(20).getData().thenRun(() -> check(ranges)).get(20, TimeUnit.SECONDS);
    }
  }

  public static final class Poor {
    public static void main(String[] args) throws IOException {
      try (FSDataInputStream in =
          Contracts.configured(new Configuration()).getRaw().open(new Path(args[0]))) {
        readAndCheck(in, ranges(1, 20, 500_000), ByteBuffer::allocate);
      }
    }
  }

  private String readRangesInAJvmWith(String option) throws Exception {
    return Command.java(option)
        .and("-cp", System.getProperty("java.class.path"), Poor.class.getName(), file)
        .run();
  }

  @Test
  void withNoRoomInTheBudgetRangesGoThroughTheCache() throws Exception {
    assertContains(
        readRangesInAJvmWith("-Dringbridge.maxMemory=1m"), "through the page cache alone");
  }

  @Test
  void withNoNativeLibraryHadoopReadsTheRanges() throws Exception {
    assertContains(
        readRangesInAJvmWith("-Dringbridge.tmpdir=" + new File(file.getParent(), "missing")),
        "Hadoop reads with its own code",
        "-Dringbridge.tmpdir");
  }

  public abstract static class Setting extends Manual.Example {
    public Path file;
    public final List<FileRange> ranges = ranges(1, 3, 5000);

    public void use(List<FileRange> read) {
      check(read);
    }
  }

  @Test
  void theManualsExampleReadsPastTheCache(@TempDir File temporary) throws Exception {
    String block = Manual.blocks("docs/hadoop.md").get(0);
    Setting example =
        Manual.compile(
            block,
            Setting.class,
            temporary.toPath(),
            "org.apache.hadoop.conf",
            "org.apache.hadoop.fs");
    example.file = path;
    example.run();
    check(example.ranges);
    assertEquals(0, PageCache.cachedPages(file.toPath()));
  }

  @Test
  void aWarmRangeWhoseBufferIsUnusableFailsAlone() throws IOException {
    Files.readAllBytes(file.toPath());
    List<FileRange> ranges =
        List.of(FileRange.createFileRange(0, 5), FileRange.createFileRange(9, 600_000));
    Set<Integer> released = ConcurrentHashMap.newKeySet();
    try (FSDataInputStream in = raw.open(path)) {
      in.readVectored(
          ranges,
          length ->
              length == 5 ? ByteBuffer.allocate(5).asReadOnlyBuffer() : ByteBuffer.allocate(length),
          buffer -> released.add(buffer.capacity()));
      failsWith(IllegalArgumentException.class, ranges.get(0).getData());
      check(ranges.subList(1, 2));
      assertEquals(Set.of(5), released);
    }
  }
}
