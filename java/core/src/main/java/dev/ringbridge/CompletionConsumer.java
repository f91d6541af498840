package dev.ringbridge;

import java.io.IOException;

/** Takes completions from {@link Ring#drain}, on the ring's own thread. */
@FunctionalInterface
public interface CompletionConsumer {
  /**
   * Takes the two parts of a {@link Completion}. It may use the ring, and may throw: the
   * completions after this one then stay in the ring.
   */
  void accept(long userData, int result) throws IOException;
}
