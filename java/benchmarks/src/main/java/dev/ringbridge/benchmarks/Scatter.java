package dev.ringbridge.benchmarks;

import com.sun.nio.file.ExtendedOpenOption;
import dev.ringbridge.RingFile;
import dev.ringbridge.channel.Range;
import dev.ringbridge.channel.RangeBatch;
import dev.ringbridge.channel.RangeReader;
import java.io.IOException;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Batches of ranges at random, unaligned offsets of a cold file, and the ways to read them. A range
 * is an operation.
 */
final class Scatter {
  private static final int PAGE = 4096;
  private static final int MAPPING_BYTES = 1 << 30;

  private final Load cold;
  private final int count;
  private final int length;
  private final long size;

  /** The offsets of the last batch. */
  final long[] offsets;

  Scatter(Load cold, int count, int length) throws IOException {
    this.cold = cold;
    this.count = count;
    this.length = length;
    size = Files.size(cold.path);
    offsets = new long[count];
  }

  /** Picks new offsets. Each is on a word that can be checked, and no range crosses a mapping. */
  void shuffle() {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    Arrays.setAll(
        offsets,
        i ->
            random.nextLong(size / MAPPING_BYTES) * MAPPING_BYTES
                + (random.nextInt(MAPPING_BYTES - length) & -8));
  }

  /** Times the reading of one new batch after another. */
  Sample repeat(long nanos, Sample.Work batch) throws Exception {
    return Sample.repeating(
            nanos,
            () -> {
              shuffle();
              batch.run();
            })
        .times(count);
  }

  /** Checks the first and the last word of a range that starts at {@code index}. */
  void check(ByteBuffer bytes, int index, long offset) throws IOException {
    int last = length - Long.BYTES;
    if (bytes.getLong(index) != DataFiles.wordAt(offset)
        || bytes.getLong(index + last) != DataFiles.wordAt(offset + last)) {
      throw new IOException("wrong bytes at offset " + offset);
    }
  }

  List<Range> ranges(RingFile file) {
    List<Range> ranges = new ArrayList<>(count);
    for (long offset : offsets) {
      ranges.add(Range.of(file, offset, length));
    }
    return ranges;
  }

  Contender ours(RingFile file, RangeReader reader) {
    return new Contender(
        "RangeReader",
        nanos ->
            repeat(
                nanos,
                () -> {
                  try (RangeBatch batch = reader.read(ranges(file))) {
                    batch.awaitAll();
                    for (int i = 0; i < count; i++) {
                      check(batch.get(i), 0, offsets[i]);
                    }
                  }
                }));
  }

  Contender oursAsTheyLand(RingFile file, RangeReader reader) {
    return new Contender(
        "RangeReader, as they land",
        nanos ->
            repeat(
                nanos,
                () -> {
                  try (RangeBatch batch = reader.read(ranges(file))) {
                    for (int i = batch.next(); i >= 0; i = batch.next()) {
                      check(batch.get(i), 0, offsets[i]);
                      batch.release(i);
                    }
                  }
                }));
  }

  Contender oursIntoHeap(RingFile file, RangeReader reader) {
    List<ByteBuffer> buffers =
        Stream.generate(() -> ByteBuffer.allocate(length)).limit(count).toList();
    return new Contender(
        "RangeReader, into heap buffers",
        nanos ->
            repeat(
                nanos,
                () -> {
                  List<Range> ranges =
                      IntStream.range(0, count)
                          .mapToObj(i -> Range.into(file, offsets[i], buffers.get(i).clear()))
                          .toList();
                  try (RangeBatch batch = reader.read(ranges)) {
                    batch.awaitAll();
                    for (int i = 0; i < count; i++) {
                      check(buffers.get(i), 0, offsets[i]);
                    }
                  }
                }));
  }

  private List<ByteBuffer> alignedBuffers() {
    int stride = (length + 2 * PAGE) & -PAGE;
    ByteBuffer all = ByteBuffer.allocateDirect(count * stride + PAGE).alignedSlice(PAGE);
    return IntStream.range(0, count).mapToObj(i -> all.slice(i * stride, stride)).toList();
  }

  /** With no threads given, it has the JDK's default pool. */
  Contender asynchronous(int threads) {
    List<ByteBuffer> buffers = alignedBuffers();
    return cold.contender(
        "AsynchronousFileChannel" + (threads == 0 ? "" : ", pool of " + threads),
        nanos -> {
          ExecutorService pool = threads == 0 ? null : Threads.platform(threads);
          try (AsynchronousFileChannel channel = Library.JDK.openAsynchronous(cold, pool)) {
            return repeat(
                nanos,
                () -> {
                  List<Future<Integer>> reads =
                      IntStream.range(0, count)
                          .mapToObj(
                              i -> channel.read(buffers.get(i).clear().limit(length), offsets[i]))
                          .toList();
                  for (int i = count - 1; i >= 0; i--) {
                    Load.checkCount(reads.get(i).get(), length);
                    check(buffers.get(i), 0, offsets[i]);
                  }
                });
          } finally {
            if (pool != null) {
              pool.shutdown();
            }
          }
        });
  }

  /** Threads that each take the next range, and for direct I/O widen it to pages. */
  Contender threads(int threads, boolean direct) {
    List<ByteBuffer> buffers = alignedBuffers();
    OpenOption way = direct ? ExtendedOpenOption.DIRECT : StandardOpenOption.READ;
    return cold.contender(
        "FileChannel, %d threads, %s".formatted(threads, direct ? "direct" : "cached"),
        nanos -> {
          ExecutorService pool = Threads.platform(threads);
          try (FileChannel channel = FileChannel.open(cold.path, way)) {
            AtomicInteger next = new AtomicInteger();
            Callable<Long> worker =
                () -> {
                  for (int i = next.getAndIncrement(); i < count; i = next.getAndIncrement()) {
                    int skip = direct ? (int) (offsets[i] % PAGE) : 0;
                    ByteBuffer buffer =
                        buffers
                            .get(i)
                            .clear()
                            .limit(direct ? (skip + length + PAGE - 1) & -PAGE : length);
                    channel.read(buffer, offsets[i] - skip);
                    check(buffer, skip, offsets[i]);
                  }
                  return 0L;
                };
            return repeat(
                nanos,
                () -> {
                  next.set(0);
                  Threads.sum(pool.invokeAll(Collections.nCopies(threads, worker)));
                });
          } finally {
            pool.shutdown();
          }
        });
  }

  /** {@code MADV_WILLNEED} for every range first, and then a look at each. */
  Contender mapped() throws ReflectiveOperationException {
    Method willNeed =
        Class.forName("java.nio.MappedMemoryUtils")
            .getDeclaredMethod("load0", long.class, long.class);
    Field address = Buffer.class.getDeclaredField("address");
    AccessibleObject.setAccessible(new AccessibleObject[] {willNeed, address}, true);
    return cold.contender(
        "mmap with MADV_WILLNEED",
        nanos -> {
          MappedByteBuffer[] mappings = new MappedByteBuffer[(int) (size / MAPPING_BYTES)];
          long[] addresses = new long[mappings.length];
          try (FileChannel channel = FileChannel.open(cold.path)) {
            for (int i = 0; i < mappings.length; i++) {
              mappings[i] =
                  channel.map(
                      FileChannel.MapMode.READ_ONLY, (long) i * MAPPING_BYTES, MAPPING_BYTES);
              addresses[i] = address.getLong(mappings[i]);
            }
          }
          Sample sample =
              repeat(
                  nanos,
                  () -> {
                    for (long offset : offsets) {
                      long start =
                          addresses[(int) (offset / MAPPING_BYTES)] + offset % MAPPING_BYTES;
                      willNeed.invoke(null, start & -PAGE, start % PAGE + length);
                    }
                    for (long offset : offsets) {
                      check(
                          mappings[(int) (offset / MAPPING_BYTES)],
                          (int) (offset % MAPPING_BYTES),
                          offset);
                    }
                  });
          // Pages that are mapped cannot be evicted.
          for (MappedByteBuffer mapping : mappings) {
            Mappings.unmap(mapping);
          }
          return sample;
        });
  }

  /** How many ranges of the last batch start on a page that is cached. */
  long cachedRanges() throws IOException {
    long cached = 0;
    try (FileChannel channel = FileChannel.open(cold.path)) {
      for (long offset : offsets) {
        cached += channel.map(FileChannel.MapMode.READ_ONLY, offset, 1).isLoaded() ? 1 : 0;
      }
    }
    return cached;
  }
}
