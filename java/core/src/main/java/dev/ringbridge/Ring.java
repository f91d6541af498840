package dev.ringbridge;

import dev.ringbridge.Requests.Preparation;
import dev.ringbridge.internal.Arguments;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Log;
import dev.ringbridge.internal.NativePaths;
import dev.ringbridge.internal.Ownership;
import dev.ringbridge.internal.Settings;
import dev.ringbridge.internal.SharedRing;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * A queue of file requests and their completions, which belongs to the platform thread that first
 * uses it. Other threads may call only {@link #wakeup}, {@link #counters} and {@link #backend}, and
 * {@link #close} once the owner has ended.
 *
 * <pre>{@code
 * ring.prepRead(file, buffer, offset, userData);
 * ring.submitAndWait(1);
 * ring.drain((userData, result) -> { ... });
 * }</pre>
 *
 * <p>A request is <em>prepared</em>, <em>submitted</em>, and ends in exactly one completion, which
 * {@link #poll} or {@link #drain} <em>reaps</em>. Requests run in any order unless they are in a
 * {@link #chain}. Until a request is reaped the ring keeps its buffers valid, even if their pool is
 * closed, and their Arena cannot be closed.
 *
 * <p>Each {@code prep} method takes a {@code userData} of the caller's choice, which the completion
 * repeats, and returns a ticket for {@link #cancel} and {@link #setDeadline}. If the queue is full
 * it is submitted first. A method that throws queues nothing, and leaves the ring usable:
 *
 * <ul>
 *   <li>{@link IllegalArgumentException} for a heap buffer, a read into a read-only buffer or a
 *       negative offset, and {@link AlignmentException} for a misaligned request on a direct file.
 *   <li>{@link IllegalStateException} for the wrong thread; a closed ring, file, pool or Arena; a
 *       released buffer; a file that is not open for that access; or {@link #MAX_REQUESTS}.
 *   <li>The JDK's {@code WrongThreadException} for a buffer confined to another thread.
 * </ul>
 */
public final class Ring implements Closeable {
  /** The most requests that a ring holds from prepare to reap. */
  public static final int MAX_REQUESTS = 65_536;

  // The cleaner takes the requests over once this object is unreachable. So each method that uses
  // them ends with a reachability fence.
  private final Requests requests;
  private final Cleaner.Cleanable cleanable;

  private final Ownership ownership;
  private final boolean sharedWithLoop;
  private final RingRemote remote;
  private final InterruptibleWait wait;
  private final Backend backend;
  private final int requestFlags;
  private final Duration closeTimeout;
  private final long notifierKey = ReadyNotifier.newKey();

  static {
    SharedRing.Opener.INSTANCE.set(
        ownership -> new Ring(builder().depth(1024), ownership).new Shared());
  }

  private Ring(Builder options, @Nullable Ownership ofLoop) throws IOException {
    sharedWithLoop = ofLoop != null;
    ownership =
        ofLoop != null
            ? ofLoop
            : new Ownership("ring", "use RingFileChannel", "open a ring for each thread");
    int backendCode = options.backend == Bridge.BACKEND_AUTO ? Settings.backend() : options.backend;
    long ring = Bridge.init(options.depth, options.maxWorkers, backendCode);
    requests = new Requests(ring);
    remote = new RingRemote(ring);
    wait = new InterruptibleWait(remote);
    backend = Bridge.isPortable(ring) ? Backend.PORTABLE : Backend.IO_URING;
    requestFlags = options.forceAsync ? Bridge.REQUEST_ASYNC : 0;
    closeTimeout = options.closeTimeout;

    String cause = Bridge.fallbackCause(ring);
    cleanable = AbandonedRings.adoptWhenDropped(this, requests, notifierKey);
    Log.warnOfFallback(cause);
  }

  /** Opens a ring of the given {@linkplain Builder#depth depth}, with the default options. */
  public static Ring open(int depth) throws IOException {
    return builder().depth(depth).open();
  }

  /** Returns the default options, to change and then {@linkplain Builder#open open}. */
  public static Builder builder() {
    return new Builder();
  }

  /** Returns the driver that the ring runs on. */
  public Backend backend() {
    return backend;
  }

  /** Returns what the ring has done so far. */
  public RingCounters counters() {
    return remote.counters();
  }

  /**
   * Prepares a read of up to {@code buffer.remaining()} bytes at {@code offset} of the file.
   * Reaping it advances the buffer's position by the count.
   *
   * <p>A direct read that ends short may change all the bytes that it was offered.
   */
  public long prepRead(RingFile file, ByteBuffer buffer, long offset, long userData) {
    return transfer(false, file, buffer, offset, userData, 0);
  }

  /** As {@link #prepRead(RingFile, ByteBuffer, long, long)}, with options. */
  public long prepRead(
      RingFile file, ByteBuffer buffer, long offset, long userData, RequestOption... options) {
    return transfer(false, file, buffer, offset, userData, RequestOption.flags(options));
  }

  /**
   * Prepares a read of up to {@code length} bytes into the buffer at {@code index}, and leaves the
   * buffer's position alone.
   *
   * @throws IndexOutOfBoundsException if those bytes are not below the buffer's limit
   */
  public long prepRead(
      RingFile file, ByteBuffer buffer, int index, int length, long offset, long userData) {
    return transfer(false, file, buffer, index, length, false, offset, userData, 0);
  }

  /** As {@link #prepRead(RingFile, ByteBuffer, int, int, long, long)}, with options. */
  public long prepRead(
      RingFile file,
      ByteBuffer buffer,
      int index,
      int length,
      long offset,
      long userData,
      RequestOption... options) {
    return transfer(
        false, file, buffer, index, length, false, offset, userData, RequestOption.flags(options));
  }

  /**
   * Prepares a write of {@code buffer.remaining()} bytes at {@code offset} of the file. Reaping it
   * advances the buffer's position by the count, which may be short, as when the disk fills.
   */
  public long prepWrite(RingFile file, ByteBuffer buffer, long offset, long userData) {
    return transfer(true, file, buffer, offset, userData, 0);
  }

  /** As {@link #prepWrite(RingFile, ByteBuffer, long, long)}, with options. */
  public long prepWrite(
      RingFile file, ByteBuffer buffer, long offset, long userData, RequestOption... options) {
    return transfer(true, file, buffer, offset, userData, RequestOption.flags(options));
  }

  /**
   * Prepares a write of the buffer's {@code length} bytes at {@code index}, and leaves the buffer's
   * position alone.
   *
   * @throws IndexOutOfBoundsException if those bytes are not below the buffer's limit
   */
  public long prepWrite(
      RingFile file, ByteBuffer buffer, int index, int length, long offset, long userData) {
    return transfer(true, file, buffer, index, length, false, offset, userData, 0);
  }

  /** As {@link #prepWrite(RingFile, ByteBuffer, int, int, long, long)}, with options. */
  public long prepWrite(
      RingFile file,
      ByteBuffer buffer,
      int index,
      int length,
      long offset,
      long userData,
      RequestOption... options) {
    return transfer(
        true, file, buffer, index, length, false, offset, userData, RequestOption.flags(options));
  }

  /**
   * Prepares one read that fills what remains of each buffer in turn: at most 1,024 buffers, and
   * less than 2 GiB in all. Reaping it advances their positions.
   */
  public long prepReadv(
      RingFile file, ByteBuffer[] buffers, long offset, long userData, RequestOption... options) {
    return transfer(false, file, buffers, offset, userData, options);
  }

  /**
   * Prepares one write of what remains of each buffer in turn, within the limits of {@link
   * #prepReadv}.
   */
  public long prepWritev(
      RingFile file, ByteBuffer[] buffers, long offset, long userData, RequestOption... options) {
    return transfer(true, file, buffers, offset, userData, options);
  }

  /**
   * Prepares a sync of the file's bytes and metadata. It covers the writes that completed before
   * now, and those before it in its {@link #chain}.
   *
   * <p>Once a sync or a durable write has failed, every write and sync on this {@code RingFile}
   * fails with the same error, since the kernel may have dropped bytes. Reopen the file to go on.
   */
  public long prepFsync(RingFile file, long userData) {
    return prepare(userData, file, ring -> Bridge.prepSync(ring, file.handle, false));
  }

  /** As {@link #prepFsync}, but leaves out metadata that reading the bytes back does not need. */
  public long prepFdatasync(RingFile file, long userData) {
    return prepare(userData, file, ring -> Bridge.prepSync(ring, file.handle, true));
  }

  /** Prepares to reserve or free the space of a range, whose length must be positive. */
  public long prepFallocate(
      RingFile file, Allocation how, long offset, long length, long userData) {
    return prepare(
        userData, file, ring -> Bridge.prepAllocate(ring, file.handle, how.code, offset, length));
  }

  /** Prepares advice to the page cache about a range. A length of 0 means up to the file's end. */
  public long prepFadvise(RingFile file, Advice advice, long offset, long length, long userData) {
    return prepare(
        userData, file, ring -> Bridge.prepAdvise(ring, file.handle, advice.code, offset, length));
  }

  /**
   * Prepares to open a file, which {@link PendingFile#get} gives once the completion is reaped.
   *
   * @throws IllegalStateException if {@code file} has been given to another request
   */
  public long prepOpen(PendingFile file, long userData) {
    try {
      Requests mine = requests();
      file.claim();
      return mine.prepare(userData, file, file::prepare);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Prepares a {@link RingFile#close}. The file stays open until the request runs. */
  public long prepClose(RingFile file, long userData) {
    return prepare(userData, file, ring -> Bridge.prepClose(ring, file.handle));
  }

  /**
   * Prepares to move a file within its file system, atomically replacing any that is at {@code to}.
   */
  public long prepRename(Path from, Path to, long userData) {
    byte[] source = NativePaths.bytes(from);
    byte[] target = NativePaths.bytes(to);
    return prepare(userData, null, ring -> Bridge.prepRename(ring, source, target));
  }

  /** Prepares to delete a file, a link or an empty directory. */
  public long prepDelete(Path path, long userData) {
    byte[] bytes = NativePaths.bytes(path);
    return prepare(userData, null, ring -> Bridge.prepDelete(ring, bytes));
  }

  /**
   * Prepares a sync of a directory, which makes the creations, renames and deletions in it durable.
   */
  public long prepSyncDirectory(Path directory, long userData) {
    byte[] bytes = NativePaths.bytes(directory);
    return prepare(userData, null, ring -> Bridge.prepSyncDirectory(ring, bytes));
  }

  /** Prepares a request that does nothing. */
  public long prepNop(long userData) {
    return prepare(userData, null, Bridge::prepNop);
  }

  /**
   * Links the requests that {@code steps} prepares. Each starts once the one before it has fully
   * succeeded. After one that fails, or moves fewer bytes than it was asked to, the rest end with
   * {@link Errno#ECANCELED}.
   *
   * <pre>{@code
   * ring.chain(() -> {
   *   ring.prepWrite(log, records, offset, WRITTEN);
   *   ring.prepFdatasync(log, DURABLE);
   * });
   * }</pre>
   *
   * <p>If {@code steps} throws, none of its requests is queued. It may not submit, wait, cancel or
   * begin another chain: those throw {@link IllegalStateException}.
   */
  public void chain(Runnable steps) {
    requests().beginChain();
    try {
      steps.run();
      requests().commitChain();
    } finally {
      if (ownership.isMine()) {
        requests.abortChain();
      }
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Starts the prepared requests, which then go on while the owner computes. It never waits for
   * one, though it may serve reads from the page cache on the spot.
   *
   * <p>The owner must outlive them: io_uring may cancel the requests of a thread that ends.
   *
   * @return how many it started
   */
  public int submit() throws IOException {
    try {
      return (int) Bridge.submit(requests().ring);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Submits, and sleeps until {@code count} completions are ready to be reaped, every request has
   * finished, or {@link #wakeup} is called.
   *
   * @return how many completions are ready
   * @throws java.io.InterruptedIOException if the thread is interrupted before that many are. Its
   *     interrupt status stays set, and the ring and its requests go on.
   */
  public int submitAndWait(int count) throws IOException {
    return submitAndWait(count, Bridge.FOREVER);
  }

  /**
   * As {@link #submitAndWait(int)}, for at most {@code timeout}. It sleeps even if there are fewer
   * requests than {@code count}, so an idle loop can wait here for a {@link #wakeup}.
   */
  public int submitAndWait(int count, Duration timeout) throws IOException {
    return submitAndWait(count, Arguments.nanos(timeout));
  }

  /** Ends the owner's wait or, if it is not waiting, its next one. Any thread may call this. */
  public void wakeup() {
    remote.wake(/* byInterrupt= */ false);
  }

  /**
   * Submits, and hands {@code task} to {@code executor} once, as soon as a completion is ready. It
   * is for a ring whose owner sleeps elsewhere, such as in one of Netty's event loops.
   *
   * <p>The task typically drains the ring, which may now and then be empty, and calls this again.
   * It replaces any task that is still waiting. The task stays reachable until it runs or the ring
   * is closed.
   *
   * @param executor whose {@code execute} must not block, since one thread calls it for all rings
   */
  public void whenReady(Executor executor, Runnable task) throws IOException {
    Objects.requireNonNull(executor, "executor");
    Objects.requireNonNull(task, "task");
    try {
      ReadyNotifier.watch(requests().ring, notifierKey, () -> executor.execute(task));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Returns the oldest completion without reaping it, or null if none is ready. It never waits. */
  public @Nullable Completion peek() {
    return oldest(false);
  }

  /** Reaps the oldest completion, or returns null if none is ready. It never waits. */
  public @Nullable Completion poll() {
    return oldest(true);
  }

  /**
   * Reaps the completions that are ready now, one at a time, and passes each to {@code consumer}.
   * It never waits, and allocates nothing.
   *
   * @return how many it reaped
   */
  public int drain(CompletionConsumer consumer) throws IOException {
    return drain(consumer, Integer.MAX_VALUE);
  }

  /** As {@link #drain(CompletionConsumer)}, for at most {@code limit} completions. */
  public int drain(CompletionConsumer consumer, int limit) throws IOException {
    Objects.requireNonNull(consumer, "consumer");
    try {
      int wanted =
          Math.min(Arguments.notNegative("limit", limit), (int) Bridge.gather(requests().ring));
      int reaped = 0;
      // The consumer may close the ring, or reap from it.
      for (; reaped < wanted && ownership.isMine() && requests.peek(); reaped++) {
        long userData = requests.userData();
        consumer.accept(userData, requests.reap());
      }
      return reaped;
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Submits, and asks a request to end early with {@link Errno#ECANCELED}. One that was only
   * prepared never starts. One that the kernel or a device has may run to its end. Either way its
   * completion arrives, and only then is its buffer free.
   *
   * @return false if the request is known to have finished
   */
  public boolean cancel(long ticket) throws IOException {
    try {
      return Bridge.cancel(requests().ring, ticket);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Has a request {@linkplain #cancel cancelled} if it is unfinished after {@code timeout}. If that
   * ends it early, its result is {@link Errno#ETIMEDOUT}. The ring sees to this whenever its owner
   * waits or looks for completions.
   *
   * @return false if the request is known to have finished
   */
  public boolean setDeadline(long ticket, Duration timeout) {
    try {
      return Bridge.setDeadline(requests().ring, ticket, Arguments.nanos(timeout));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Submits what is prepared, waits for every request, reaps them, and frees the ring. Interrupts
   * do not end the wait. It may be repeated.
   *
   * @throws IOException if one of those requests failed to store something; or if none finished for
   *     the {@link Builder#closeTimeout}, in which case they keep their buffers and files until
   *     they do. Either way the ring is closed.
   * @throws IllegalStateException if the ring belongs to another thread that is still alive, or to
   *     an event loop
   */
  @Override
  public void close() throws IOException {
    if (sharedWithLoop) {
      throw new IllegalStateException("the ring is an event loop's, and closes with that");
    }
    drainAndClose();
  }

  private void drainAndClose() throws IOException {
    if (!ownership.close()) {
      return;
    }
    try {
      ReadyNotifier.forget(notifierKey);
      if (!requests.drainAndClose(Arguments.nanos(closeTimeout))) {
        throw new IOException(
            "the ring is closed, but %d requests made no progress for %s; they keep their buffers and files until they end"
                .formatted(requests.unreaped(), closeTimeout));
      }
      requests.checkNoLoss();
    } finally {
      // If the ring has not drained, this hands it to the background.
      cleanable.clean();
      Reference.reachabilityFence(this);
    }
  }

  private Requests requests() {
    if (!ownership.isMine()) {
      ownership.claim();
    }
    return requests;
  }

  private long transfer(
      boolean write, RingFile file, ByteBuffer buffer, long offset, long userData, int flags) {
    return transfer(
        write, file, buffer, buffer.position(), buffer.remaining(), true, offset, userData, flags);
  }

  private long transfer(
      boolean write,
      RingFile file,
      ByteBuffer buffer,
      int index,
      int length,
      boolean advance,
      long offset,
      long userData,
      int flags) {
    try {
      return requests()
          .prepareTransfer(
              write, file, buffer, index, length, advance, offset, userData, flags | requestFlags);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private long transfer(
      boolean write,
      RingFile file,
      ByteBuffer[] buffers,
      long offset,
      long userData,
      RequestOption[] options) {
    int flags = RequestOption.flags(options) | requestFlags;
    Objects.requireNonNull(file, "file");
    try {
      Requests mine = requests();
      BufferVector vector = new BufferVector(buffers, write);
      return mine.prepare(
          userData,
          vector,
          ring -> Bridge.prepVectored(ring, file.handle, write, vector.pairs, offset, flags));
    } finally {
      Reference.reachabilityFence(file);
      Reference.reachabilityFence(this);
    }
  }

  private long prepare(long userData, @Nullable RingFile file, Preparation preparation) {
    try {
      return requests().prepare(userData, null, preparation);
    } finally {
      Reference.reachabilityFence(file);
      Reference.reachabilityFence(this);
    }
  }

  private int submitAndWait(int count, long timeoutNanos) throws IOException {
    try {
      return wait.submitAndWait(
          requests().ring, Arguments.notNegative("count", count), timeoutNanos);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private @Nullable Completion oldest(boolean reap) {
    try {
      if (!requests().peek()) {
        return null;
      }
      long userData = requests.userData();
      return new Completion(userData, reap ? requests.reap() : requests.result());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private final class Shared implements SharedRing {
    @Override
    public Ring ring() {
      return Ring.this;
    }

    @Override
    public long handle() {
      return requests.ring;
    }

    @Override
    public int awaitNews(long timeoutNanos) throws IOException {
      return wait.awaitNews(requests.ring, timeoutNanos);
    }

    @Override
    public void close() throws IOException {
      drainAndClose();
    }
  }

  /** The options of a ring. One builder can open many. */
  public static final class Builder {
    private int depth = 256;
    private int maxWorkers = 32;
    private int backend = Bridge.BACKEND_AUTO;
    private boolean forceAsync;
    private Duration closeTimeout = Duration.ofSeconds(30);

    private Builder() {}

    /**
     * Sets how many prepared requests wait before they are submitted unasked: from 1 to 32,768, and
     * 256 by default. It does not limit how many are in flight.
     */
    public Builder depth(int depth) {
      this.depth = depth;
      return this;
    }

    /**
     * Caps the threads that do the ring's blocking work: from 1 to 4,096, and 32 by default. It
     * applies once to the kernel's workers, which the rings of one thread share, and once to the
     * ring's own. Both start only when needed.
     */
    public Builder maxWorkers(int maxWorkers) {
      this.maxWorkers = maxWorkers;
      return this;
    }

    /** Gives every read and write {@link RequestOption#ASYNC}. It is off by default. */
    public Builder forceAsync(boolean forceAsync) {
      this.forceAsync = forceAsync;
      return this;
    }

    /**
     * Insists on one driver. By default the property {@code ringbridge.backend} decides: {@code
     * io_uring}, {@code portable}, or {@code auto} for the first of those that works.
     */
    public Builder backend(Backend backend) {
      this.backend =
          switch (backend) {
            case IO_URING -> Bridge.BACKEND_IO_URING;
            case PORTABLE -> Bridge.BACKEND_PORTABLE;
          };
      return this;
    }

    /** Sets how long {@link Ring#close} waits while no request finishes: 30 seconds by default. */
    public Builder closeTimeout(Duration closeTimeout) {
      this.closeTimeout = Objects.requireNonNull(closeTimeout, "closeTimeout");
      return this;
    }

    /**
     * Opens a ring, which has no owner until it is used.
     *
     * @throws IllegalArgumentException if an option is out of range
     * @throws IOException if descriptors have run out, or io_uring was asked for and is unavailable
     */
    public Ring open() throws IOException {
      return new Ring(this, null);
    }
  }
}
