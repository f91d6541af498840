package dev.ringbridge.channel;

import dev.ringbridge.Errno;
import dev.ringbridge.internal.Bridge;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One read that a native range reader has asked for. */
final class RangeRead extends Request {
  /** How many numbers describe an action. See {@link Bridge#rangesActions}. */
  static final int NUMBERS = 8;

  /** Up to this, copying from the page cache takes less time than handing the read over. */
  private static final int MAX_COPY_BYTES = 64 << 10;

  private final RangeReader reader;
  private final long batch;
  private final long window;
  private final long length;
  private final @Nullable SlowRequestEvent event = Events.begin();

  private RangeRead(
      RangeReader reader,
      Engine engine,
      NativeFile file,
      long batch,
      long window,
      long offset,
      Loan loan) {
    super(engine, file, Bridge.WORK_READ, offset, loan);
    this.reader = reader;
    this.batch = batch;
    this.window = window;
    this.length = loan.length;
  }

  /** Starts the read that the numbers from {@code at} on describe, and returns its length. */
  static long start(RangeReader reader, long[] numbers, int at, boolean mayCopy) {
    try {
      RangeRead read = of(reader, numbers, at);
      if (!(mayCopy && read.endsFromCache())) {
        read.submit();
      }
    } catch (IOException | OutOfMemoryError e) {
      // Its batch is being closed, or the heap is full. Either way the batch must hear of its end.
      long result = e instanceof IOException ? STOPPED : -Errno.ENOMEM.code();
      Bridge.rangesReadEnded(
          reader.handle,
          numbers[at + 1],
          numbers[at + 2],
          numbers[at + 3],
          numbers[at + 4],
          numbers[at + 5] != 0,
          result);
    }
    return numbers[at + 4];
  }

  private static RangeRead of(RangeReader reader, long[] numbers, int at) {
    RangeSources sources = reader.sourcesOf(numbers[at + 1]);
    long offset = numbers[at + 3];
    long length = numbers[at + 4];
    boolean background = numbers[at + 5] != 0;
    int which = (int) numbers[at + 6];
    boolean toMemory = numbers[at] == Bridge.ACTION_TO_MEMORY;
    Loan loan = toMemory ? Loan.of(numbers[at + 7], length) : sources.part(which, offset, length);
    NativeFile file = sources.file(toMemory ? which : sources.sourceOf(which), background);
    return new RangeRead(
        reader, sources.engine(background), file, numbers[at + 1], numbers[at + 2], offset, loan);
  }

  /** Reads a few cached bytes on this thread. The reader then has more to act on. */
  private boolean endsFromCache() throws IOException {
    Loan target = Objects.requireNonNull(loan);
    // A read that misses starts the device, which background work must not do out of turn.
    if (file.isDirect()
        || file.background
        || length > MAX_COPY_BYTES
        || target.memory == Bridge.MEMORY_MAPPED) {
      return false;
    }
    long result = file.attempt(false, target, offset, Bridge.PATIENCE_NONE);
    if (result != Bridge.FOR_ENGINE) {
      report(result);
    }
    return result != Bridge.FOR_ENGINE;
  }

  @Override
  void ended(long result) {
    report(result);
    reader.act();
  }

  private void report(long result) {
    Events.end(event, file, work, offset, result);
    Bridge.rangesReadEnded(reader.handle, batch, window, offset, length, file.background, result);
  }
}
