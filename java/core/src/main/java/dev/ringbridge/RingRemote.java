package dev.ringbridge;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import java.lang.ref.Reference;

/** The part of a ring that any thread may use, even while the owner closes it. */
final class RingRemote {
  private final long handle;

  RingRemote(long ring) {
    long handle = Bridge.remote(ring);
    this.handle = handle;
    Background.CLEANER.register(this, () -> Bridge.remoteFree(handle));
  }

  void wake(boolean byInterrupt) {
    try {
      Bridge.remoteWake(handle, byInterrupt);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  RingCounters counters() {
    try {
      return Bridge.counters(handle);
    } finally {
      Reference.reachabilityFence(this);
    }
  }
}
