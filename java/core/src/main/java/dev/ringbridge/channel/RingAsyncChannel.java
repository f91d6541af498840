package dev.ringbridge.channel;

import dev.ringbridge.BufferPool;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.internal.Arguments;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.CompletionHandler;
import java.nio.channels.FileLock;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * An {@link AsynchronousFileChannel} that any threads may share, and that needs no thread for each
 * request in flight.
 *
 * <p>It keeps the JDK's contract, and goes beyond it:
 *
 * <ul>
 *   <li>A cached read is done on the calling thread, before the call returns.
 *   <li>With direct I/O, any offset, length and buffer works. Aligned requests go without a copy.
 *   <li>{@link #readAsync}, {@link #writeAsync} and {@link #forceAsync} give a {@link
 *       CompletableFuture}.
 *   <li>Cancelling never closes the channel.
 *   <li>After a failed force, every write and force fails, since Linux may have dropped what was
 *       written before it.
 * </ul>
 *
 * <p>Handlers run on the executor that the channel was given, or else on threads of the library's.
 * They may block.
 *
 * <p>A buffer that is confined to one thread is refused with {@link IllegalArgumentException}. A
 * shared Arena cannot be closed while a call has its buffer.
 */
public final class RingAsyncChannel extends AsynchronousFileChannel {
  private final ChannelFile file;
  private final @Nullable ExecutorService executor;
  private final ReentrantLock closing = new ReentrantLock();
  private final AsynchronousLocks locks;
  private volatile boolean closed;

  private RingAsyncChannel(ChannelFile file, @Nullable ExecutorService executor) {
    this.file = file;
    this.executor = executor;
    locks = new AsynchronousLocks(this, file);
  }

  /**
   * Opens a file, as {@link AsynchronousFileChannel#open(Path, OpenOption...)} does. It also takes
   * every {@link RingOption}.
   *
   * @throws dev.ringbridge.DirectIoUnsupportedException if {@link RingOption#DIRECT} cannot be had
   * @throws java.nio.file.ProviderMismatchException if the path is not of the default file system
   */
  public static RingAsyncChannel open(Path path, OpenOption... options) throws IOException {
    return open(path, Set.copyOf(Arrays.asList(options)), null);
  }

  /**
   * Opens a file as {@link #open(Path, OpenOption...)} does, with attributes in case it is created.
   *
   * @param executor runs handlers and dependent actions, but no I/O. Should it refuse one, a thread
   *     of the library's runs it. Once it is shut down, new calls are refused.
   */
  public static RingAsyncChannel open(
      Path path,
      Set<? extends OpenOption> options,
      @Nullable ExecutorService executor,
      FileAttribute<?>... attributes)
      throws IOException {
    if (options.contains(StandardOpenOption.APPEND)) {
      throw new UnsupportedOperationException(
          "an asynchronous channel has no APPEND, since each write names its offset");
    }
    return new RingAsyncChannel(ChannelFiles.open(path, options, attributes), executor);
  }

  /**
   * Opens a channel on a file that is open already. Each can be closed without the other, and the
   * descriptor is closed with the last.
   *
   * @param options {@link RingOption#BACKGROUND}, or none
   * @throws IllegalStateException if the file is closed
   */
  public static RingAsyncChannel open(RingFile file, RingOption... options) {
    return open(file, Set.copyOf(Arrays.asList(options)), null);
  }

  /**
   * Opens a channel as {@link #open(RingFile, RingOption...)} does, with an executor for its
   * handlers.
   */
  public static RingAsyncChannel open(
      RingFile file, Set<RingOption> options, @Nullable ExecutorService executor) {
    return new RingAsyncChannel(ChannelFiles.share(file, options), executor);
  }

  /** Returns whether the channel bypasses the page cache. */
  public boolean isDirect() {
    return file.isDirect();
  }

  @Override
  public Future<Integer> read(ByteBuffer dst, long position) {
    return new PlainFuture<>(transfer(false, dst, position, Outcome.Kind.WAKES));
  }

  @Override
  public <A> void read(
      ByteBuffer dst, long position, A attachment, CompletionHandler<Integer, ? super A> handler) {
    transfer(false, dst, position, handledBy(handler, attachment));
  }

  /** Reads as {@link #read(ByteBuffer, long)} does. */
  public IoFuture<Integer> readAsync(ByteBuffer dst, long position) {
    return transfer(false, dst, position, Outcome.Kind.COMPLETES);
  }

  /**
   * Reads up to {@code length} bytes into a buffer from {@code pool}, for a caller that may be
   * cancelled and then wants nothing to clean up.
   *
   * <p>The future gives the buffer, whose remaining bytes are those read: none at the end of the
   * file. It is then the caller's to release. If the future ends in any other way, the buffer goes
   * back to the pool by itself, once the kernel has let go of it.
   *
   * @throws IllegalArgumentException if the pool's buffers are smaller than {@code length}
   * @throws IllegalStateException if the pool has no free buffer
   */
  public IoFuture<ByteBuffer> readAsync(BufferPool pool, int length, long position) {
    if (length < 0 || length > pool.bufferSize()) {
      throw new IllegalArgumentException(
          "length %d is not between 0 and the pool's buffer size, %d"
              .formatted(length, pool.bufferSize()));
    }
    IoFuture<ByteBuffer> future = new IoFuture<>();
    ByteBuffer buffer = pool.acquire().limit(length);
    Outcome.Receiver<Integer> receiver =
        (count, failure) -> future.settle(buffer.flip(), failure, pool::release);
    try {
      return future.backedBy(
          transfer(
              false, buffer, position, new Outcome<>(Outcome.Kind.COMPLETES, executor, receiver)));
    } catch (RuntimeException refused) {
      pool.release(buffer);
      throw refused;
    }
  }

  @Override
  public Future<Integer> write(ByteBuffer src, long position) {
    return new PlainFuture<>(transfer(true, src, position, Outcome.Kind.WAKES));
  }

  @Override
  public <A> void write(
      ByteBuffer src, long position, A attachment, CompletionHandler<Integer, ? super A> handler) {
    transfer(true, src, position, handledBy(handler, attachment));
  }

  /** Writes as {@link #write(ByteBuffer, long)} does. */
  public IoFuture<Integer> writeAsync(ByteBuffer src, long position) {
    return transfer(true, src, position, Outcome.Kind.COMPLETES);
  }

  private IoFuture<Integer> transfer(
      boolean write, ByteBuffer buffer, long position, Outcome.Kind kind) {
    IoFuture<Integer> future = new IoFuture<>();
    return future.backedBy(
        transfer(write, buffer, position, new Outcome<>(kind, executor, future::settle)));
  }

  private ChannelFile.@Nullable Pending transfer(
      boolean write, ByteBuffer buffer, long position, Outcome<Integer> outcome) {
    Arguments.notNegative("position", position);
    file.checkAccess(write);
    if (!write) {
      ChannelFile.checkFillable(buffer);
    }
    int count;
    try {
      checkReady();
      count = buffer.hasRemaining() ? file.attempt(write, buffer, position, outcome.kind) : 0;
      if (count == ChannelFile.LATER) {
        return file.start(write, buffer, position, outcome);
      }
    } catch (IOException e) {
      outcome.endAtOnce(null, e);
      return null;
    }
    outcome.endAtOnce(count, null);
    return null;
  }

  @Override
  public void force(boolean metaData) throws IOException {
    checkOpen();
    file.force(metaData);
  }

  /** Does what {@link #force} does, for the writes that have completed by now, without waiting. */
  public IoFuture<@Nullable Void> forceAsync(boolean metaData) {
    IoFuture<@Nullable Void> future = new IoFuture<>();
    Outcome<Integer> outcome =
        new Outcome<>(
            Outcome.Kind.COMPLETES, executor, (count, failure) -> future.settle(null, failure));
    try {
      checkReady();
      return future.backedBy(file.startForce(metaData, outcome));
    } catch (IOException e) {
      outcome.endAtOnce(null, e);
      return future;
    }
  }

  @Override
  public long size() throws IOException {
    checkOpen();
    return file.size();
  }

  @Override
  public RingAsyncChannel truncate(long size) throws IOException {
    Arguments.notNegative("size", size);
    file.checkAccess(true);
    checkOpen();
    file.truncate(size);
    return this;
  }

  @Override
  public Future<FileLock> lock(long position, long size, boolean shared) {
    IoFuture<FileLock> future = new IoFuture<>();
    Outcome.Receiver<FileLock> receiver =
        (lock, failure) -> future.settle(lock, failure, AsynchronousLocks::releaseUnwanted);
    lock(position, size, shared, new Outcome<>(Outcome.Kind.WAKES, executor, receiver));
    return new PlainFuture<>(future);
  }

  @Override
  public <A> void lock(
      long position,
      long size,
      boolean shared,
      A attachment,
      CompletionHandler<FileLock, ? super A> handler) {
    lock(position, size, shared, handledBy(handler, attachment));
  }

  private void lock(long position, long size, boolean shared, Outcome<FileLock> outcome) {
    file.checkAccess(!shared);
    FileLock free;
    try {
      checkReady();
      free = locks.tryLock(position, size, shared, outcome);
    } catch (IOException e) {
      outcome.endAtOnce(null, e);
      return;
    }
    if (free != null) {
      outcome.endAtOnce(free, null);
    }
  }

  @Override
  public @Nullable FileLock tryLock(long position, long size, boolean shared) throws IOException {
    file.checkAccess(!shared);
    checkOpen();
    return locks.tryLock(position, size, shared, null);
  }

  @Override
  public boolean isOpen() {
    return !closed;
  }

  /**
   * Closes the channel. Reads that have yet to end may fail with {@link
   * AsynchronousCloseException}. It waits for every write and force that has been accepted, and
   * until the kernel has let go of every buffer.
   */
  @Override
  public void close() throws IOException {
    closing.lock();
    try {
      if (!closed) {
        closed = true;
        file.close();
      }
    } finally {
      closing.unlock();
    }
  }

  @Override
  public String toString() {
    return "RingAsyncChannel[" + file.path + "]";
  }

  private <T, A> Outcome<T> handledBy(CompletionHandler<T, ? super A> handler, A attachment) {
    Objects.requireNonNull(handler, "handler");
    return new Outcome<>(
        Outcome.Kind.HANDLES,
        executor,
        (value, failure) -> {
          if (failure == null) {
            handler.completed(value, attachment);
          } else {
            handler.failed(failure, attachment);
          }
        });
  }

  private void checkReady() throws ClosedChannelException {
    checkOpen();
    if (executor != null && Outcome.isShutDown(executor)) {
      throw new RejectedExecutionException("the executor of " + this + " has been shut down");
    }
  }

  private void checkOpen() throws ClosedChannelException {
    if (closed) {
      throw new ClosedChannelException();
    }
  }
}
