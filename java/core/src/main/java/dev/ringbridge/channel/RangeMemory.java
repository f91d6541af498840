package dev.ringbridge.channel;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.SharedViews;
import java.nio.ByteBuffer;

/**
 * A native range reader's memory as {@code ByteBuffer}s.
 *
 * <p>Every view keeps a root buffer reachable, and the reader is freed once all roots are
 * unreachable. Roots start 1 GiB apart and are twice as long, so any range lies within one.
 */
final class RangeMemory {
  private static final int ROOT_SHIFT = 30;

  private final ByteBuffer[] roots;

  /** Takes over the freeing of {@code handle}, even if it throws. */
  RangeMemory(long handle, long bytes) {
    try (SharedViews views = new SharedViews(() -> Bridge.rangesFree(handle))) {
      roots = new ByteBuffer[(int) ((bytes - 1) >> ROOT_SHIFT) + 1];
      for (int i = 0; i < roots.length; i++) {
        ByteBuffer root = views.add(Bridge.rangesView(handle, (long) i << ROOT_SHIFT));
        // Ranges that overlap share their memory.
        roots[i] = root.asReadOnlyBuffer();
      }
    }
  }

  ByteBuffer view(long place, int length) {
    return roots[(int) (place >> ROOT_SHIFT)].slice((int) place & ((1 << ROOT_SHIFT) - 1), length);
  }
}
