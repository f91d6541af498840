package dev.ringbridge.channel;

import dev.ringbridge.RingOption;
import dev.ringbridge.internal.OpenFlags;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ReadableByteChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Reads a file from start to end, past the page cache where the file system allows. Any threads may
 * take turns at it.
 *
 * <p>It buffers, so small reads are cheap. The longer it is read without a skip, the further it
 * reads ahead, up to 8 MiB. A read is short only at the end of the file, and a later one finds what
 * has been added since. Interrupts have no effect on it.
 */
public final class RingInputStream extends InputStream implements ReadableByteChannel {
  private static final int MAX_ARRAY_LENGTH = Integer.MAX_VALUE - 8;

  private final ChannelFile file;
  private final ReadAhead source;
  private final ReentrantLock lock = new ReentrantLock();
  private final AtomicBoolean closed = new AtomicBoolean();

  private RingInputStream(ChannelFile file) {
    this.file = file;
    source = new ReadAhead(file);
  }

  /**
   * Opens a file, as {@link Files#newInputStream} does. It also takes every {@link RingOption}. A
   * file of up to 64 MiB that is known to be wholly in the page cache is read from there, unless an
   * option asks for direct I/O.
   *
   * @throws java.nio.file.ProviderMismatchException if the path is not of the default file system
   */
  public static RingInputStream open(Path path, OpenOption... options) throws IOException {
    List<OpenOption> chosen = List.of(options);
    if (chosen.contains(StandardOpenOption.WRITE) || chosen.contains(StandardOpenOption.APPEND)) {
      throw new UnsupportedOperationException("an input stream takes neither WRITE nor APPEND");
    }
    return new RingInputStream(
        ChannelFiles.openForStream(
            path, chosen, StandardOpenOption.READ, OpenFlags.Internal.DIRECT_UNLESS_CACHED));
  }

  /** Returns whether the stream bypasses the page cache. */
  public boolean isDirect() {
    return file.isDirect();
  }

  @Override
  public int read() throws IOException {
    lock.lock();
    try {
      checkOpen();
      ByteBuffer bytes = source.next();
      return bytes.hasRemaining() ? bytes.get() & 0xff : -1;
    } finally {
      lock.unlock();
    }
  }

  @Override
  public int read(byte[] array, int offset, int length) throws IOException {
    Objects.checkFromIndexSize(offset, length, array.length);
    lock.lock();
    try {
      checkOpen();
      int done = 0;
      for (ByteBuffer bytes = more(done, length); bytes != null; bytes = more(done, length)) {
        int count = Math.min(bytes.remaining(), length - done);
        bytes.get(array, offset + done, count);
        done += count;
      }
      return done == 0 && length > 0 ? -1 : done;
    } finally {
      lock.unlock();
    }
  }

  @Override
  public int read(ByteBuffer dst) throws IOException {
    ChannelFile.checkFillable(dst);
    lock.lock();
    try {
      checkOpen();
      int start = dst.position();
      int length = dst.remaining();
      int done = 0;
      for (ByteBuffer bytes = more(done, length); bytes != null; bytes = more(done, length)) {
        int count = Math.min(bytes.remaining(), length - done);
        dst.put(start + done, bytes, bytes.position(), count);
        bytes.position(bytes.position() + count);
        done += count;
        dst.position(start + done);
      }
      return done == 0 && length > 0 ? -1 : done;
    } finally {
      lock.unlock();
    }
  }

  /**
   * The next bytes for a call that has {@code done} of {@code length}, or null if it should return.
   */
  private @Nullable ByteBuffer more(int done, int length) throws IOException {
    // A pipe's next bytes may be long in coming.
    if (done == length || (done > 0 && file instanceof JdkFile)) {
      return null;
    }
    try {
      ByteBuffer bytes = source.next();
      return bytes.hasRemaining() ? bytes : null;
    } catch (IOException | RuntimeException | OutOfMemoryError e) {
      // The caller must get the bytes that came first. Its next call meets the failure again.
      if (done > 0) {
        return null;
      }
      throw e;
    }
  }

  @Override
  public byte[] readAllBytes() throws IOException {
    byte[] expected = new byte[Math.min(available(), MAX_ARRAY_LENGTH)];
    int count = readNBytes(expected, 0, expected.length);
    int next = read();
    if (next < 0) {
      return count == expected.length ? expected : Arrays.copyOf(expected, count);
    }
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    all.write(expected, 0, count);
    all.write(next);
    transferTo(all);
    return all.toByteArray();
  }

  /**
   * Skips up to {@code count} bytes, or back if that is negative, but not past either end of the
   * file. A long skip reads none of them.
   */
  @Override
  public long skip(long count) throws IOException {
    lock.lock();
    try {
      checkOpen();
      if (count <= 0) {
        long back = file instanceof NativeFile ? Math.max(count, -source.position()) : 0;
        source.skip(back);
        return back;
      }
      long known = count <= source.buffered() ? count : known();
      if (known == 0) {
        return super.skip(count);
      }
      source.skip(Math.min(count, known));
      return Math.min(count, known);
    } finally {
      lock.unlock();
    }
  }

  /** Returns the bytes up to the end of the file, as far as an {@code int} goes. */
  @Override
  public int available() throws IOException {
    lock.lock();
    try {
      checkOpen();
      return (int) Math.min(known(), Integer.MAX_VALUE);
    } finally {
      lock.unlock();
    }
  }

  private long known() throws IOException {
    return file instanceof NativeFile ? source.remaining() : source.buffered();
  }

  @Override
  public boolean isOpen() {
    return !closed.get();
  }

  /**
   * Closes the file, which ends another thread's read, and returns the memory. It may be repeated.
   */
  @Override
  public void close() throws IOException {
    if (closed.getAndSet(true)) {
      return;
    }
    try {
      file.close();
    } finally {
      lock.lock();
      try {
        source.close();
      } finally {
        lock.unlock();
      }
    }
  }

  @Override
  public String toString() {
    return "RingInputStream[" + file.path + "]";
  }

  private void checkOpen() throws ClosedChannelException {
    if (closed.get()) {
      throw new ClosedChannelException();
    }
  }
}
