package dev.ringbridge.internal;

import org.jspecify.annotations.Nullable;

/** Which thread may use a ring or event loop: the first that does, until that is closed. */
public final class Ownership {
  private final String noun;
  private final String forVirtualThreads;
  private final String forOtherThreads;

  /**
   * Read without the lock. A thread finds itself here only if it put itself here or was started
   * afterwards, and nobody else takes it out while it lives.
   */
  private @Nullable Thread owner;

  private boolean closed;

  /** The arguments are for errors: what is owned, and what threads that cannot own it can do. */
  public Ownership(String noun, String forVirtualThreads, String forOtherThreads) {
    this.noun = noun;
    this.forVirtualThreads = forVirtualThreads;
    this.forOtherThreads = forOtherThreads;
  }

  public boolean isMine() {
    return owner == Thread.currentThread();
  }

  /** Makes the current thread the owner, or throws. */
  public synchronized void claim() {
    if (closed) {
      throw new IllegalStateException("the " + noun + " is closed");
    }
    if (owner != null) {
      throw belongsTo(owner, "use");
    }
    if (VirtualThreads.isCurrent()) {
      throw new IllegalStateException(
          "a virtual thread cannot own a %s, because the kernel fails the requests of a carrier thread that ends; give the %1$s a platform thread, or %s"
              .formatted(noun, forVirtualThreads));
    }
    owner = Thread.currentThread();
  }

  /** Starts a thread as the first owner. */
  public synchronized void start(Thread thread) {
    owner = thread;
    thread.start();
  }

  /** Makes the current thread the owner, unless another lives or it is closed. */
  public synchronized boolean takeOver() {
    if (closed || isAnothers()) {
      return false;
    }
    owner = Thread.currentThread();
    return true;
  }

  /** Ends all use. Returns whether the caller is the one who must now clean up. */
  public synchronized boolean close() {
    if (owner != null && isAnothers()) {
      throw belongsTo(owner, "close");
    }
    owner = null;
    boolean first = !closed;
    closed = true;
    return first;
  }

  private boolean isAnothers() {
    return owner != null && !isMine() && owner.isAlive();
  }

  private IllegalStateException belongsTo(Thread owner, String verb) {
    return new IllegalStateException(
        "the %s belongs to thread \"%s\", so thread \"%s\" cannot %s it; %s"
            .formatted(
                noun, owner.getName(), Thread.currentThread().getName(), verb, forOtherThreads));
  }
}
