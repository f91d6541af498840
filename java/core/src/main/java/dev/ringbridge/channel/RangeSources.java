package dev.ringbridge.channel;

import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Log;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** What one batch keeps open and valid: its files, and its ranges' own buffers. */
final class RangeSources {
  /** One file, for reads in the foreground and for those in the background. */
  private record Source(NativeFile demand, NativeFile prefetch, long block, long size) {}

  final List<Range> ranges;

  private final List<Source> sources = new ArrayList<>();
  private final List<NativeFile> opened = new ArrayList<>();
  private final Engine demandEngine;
  private final Engine prefetchEngine;

  // By range.
  private final int[] sourceOf;
  private final AtomicReferenceArray<@Nullable Loan> loans;

  RangeSources(List<Range> ranges, boolean prefetch) throws IOException {
    this.ranges = ranges;
    demandEngine = Engines.get().pick(false);
    prefetchEngine = prefetch ? Engines.get().pick(true) : demandEngine;
    sourceOf = new int[ranges.size()];
    loans = new AtomicReferenceArray<>(ranges.size());
    try {
      Map<RingFile, Integer> numbers = new HashMap<>();
      for (int i = 0; i < sourceOf.length; i++) {
        Range range = ranges.get(i);
        Integer known = numbers.putIfAbsent(range.file(), sources.size());
        sourceOf[i] = known != null ? known : add(range.file(), prefetch);
        if (range.buffer() != null && range.length() > 0) {
          Range.check(range.buffer(), range.length());
          loans.set(i, Loan.of(range.buffer(), false));
        }
      }
    } catch (IOException | RuntimeException | Error refused) {
      close();
      throw refused;
    }
  }

  private int add(RingFile file, boolean prefetch) throws IOException {
    NativeFile demand = share(file, Set.of());
    if (!demand.readable) {
      throw new IllegalStateException(file.path() + " was opened without READ");
    }
    NativeFile background = prefetch ? share(file, Set.of(RingOption.BACKGROUND)) : demand;
    // No other thread knows the file yet, so none can close it.
    long[] source = Bridge.rangesSource(demand.handle);
    sources.add(new Source(demand, background, source[0], source[1]));
    return sources.size() - 1;
  }

  private NativeFile share(RingFile file, Set<RingOption> options) {
    NativeFile shared = ChannelFiles.share(file, options);
    opened.add(shared);
    return shared;
  }

  long[] describeFiles() {
    long[] numbers = new long[2 * sources.size()];
    for (int i = 0; i < sources.size(); i++) {
      numbers[2 * i] = sources.get(i).block;
      numbers[2 * i + 1] = sources.get(i).size;
    }
    return numbers;
  }

  long[] describeRanges() {
    long[] numbers = new long[4 * ranges.size()];
    for (int i = 0; i < ranges.size(); i++) {
      Range range = ranges.get(i);
      numbers[4 * i] = sourceOf[i];
      numbers[4 * i + 1] = range.offset();
      numbers[4 * i + 2] = range.length();
      numbers[4 * i + 3] = range.buffer() == null ? 0 : 1;
    }
    return numbers;
  }

  Engine engine(boolean background) {
    return background ? prefetchEngine : demandEngine;
  }

  NativeFile file(int source, boolean background) {
    return background ? sources.get(source).prefetch : sources.get(source).demand;
  }

  int sourceOf(int range) {
    return sourceOf[range];
  }

  /** The part of a range's own buffer that is for these bytes of its file. */
  Loan part(int range, long offset, long length) {
    return Objects.requireNonNull(loans.get(range))
        .part(offset - ranges.get(range).offset(), length);
  }

  /** Whether a range's own buffer has yet to be given back. */
  boolean isLent(int range) {
    return loans.get(range) != null;
  }

  /** Gives a range's own buffer back, if it has one, once no read can be using it. */
  void giveBack(int range, boolean filled) {
    Loan loan = isLent(range) ? loans.getAndSet(range, null) : null;
    if (loan != null) {
      loan.end(filled ? loan.length : 0);
    }
  }

  /**
   * The size that a range's file has now, or had when the batch was made if that was too little.
   */
  long sizeFor(int range) throws IOException {
    Source source = sources.get(sourceOf[range]);
    return source.size - ranges.get(range).length() < ranges.get(range).offset()
        ? source.size
        : source.demand.size();
  }

  /** Stops the reads, and waits until the kernel has let go of their memory. */
  void closeFiles() {
    for (NativeFile file : opened) {
      try {
        file.close();
      } catch (IOException e) {
        Log.get().log(Level.WARNING, "a file that a range batch kept open failed to close", e);
      }
    }
    opened.clear();
  }

  /** It follows the end of every read. */
  void close() {
    closeFiles();
    for (int range = 0; range < ranges.size(); range++) {
      giveBack(range, false);
    }
  }
}
