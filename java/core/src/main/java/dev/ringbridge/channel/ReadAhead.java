package dev.ringbridge.channel;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * Reads a file in chunks, and further ahead the longer its caller keeps going. One thread at a time
 * uses it.
 */
final class ReadAhead {
  private static final int MAX_BYTES_AHEAD = 8 << 20;

  /** One huge page, which the kernel pins and a device reads as a single piece. */
  private static final int MAX_CHUNK_BYTES = 2 << 20;

  /** It is ahead by up to this many times what has been read in a row. */
  private static final int EAGERNESS = 4;

  private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);

  private final ChannelFile file;
  private final Deque<Chunk> ahead = new ArrayDeque<>();
  private @Nullable Chunk current;
  private ByteBuffer bytes = NOTHING;

  /** The offsets that follow the current chunk, and the last that is ahead. */
  private long end;

  private long aheadEnd;

  private long inARow;

  /** What the file's size was. Reads go no further before they look again. */
  private long size;

  ReadAhead(ChannelFile file) {
    this.file = file;
  }

  /**
   * The next bytes, which the caller takes by moving the position. None remain only at the end of
   * the file.
   */
  ByteBuffer next() throws IOException {
    if (!bytes.hasRemaining()) {
      refill();
    }
    return bytes;
  }

  int buffered() {
    return bytes.remaining();
  }

  /** The bytes up to the end of the file. */
  long remaining() throws IOException {
    return bytes.remaining() + Math.max(0, file.size() - end);
  }

  long position() {
    return end - bytes.remaining();
  }

  /**
   * Skips bytes that the file has, or back. Unless they are being read already, it starts afresh.
   */
  void skip(long count) throws IOException {
    long target = position() + count;
    while (end < target && target < aheadEnd) {
      refill();
    }
    if (count >= 0 && target <= end) {
      bytes.position(bytes.limit() - (int) (end - target));
    } else {
      bytes = NOTHING;
      end = target;
      startAfresh();
    }
  }

  private void refill() throws IOException {
    bytes = NOTHING;
    try {
      if (inARow > 0 && file instanceof NativeFile) {
        readAhead();
      }
      Chunk chunk = ahead.poll();
      if (chunk == null) {
        readNow();
      } else {
        replaceCurrent(chunk);
        chunk.await();
        boolean fellShort = chunk.bytes.hasRemaining();
        take(chunk);
        if (fellShort) {
          startAfresh();
        }
        if (!bytes.hasRemaining()) {
          // The file may have grown again since that read met its end.
          size = 0;
          readNow();
        }
      }
    } catch (IOException | RuntimeException | Error e) {
      startAfresh();
      throw e;
    }
  }

  /** Starts reads up to the allowed distance, the first of them into the chunk just used up. */
  private void readAhead() throws IOException {
    int wanted = Chunk.sizeAfter(2 * inARow, MAX_CHUNK_BYTES);
    long limit = Math.min(size, end + Math.min(EAGERNESS * inARow, MAX_BYTES_AHEAD));
    while (aheadEnd < limit) {
      Chunk chunk =
          current != null && current.bytes.capacity() >= wanted ? null : Chunk.ifAffordable(wanted);
      if (chunk == null) {
        chunk = current;
        current = null;
      }
      if (chunk == null) {
        return;
      }
      ahead.add(chunk);
      int length = prepare(chunk, aheadEnd);
      chunk.start(file, false, aheadEnd);
      aheadEnd += length;
    }
  }

  private void readNow() throws IOException {
    boolean sized = file instanceof NativeFile;
    if (sized && end >= size) {
      size = file.size();
      // Files such as those in /proc have bytes, and a size of 0. None of them is direct.
      if (end >= size && file.isDirect()) {
        return;
      }
    }
    Chunk chunk = current != null ? current : Chunk.smallest(file);
    current = chunk;
    prepare(chunk, end);
    file.transfer(false, chunk.bytes, sized ? end : ChannelFile.AT_POSITION);
    take(chunk);
    aheadEnd = end;
  }

  /** Makes room in a chunk for a read that ends on a page, and returns its length. */
  private int prepare(Chunk chunk, long offset) {
    int start = (int) (offset % Chunk.PAGE);
    long room =
        size > offset ? (start + size - offset + Chunk.PAGE - 1) & -Chunk.PAGE : Long.MAX_VALUE;
    return chunk
        .bytes
        .limit((int) Math.min(room, chunk.bytes.capacity()))
        .position(start)
        .remaining();
  }

  private void take(Chunk chunk) {
    bytes = chunk.bytes.flip().position((int) (end % Chunk.PAGE));
    end += bytes.remaining();
    inARow += bytes.remaining();
  }

  private void replaceCurrent(@Nullable Chunk chunk) {
    if (current != null) {
      current.free();
    }
    current = chunk;
  }

  private void startAfresh() {
    ahead.forEach(Chunk::free);
    ahead.clear();
    aheadEnd = end;
    inARow = 0;
  }

  void close() {
    bytes = NOTHING;
    startAfresh();
    replaceCurrent(null);
  }
}
