package dev.ringbridge.channel;

import dev.ringbridge.internal.VirtualThreads;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channel;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.SelectableChannel;
import java.nio.channels.WritableByteChannel;
import org.jspecify.annotations.Nullable;

/** Copies between a {@link RingFileChannel} and another channel: inside the kernel where it can. */
final class Copies {
  private static final int CACHED_CHUNK_BYTES = 128 << 10;
  private static final int DIRECT_CHUNK_BYTES = 1 << 20;

  private Copies() {}

  /** Copies from a range of {@code source} to the position of {@code target}. */
  static long to(RingFileChannel source, long offset, long count, WritableByteChannel target)
      throws IOException {
    long size = source.size();
    if (offset > size) {
      return 0;
    }
    // Files such as those in /proc have bytes, and a size of 0.
    long length = size > 0 ? Math.min(count, size - offset) : count;
    if (size > 0 && source.file.isPlain()) {
      if (isJdkFile(target) || (isJdkSocket(target) && !VirtualThreads.isCurrent())) {
        return source.file.withJdk(jdk -> jdk.transferTo(offset, length, target));
      }
      if (source.file instanceof NativeFile from && plainFileOf(target) instanceof NativeFile to) {
        long copied = to.atPosition(at -> from.copyTo(offset, to, at, length));
        if (copied > 0) {
          return copied;
        }
      }
    }
    return relay(
        length,
        source.isDirect(),
        (chunk, done) -> source.read(chunk, offset + done),
        (chunk, done) -> target.write(chunk));
  }

  /** Copies from the position of {@code source} to a range of {@code target}. */
  static long from(ReadableByteChannel source, RingFileChannel target, long offset, long count)
      throws IOException {
    // Since JDK 21 the contract is to grow the file instead.
    if (Runtime.version().feature() < 21 && offset > target.size()) {
      return 0;
    }
    if (target.file.isPlain()) {
      if (isJdkFile(source)) {
        return target.file.withJdk(jdk -> jdk.transferFrom(source, offset, count));
      }
      if (plainFileOf(source) instanceof NativeFile from && target.file instanceof NativeFile to) {
        long copied = from.atPosition(at -> from.copyTo(at, to, offset, count));
        if (copied > 0) {
          return copied;
        }
      }
    }
    return relay(
        count,
        target.isDirect(),
        (chunk, done) -> source.read(chunk),
        (chunk, done) -> target.write(chunk, offset + done));
  }

  private interface End {
    int move(ByteBuffer chunk, long done) throws IOException;
  }

  /** Goes on until either end falls short. A failure is thrown, not hidden behind a short count. */
  private static long relay(long count, boolean direct, End source, End target) throws IOException {
    ByteBuffer chunk =
        ByteBuffer.allocate(
            (int) Math.min(count, direct ? DIRECT_CHUNK_BYTES : CACHED_CHUNK_BYTES));
    long done = 0;
    while (done < count
        && source.move(chunk.clear().limit((int) Math.min(count - done, chunk.capacity())), done)
            > 0) {
      done += target.move(chunk.flip(), done);
      if (chunk.hasRemaining()) {
        break;
      }
    }
    return done;
  }

  private static @Nullable ChannelFile plainFileOf(Channel channel) throws IOException {
    return channel instanceof RingFileChannel ours && ours.file.isPlain() ? ours.file : null;
  }

  private static boolean isJdkFile(Channel channel) {
    return channel instanceof FileChannel && isJdks(channel);
  }

  private static boolean isJdkSocket(Channel channel) {
    return channel instanceof SelectableChannel && isJdks(channel);
  }

  private static boolean isJdks(Channel channel) {
    return channel.getClass().getModule().equals(Channel.class.getModule());
  }
}
