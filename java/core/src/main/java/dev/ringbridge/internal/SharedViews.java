package dev.ringbridge.internal;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;

/** Frees native memory once it has been closed and all of its views are unreachable. */
public final class SharedViews implements AutoCloseable {
  private final AtomicInteger users = new AtomicInteger(1);
  private final Runnable free;

  /** The action must not reach any view. */
  public SharedViews(Runnable free) {
    this.free = free;
  }

  /** Keeps the memory for as long as this view, or any slice of it, is reachable. */
  public ByteBuffer add(ByteBuffer view) {
    users.incrementAndGet();
    Background.CLEANER.register(view, this::close);
    return view;
  }

  /** Says that there will be no more views. It is called once. */
  @Override
  public void close() {
    if (users.decrementAndGet() == 0) {
      free.run();
    }
  }
}
