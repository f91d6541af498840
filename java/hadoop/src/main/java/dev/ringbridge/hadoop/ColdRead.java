package dev.ringbridge.hadoop;

import dev.ringbridge.RingFile;
import dev.ringbridge.channel.Range;
import dev.ringbridge.channel.RangeBatch;
import dev.ringbridge.channel.RangeReader;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileRange;
import org.jspecify.annotations.Nullable;

/** The cold ranges of one vectored read, whose futures it completes as they land. */
final class ColdRead {
  /** For all streams, unless the budget has no room. It takes no memory until it is used. */
  static final @Nullable RangeReader READER = createReader();

  /** A longer range is read into its own buffer, in parts. */
  private static final int MAX_POOLED_BYTES = 2 << 20;

  private final RangeBatch batch;
  private final ByteBuffer[] buffers;
  private final List<CompletableFuture<ByteBuffer>> results = new ArrayList<>();
  private final Consumer<ByteBuffer> release;

  /** Held while a buffer is being filled. It guards what follows. */
  private final ReentrantLock filling = new ReentrantLock();

  /** The ranges whose outcome is settled. */
  private final BitSet taken = new BitSet();

  private int landed;

  private ColdRead(RangeBatch batch, ByteBuffer[] buffers, Consumer<ByteBuffer> release) {
    this.batch = batch;
    this.buffers = buffers;
    this.release = release;
  }

  private static @Nullable RangeReader createReader() {
    try {
      return RangeReader.create(32 << 20);
    } catch (OutOfMemoryError e) {
      System.getLogger("dev.ringbridge")
          .log(Level.WARNING, "Hadoop reads through the page cache alone: " + e.getMessage());
      return null;
    }
  }

  /** Starts a read, which is in {@code running} until it has ended. Only this thread allocates. */
  static void start(
      RingFile file,
      List<FileRange> wanted,
      IntFunction<ByteBuffer> allocate,
      Consumer<ByteBuffer> release,
      Set<ColdRead> running)
      throws IOException {
    ByteBuffer[] buffers = new ByteBuffer[wanted.size()];
    RangeBatch batch = null;
    try {
      List<Range> ranges = new ArrayList<>(buffers.length);
      for (FileRange range : wanted) {
        if (range.getLength() > MAX_POOLED_BYTES) {
          buffers[ranges.size()] = bufferFor(range, allocate);
        }
        ranges.add(new Range(file, range.getOffset(), range.getLength(), buffers[ranges.size()]));
      }
      batch = Objects.requireNonNull(READER).read(ranges);
      // The device works while the other buffers are allocated.
      ColdRead read = new ColdRead(batch, buffers, release);
      for (int i = 0; i < buffers.length; i++) {
        buffers[i] = buffers[i] != null ? buffers[i] : bufferFor(wanted.get(i), allocate);
        read.results.add(new CompletableFuture<>());
        wanted.get(i).setData(read.results.get(i));
      }
      running.add(read);
      var unused = batch.onEach(read::land).whenComplete((none, failure) -> running.remove(read));
    } catch (IOException | RuntimeException | Error e) {
      if (batch != null) {
        batch.close();
      }
      Stream.of(buffers).filter(Objects::nonNull).forEach(release);
      wanted.forEach(range -> range.setData(CompletableFuture.failedFuture(e)));
      throw e;
    }
  }

  /** A pool may give a longer buffer than it is asked for. */
  static ByteBuffer bufferFor(FileRange range, IntFunction<ByteBuffer> allocate) {
    return allocate.apply(range.getLength()).clear().limit(range.getLength());
  }

  private void land(int index) {
    Throwable failure = null;
    filling.lock();
    try {
      if (taken.get(index)) {
        return;
      }
      taken.set(index);
      try {
        ByteBuffer bytes = batch.get(index);
        if (batch.ranges().get(index).buffer() == null) {
          buffers[index].put(bytes);
        }
      } catch (IOException | InterruptedException | RuntimeException | Error e) {
        failure = e;
      }
      batch.release(index);
      // Before the last future completes, so that closing the stream then closes the file.
      if (++landed == buffers.length) {
        batch.close();
      }
    } finally {
      filling.unlock();
    }
    end(index, failure);
  }

  private void end(int index, @Nullable Throwable failure) {
    if (failure == null) {
      results.get(index).complete(buffers[index].flip());
    } else {
      fail(results.get(index), failure, buffers[index], release);
    }
  }

  /** Gives a range's buffer back, and then fails it. */
  static void fail(
      CompletableFuture<?> result,
      Throwable failure,
      ByteBuffer buffer,
      Consumer<ByteBuffer> release) {
    try {
      release.accept(buffer);
    } catch (RuntimeException e) {
      failure.addSuppressed(e);
    }
    result.completeExceptionally(failure);
  }

  /** Fails the ranges that have yet to land. Nothing writes to a buffer afterwards. */
  void stop() {
    BitSet left = new BitSet();
    filling.lock();
    try {
      batch.close();
      left.set(0, buffers.length);
      left.andNot(taken);
      taken.or(left);
    } finally {
      filling.unlock();
    }
    left.stream().forEach(index -> end(index, new AsynchronousCloseException()));
  }
}
