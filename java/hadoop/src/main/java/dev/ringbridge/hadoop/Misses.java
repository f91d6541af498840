package dev.ringbridge.hadoop;

import java.io.File;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Remembers the ranges that this JVM has lately read past the page cache.
 *
 * <p>One that is wanted again goes through the cache, and so is warm from then on. Without that, a
 * table that is scanned all day would stay cold. A wrong answer, from a collision or a race, costs
 * only time.
 */
final class Misses {
  private static final int INDEX_BITS = 16;
  private static final AtomicLongArray KEYS = new AtomicLongArray(1 << INDEX_BITS);

  /** The odd number nearest to 2^64 over the golden ratio, which spreads keys into the top bits. */
  private static final long SPREAD = 0x9e3779b97f4a7c15L;

  private Misses() {}

  /** Notes a miss, and tells whether it is the range's first. */
  static boolean isFirst(File file, long offset, int length) {
    long key = ((file.hashCode() * SPREAD + length) * SPREAD + offset) * SPREAD;
    int index = (int) (key >>> (Long.SIZE - INDEX_BITS));
    // A second miss is forgotten, so that a range which has left the cache again starts afresh.
    boolean first = KEYS.get(index) != key;
    KEYS.lazySet(index, first ? key : 0);
    return first;
  }
}
