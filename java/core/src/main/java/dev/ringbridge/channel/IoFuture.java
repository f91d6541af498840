package dev.ringbridge.channel;

import dev.ringbridge.internal.Dispatcher;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The result of a {@link RingAsyncChannel}'s call, which also tells when its buffer is free.
 *
 * <p>Cancelling it, or completing it in any other way, such as by {@link #orTimeout}, takes effect
 * at once and stops the request if that can still be done. But the kernel may go on using the
 * buffer until {@link #released}. A write that was stopped may have been made in whole or in part.
 *
 * <p>Dependent actions run on the channel's threads, or on the caller's if the future is done by
 * the time they are added. They may block. Cancelling a dependent stage does not cancel this one.
 */
public final class IoFuture<T extends @Nullable Object> extends CompletableFuture<T> {
  private static final CompletableFuture<@Nullable Void> RELEASED = completedFuture(null);

  /** Null until someone asks for it or the buffer is free. */
  private final AtomicReference<@Nullable CompletableFuture<@Nullable Void>> released =
      new AtomicReference<>();

  private volatile ChannelFile.@Nullable Pending pending;

  /** Who completes it: the request if true, and someone outside if false. The first to ask does. */
  private final AtomicReference<@Nullable Boolean> byRequest = new AtomicReference<>();

  IoFuture() {}

  /**
   * Returns a future that completes, always normally, once nothing will touch the call's buffer
   * again. Once this future is done, other than from outside, the buffer is free too.
   */
  public CompletableFuture<@Nullable Void> released() {
    released.compareAndSet(null, new CompletableFuture<>());
    return Objects.requireNonNull(released.get()).copy();
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    stop();
    return super.cancel(mayInterruptIfRunning);
  }

  @Override
  public boolean complete(T value) {
    stop();
    return super.complete(value);
  }

  @Override
  public boolean completeExceptionally(Throwable failure) {
    Objects.requireNonNull(failure);
    stop();
    return super.completeExceptionally(failure);
  }

  /** Notes the request behind it, before the user has seen it. */
  IoFuture<T> backedBy(ChannelFile.@Nullable Pending request) {
    pending = request;
    if (released.get() == RELEASED) {
      pending = null;
    }
    return this;
  }

  /** Takes the request's end. */
  void settle(@Nullable T value, @Nullable Throwable failure) {
    settle(value, failure, unwanted -> {});
  }

  /** Takes the request's end. A value that the user is not given goes to {@code discard}. */
  void settle(@Nullable T value, @Nullable Throwable failure, Consumer<T> discard) {
    pending = null;
    boolean first = byRequest.compareAndSet(null, true);
    boolean wanted = first && failure == null;
    if (!wanted && value != null) {
      discard.accept(value);
    }
    CompletableFuture<@Nullable Void> awaited = released.getAndSet(RELEASED);
    if (awaited != null) {
      // Apart, so that neither future's actions can hold the other up.
      Dispatcher.execute(() -> awaited.complete(null));
    }
    if (wanted) {
      super.complete(value);
    } else if (first && failure != null) {
      super.completeExceptionally(failure);
    }
  }

  /** The caller is about to complete it. */
  private void stop() {
    if (!byRequest.compareAndSet(null, false) && Objects.equals(byRequest.get(), true)) {
      // Too late. The request's value is on its way, and would be lost if this came first.
      while (!isDone()) {
        Thread.onSpinWait();
      }
    }
    ChannelFile.Pending request = pending;
    if (request != null) {
      request.cancel();
    }
  }
}
