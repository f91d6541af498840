package dev.ringbridge.support;

import static dev.ringbridge.support.Data.BLOCK;

import java.nio.ByteBuffer;
import java.util.SplittableRandom;

/** Buffers of every kind, drawn from a seed, so that two channels can each be given the same. */
public final class Buffers {
  private static final int GUARD = 16;
  private static final int[] UNITS = {1, 1, 512, 4096};

  private Buffers() {}

  /** A number up to {@code bound} that is often on, or next to, a sector or page boundary. */
  public static int nearBoundary(SplittableRandom random, int bound) {
    int unit = UNITS[random.nextInt(UNITS.length)];
    int off = random.nextInt(4) == 0 ? random.nextInt(-1, 2) : 0;
    return Math.max(0, random.nextInt(bound + 1) / unit * unit + off);
  }

  /** A heap or direct buffer, perhaps a slice or read-only, with random bytes around its own. */
  public static ByteBuffer of(long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    int length =
        nearBoundary(
            random, random.nextInt(30) == 0 ? 600_000 : random.nextBoolean() ? 20_000 : 700);
    int start = random.nextBoolean() ? 0 : random.nextInt(600);
    byte[] bytes = new byte[start + length + GUARD];
    random.nextBytes(bytes);
    ByteBuffer buffer =
        random.nextBoolean()
            ? ByteBuffer.wrap(bytes)
            : ByteBuffer.allocateDirect(bytes.length + 2 * BLOCK)
                .alignedSlice(BLOCK)
                .slice(0, bytes.length)
                .put(bytes);
    buffer.position(start);
    if (random.nextBoolean()) {
      buffer = buffer.slice();
    }
    buffer.limit(buffer.position() + length);
    return random.nextInt(8) == 0 ? buffer.asReadOnlyBuffer() : buffer;
  }

  /**
   * Its position, its limit and a digest of its bytes. Those that it still has room for are left
   * out, since a direct read that meets the end of the file may change them.
   */
  public static String describe(ByteBuffer buffer) {
    ByteBuffer whole = buffer.duplicate().clear();
    int after = whole.slice(buffer.limit(), whole.capacity() - buffer.limit()).hashCode();
    return "%d/%d %x %x"
        .formatted(
            buffer.position(), buffer.limit(), whole.slice(0, buffer.position()).hashCode(), after);
  }
}
