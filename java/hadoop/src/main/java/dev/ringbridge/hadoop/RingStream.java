package dev.ringbridge.hadoop;

import dev.ringbridge.channel.Range;
import dev.ringbridge.channel.RangeBatch;
import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.nio.file.FileSystemException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.apache.hadoop.fs.BufferedFSInputStream;
import org.apache.hadoop.fs.FSExceptionMessages;
import org.apache.hadoop.fs.FSInputStream;
import org.apache.hadoop.fs.FileRange;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.HasFileDescriptor;
import org.apache.hadoop.fs.StreamCapabilities;
import org.apache.hadoop.fs.VectoredReadUtils;
import org.apache.hadoop.fs.statistics.IOStatistics;
import org.apache.hadoop.fs.statistics.IOStatisticsSource;
import org.apache.hadoop.fs.statistics.StreamStatisticNames;
import org.apache.hadoop.fs.statistics.impl.IOStatisticsStore;
import org.jspecify.annotations.Nullable;

/**
 * Hadoop's own stream, but for vectored reads and long positioned reads of cold bytes. Any threads
 * may make positioned and vectored reads.
 */
final class RingStream extends FSInputStream
    implements HasFileDescriptor, IOStatisticsSource, StreamCapabilities {
  /** A shorter positioned read gains more from the kernel's read-ahead than from direct I/O. */
  private static final int MIN_DIRECT_BYTES = 1 << 20;

  private static final AtomicBoolean WARNED_OF_NO_LIBRARY = new AtomicBoolean();

  private final BufferedFSInputStream stock;
  private final File name;
  private final FileSystem.Statistics statistics;
  private final ReentrantLock lock = new ReentrantLock();
  private final Set<ColdRead> running = ConcurrentHashMap.newKeySet();

  /** The same file, opened on first need. */
  private @Nullable Reopened reopened;

  private boolean cannotReopen;
  private boolean closed;

  RingStream(BufferedFSInputStream stock, File name, FileSystem.Statistics statistics) {
    this.stock = stock;
    this.name = name;
    this.statistics = statistics;
  }

  @Override
  public void readVectored(List<? extends FileRange> ranges, IntFunction<ByteBuffer> allocate)
      throws IOException {
    readVectored(ranges, allocate, buffer -> {});
  }

  @Override
  public void readVectored(
      List<? extends FileRange> ranges,
      IntFunction<ByteBuffer> allocate,
      Consumer<ByteBuffer> release)
      throws IOException {
    Objects.requireNonNull(release, "release");
    for (FileRange range : ranges) {
      VectoredReadUtils.validateRangeRequest(range);
    }
    List<FileRange> cold = new ArrayList<>();
    List<FileRange> warm = new ArrayList<>();
    lock.lock();
    try {
      Reopened file = reopen();
      if (file == null) {
        stock.readVectored(ranges, allocate, release);
        return;
      }
      for (FileRange range : ranges) {
        Optional<Boolean> cached = file.isCached(range.getOffset(), range.getLength());
        if (cached.orElse(false)) {
          warm.add(range);
        } else if (goesDirect(cached, range.getOffset(), range.getLength())) {
          cold.add(range);
        } else {
          // Hadoop's stream would open the name again, which may be another file's by now.
          range.setData(file.start(range, allocate, release));
        }
      }
      if (!cold.isEmpty()) {
        ColdRead.start(file.direct(), cold, allocate, release, running);
      }
      file.copyAll(warm, allocate, release);
      count(Reopened.bytesOf(ranges));
    } finally {
      lock.unlock();
    }
  }

  @Override
  public int read(long position, byte[] bytes, int offset, int length) throws IOException {
    if (length >= MIN_DIRECT_BYTES) {
      validatePositionedReadArgs(position, bytes, offset, length);
      RangeBatch batch = startIfCold(position, ByteBuffer.wrap(bytes, offset, length));
      if (batch != null) {
        try (batch) {
          batch.get(0);
          count(length);
          return length;
        } catch (InterruptedException e) {
          Thread.currentThread().interrupt();
          throw new InterruptedIOException("interrupted while reading " + name);
        }
      }
    }
    return stock.read(position, bytes, offset, length);
  }

  private @Nullable RangeBatch startIfCold(long position, ByteBuffer buffer) throws IOException {
    int length = buffer.remaining();
    lock.lock();
    try {
      Reopened file = reopen();
      // A positioned read that passes the end of the file is short, where a range would fail.
      boolean cold =
          file != null
              && goesDirect(file.isCached(position, length), position, length)
              && length <= file.direct().size() - position;
      return cold
          ? Objects.requireNonNull(ColdRead.READER)
              .read(List.of(Range.into(Objects.requireNonNull(file).direct(), position, buffer)))
          : null;
    } finally {
      lock.unlock();
    }
  }

  private boolean goesDirect(Optional<Boolean> cached, long offset, int length) {
    return !cached.orElse(true) && ColdRead.READER != null && Misses.isFirst(name, offset, length);
  }

  private @Nullable Reopened reopen() throws IOException {
    if (closed) {
      throw new IOException(name + ": " + FSExceptionMessages.STREAM_IS_CLOSED);
    }
    if (reopened == null && !cannotReopen) {
      try {
        reopened = new Reopened(stock.getFileDescriptor(), name.toPath());
      } catch (FileSystemException e) {
        // It is a pipe, say, or its permissions have changed. The stream that is open can still
        // read it.
        cannotReopen = true;
      } catch (LinkageError e) {
        cannotReopen = true;
        if (!WARNED_OF_NO_LIBRARY.getAndSet(true)) {
          System.getLogger("dev.ringbridge")
              .log(Level.WARNING, "Hadoop reads with its own code, as ringbridge cannot load", e);
        }
      }
    }
    return reopened;
  }

  private void count(long bytes) {
    statistics.incrementBytesRead(bytes);
    if (getIOStatistics() instanceof IOStatisticsStore store) {
      store.incrementCounter(StreamStatisticNames.STREAM_READ_BYTES, bytes);
    }
  }

  /** Fails the ranges that have yet to arrive. No buffer of theirs is touched afterwards. */
  @Override
  public void close() throws IOException {
    Reopened file;
    lock.lock();
    try {
      closed = true;
      file = reopened;
    } finally {
      lock.unlock();
    }
    try (stock;
        file) {
      running.forEach(ColdRead::stop);
    }
  }

  @Override
  public int read() throws IOException {
    return stock.read();
  }

  @Override
  public int read(byte[] bytes, int offset, int length) throws IOException {
    return stock.read(bytes, offset, length);
  }

  @Override
  public long skip(long count) throws IOException {
    return stock.skip(count);
  }

  @Override
  public int available() throws IOException {
    return stock.available();
  }

  @Override
  public void seek(long position) throws IOException {
    stock.seek(position);
  }

  @Override
  public long getPos() throws IOException {
    return stock.getPos();
  }

  @Override
  public boolean seekToNewSource(long position) throws IOException {
    return stock.seekToNewSource(position);
  }

  @Override
  public void reset() throws IOException {
    stock.reset();
  }

  @Override
  public FileDescriptor getFileDescriptor() throws IOException {
    return stock.getFileDescriptor();
  }

  @Override
  public boolean markSupported() {
    return stock.markSupported();
  }

  @Override
  public void mark(int limit) {
    stock.mark(limit);
  }

  @Override
  public boolean hasCapability(String capability) {
    return stock.hasCapability(capability);
  }

  @Override
  public IOStatistics getIOStatistics() {
    return stock.getIOStatistics();
  }

  @Override
  public String toString() {
    return "RingStream[" + name + "]";
  }
}
