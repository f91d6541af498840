package dev.ringbridge.channel;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;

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
    AtomicInteger users = new AtomicInteger(1);
    Runnable leave =
        () -> {
          if (users.decrementAndGet() == 0) {
            Bridge.rangesFree(handle);
          }
        };
    try {
      roots = new ByteBuffer[(int) ((bytes - 1) >> ROOT_SHIFT) + 1];
      for (int i = 0; i < roots.length; i++) {
        ByteBuffer root = Bridge.rangesView(handle, (long) i << ROOT_SHIFT);
        users.incrementAndGet();
        Background.CLEANER.register(root, leave);
        // Ranges that overlap share their memory.
        roots[i] = root.asReadOnlyBuffer();
      }
    } finally {
      leave.run();
    }
  }

  ByteBuffer view(long place, int length) {
    return roots[(int) (place >> ROOT_SHIFT)].slice((int) place & ((1 << ROOT_SHIFT) - 1), length);
  }
}
