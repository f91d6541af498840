package dev.ringbridge.channel;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Log;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.ref.Cleaner;
import java.nio.channels.AsynchronousCloseException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Counts the users of a native channel, so that closing can wait for them.
 *
 * <p>A virtual thread never parks while it is counted. Its request is counted in its place, so a
 * close that holds every carrier still ends.
 */
final class Lifetime {
  private static final long CLOSED = Long.MIN_VALUE;

  private final AtomicLong users = new AtomicLong();
  private final CompletableFuture<Boolean> drained = new CompletableFuture<>();
  private final AtomicBoolean freed = new AtomicBoolean();
  private final long handle;
  private final Cleaner.Cleanable cleanable;

  /** The handle is freed at the latest when {@code owner} is unreachable. */
  Lifetime(Object owner, long handle) {
    this.handle = handle;
    cleanable = Background.CLEANER.register(owner, this::freeUnseen);
  }

  void enter() throws AsynchronousCloseException {
    if (users.getAndIncrement() < 0) {
      leave();
      throw new AsynchronousCloseException();
    }
  }

  void leave() {
    if (users.decrementAndGet() == CLOSED) {
      drained.complete(true);
    }
  }

  boolean isClosed() {
    return users.get() < 0;
  }

  /** Refuses new users. If there are any, it runs {@code hurry} and waits for them to leave. */
  void drain(Runnable hurry) {
    if (users.getAndAdd(CLOSED) > 0) {
      hurry.run();
      drained.join();
    }
  }

  void free() throws IOException {
    if (!freed.getAndSet(true)) {
      cleanable.clean();
      Bridge.channelClose(handle);
    }
  }

  private void freeUnseen() {
    try {
      free();
    } catch (IOException e) {
      Log.get().log(Level.WARNING, "a channel was dropped without close, which then failed", e);
    }
  }
}
