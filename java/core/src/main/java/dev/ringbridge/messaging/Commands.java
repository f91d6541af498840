package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.JdkInternals;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;

/**
 * Requests, responses and releases that native code has yet to hear of. Crossing to it costs a
 * fifth of all that a small message does, so they cross together.
 */
final class Commands {
  private static final int CAPACITY = 512;
  private static final int WORDS = 3;

  private final long loop;
  private final ByteBuffer bytes =
      ByteBuffer.allocateDirect(CAPACITY * WORDS * Long.BYTES).order(ByteOrder.nativeOrder());
  private final LongBuffer words = bytes.asLongBuffer();
  private final long address = JdkInternals.address(bytes);
  private int count;

  Commands(long loop) {
    this.loop = loop;
  }

  /** Adds a {@code Bridge.COMMAND_*}, or a request on the session of that id. */
  void add(int command, long outgoing, long timeoutNanos) {
    if (count == CAPACITY) {
      carryOut();
    }
    int start = count * WORDS;
    words.put(start, command).put(start + 1, outgoing).put(start + 2, timeoutNanos);
    count++;
  }

  void carryOut() {
    if (count > 0) {
      Bridge.messagesCommand(loop, address, count);
      count = 0;
    }
  }
}
