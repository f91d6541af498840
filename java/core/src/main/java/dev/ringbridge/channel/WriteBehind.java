package dev.ringbridge.channel;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Writes one chunk while its caller fills another. One thread at a time uses it.
 *
 * <p>With one write in flight, the file always holds a prefix of the stream. File systems take
 * writes that extend a file one at a time in any case.
 */
final class WriteBehind {
  /** The device rests between two writes, for a time that one this long makes up for. */
  private static final int MAX_CHUNK_BYTES = 4 << 20;

  private static final int DROP_INTERVAL_BYTES = 16 << 20;

  private final ChannelFile file;
  private final boolean appends;
  private Chunk filling;

  /** The chunk that is being written, or was last. */
  private @Nullable Chunk other;

  /** Where the bytes of {@link #filling} go, and where those of {@link #other} end. */
  private long offset;

  private long written;
  private long droppedAt;

  /** The first page that a flush may have left in the page cache. */
  private long firstCached = Long.MAX_VALUE;

  WriteBehind(ChannelFile file, boolean appends) throws IOException {
    this.appends = appends;
    this.file = file;
    offset = appends ? file.size() : 0;
    droppedAt = offset;
    filling = Chunk.smallest(file);
    rewind();
  }

  /** Room for the next bytes, of which there is some. It throws if an earlier write has failed. */
  ByteBuffer room() throws IOException {
    if (other != null && other.isTroubled()) {
      finish(other);
    }
    if (!filling.bytes.hasRemaining()) {
      send();
    }
    return filling.bytes;
  }

  /**
   * Makes room for a record that must stay in one piece, or else writes it itself and returns
   * false.
   */
  boolean makeRoomOrWrite(ByteBuffer record) throws IOException {
    if (record.remaining() > room().remaining()
        && record.remaining() <= filling.bytes.capacity()
        && filling.bytes.position() > offset % Chunk.PAGE) {
      send();
    }
    if (record.remaining() <= filling.bytes.remaining()) {
      return true;
    }
    flush();
    firstCached = Math.min(firstCached, offset - offset % Chunk.PAGE);
    offset += record.remaining();
    write(record);
    reset();
    return false;
  }

  private void send() throws IOException {
    if (other != null) {
      finish(other);
    }
    int wanted = Chunk.sizeAfter(2 * (written + filling.bytes.capacity()), MAX_CHUNK_BYTES);
    if (file instanceof NativeFile && (other == null || other.bytes.capacity() < wanted)) {
      replaceOther(Chunk.ifAffordable(wanted));
    }
    Chunk full = filling;
    long start = seal();
    if (other == null) {
      finish(full);
    } else {
      full.start(file, true, start);
      filling = other;
      other = full;
    }
    reset();
  }

  private void replaceOther(@Nullable Chunk larger) {
    if (larger != null) {
      if (other != null) {
        other.free();
      }
      larger.bytes.limit(0);
      other = larger;
    }
  }

  /** Writes everything, and waits for it. */
  void flush() throws IOException {
    if (other != null) {
      finish(other);
    }
    seal();
    finish(filling);
    reset();
  }

  /**
   * Drops what has gone through the page cache and is clean, as all is after a force. The last page
   * is still in use.
   */
  void dropCached(boolean forced) throws IOException {
    long end = offset - offset % Chunk.PAGE;
    droppedAt = offset;
    if (firstCached < end && file instanceof NativeFile direct && direct.isDirect()) {
      direct.dropCached(firstCached, end - firstCached);
      if (forced) {
        firstCached = Long.MAX_VALUE;
        noteEdge();
      }
    }
  }

  private void noteEdge() {
    if (offset % Chunk.PAGE != 0) {
      firstCached = Math.min(firstCached, offset - offset % Chunk.PAGE);
    }
  }

  /** Turns what has been filled into bytes to write, and returns their offset. */
  private long seal() {
    long start = offset;
    int length = filling.bytes.flip().position((int) (start % Chunk.PAGE)).remaining();
    offset += length;
    if (appends && offset % Chunk.PAGE != 0) {
      // An append that is not aligned goes through the cache whole.
      firstCached = Math.min(firstCached, start - start % Chunk.PAGE);
    }
    written += length;
    return start;
  }

  private void reset() throws IOException {
    rewind();
    // That also starts dirty pages on their way, so that the next time drops them.
    if (offset - droppedAt >= DROP_INTERVAL_BYTES) {
      dropCached(false);
    }
  }

  private void rewind() {
    filling.bytes.clear().position((int) (offset % Chunk.PAGE));
    noteEdge();
  }

  /** Sees to the bytes that a chunk has left. After a short write, that gives its cause. */
  private void finish(Chunk chunk) throws IOException {
    chunk.await();
    write(chunk.bytes);
  }

  /** Writes the bytes that end at {@link #offset}. */
  private void write(ByteBuffer bytes) throws IOException {
    while (bytes.hasRemaining()) {
      long start =
          file instanceof NativeFile ? offset - bytes.remaining() : ChannelFile.AT_POSITION;
      if (file.transfer(true, bytes, start) == 0) {
        throw new IOException("cannot write " + file.path + ": it takes no more bytes");
      }
    }
  }

  void close() {
    filling.free();
    if (other != null) {
      other.free();
    }
  }
}
