package dev.ringbridge.channel;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.JdkInternals;
import dev.ringbridge.internal.VirtualThreads;
import java.io.Closeable;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** A channel's file in native code. Its work runs on the calling thread or on an engine. */
final class NativeFile extends ChannelFile {
  /** The most buffers that one call moves, as in the JDK. */
  private static final int MAX_BUFFERS = 1024;

  /** The most that the kernel copies between files before a close or an interrupt is noticed. */
  private static final long COPY_BYTES = 64 << 20;

  final long handle;
  final boolean background;

  private final Engines engines;
  private final Lifetime lifetime;
  private final boolean direct;
  private final boolean appends;

  /** By kind of work. */
  private final int[] lanes = new int[Bridge.WORK_SYNC_ALL + 1];

  private final ReentrantLock positionLock = new ReentrantLock();
  private long position;

  private @Nullable FileChannel jdk;

  /** Takes over a native channel. */
  static NativeFile of(long handle, Path path, boolean background, Engines engines) {
    return new NativeFile(handle, path, (int) Bridge.channelFlags(handle), background, engines);
  }

  private NativeFile(long handle, Path path, int flags, boolean background, Engines engines) {
    super(path, (flags & Bridge.OPEN_READ) != 0, (flags & Bridge.OPEN_WRITE) != 0);
    this.handle = handle;
    this.background = background;
    this.engines = engines;
    direct = (flags & Bridge.OPEN_DIRECT) != 0;
    appends = (flags & Bridge.OPEN_APPEND) != 0;
    for (int work = 0; work < lanes.length; work++) {
      lanes[work] = (int) Bridge.channelLane(handle, work);
    }
    lifetime = new Lifetime(this, handle);
  }

  /** Keeps the handle valid until {@link #leave}, which may be called by another thread. */
  void enter() throws IOException {
    lifetime.enter();
  }

  void leave() {
    try {
      lifetime.leave();
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  boolean isClosed() {
    return lifetime.isClosed();
  }

  int lane(int work) {
    return lanes[work];
  }

  @Override
  boolean isDirect() {
    return direct;
  }

  @Override
  boolean isPlain() throws IOException {
    return entered(() -> Bridge.channelIsPlain(handle));
  }

  @Override
  int transfer(boolean write, ByteBuffer buffer, long offset) throws IOException {
    if (!write) {
      checkFillable(buffer);
    }
    if (!buffer.hasRemaining()) {
      return 0;
    }
    if (offset == AT_POSITION) {
      return (int) atPosition(at -> transfer(write, Loan.of(buffer, write), at));
    }
    return (int) transfer(write, Loan.of(buffer, write), offset);
  }

  @Override
  long transfer(boolean write, ByteBuffer[] buffers, int first, int count) throws IOException {
    List<ByteBuffer> useful = new ArrayList<>(Math.min(count, MAX_BUFFERS));
    for (int i = first; i < first + count && useful.size() < MAX_BUFFERS; i++) {
      ByteBuffer buffer = buffers[i];
      if (!write) {
        checkFillable(buffer);
      }
      if (buffer.hasRemaining()) {
        useful.add(buffer);
      }
    }
    return useful.isEmpty() ? 0 : atPosition(at -> transfer(write, Loan.of(useful, write), at));
  }

  private long transfer(boolean write, Loan loan, long offset) throws IOException {
    int work = write ? Bridge.WORK_WRITE : Bridge.WORK_READ;
    SlowRequestEvent event = Events.begin();
    long result = 0;
    try {
      boolean virtual = VirtualThreads.isCurrent();
      result = attempt(write, loan, offset, virtual ? Bridge.PATIENCE_BRIEF : Bridge.PATIENCE_FULL);
      if (result == Bridge.FOR_ENGINE) {
        result = await(work, offset, loan);
      }
    } finally {
      loan.end(result);
    }
    Events.end(event, this, work, offset, result);
    return count(work, result);
  }

  @Override
  int attempt(boolean write, ByteBuffer buffer, long offset, Outcome.Kind kind) throws IOException {
    if (buffer.isDirect()
        && JdkInternals.mayBelongToArena(buffer)
        && JdkInternals.isConfined(buffer)) {
      throw confined();
    }
    // An action that is added to a done future runs at once, so a loop of them would only go
    // deeper.
    if (direct || (kind == Outcome.Kind.COMPLETES && Bridge.isDeepInStack())) {
      return LATER;
    }
    int work = write ? Bridge.WORK_WRITE : Bridge.WORK_READ;
    SlowRequestEvent event = Events.begin();
    // A channel's own threads are where the JDK would block.
    int patience = write && Outcome.isInHandler() ? Bridge.PATIENCE_CACHED : Bridge.PATIENCE_NONE;
    Loan loan = Loan.of(buffer, write);
    long result = 0;
    try {
      result = attempt(write, loan, offset, patience);
    } finally {
      loan.end(result);
    }
    Events.end(event, this, work, offset, result);
    return result == Bridge.FOR_ENGINE ? LATER : (int) count(work, result);
  }

  long attempt(boolean write, Loan loan, long offset, int patience) throws IOException {
    enter();
    try {
      return Bridge.channelAttempt(
          handle,
          write,
          patience,
          offset,
          loan.memory,
          loan.start,
          loan.length,
          loan.list,
          loan.arrays);
    } finally {
      leave();
    }
  }

  private long await(int work, long offset, @Nullable Loan loan) throws IOException {
    Request.Blocking request =
        new Request.Blocking(engines.pick(background), this, work, offset, loan);
    request.submit();
    return request.waiter.await(this::interrupted);
  }

  @Override
  Pending start(boolean write, ByteBuffer buffer, long offset, Outcome<Integer> outcome)
      throws IOException {
    Loan loan = Loan.of(buffer, write);
    try {
      return start(write ? Bridge.WORK_WRITE : Bridge.WORK_READ, offset, loan, outcome);
    } catch (IOException | RuntimeException | Error notSubmitted) {
      loan.end(0);
      throw notSubmitted;
    }
  }

  private Pending start(int work, long offset, @Nullable Loan loan, Outcome<Integer> outcome)
      throws IOException {
    var request =
        new Request.Asynchronous(engines.pick(background), this, work, offset, loan, outcome);
    request.submit();
    return request;
  }

  @Override
  void force(boolean metaData) throws IOException {
    int work = syncOf(metaData);
    SlowRequestEvent event = Events.begin();
    long result =
        VirtualThreads.isCurrent()
            ? await(work, 0, null)
            : entered(() -> Bridge.channelSync(handle, !metaData));
    Events.end(event, this, work, 0, result);
    count(work, result);
  }

  @Override
  Pending startForce(boolean metaData, Outcome<Integer> outcome) throws IOException {
    return start(syncOf(metaData), 0, null, outcome);
  }

  private static int syncOf(boolean metaData) {
    return metaData ? Bridge.WORK_SYNC_ALL : Bridge.WORK_SYNC_DATA;
  }

  /** What a channel returns for a native result, or throws. */
  long count(int work, long result) throws IOException {
    if (result >= 0) {
      return result == 0 && work == Bridge.WORK_READ ? -1 : result;
    }
    if (result == Request.STOPPED && isClosed()) {
      throw new AsynchronousCloseException();
    }
    throw new IOException(
        "cannot %s %s: %s".formatted(nameOf(work), path, Bridge.errnoDescription((int) -result)));
  }

  static String nameOf(int work) {
    return switch (work) {
      case Bridge.WORK_READ -> "read";
      case Bridge.WORK_WRITE -> "write";
      default -> "force";
    };
  }

  /**
   * Has the kernel copy from one plain file to another, and returns how much it did. That is 0
   * where it cannot, and then reading and writing gives either the bytes or the cause.
   */
  long copyTo(long offset, NativeFile target, long targetOffset, long count) throws IOException {
    long done = 0;
    while (done < count && !(closedByInterrupt != null && Thread.currentThread().isInterrupted())) {
      long from = offset + done;
      long to = targetOffset + done;
      long length = Math.min(count - done, COPY_BYTES);
      long copied =
          blocking(
              () ->
                  target.entered(
                      () -> Bridge.channelCopy(handle, from, target.handle, to, length)));
      if (copied <= 0) {
        break;
      }
      done += copied;
    }
    return done;
  }

  /** Moves bytes at an offset, and gives their count or -1. */
  interface Move {
    long at(long offset) throws IOException;
  }

  long atPosition(Move move) throws IOException {
    positionLock.lock();
    try {
      long count = move.at(position);
      // In append mode the kernel picks the offset.
      position += appends ? 0 : Math.max(count, 0);
      return count;
    } finally {
      positionLock.unlock();
    }
  }

  @Override
  long position() throws IOException {
    positionLock.lock();
    try {
      return appends ? size() : position;
    } finally {
      positionLock.unlock();
    }
  }

  @Override
  void position(long position) {
    positionLock.lock();
    try {
      this.position = appends ? 0 : position;
    } finally {
      positionLock.unlock();
    }
  }

  @Override
  long size() throws IOException {
    return entered(() -> Bridge.channelSize(handle));
  }

  @Override
  void truncate(long size) throws IOException {
    positionLock.lock();
    try {
      blocking(
          () -> {
            Bridge.channelTruncate(handle, size);
            return size;
          });
      position = Math.min(position, size);
    } finally {
      positionLock.unlock();
    }
  }

  /** Drops the whole, clean pages of a range from the page cache. */
  void dropCached(long offset, long length) throws IOException {
    enter();
    try {
      Bridge.channelDropCached(handle, offset, length);
    } finally {
      leave();
    }
  }

  private <T> T entered(Call<T> call) throws IOException {
    enter();
    try {
      return call.call();
    } finally {
      leave();
    }
  }

  private <T> T blocking(Call<T> call) throws IOException {
    return VirtualThreads.isCurrent() ? onHelper(() -> entered(call)) : entered(call);
  }

  /**
   * Opening the file again could find it renamed, deleted or no longer permitted. So this
   * duplicates.
   */
  @Override
  synchronized FileChannel jdk() throws IOException {
    return entered(
        () -> {
          if (jdk == null) {
            RandomAccessFile file = new RandomAccessFile("/dev/null", writable ? "rw" : "r");
            try {
              Bridge.channelDuplicateOnto(handle, file.getFD());
            } catch (IOException e) {
              file.close();
              throw e;
            }
            jdk = file.getChannel();
            if (closedByInterrupt == null) {
              JdkInternals.ignoreInterrupts(jdk);
            }
          }
          return jdk;
        });
  }

  @Override
  boolean needsHelper() {
    return closedByInterrupt == null || VirtualThreads.isCurrent();
  }

  /**
   * It is called once, and stops only reads. Locks are released last, so that they cover every
   * write.
   */
  @Override
  public void close() throws IOException {
    lifetime.drain(() -> engines.started().forEach(engine -> engine.stop(this)));
    try (Closeable descriptors = lifetime::free;
        FileChannel locks = jdk) {}
  }
}
