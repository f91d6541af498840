package dev.ringbridge;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.JdkInternals;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Lends a buffer's memory to the kernel.
 *
 * <p>Most direct buffers stay valid while they are reachable, and their loan is null. An Arena's
 * memory goes when the Arena closes, so its loan holds the Arena open or, on a JDK where that
 * cannot be done, is a copy. A loan is a bare object so that holding an Arena allocates nothing.
 */
final class Loans {
  /** The position to give {@link #advance} for a buffer that should not move. */
  static final int STAY = -1;

  private Loans() {}

  /** Checks a buffer, and keeps the given bytes of it valid until {@link #end}. */
  static @Nullable Object begin(ByteBuffer buffer, int index, int length, boolean write) {
    if (!buffer.isDirect()) {
      throw new IllegalArgumentException(
          "a ring cannot use a heap buffer, which the collector moves; take one from a BufferPool"
              + " or allocateDirect");
    }
    if (!write && buffer.isReadOnly()) {
      throw new IllegalArgumentException("cannot read into a read-only buffer");
    }
    Objects.checkFromIndexSize(index, length, buffer.limit());
    if (!JdkInternals.mayBelongToArena(buffer)) {
      return null;
    }
    Object hold = JdkInternals.holdArena(buffer);
    return hold != null ? hold : Copy.unlessPooled(buffer.slice(index, length), write);
  }

  /** The address that the kernel is given for the byte at {@code index}. */
  static long address(ByteBuffer buffer, int index, @Nullable Object loan) {
    return loan instanceof Copy copy
        ? JdkInternals.address(copy.bytes)
        : JdkInternals.address(buffer) + index;
  }

  /** Ends a loan whose request moved {@code count} bytes of it. False if those bytes were lost. */
  static boolean end(@Nullable Object loan, int count) {
    if (loan instanceof Copy copy) {
      return copy.end(count);
    }
    if (loan != null) {
      JdkInternals.releaseArena(loan);
    }
    return true;
  }

  /**
   * Moves a buffer past {@code count} bytes from {@code position}, as far as its limit now allows.
   */
  static void advance(ByteBuffer buffer, int position, int count) {
    if (position == STAY || count <= 0) {
      return;
    }
    try {
      buffer.position(Math.min(position + count, buffer.limit()));
    } catch (IllegalArgumentException limitJustLowered) {
      // Another thread is changing the buffer, which must not cost the ring a completion.
    }
  }

  private static final class Copy {
    private static final int ALIGNMENT = 4096;

    private final ByteBuffer original;
    private final ByteBuffer bytes;
    private final boolean write;

    private Copy(ByteBuffer original, boolean write) {
      this.original = original;
      this.write = write;
      // As aligned as the original, and no more, so that both meet the same checks.
      ByteBuffer room = ByteBuffer.allocateDirect(Math.addExact(original.capacity(), ALIGNMENT));
      int start =
          Math.floorMod(JdkInternals.address(original) - JdkInternals.address(room), ALIGNMENT);
      bytes = room.slice(start, original.capacity());
      if (write) {
        bytes.put(0, original, 0, original.capacity());
      }
    }

    /** A pool's memory is held by native code, which knows it only by its own address. */
    static @Nullable Copy unlessPooled(ByteBuffer original, boolean write) {
      if (original.capacity() > 0) {
        // This throws if the Arena is closed or another thread's.
        var unused = original.get(0);
      }
      return Bridge.isPooled(JdkInternals.address(original)) ? null : new Copy(original, write);
    }

    boolean end(int count) {
      try {
        if (!write && count > 0) {
          original.put(0, bytes, 0, count);
        }
        return true;
      } catch (RuntimeException arenaClosed) {
        return false;
      }
    }
  }
}
