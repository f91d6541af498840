package dev.ringbridge.internal;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * A native pool's memory as {@code ByteBuffer}s.
 *
 * <p>Each buffer is a slice of a slab, and every view of a buffer keeps that slab reachable. The
 * pool is freed once all its slabs are unreachable, so no view ever points at unmapped memory.
 */
public final class Slabs {
  private static final int MAX_SLAB_BYTES = 1 << 30;

  private final ByteBuffer[] slabs;
  private final @Nullable ByteBuffer[] buffers;
  private final int buffersPerSlab;
  private final int bufferSize;
  private final int stride;
  private final long base;

  /** Takes over the freeing of {@code pool}, even if it throws. */
  public Slabs(long pool, int bufferSize, int count) {
    try (SharedViews views = new SharedViews(() -> Bridge.poolFree(pool))) {
      this.bufferSize = bufferSize;
      stride = (int) Bridge.poolStride(pool);
      buffersPerSlab = MAX_SLAB_BYTES / stride;
      buffers = new ByteBuffer[count];
      slabs = new ByteBuffer[(count - 1) / buffersPerSlab + 1];
      for (int slab = 0; slab < slabs.length; slab++) {
        int first = slab * buffersPerSlab;
        slabs[slab] =
            views.add(Bridge.poolSlab(pool, first, Math.min(buffersPerSlab, count - first)));
      }
      base = JdkInternals.address(slabs[0]);
    }
  }

  /** Returns the view of a buffer that the caller has just acquired. It is made on first use. */
  public ByteBuffer buffer(int index) {
    ByteBuffer buffer = buffers[index];
    if (buffer == null) {
      buffer = slabs[index / buffersPerSlab].slice(index % buffersPerSlab * stride, bufferSize);
      buffers[index] = buffer;
    }
    return buffer;
  }

  /** Returns the number of a view that {@link #buffer} gave, or -1 for any other. */
  @SuppressWarnings("ReferenceEquality") // Buffers are equal when their bytes are.
  public int indexOf(ByteBuffer buffer) {
    long index = buffer.isDirect() ? (JdkInternals.address(buffer) - base) / stride : -1;
    return index >= 0 && index < buffers.length && buffers[(int) index] == buffer
        ? (int) index
        : -1;
  }
}
