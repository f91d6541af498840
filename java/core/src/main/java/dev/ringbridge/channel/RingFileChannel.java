package dev.ringbridge.channel;

import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.internal.Arguments;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.Channel;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.FileLockInterruptionException;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A {@link FileChannel} that any threads may share, and on which a virtual thread parks.
 *
 * <p>It keeps the JDK's contract, and goes beyond it:
 *
 * <ul>
 *   <li>With direct I/O, any offset, length and buffer works. Aligned requests go without a copy.
 *   <li>A virtual thread that must wait for the device holds no carrier meanwhile.
 *   <li>{@link RingOption#UNINTERRUPTIBLE} keeps the channel open when a caller is interrupted.
 *   <li>After a failed {@link #force}, every write and force fails, since Linux may have dropped
 *       what was written before it.
 * </ul>
 *
 * <p>No call returns while the kernel has its buffer, and {@link #close} waits for all such calls.
 */
public class RingFileChannel extends FileChannel {
  final ChannelFile file;
  private final boolean interruptible;

  RingFileChannel(ChannelFile file, boolean interruptible) {
    this.file = file;
    this.interruptible = interruptible;
  }

  /**
   * Opens a file, as {@link FileChannel#open(Path, OpenOption...)} does. It also takes every {@link
   * RingOption}.
   *
   * @throws dev.ringbridge.DirectIoUnsupportedException if {@link RingOption#DIRECT} cannot be had
   * @throws java.nio.file.ProviderMismatchException if the path is not of the default file system
   */
  public static RingFileChannel open(Path path, OpenOption... options) throws IOException {
    return open(path, Set.copyOf(Arrays.asList(options)));
  }

  /**
   * Opens a file as {@link #open(Path, OpenOption...)} does, with attributes in case it is created.
   */
  public static RingFileChannel open(
      Path path, Set<? extends OpenOption> options, FileAttribute<?>... attributes)
      throws IOException {
    return over(ChannelFiles.open(path, options, attributes), options);
  }

  /**
   * Opens a channel on a file that is open already. Each can be closed without the other, and the
   * descriptor is closed with the last.
   *
   * @param options {@link RingOption#BACKGROUND}, {@link RingOption#UNINTERRUPTIBLE}, both or
   *     neither
   * @throws IllegalStateException if the file is closed
   */
  public static RingFileChannel open(RingFile file, RingOption... options) {
    Set<RingOption> chosen = Set.copyOf(Arrays.asList(options));
    return over(ChannelFiles.share(file, chosen), chosen);
  }

  private static RingFileChannel over(ChannelFile file, Set<? extends OpenOption> options) {
    boolean interruptible = !options.contains(RingOption.UNINTERRUPTIBLE);
    RingFileChannel channel =
        Runtime.version().feature() >= 21
            ? ArenaMappingChannel.over(file, interruptible)
            : new RingFileChannel(file, interruptible);
    file.closedByInterrupt = interruptible ? channel : null;
    return channel;
  }

  /** Returns whether the channel bypasses the page cache. */
  public final boolean isDirect() {
    return file.isDirect();
  }

  @Override
  public final int read(ByteBuffer dst) throws IOException {
    return transfer(false, dst, ChannelFile.AT_POSITION);
  }

  @Override
  public final int read(ByteBuffer dst, long position) throws IOException {
    return transfer(
        false, Objects.requireNonNull(dst), Arguments.notNegative("position", position));
  }

  @Override
  public final long read(ByteBuffer[] dsts, int offset, int length) throws IOException {
    return transfer(false, dsts, offset, length);
  }

  @Override
  public final int write(ByteBuffer src) throws IOException {
    return transfer(true, src, ChannelFile.AT_POSITION);
  }

  @Override
  public final int write(ByteBuffer src, long position) throws IOException {
    return transfer(true, Objects.requireNonNull(src), Arguments.notNegative("position", position));
  }

  @Override
  public final long write(ByteBuffer[] srcs, int offset, int length) throws IOException {
    return transfer(true, srcs, offset, length);
  }

  private int transfer(boolean write, ByteBuffer buffer, long offset) throws IOException {
    checkOpen();
    file.checkAccess(write);
    checkInterrupt();
    try {
      return file.transfer(write, buffer, offset);
    } finally {
      checkInterrupt();
    }
  }

  private long transfer(boolean write, ByteBuffer[] buffers, int first, int count)
      throws IOException {
    Objects.checkFromIndexSize(first, count, buffers.length);
    checkOpen();
    file.checkAccess(write);
    return interruptibly(() -> file.transfer(write, buffers, first, count));
  }

  @Override
  public final long position() throws IOException {
    checkOpen();
    return interruptibly(file::position);
  }

  @Override
  public final RingFileChannel position(long newPosition) throws IOException {
    checkOpen();
    Arguments.notNegative("position", newPosition);
    return interruptibly(
        () -> {
          file.position(newPosition);
          return this;
        });
  }

  @Override
  public final long size() throws IOException {
    checkOpen();
    return interruptibly(file::size);
  }

  @Override
  public final RingFileChannel truncate(long size) throws IOException {
    checkOpen();
    Arguments.notNegative("size", size);
    file.checkAccess(true);
    return interruptibly(
        () -> {
          file.truncate(size);
          return this;
        });
  }

  @Override
  public final void force(boolean metaData) throws IOException {
    checkOpen();
    interruptibly(
        () -> {
          file.force(metaData);
          return this;
        });
  }

  @Override
  public final long transferTo(long position, long count, WritableByteChannel target)
      throws IOException {
    return copy(false, target, position, count, () -> Copies.to(this, position, count, target));
  }

  @Override
  public final long transferFrom(ReadableByteChannel src, long position, long count)
      throws IOException {
    return copy(true, src, position, count, () -> Copies.from(src, this, position, count));
  }

  private long copy(
      boolean write, Channel other, long position, long count, ChannelFile.Call<Long> copy)
      throws IOException {
    checkOpen();
    if (!other.isOpen()) {
      throw new ClosedChannelException();
    }
    file.checkAccess(write);
    if (other instanceof RingFileChannel ours) {
      ours.file.checkAccess(!write);
    }
    Arguments.notNegative("position", position);
    Arguments.notNegative("count", count);
    try {
      return interruptibly(copy);
    } catch (ClosedByInterruptException e) {
      // The contract closes both channels.
      if (!(other instanceof RingFileChannel ours) || ours.interruptible) {
        other.close();
      }
      throw e;
    }
  }

  @Override
  public final MappedByteBuffer map(MapMode mode, long position, long size) throws IOException {
    return mapWith(mode, position, size, jdk -> jdk.map(mode, position, size));
  }

  final <T> T mapWith(MapMode mode, long position, long size, ChannelFile.JdkCall<T> map)
      throws IOException {
    Objects.requireNonNull(mode, "mode");
    checkOpen();
    Arguments.notNegative("position", position);
    Arguments.notNegative("size", size);
    file.checkAccess(false);
    return interruptibly(() -> file.onCaller(() -> ChannelFile.unlessClosed(file.jdk(), map)));
  }

  @Override
  public final FileLock lock(long position, long size, boolean shared) throws IOException {
    checkOpen();
    file.checkAccess(!shared);
    try {
      return new ChannelLock(
          this, interruptibly(() -> file.withJdk(jdk -> file.lock(position, size, shared))));
    } catch (ClosedByInterruptException e) {
      throw new FileLockInterruptionException();
    }
  }

  @Override
  public final @Nullable FileLock tryLock(long position, long size, boolean shared)
      throws IOException {
    checkOpen();
    file.checkAccess(!shared);
    FileLock held = file.jdk().tryLock(position, size, shared);
    return held == null ? null : new ChannelLock(this, held);
  }

  @Override
  protected final void implCloseChannel() throws IOException {
    file.close();
  }

  @Override
  public final String toString() {
    return "RingFileChannel[" + file.path + "]";
  }

  private <T> T interruptibly(ChannelFile.Call<T> call) throws IOException {
    checkInterrupt();
    try {
      return call.call();
    } finally {
      checkInterrupt();
    }
  }

  /**
   * The JDK's {@code begin} would have the interrupting thread close the channel, holding a lock
   * that a virtual thread needs to go on. So the interrupted thread does it.
   */
  private void checkInterrupt() throws ClosedByInterruptException {
    if (interruptible && Thread.currentThread().isInterrupted()) {
      file.interrupted();
      throw new ClosedByInterruptException();
    }
  }

  private void checkOpen() throws ClosedChannelException {
    if (!isOpen()) {
      throw new ClosedChannelException();
    }
  }
}
