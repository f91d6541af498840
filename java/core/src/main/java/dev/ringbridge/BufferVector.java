package dev.ringbridge;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The buffers of a vectored request, as they stood when it was prepared. */
final class BufferVector {
  /** Each buffer's address, followed by its length. */
  final long[] pairs;

  private final ByteBuffer[] buffers;
  private final int[] positions;
  private final @Nullable Object[] loans;

  /** Lends all the buffers, or throws and lends none. */
  BufferVector(ByteBuffer[] given, boolean write) {
    buffers = given.clone();
    pairs = new long[2 * buffers.length];
    positions = new int[buffers.length];
    loans = new Object[buffers.length];
    try {
      for (int i = 0; i < buffers.length; i++) {
        int position = buffers[i].position();
        int length = buffers[i].remaining();
        loans[i] = Loans.begin(buffers[i], position, length, write);
        positions[i] = position;
        pairs[2 * i] = Loans.address(buffers[i], position, loans[i]);
        pairs[2 * i + 1] = length;
      }
    } catch (RuntimeException | Error e) {
      end(0);
      throw e;
    }
  }

  /** Ends the loans, and shares {@code count} bytes out in order. False if any were lost. */
  boolean end(int count) {
    boolean intact = true;
    for (int i = 0; i < buffers.length; i++) {
      int share = (int) Math.min(count, pairs[2 * i + 1]);
      intact &= Loans.end(loans[i], share);
      Loans.advance(buffers[i], positions[i], share);
      count -= share;
    }
    return intact;
  }
}
