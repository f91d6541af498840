package dev.ringbridge.internal;

import dev.ringbridge.Ring;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** A ring as an event loop drives it. The loop's user prepares file requests on the same one. */
public interface SharedRing {
  /** Opens a ring that has the loop's owner, and that only {@link #close} closes. */
  static SharedRing open(Ownership ownership) throws IOException {
    // Only the ring's own package can make one, and says how when its class is initialized.
    var unused = Ring.builder();
    return Objects.requireNonNull(Opener.INSTANCE.get()).open(ownership);
  }

  Ring ring();

  /** The native ring, which is valid until it is closed. */
  long handle();

  /**
   * As {@link Bridge#awaitNews}, but an interrupt ends the wait too.
   *
   * @return how many completions are ready
   */
  int awaitNews(long timeoutNanos) throws IOException;

  void close() throws IOException;

  /** Makes shared rings. */
  interface Opener {
    AtomicReference<@Nullable Opener> INSTANCE = new AtomicReference<>();

    SharedRing open(Ownership ownership) throws IOException;
  }
}
