package dev.ringbridge.channel;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.MemoryBudget;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/** One buffer of a stream's, and the request that has it, if any. One thread at a time uses it. */
final class Chunk {
  private static final int MIN_BYTES = 64 << 10;

  /** Offsets and addresses are kept congruent to this, so that direct I/O needs no copy. */
  static final int PAGE = 4096;

  final ByteBuffer bytes;

  private final Runnable free;
  private @Nullable CompletableFuture<Integer> request;

  /** Its request has failed or fallen short. */
  private volatile boolean troubled;

  private Chunk(ByteBuffer bytes, Runnable free) {
    this.bytes = bytes;
    this.free = free;
  }

  /** The least that a stream can work with, which is on the heap if it must be. */
  static Chunk smallest(ChannelFile file) {
    Chunk chunk = file instanceof NativeFile ? ifAffordable(MIN_BYTES) : null;
    return chunk != null ? chunk : new Chunk(ByteBuffer.allocate(MIN_BYTES), () -> {});
  }

  /**
   * One of {@code size} bytes, or null if the budget has no room for what a stream can do without.
   */
  static @Nullable Chunk ifAffordable(int size) {
    long handle = Bridge.chunkCreate(size, MemoryBudget.get().getLimit());
    return handle == 0 ? null : over(handle);
  }

  /** The size, up to {@code most}, that suits a stream that has moved so many bytes in a row. */
  static int sizeAfter(long bytes, int most) {
    return (int) Math.max(MIN_BYTES, Math.min(most, Long.highestOneBit(bytes)));
  }

  private static Chunk over(long handle) {
    ByteBuffer bytes = Bridge.chunkView(handle);
    // A request keeps the buffer reachable, even if its stream has been dropped.
    return new Chunk(
        bytes, Background.CLEANER.register(bytes, () -> Bridge.chunkFree(handle))::clean);
  }

  /**
   * Starts to move its remaining bytes. Until {@link #await}, only {@link #isTroubled} may be
   * called.
   */
  void start(ChannelFile file, boolean write, long offset) throws IOException {
    CompletableFuture<Integer> started = new CompletableFuture<>();
    int wanted = bytes.remaining();
    Outcome.Receiver<Integer> receiver =
        (count, failure) -> {
          troubled = count == null || count != wanted;
          var unused =
              failure == null ? started.complete(count) : started.completeExceptionally(failure);
        };
    file.start(write, bytes, offset, new Outcome<>(Outcome.Kind.WAKES, null, receiver));
    request = started;
  }

  boolean isTroubled() {
    return troubled;
  }

  /** Waits for its request, if it has one, and throws what that failed with. */
  void await() throws IOException {
    CompletableFuture<Integer> started = request;
    request = null;
    try {
      if (started != null) {
        started.join();
      }
    } catch (CompletionException e) {
      throw e.getCause() instanceof IOException failure ? failure : new IOException(e.getCause());
    } finally {
      troubled = false;
    }
  }

  /** Waits for its request, whose outcome nobody wants. */
  private void abandon() {
    try {
      await();
    } catch (IOException unwanted) {
      // Whoever comes to those bytes reads them again.
    }
  }

  /** Its bytes must not be touched afterwards. */
  void free() {
    abandon();
    free.run();
  }
}
