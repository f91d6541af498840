package dev.ringbridge;

import dev.ringbridge.internal.VirtualThreads;
import org.jspecify.annotations.Nullable;

/** Which thread may use a ring: the first that does, until the ring is closed. */
final class Ownership {
  /**
   * Read without the lock. A thread finds itself here only if it put itself here, and nobody else
   * takes it out while it lives.
   */
  private @Nullable Thread owner;

  private boolean closed;

  boolean isMine() {
    return owner == Thread.currentThread();
  }

  /** Makes the current thread the owner, or throws. */
  synchronized void claim() {
    Thread current = Thread.currentThread();
    if (closed) {
      throw new IllegalStateException("the ring is closed");
    }
    if (owner != null) {
      throw belongsTo(owner, "use");
    }
    if (VirtualThreads.isCurrent()) {
      throw new IllegalStateException(
          "a virtual thread cannot own a ring, because the kernel fails the requests of a carrier"
              + " thread that ends; give the ring a platform thread, or use RingFileChannel");
    }
    owner = current;
  }

  /** Ends all use. Returns whether the caller is the one who must now drain the ring. */
  synchronized boolean close() {
    if (owner != null && !isMine() && owner.isAlive()) {
      throw belongsTo(owner, "close");
    }
    owner = null;
    boolean first = !closed;
    closed = true;
    return first;
  }

  private static IllegalStateException belongsTo(Thread owner, String verb) {
    return new IllegalStateException(
        "the ring belongs to thread \"%s\", so thread \"%s\" cannot %s it; open a ring for each thread"
            .formatted(owner.getName(), Thread.currentThread().getName(), verb));
  }
}
