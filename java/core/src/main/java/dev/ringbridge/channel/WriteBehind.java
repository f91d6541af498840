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

  private final ChannelFile file;
  private Chunk filling;

  /** The chunk that is being written, or was last. */
  private @Nullable Chunk other;

  /** Where the bytes of {@link #filling} go, and where those of {@link #other} end. */
  private long offset;

  private long written;

  /** The first page that a flush may have left in the page cache. */
  private long firstCached = Long.MAX_VALUE;

  WriteBehind(ChannelFile file, long offset) {
    this.file = file;
    this.offset = offset;
    filling = Chunk.smallest(file);
    reset();
    noteEdge();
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
    noteEdge();
  }

  /**
   * Drops what flushes have left in the page cache, now that it is clean. The last page is still in
   * use.
   */
  void dropCached() throws IOException {
    long end = offset - offset % Chunk.PAGE;
    if (firstCached < end && file instanceof NativeFile direct && direct.isDirect()) {
      direct.dropCached(firstCached, end - firstCached);
      firstCached = Long.MAX_VALUE;
      noteEdge();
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
    written += length;
    return start;
  }

  private void reset() {
    filling.bytes.clear().position((int) (offset % Chunk.PAGE));
  }

  /** Sees to the bytes that a chunk has left. After a short write, that gives its cause. */
  private void finish(Chunk chunk) throws IOException {
    chunk.await();
    while (chunk.bytes.hasRemaining()) {
      long start =
          file instanceof NativeFile ? offset - chunk.bytes.remaining() : ChannelFile.AT_POSITION;
      if (file.transfer(true, chunk.bytes, start) == 0) {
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
