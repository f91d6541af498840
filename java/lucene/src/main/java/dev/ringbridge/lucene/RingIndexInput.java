package dev.ringbridge.lucene;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexInput;
import org.apache.lucene.store.RandomAccessInput;

/**
 * Reads a stretch of a {@link SharedFile} through a window on the heap. One thread at a time uses
 * it.
 *
 * <p>A window reaches no further than the page in which a read ends, so that a read of what was
 * prefetched never goes to the device. Once reads follow one another, it grows and the input
 * prefetches for itself.
 */
final class RingIndexInput extends IndexInput implements RandomAccessInput {
  private static final ByteBuffer NOTHING = ByteBuffer.allocate(0).order(ByteOrder.LITTLE_ENDIAN);
  private static final int PAGE = PrefetchCache.PAGE;

  private static final int MAX_WINDOW_BYTES = 32 << 10;
  private static final int MAX_BYTES_AHEAD = 4 << 20;

  /** A skip of no more than this, as over a few deleted documents, does not end a run. */
  private static final int MAX_GAP_BYTES = 16 << 10;

  private final SharedFile file;
  private final boolean ownsFile;
  private final long start;
  private final long length;

  private long position;
  private ByteBuffer window = NOTHING;
  private long windowStart;

  /** The bytes that have been read in a row, and how far those that follow have been prefetched. */
  private long run;

  private long aheadEnd;

  /** It shrinks if other readers evict what this one prefetches. */
  private int maxBytesAhead = MAX_BYTES_AHEAD;

  private RingIndexInput(
      String description, SharedFile file, boolean ownsFile, long start, long length) {
    super(description);
    this.file = file;
    this.ownsFile = ownsFile;
    this.start = start;
    this.length = length;
  }

  /** An input for a whole file, which closes with it. */
  static RingIndexInput owning(SharedFile file) {
    return new RingIndexInput(
        "RingIndexInput(path=\"" + file.path + "\")", file, true, 0, file.length);
  }

  /** Has the window hold {@code count} bytes at an offset, and returns their index. */
  private int reach(long offset, int count) throws IOException {
    return reach(offset, count, offset, offset + count);
  }

  /** The same, for a part of one call's bytes. */
  private int reach(long offset, int count, long callStart, long callEnd) throws IOException {
    long index = offset - windowStart;
    if (index >= 0 && index <= window.limit() - count) {
      return (int) index;
    }
    moveWindow(offset, count, callStart, callEnd);
    return (int) (offset - windowStart);
  }

  private void moveWindow(long offset, int count, long callStart, long callEnd) throws IOException {
    checkRange(offset, count);
    long windowEnd = windowStart + window.limit();
    boolean follows = offset >= windowStart && offset <= windowEnd + MAX_GAP_BYTES;
    run = follows ? run + Math.min(window.limit(), offset - windowStart) : 0;
    aheadEnd = follows ? aheadEnd : 0;
    // One long call says nothing of what follows it.
    boolean streams = run - (offset - callStart) >= MAX_WINDOW_BYTES;
    long end = offset + (streams ? MAX_WINDOW_BYTES : count);
    end = Math.min(length, end + Math.floorMod(-(start + end), PAGE));
    // A reader that goes backwards finds the rest of the page too.
    windowStart = streams ? offset : Math.max(0, offset - (start + offset) % PAGE);
    long ahead = aheadEnd - offset;
    if (streams || callEnd > end) {
      readAhead(offset, Math.max(streams ? 4 * run : 0, callEnd - offset));
    }
    int size = (int) (end - windowStart);
    ByteBuffer next =
        size <= window.capacity()
            ? window
            : ByteBuffer.allocate((size + PAGE - 1) & -PAGE).order(ByteOrder.LITTLE_ENDIAN);
    // A read that fails leaves no window.
    window = NOTHING;
    boolean prefetched = file.read(start + windowStart, next.clear().limit(size));
    window = next;
    if (!prefetched && ahead >= end - offset) {
      maxBytesAhead = Math.clamp(ahead / 2, 2 * MAX_WINDOW_BYTES, maxBytesAhead);
      aheadEnd = 0;
    }
  }

  private void readAhead(long offset, long wanted) {
    long distance = Math.min(wanted, maxBytesAhead);
    if (aheadEnd < Math.min(length, offset + distance / 2)) {
      aheadEnd =
          file.prefetch(
                  start + Math.max(offset, aheadEnd), start + Math.min(length, offset + distance))
              - start;
    }
  }

  private void checkRange(long offset, long count) throws EOFException {
    if (offset < 0 || count < 0) {
      throw new IllegalArgumentException(
          "%d bytes at offset %d: neither may be negative: %s".formatted(count, offset, this));
    }
    if (count > length - offset) {
      throw new EOFException(
          "read past EOF: %d bytes at offset %d of %s".formatted(count, offset, this));
    }
  }

  /** Moves past {@code count} bytes, and returns their index in the window. */
  private int take(int count) throws IOException {
    int index = reach(position, count);
    position += count;
    return index;
  }

  /** Copies elements from an index in the window, to follow those that are {@code done}. */
  private interface Copy {
    void run(int index, int done, int count);
  }

  private void readAll(long offset, int count, int width, Copy copy) throws IOException {
    checkRange(offset, (long) count * width);
    long end = offset + (long) count * width;
    for (int done = 0; done < count; ) {
      int part = Math.min(count - done, MAX_WINDOW_BYTES / width);
      copy.run(reach(offset + (long) done * width, part * width, offset, end), done, part);
      done += part;
    }
  }

  private void takeAll(int count, int width, Copy copy) throws IOException {
    readAll(position, count, width, copy);
    position += (long) count * width;
  }

  private ByteBuffer from(int index) {
    return window.position(index);
  }

  @Override
  public byte readByte() throws IOException {
    int index = take(Byte.BYTES);
    return window.get(index);
  }

  @Override
  public byte readByte(long offset) throws IOException {
    int index = reach(offset, Byte.BYTES);
    return window.get(index);
  }

  @Override
  public short readShort() throws IOException {
    int index = take(Short.BYTES);
    return window.getShort(index);
  }

  @Override
  public short readShort(long offset) throws IOException {
    int index = reach(offset, Short.BYTES);
    return window.getShort(index);
  }

  @Override
  public int readInt() throws IOException {
    int index = take(Integer.BYTES);
    return window.getInt(index);
  }

  @Override
  public int readInt(long offset) throws IOException {
    int index = reach(offset, Integer.BYTES);
    return window.getInt(index);
  }

  @Override
  public long readLong() throws IOException {
    int index = take(Long.BYTES);
    return window.getLong(index);
  }

  @Override
  public long readLong(long offset) throws IOException {
    int index = reach(offset, Long.BYTES);
    return window.getLong(index);
  }

  @Override
  public void readBytes(byte[] bytes, int first, int count) throws IOException {
    readBytes(position, bytes, first, count);
    position += count;
  }

  @Override
  public void readBytes(long offset, byte[] bytes, int first, int count) throws IOException {
    readAll(
        offset,
        count,
        Byte.BYTES,
        (index, done, part) -> window.get(index, bytes, first + done, part));
  }

  @Override
  public void readInts(int[] ints, int first, int count) throws IOException {
    takeAll(
        count,
        Integer.BYTES,
        (index, done, part) -> from(index).asIntBuffer().get(ints, first + done, part));
  }

  @Override
  public void readLongs(long[] longs, int first, int count) throws IOException {
    takeAll(
        count,
        Long.BYTES,
        (index, done, part) -> from(index).asLongBuffer().get(longs, first + done, part));
  }

  @Override
  public void readFloats(float[] floats, int first, int count) throws IOException {
    takeAll(
        count,
        Float.BYTES,
        (index, done, part) -> from(index).asFloatBuffer().get(floats, first + done, part));
  }

  @Override
  public void prefetch(long offset, long count) throws IOException {
    file.checkOpen();
    // It is a hint, so whatever lies outside the input is left out.
    if (offset >= 0 && offset < length && count > 0) {
      file.prefetch(start + offset, start + offset + Math.min(count, length - offset));
    }
  }

  /** A merge then opens the file again, and so yields to searches. */
  @Override
  public boolean isEfficientFor(IOContext context) {
    return RingDirectory.isMerge(context) == file.forMerge;
  }

  @Override
  public long getFilePointer() {
    return position;
  }

  @Override
  public void seek(long offset) throws IOException {
    checkRange(offset, 0);
    position = offset;
  }

  @Override
  public long length() {
    return length;
  }

  @Override
  public RingIndexInput clone() {
    file.checkOpen();
    RingIndexInput clone = new RingIndexInput(toString(), file, false, start, length);
    clone.position = position;
    return clone;
  }

  @Override
  public RingIndexInput slice(String description, long offset, long count) {
    file.checkOpen();
    if (offset < 0 || count < 0 || count > length - offset) {
      throw new IllegalArgumentException(
          "slice %s of %d bytes at offset %d is out of bounds: %s"
              .formatted(description, count, offset, this));
    }
    return new RingIndexInput(
        getFullSliceDescription(description), file, false, start + offset, count);
  }

  @Override
  public void close() throws IOException {
    if (ownsFile) {
      window = NOTHING;
      file.close();
    }
  }
}
