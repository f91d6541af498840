package dev.ringbridge.channel;

import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A future to which no action can be added, so that an engine's thread may complete it. */
final class PlainFuture<T> implements Future<T> {
  private final IoFuture<T> result;

  PlainFuture(IoFuture<T> result) {
    this.result = result;
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    return !result.isDone() && result.cancel(mayInterruptIfRunning);
  }

  @Override
  public boolean isCancelled() {
    return result.isCancelled();
  }

  @Override
  public boolean isDone() {
    return result.isDone();
  }

  @Override
  public T get() throws InterruptedException, ExecutionException {
    return result.get();
  }

  @Override
  public T get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    return result.get(timeout, unit);
  }
}
