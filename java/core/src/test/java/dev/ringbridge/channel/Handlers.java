package dev.ringbridge.channel;

import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.CompletionHandler;
import java.util.concurrent.CompletableFuture;

/** Completion handlers for tests. */
final class Handlers {
  private Handlers() {}

  interface Body<T> {
    void run(T value) throws Exception;
  }

  /** Completes the future that is attached. */
  static <T> CompletionHandler<T, CompletableFuture<T>> completing() {
    return doing(value -> {});
  }

  /** Runs a body, and then completes the future that is attached. */
  static <T> CompletionHandler<T, CompletableFuture<T>> doing(Body<T> body) {
    return new CompletionHandler<>() {
      @Override
      public void completed(T value, CompletableFuture<T> future) {
        try {
          body.run(value);
          future.complete(value);
        } catch (Exception e) {
          future.completeExceptionally(e);
        }
      }

      @Override
      public void failed(Throwable failure, CompletableFuture<T> future) {
        future.completeExceptionally(failure);
      }
    };
  }

  /** Reads a byte, and runs a body in its handler. */
  static CompletableFuture<Integer> afterRead(AsynchronousFileChannel channel, Body<Integer> body) {
    CompletableFuture<Integer> done = new CompletableFuture<>();
    channel.read(ByteBuffer.allocate(1), 0, done, doing(body));
    return done;
  }
}
