package dev.ringbridge.lucene;

import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Checks.refused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.BufferPool;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.PageCache;
import dev.ringbridge.support.Proc;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.ProviderMismatchException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.lucene.store.AlreadyClosedException;
import org.apache.lucene.store.DataAccessHint;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.FSDirectory;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexInput;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.store.MergeInfo;
import org.apache.lucene.store.NIOFSDirectory;
import org.apache.lucene.store.RandomAccessInput;
import org.apache.lucene.util.IOSupplier;
import org.apache.lucene.util.IOUtils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class InputTest {
  private static final int LENGTH = 3_000_017;
  private static final byte[] BYTES = Data.bytes(LENGTH);

  @TempDir Path path;
  private Path file;

  @BeforeEach
  void writeAColdFile() throws IOException {
    file = Files.write(path.resolve("data"), BYTES);
    PageCache.evict(file);
  }

  private Directory directory(int cacheBytes) throws IOException {
    return RingDirectory.builder(new MMapDirectory(path))
        .files((name, context) -> true)
        .cacheBytes(cacheBytes)
        .build();
  }

  private static void check(IndexInput input, int offset, int length) throws IOException {
    byte[] bytes = new byte[length];
    input.seek(offset);
    input.readBytes(bytes, 0, length);
    assertArrayEquals(Arrays.copyOfRange(BYTES, offset, offset + length), bytes);
  }

  /** Seeks, prefetches and reads a random slice, and compares with the bytes in memory. */
  private static Object wander(IndexInput whole, long seed) throws IOException {
    SplittableRandom random = new SplittableRandom(seed);
    int start = random.nextInt(100_000);
    int length = LENGTH - start - random.nextInt(100_000);
    IndexInput input = whole.slice("part", start, length);
    ByteBuffer model = ByteBuffer.wrap(BYTES).slice(start, length).order(ByteOrder.LITTLE_ENDIAN);
    for (int step = 0; step < 3000; step++) {
      int count = random.nextInt(1 << random.nextInt(1, 15));
      if (model.remaining() < 8 * count + 20_000 || random.nextInt(8) == 0) {
        input.seek(model.position(random.nextInt(length - 200_000)).position());
      }
      int near = Math.max(0, model.position() + random.nextInt(-9000, 9000));
      switch (random.nextInt(8)) {
        case 0, 1 -> input.prefetch(near, count);
        case 2 ->
            assertEquals(
                List.of(model.get(), model.getShort(), model.getInt(), model.getLong()),
                List.of(input.readByte(), input.readShort(), input.readInt(), input.readLong()));
        case 3 -> assertEquals(model.getLong(near), ((RandomAccessInput) input).readLong(near));
        case 4 -> input = input.clone();
        case 5 -> {
          long[] longs = new long[count + 1];
          input.readLongs(longs, 1, count);
          for (int i = 1; i <= count; i++) {
            assertEquals(model.getLong(), longs[i]);
          }
        }
        default -> {
          byte[] bytes = new byte[count];
          input.readBytes(bytes, 0, count);
          assertEquals(model.slice().limit(count), ByteBuffer.wrap(bytes));
          model.position(model.position() + count);
        }
      }
      assertEquals(model.position(), input.getFilePointer());
    }
    return input;
  }

  @ParameterizedTest
  @ValueSource(ints = {64 << 10, 200_001, 8 << 20})
  void threadsThatEvictEachOthersPagesReadTheRightBytesAndCacheNone(int cacheBytes)
      throws Exception {
    try (Directory directory = directory(cacheBytes);
        IndexInput input = directory.openInput("data", IOContext.DEFAULT)) {
      for (var thread :
          IntStream.range(0, 6)
              .mapToObj(seed -> inBackground(() -> wander(input, seed)))
              .toList()) {
        thread.get();
      }
    }
    assertEquals(0, PageCache.cachedPages(file));
  }

  @Test
  void aPrefetchReadsAtOnceAndACloneThenNeedsNoDevice() throws Exception {
    try (Directory directory = directory(8 << 20);
        IndexInput input = directory.openInput("data", IOContext.DEFAULT)) {
      long before = Proc.deviceReadBytes();
      for (int i = 0; i < 50; i++) {
        input.prefetch(i * 50_000L, 3072);
      }
      eventually("the reads start", () -> Proc.deviceReadBytes() - before >= 50 * 4096);
      check(input.clone(), 49 * 50_000, 3072);
      eventually("the reads end", () -> Proc.engine("InFlight") + Proc.engine("Waiting") == 0);
      // Only the cache has the bytes now.
      Files.write(file, new byte[0]);
      for (int i = 0; i < 50; i++) {
        check(input.clone(), i * 50_000, 3072);
      }
      refused(EOFException.class, () -> check(input, 25_000, 1), "has shrunk");
    }
  }

  @Test
  void theCacheTakesItsMemoryOnceAndGivesItBackWhileInputsGoOn() throws Exception {
    BufferPool.create(1, 1).close();
    long before = Proc.poolMemory("Used");
    Directory directory = directory(1 << 20);
    try (IndexInput input = directory.openInput("data", IOContext.DEFAULT)) {
      assertEquals(before, Proc.poolMemory("Used"));
      for (int i = 0; i < 10_000; i++) {
        input.clone().prefetch(i * 293L, 50_000);
      }
      assertTrue(Proc.poolMemory("Used") - before <= 2 << 20);
      directory.close();
      input.prefetch(0, LENGTH);
      check(input, 0, LENGTH);
    }
    eventually("the memory is back", () -> Proc.poolMemory("Used") <= before);
  }

  @Test
  void anInterruptIsKeptAndClosesNothing() throws IOException {
    try (Directory directory = directory(8 << 20);
        IndexInput input = directory.openInput("data", IOContext.DEFAULT)) {
      Thread.currentThread().interrupt();
      try {
        check(input.clone(), 0, LENGTH);
      } finally {
        assertTrue(Thread.interrupted());
      }
      check(input, 5, 5000);
    }
  }

  @Test
  void onlyTheOriginalClosesTheFileAndThenItsClonesFail() throws IOException {
    try (Directory directory = directory(8 << 20)) {
      IndexInput input = directory.openInput("data", IOContext.DEFAULT);
      IndexInput clone = input.clone();
      clone.close();
      input.slice("part", 1, 1).close();
      check(input, 0, 1);
      clone.prefetch(0, LENGTH);
      input.close();
      assertFalse(Proc.hasOpen(file));
      assertThrows(AlreadyClosedException.class, clone::readByte);
      assertThrows(AlreadyClosedException.class, input::readByte);
    }
  }

  @Test
  void badOptionsAndForeignFileSystemsAreRefused() throws IOException {
    try (FSDirectory local = new NIOFSDirectory(path);
        FileSystem zip =
            FileSystems.newFileSystem(path.resolve("a.zip"), Map.of("create", "true"));
        FSDirectory zipped = new NIOFSDirectory(zip.getPath("/"))) {
      refused(
          IllegalArgumentException.class,
          () -> RingDirectory.builder(local).cacheBytes(1),
          "64 KiB");
      refused(
          IllegalArgumentException.class,
          () -> RingDirectory.builder(local).directMerges(-1),
          "negative");
      refused(
          ProviderMismatchException.class, () -> RingDirectory.wrap(zipped), "default file system");
    }
  }

  @Test
  void aLongReadAtRandomTakesNoMoreThanItsOwnPages() throws IOException {
    try (Directory directory = directory(8 << 20);
        IndexInput input = directory.openInput("data", IOContext.DEFAULT)) {
      check(input, LENGTH - 100_000, 100_000);
      long bytes =
          deviceBytesOf(
              () -> {
                for (int i = 4; i >= 0; i--) {
                  check(input, i * 500_000 + 7, 100_000);
                }
                return null;
              });
      assertTrue(bytes < 5 * 120_000, bytes + " bytes");
    }
  }

  @Test
  void streamsThatCrowdTheCacheLearnToReadLessAhead() throws IOException {
    int streams = 12;
    for (int i = 0; i < streams; i++) {
      Files.createLink(path.resolve("link" + i), file);
    }
    try (Directory directory = directory(2 << 20)) {
      List<IndexInput> inputs = new ArrayList<>();
      for (int i = 0; i < streams; i++) {
        inputs.add(directory.openInput("link" + i, IOContext.DEFAULT));
      }
      long bytes =
          deviceBytesOf(
              () -> {
                for (int offset = 0; offset + 10_000 < LENGTH; offset += 10_000) {
                  for (IndexInput input : inputs) {
                    check(input, offset, 10_000);
                  }
                }
                return null;
              });
      IOUtils.close(inputs);
      assertTrue(bytes < 1.5 * streams * LENGTH, bytes + " bytes");
    }
  }

  private static long deviceBytesOf(IOSupplier<?> reads) throws IOException {
    long before = Proc.deviceReadBytes();
    reads.get();
    return Proc.deviceReadBytes() - before;
  }

  @Test
  void aPartOfACompoundFileThatHasBeenDeletedIsStillRead() throws IOException {
    Path compound = Files.move(file, path.resolve("a.cfs"));
    try (Directory directory =
            RingDirectory.builder(new MMapDirectory(path))
                .files((name, context) -> name.equals("part"))
                .build();
        IndexInput input = directory.openInput("a.cfs", IOContext.DEFAULT)) {
      Files.delete(compound);
      check(input.slice("part", 0, LENGTH, IOContext.DEFAULT), 5, 5000);
    }
  }

  @Test
  void aMergeReadsDirectlyOnlyWhatSearchesWillNotInherit() throws IOException {
    IOContext merge = IOContext.merge(new MergeInfo(1, LENGTH, false, 1));
    try (Directory directory =
            RingDirectory.builder(new MMapDirectory(path)).directMerges(0).build();
        IndexInput shared = directory.openInput("data", merge);
        IndexInput own = directory.openInput("data", merge.withHints(DataAccessHint.SEQUENTIAL))) {
      assertFalse(shared instanceof RingIndexInput);
      assertInstanceOf(RingIndexInput.class, own);
    }
  }
}
