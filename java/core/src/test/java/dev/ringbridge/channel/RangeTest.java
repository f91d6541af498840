package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.failsWith;
import static dev.ringbridge.support.Checks.refused;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.RingFile;
import dev.ringbridge.support.Buffers;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.TestArena;
import dev.ringbridge.support.Threads;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class RangeTest {
  private static final int SIZE = 3_000_000;
  private static final byte[] CONTENTS = Data.bytes(SIZE);
  private static final int MIB = 1 << 20;

  @TempDir Path directory;
  private Path path;
  private RingFile file;

  @BeforeEach
  void open() throws IOException {
    path = Data.file(directory, SIZE);
    file = RingFile.open(path, DIRECT);
  }

  @AfterEach
  void close() throws IOException {
    file.close();
    assertFalse(Proc.hasOpen(path));
  }

  private static void check(RangeBatch batch, int index) throws Exception {
    Range range = batch.ranges().get(index);
    assertEquals(
        ByteBuffer.wrap(CONTENTS, (int) range.offset(), range.length()),
        batch.get(index),
        range::toString);
  }

  /** So many ranges that are too far apart to be merged, as far as the file goes. */
  private List<Range> spread(int count, int length) {
    return IntStream.range(0, count)
        .mapToObj(i -> Range.of(file, (7 + i * (length + 30_000L)) % (SIZE - length), length))
        .toList();
  }

  @ParameterizedTest
  @EnumSource
  void randomBatchesGiveWhatPlainReadsDo(Threads kind) throws Throwable {
    kind.run(
        () -> {
          for (int seed = 0; seed < 60; seed++) {
            compareWithPlainReads(new SplittableRandom(seed));
          }
        });
  }

  private void compareWithPlainReads(SplittableRandom random) throws Exception {
    Path other = Data.file(directory, Buffers.nearBoundary(random, 40_000));
    try (RingFile small = RingFile.open(other, random.nextBoolean() ? DIRECT : READ);
        RangeReader reader = RangeReader.create(random.nextBoolean() ? 256 * MIB : 2_700_000)) {
      List<Range> ranges = new ArrayList<>();
      for (int i = random.nextInt(80); i > 0; i--) {
        RingFile source = random.nextBoolean() ? small : file;
        int length = Buffers.nearBoundary(random, random.nextInt(15) == 0 ? 2_600_000 : 9000);
        long offset =
            random.nextInt(5) == 0
                ? Math.max(0, source.size() - length + random.nextInt(-1, 2))
                : Buffers.nearBoundary(random, (int) source.size());
        ByteBuffer own = Buffers.of(random.nextLong());
        ranges.add(
            random.nextInt(4) == 0 && !own.isReadOnly()
                ? Range.into(source, offset, own)
                : Range.of(source, offset, length));
      }
      List<Integer> order = new ArrayList<>(IntStream.range(0, ranges.size()).boxed().toList());
      Collections.shuffle(order, new Random(random.nextLong()));
      try (RangeBatch batch =
          random.nextBoolean() ? reader.read(ranges) : reader.prefetch(ranges)) {
        Set<Integer> seen = new HashSet<>();
        for (int turn = 0; seen.size() < ranges.size(); turn++) {
          int index =
              random.nextInt(3) == 0
                  ? batch.next()
                  : order.stream().filter(i -> !seen.contains(i)).findFirst().orElseThrow();
          assertTrue(index >= 0 && seen.add(index), "turn " + turn);
          compareWithPlainRead(batch, index);
          batch.release(index);
        }
        assertEquals(-1, batch.next());
        assertEquals(0, reader.usedBytes());
      }
    }
  }

  private static void compareWithPlainRead(RangeBatch batch, int index) throws Exception {
    Range range = batch.ranges().get(index);
    try (FileChannel plain = FileChannel.open(range.file().path())) {
      if (range.offset() + range.length() > plain.size()) {
        refused(
            EOFException.class,
            () -> batch.get(index),
            range.file().path().toString(),
            "offset " + range.offset(),
            "size is " + plain.size());
        assertTrue(range.buffer() == null || range.buffer().remaining() == range.length());
        return;
      }
      ByteBuffer expected = ByteBuffer.allocate(range.length());
      plain.read(expected, range.offset());
      ByteBuffer actual = batch.get(index);
      if (range.buffer() != null) {
        assertSame(range.buffer(), actual);
        assertFalse(actual.hasRemaining());
        actual = actual.slice(actual.limit() - range.length(), range.length());
      }
      assertEquals(expected.flip(), actual, range::toString);
    }
  }

  @Test
  void aViewIsExactlyItsRangeAndNeighboursShareOneRead() throws Exception {
    try (RangeReader reader = RangeReader.create(8 * MIB)) {
      reader.read(List.of()).close();
      long before = Proc.engine("Submitted");
      List<Range> ranges =
          List.of(
              Range.of(file, 9000, 100),
              Range.of(file, 1000, 3000),
              Range.of(file, 2000, 3000),
              Range.of(file, 500_000, 1),
              Range.of(file, 7, 0));
      try (RangeBatch batch = reader.read(ranges)) {
        batch.awaitAll();
        assertEquals(before + 2, Proc.engine("Submitted"));
        for (int i = 0; i < ranges.size(); i++) {
          check(batch, i);
          assertEquals(ranges.get(i).length(), batch.get(i).capacity());
          assertTrue(batch.get(i).isDirect() && batch.get(i).isReadOnly());
        }
      }
    }
  }

  @Test
  void aBatchLargerThanTheMemoryIsReadOnceIfItIsUsedInOrder() throws Exception {
    // Each has neighbours that come much later.
    List<Range> ranges =
        IntStream.range(0, 2000)
            .mapToObj(i -> Range.of(file, i * 769 % 2000 * 1500L, 1500))
            .toList();
    try (RangeReader reader = RangeReader.create(MIB / 2);
        RangeBatch warm = reader.read(List.of())) {
      long before = Proc.engine("Submitted");
      try (RangeBatch batch = reader.read(ranges)) {
        refused(IllegalStateException.class, batch::awaitAll, "reader has 524288", "release");
        for (int i = 0; i < ranges.size(); i++) {
          check(batch, i);
          batch.release(i);
        }
      }
      assertTrue(Proc.engine("Submitted") - before <= ranges.size());
    }
  }

  @Test
  void onlyRangesThatAreHeldMakeACallerWaitForMemory() throws Exception {
    try (RangeReader reader = RangeReader.create(MIB);
        RangeBatch prefetched = reader.prefetch(spread(9, 100_000))) {
      eventually("the prefetch fills the memory", () -> reader.usedBytes() > 900_000);
      try (RangeBatch demanded = reader.read(spread(2, 500_000))) {
        demanded.awaitAll();
        check(demanded, 1);
        refused(
            TimeoutException.class,
            () -> prefetched.get(8, Duration.ofMillis(50)),
            "of the reader's 1048576 bytes");
        var waiter = Threads.PLATFORM.start(() -> prefetched.get(8));
        waiter.awaitParked();
        demanded.release(0);
        waiter.result().get();
        check(demanded, 1);
      }
      prefetched.release(8);
      prefetched.awaitAll();
      for (int i = 0; i < 8; i++) {
        check(prefetched, i);
      }
    }
  }

  @Test
  void cancellingEndsWhatHasNotStartedAndKeepsTheRest() throws Exception {
    try (RangeReader reader = RangeReader.create(MIB);
        RangeBatch batch = reader.read(spread(20, 100_000))) {
      check(batch, 0);
      batch.cancel();
      batch.awaitAll();
      check(batch, 1);
      refused(CancellationException.class, () -> batch.get(19), "100000 bytes at offset");
      int left = 0;
      for (int i = batch.next(); i >= 0; i = batch.next()) {
        check(batch, i);
        left++;
      }
      // Ten of the ranges fit the memory, and two of those have been reported.
      assertEquals(8, left);
    }
  }

  @Test
  void aFileThatShrinksFailsOnlyTheRangesThatItLost() throws Exception {
    try (RangeReader reader = RangeReader.create(8192);
        RangeBatch batch =
            reader.read(
                List.of(
                    Range.of(file, 0, 8192),
                    Range.of(file, 100_000, 100),
                    Range.of(file, 100_100, 100)));
        FileChannel writer = FileChannel.open(path, WRITE)) {
      check(batch, 0);
      writer.truncate(100_150);
      batch.release(0);
      check(batch, 1);
      refused(EOFException.class, () -> batch.get(2), "size is 100150");
    }
  }

  @Test
  void closingOrInterruptingEndsAWaitAndViewsStaySafe() throws Exception {
    RangeReader reader = RangeReader.create(MIB);
    long before = Proc.poolMemory("Used");
    RangeBatch batch = reader.read(spread(2, 900_000));
    ByteBuffer view = batch.get(0);
    var interrupted = Threads.PLATFORM.start(batch::next);
    var closed = Threads.PLATFORM.start(() -> batch.get(1));
    interrupted.awaitParked();
    closed.awaitParked();
    interrupted.thread().interrupt();
    failsWith(InterruptedException.class, interrupted.result());
    reader.close();
    failsWith(IllegalStateException.class, closed.result());
    assertTrue(Proc.poolMemory("Used") <= before - MIB);
    assertEquals(0, view.getLong(0));
    refused(IllegalStateException.class, () -> reader.read(spread(1, 1)), "closed");
    batch.release(0);
    batch.cancel();
    batch.close();
  }

  @Test
  void aBatchKeepsItsFileAndItsArenaOpen() throws Exception {
    try (RangeReader reader = RangeReader.create(MIB);
        TestArena arena = TestArena.confined();
        RangeBatch batch =
            reader.read(
                List.of(
                    Range.into(file, 3, arena.allocate(2_500_000)),
                    Range.of(file, 1, 900_000),
                    Range.of(file, 2 * MIB, 900_000)))) {
      file.close();
      if (TestArena.HELD) {
        assertThrows(IllegalStateException.class, arena::close);
      }
      assertEquals(ByteBuffer.wrap(CONTENTS, 3, 2_500_000), batch.get(0).flip());
      check(batch, 2);
    }
  }

  @Test
  void badInputIsRefusedAndHoldsNothing() throws Exception {
    refused(IllegalArgumentException.class, () -> RangeReader.create(0), "maxBytes 0");
    refused(
        OutOfMemoryError.class,
        () -> RangeReader.create(1L << 40),
        "a range reader",
        "ringbridge.maxMemory");
    refused(IllegalArgumentException.class, () -> Range.of(file, -1, 1), "offset -1");
    refused(IllegalArgumentException.class, () -> Range.of(file, 0, Integer.MAX_VALUE), "1 GiB");
    refused(
        IllegalArgumentException.class,
        () -> Range.into(file, 0, ByteBuffer.allocate(1).asReadOnlyBuffer()),
        "read-only");
    try (RangeReader reader = RangeReader.create(MIB);
        RingFile writeOnly = RingFile.open(path, WRITE);
        TestArena arena = TestArena.shared()) {
      Range own = Range.into(file, 0, arena.allocate(10));
      refused(
          IllegalArgumentException.class,
          () -> reader.read(List.of(own, Range.of(file, 1, MIB))),
          "range 1",
          "give the reader more");
      refused(
          IllegalStateException.class,
          () -> reader.read(List.of(own, Range.of(writeOnly, 0, 1))),
          "without READ");
      own.buffer().limit(5);
      refused(IllegalArgumentException.class, () -> reader.read(List.of(own)), "5 remaining");
      try (RangeBatch batch =
          reader.read(List.of(Range.of(file, Long.MAX_VALUE, 1 << 30), Range.of(file, 0, 1)))) {
        assertThrows(EOFException.class, () -> batch.get(0));
        assertThrows(IndexOutOfBoundsException.class, () -> batch.get(-1));
        assertThrows(IndexOutOfBoundsException.class, () -> batch.release(2));
        batch.release(1);
        refused(IllegalStateException.class, () -> batch.get(1), "released");
      }
    }
  }

  @Test
  void aRangeMayCrossAGibibyteOfTheMemory() throws Exception {
    Path sparse = directory.resolve("sparse");
    try (FileChannel writer = FileChannel.open(sparse, CREATE, WRITE)) {
      writer.write(ByteBuffer.wrap(CONTENTS), (1 << 30) - 2 * MIB);
    }
    try (RingFile large = RingFile.open(sparse, DIRECT);
        RangeReader reader = RangeReader.create((1L << 30) + 8 * MIB);
        RangeBatch batch =
            reader.read(
                List.of(
                    Range.of(large, 0, (1 << 30) - MIB),
                    Range.of(file, 0, SIZE),
                    Range.of(file, 1, SIZE - 1),
                    Range.of(large, 1 << 30, 100)))) {
      batch.awaitAll();
      assertEquals(ByteBuffer.wrap(CONTENTS, 0, MIB), batch.get(0).position((1 << 30) - 2 * MIB));
      check(batch, 1);
      check(batch, 2);
      assertEquals(ByteBuffer.wrap(CONTENTS, 2 * MIB, 100), batch.get(3));
    }
  }

  @Test
  void aCrowdSharesTooLittleMemory() throws Exception {
    Threads kind = Threads.HAS_VIRTUAL ? Threads.VIRTUAL : Threads.PLATFORM;
    try (RangeReader reader = RangeReader.create(MIB)) {
      List<Future<?>> all = new ArrayList<>();
      for (int seed = 0; seed < (Threads.HAS_VIRTUAL ? 2000 : 200); seed++) {
        SplittableRandom random = new SplittableRandom(seed);
        all.add(kind.start(() -> query(reader, random)).result());
      }
      for (Future<?> each : all) {
        each.get();
      }
      assertEquals(0, reader.usedBytes());
    }
  }

  private Object query(RangeReader reader, SplittableRandom random) throws Exception {
    List<Range> ranges =
        random
            .ints(12, 0, SIZE - 30_000)
            .mapToObj(offset -> Range.of(file, offset, offset % 30_000))
            .toList();
    try (RangeBatch batch =
        random.nextInt(4) == 0 ? reader.prefetch(ranges) : reader.read(ranges)) {
      int style = random.nextInt(4);
      if (style == 0) {
        batch.awaitAll();
      }
      for (int turn = style == 3 ? 9 : 0; turn < ranges.size(); turn++) {
        int index = style == 1 ? batch.next() : ranges.size() - 1 - turn;
        check(batch, index);
        batch.release(index);
      }
    }
    return null;
  }

  @Test
  void whatFitsGoesPastAnyNumberOfCallersWhoLackMemory() throws Exception {
    try (RangeReader reader = RangeReader.create(MIB);
        RangeBatch held = reader.read(spread(1, 500_000))) {
      check(held, 0);
      RangeBatch large = reader.read(spread(100, 800_000));
      List<Threads.Running<?>> blocked = new ArrayList<>();
      for (int i = 0; i < 100; i++) {
        int index = i;
        blocked.add(
            Threads.PLATFORM.start(
                () -> {
                  check(large, index);
                  large.release(index);
                  return null;
                }));
        blocked.get(i).awaitParked();
      }
      try (RangeBatch small =
          reader.read(
              List.of(
                  Range.of(file, 1, 9000),
                  Range.of(file, MIB, 9000),
                  Range.into(file, 0, ByteBuffer.allocate(MIB))))) {
        small.awaitAll(Duration.ofSeconds(30));
      }
      held.close();
      for (var each : blocked) {
        each.result().get();
      }
    }
  }

  @Test
  void aRangeThatIsKeptDoesNotKeepItsReleasedNeighbours() throws Exception {
    List<Range> adjacent =
        IntStream.range(0, 7000).mapToObj(i -> Range.of(file, i % 700 * 4096L, 4096)).toList();
    try (RangeReader reader = RangeReader.create(4 * MIB);
        RangeBatch batch = reader.read(adjacent)) {
      for (int i = 0; i < adjacent.size(); i++) {
        batch.get(i, Duration.ofSeconds(30));
        if (i % 130 != 7) {
          batch.release(i);
        }
      }
      assertEquals(54 * 4096, reader.usedBytes());
      check(batch, 137);
    }
  }

  @Test
  void gapsNeverKeepABatchFromFitting() throws Exception {
    List<Range> near =
        IntStream.range(0, 100).mapToObj(i -> Range.of(file, i * 20_000L, 3000)).toList();
    try (RangeReader reader = RangeReader.create(100 * (3000 + 8192));
        RangeBatch batch = reader.read(near)) {
      batch.awaitAll();
      check(batch, 99);
    }
  }

  @Test
  void anActionGetsEachRangeOnceThoughOneBlocksAndOneThrows() throws Exception {
    List<Range> ranges = spread(300, 5000);
    CountDownLatch others = new CountDownLatch(ranges.size() - 1);
    AtomicInteger calls = new AtomicInteger();
    try (RangeReader reader = RangeReader.create(100_000);
        RangeBatch batch = reader.read(ranges)) {
      Future<Void> done =
          batch.onEach(
              index -> {
                int call = calls.incrementAndGet();
                assertDoesNotThrow(() -> check(batch, index));
                batch.release(index);
                if (call == 1) {
                  assertDoesNotThrow(() -> others.await());
                  throw new ArithmeticException();
                }
                others.countDown();
              });
      failsWith(ArithmeticException.class, done);
      assertEquals(ranges.size(), calls.get());
    }
  }

  @Test
  void closingEndsActionsThatWaitForMemory() throws Exception {
    AtomicInteger calls = new AtomicInteger();
    try (RangeReader reader = RangeReader.create(100_000)) {
      RangeBatch batch = reader.read(spread(300, 5000));
      Future<Void> done = batch.onEach(held -> calls.incrementAndGet());
      eventually("ranges land", () -> calls.get() >= 5);
      assertFalse(done.isDone());
      batch.close();
      done.get();
    }
  }

  @Test
  void smallCachedRangesHaveLandedWhenTheReadReturns() throws Exception {
    Files.readAllBytes(path);
    try (RangeReader reader = RangeReader.create(MIB);
        RingFile cached = RingFile.open(path);
        RangeBatch batch =
            reader.read(
                List.of(
                    Range.of(cached, 7, 3000),
                    Range.into(cached, SIZE - 99, ByteBuffer.allocate(99))))) {
      batch.awaitAll(Duration.ZERO);
      check(batch, 0);
      assertEquals(ByteBuffer.wrap(CONTENTS, SIZE - 99, 99), batch.get(1).flip());
    }
  }
}
