package dev.ringbridge.channel;

import dev.ringbridge.RingOption;
import dev.ringbridge.internal.OpenFlags;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Writes a file from start to end, past the page cache where the file system allows. Any threads
 * may take turns at it.
 *
 * <p>It buffers, so small writes are cheap, and writes up to 8 MiB behind its caller. A write that
 * fails there fails the next call, and every one after it, {@link #close} included. The file never
 * shows padding: after {@link #flush} or {@code close} it has exactly the bytes written. Only
 * {@link #force} makes them durable. Interrupts have no effect on it.
 */
public final class RingOutputStream extends OutputStream implements WritableByteChannel {
  private static final List<OpenOption> DEFAULTS =
      List.of(StandardOpenOption.CREATE, StandardOpenOption.TRUNCATE_EXISTING);

  private final ChannelFile file;
  private final WriteBehind sink;
  private final ReentrantLock lock = new ReentrantLock();
  private final boolean appends;
  private final boolean syncs;
  private @Nullable Throwable failure;
  private volatile boolean closed;

  private RingOutputStream(ChannelFile file, List<OpenOption> options) throws IOException {
    this.file = file;
    appends = options.contains(StandardOpenOption.APPEND);
    syncs = options.contains(StandardOpenOption.SYNC) || options.contains(StandardOpenOption.DSYNC);
    sink = new WriteBehind(file, appends);
  }

  /**
   * Opens a file, as {@link Files#newOutputStream} does: with none of the JDK's standard options,
   * it is created or emptied. It also takes every {@link RingOption}. With {@code SYNC} or {@code
   * DSYNC} each write is flushed, and with {@code APPEND} each stays in one piece.
   *
   * @throws java.nio.file.ProviderMismatchException if the path is not of the default file system
   */
  public static RingOutputStream open(Path path, OpenOption... options) throws IOException {
    List<OpenOption> chosen = new ArrayList<>(List.of(options));
    if (chosen.contains(StandardOpenOption.READ)) {
      throw new IllegalArgumentException("an output stream does not take READ");
    }
    if (chosen.stream()
        .allMatch(option -> option instanceof RingOption || OpenFlags.isDirect(option))) {
      chosen.addAll(DEFAULTS);
    }
    ChannelFile file =
        ChannelFiles.openForStream(
            path, chosen, StandardOpenOption.WRITE, RingOption.PREFER_DIRECT);
    try {
      return new RingOutputStream(file, chosen);
    } catch (IOException | RuntimeException | Error e) {
      file.close();
      throw e;
    }
  }

  /** Returns whether the stream bypasses the page cache. */
  public boolean isDirect() {
    return file.isDirect();
  }

  @Override
  public void write(int value) throws IOException {
    lock.lock();
    try {
      room().put((byte) value);
      endWrite();
    } finally {
      lock.unlock();
    }
  }

  @Override
  public void write(byte[] array, int offset, int length) throws IOException {
    Objects.checkFromIndexSize(offset, length, array.length);
    lock.lock();
    try {
      ByteBuffer room = room();
      if (length <= room.remaining()) {
        room.put(array, offset, length);
      } else {
        put(ByteBuffer.wrap(array, offset, length));
      }
      endWrite();
    } finally {
      lock.unlock();
    }
  }

  @Override
  public int write(ByteBuffer src) throws IOException {
    lock.lock();
    try {
      int length = src.remaining();
      put(src);
      endWrite();
      return length;
    } finally {
      lock.unlock();
    }
  }

  private void put(ByteBuffer src) throws IOException {
    if (appends && !guarded(() -> sink.makeRoomOrWrite(src))) {
      return;
    }
    do {
      ByteBuffer room = room();
      int count = Math.min(room.remaining(), src.remaining());
      room.put(room.position(), src, src.position(), count).position(room.position() + count);
      src.position(src.position() + count);
    } while (src.hasRemaining());
  }

  private void endWrite() throws IOException {
    if (syncs) {
      flush();
    }
  }

  private ByteBuffer room() throws IOException {
    return guarded(sink::room);
  }

  /**
   * Whatever the sink throws may have cost bytes that were accepted, so it fails every later call.
   */
  private <T> T guarded(ChannelFile.Call<T> call) throws IOException {
    checkUsable();
    try {
      return call.call();
    } catch (IOException | RuntimeException | Error e) {
      failure = e;
      throw e;
    }
  }

  /** Writes every byte so far to the file, and waits for that. */
  @Override
  public void flush() throws IOException {
    flush(false, false);
  }

  /**
   * Flushes, and makes every byte so far durable, as {@link FileChannel#force} does. The name of a
   * new file is durable once its directory has been forced too.
   */
  public void force(boolean metaData) throws IOException {
    flush(true, metaData);
  }

  private void flush(boolean force, boolean metaData) throws IOException {
    lock.lock();
    try {
      // Wrappers flush as they close, and may be closed twice.
      if (force || !closed) {
        guarded(
            () -> {
              sink.flush();
              if (force) {
                file.force(metaData);
                sink.dropCached(true);
              }
              return this;
            });
      }
    } finally {
      lock.unlock();
    }
  }

  @Override
  public boolean isOpen() {
    return !closed;
  }

  /**
   * Flushes, closes the file and returns the memory, the last two even if it throws. It may be
   * repeated.
   */
  @Override
  public void close() throws IOException {
    if (!lock.tryLock()) {
      // Only this ends another thread's write to a pipe that nobody reads.
      if (file instanceof JdkFile && !Files.isRegularFile(file.path)) {
        file.close();
      }
      lock.lock();
    }
    try {
      if (!closed) {
        try (Closeable memory = sink::close;
            Closeable descriptors = file) {
          flush();
        }
      }
    } finally {
      closed = true;
      lock.unlock();
    }
  }

  @Override
  public String toString() {
    return "RingOutputStream[" + file.path + "]";
  }

  private void checkUsable() throws IOException {
    if (closed) {
      throw new ClosedChannelException();
    }
    if (failure != null) {
      throw new IOException("an earlier call failed: " + failure.getMessage(), failure);
    }
  }
}
