package dev.ringbridge.channel;

import dev.ringbridge.internal.Dispatcher;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.Channel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.NonReadableChannelException;
import java.nio.channels.NonWritableChannelException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * The open file behind a channel, for any threads.
 *
 * <p>The channel has checked offsets and access. A read gives -1 at the end of the file. A call
 * that meets a close throws {@link ClosedChannelException}.
 */
abstract class ChannelFile implements Closeable {
  /** The offset that stands for the channel's position, which the transfer then moves. */
  static final long AT_POSITION = -1;

  /** The result of an attempt that would have had to wait. */
  static final int LATER = Integer.MIN_VALUE;

  /** A call that has started. */
  interface Pending {
    /** Has it end soon, and leave its buffer's position alone. */
    void cancel();
  }

  /** Work that may block. */
  interface Call<T> {
    T call() throws IOException;
  }

  /** Work on the JDK's channel for the same file. */
  interface JdkCall<T> {
    T call(FileChannel jdk) throws IOException;
  }

  final Path path;
  final boolean readable;
  final boolean writable;

  /** What an interrupt closes, if anything. It is set before the channel is published. */
  @Nullable Channel closedByInterrupt;

  ChannelFile(Path path, boolean readable, boolean writable) {
    this.path = path;
    this.readable = readable;
    this.writable = writable;
  }

  abstract boolean isDirect();

  /** Whether the kernel may copy to and from it by itself. */
  abstract boolean isPlain() throws IOException;

  abstract int transfer(boolean write, ByteBuffer buffer, long offset) throws IOException;

  /** Scatters or gathers, at the position. */
  abstract long transfer(boolean write, ByteBuffer[] buffers, int first, int count)
      throws IOException;

  /**
   * Does an asynchronous transfer now if that needs no waiting, and otherwise returns {@link
   * #LATER}.
   */
  abstract int attempt(boolean write, ByteBuffer buffer, long offset, Outcome.Kind kind)
      throws IOException;

  abstract Pending start(boolean write, ByteBuffer buffer, long offset, Outcome<Integer> outcome)
      throws IOException;

  abstract void force(boolean metaData) throws IOException;

  abstract Pending startForce(boolean metaData, Outcome<Integer> outcome) throws IOException;

  abstract long position() throws IOException;

  abstract void position(long position) throws IOException;

  abstract long size() throws IOException;

  abstract void truncate(long size) throws IOException;

  /** The JDK's channel for the same file, which is closed with this. */
  abstract FileChannel jdk() throws IOException;

  /** Whether the current thread must leave the JDK's blocking calls to another. */
  abstract boolean needsHelper();

  /** Refuses a direction that it was not opened for. */
  final void checkAccess(boolean write) {
    if (write && !writable) {
      throw new NonWritableChannelException();
    }
    if (!write && !readable) {
      throw new NonReadableChannelException();
    }
  }

  static IllegalArgumentException confined() {
    return new IllegalArgumentException(
        "an asynchronous call cannot use a buffer that is confined to one thread; take it from a"
            + " shared Arena, or use RingFileChannel");
  }

  /**
   * Runs a call on this thread, to which its memory may be confined, with no interrupt pending that
   * must not count.
   */
  final <T> T onCaller(Call<T> call) throws IOException {
    boolean hidden = closedByInterrupt == null && Thread.interrupted();
    try {
      return call.call();
    } finally {
      if (hidden) {
        Thread.currentThread().interrupt();
      }
    }
  }

  static void checkFillable(ByteBuffer buffer) {
    if (buffer.isReadOnly()) {
      throw new IllegalArgumentException("cannot read into a read-only buffer");
    }
  }

  final <T> T withJdk(JdkCall<T> call) throws IOException {
    FileChannel jdk = jdk();
    return needsHelper() ? onHelper(() -> call.call(jdk)) : call.call(jdk);
  }

  /**
   * A JDK channel that ignores interrupts ignores a close too, and returns a lock or mapping that
   * is void.
   */
  static <T> T unlessClosed(FileChannel jdk, JdkCall<T> call) throws IOException {
    T result = call.call(jdk);
    if (!jdk.isOpen()) {
      throw new AsynchronousCloseException();
    }
    return result;
  }

  /** Waits for a lock, on this thread. */
  final FileLock lock(long position, long size, boolean shared) throws IOException {
    return unlessClosed(jdk(), jdk -> jdk.lock(position, size, shared));
  }

  /** Runs a call on a platform thread that nobody interrupts, and parks meanwhile. */
  final <T> T onHelper(Call<T> call) throws IOException {
    Waiter<T> waiter = new Waiter<>();
    Dispatcher.execute(
        () -> {
          try {
            waiter.end(call.call(), null);
          } catch (IOException | RuntimeException | Error e) {
            waiter.end(null, e);
          }
        });
    return waiter.await(this::interrupted);
  }

  /** Does what an interrupt does to the channel. */
  final void interrupted() {
    try {
      if (closedByInterrupt != null) {
        closedByInterrupt.close();
      }
    } catch (IOException e) {
      // The caller is about to be told of the interrupt, as by the JDK.
    }
  }
}
