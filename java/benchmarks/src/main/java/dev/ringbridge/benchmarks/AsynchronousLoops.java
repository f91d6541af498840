package dev.ringbridge.benchmarks;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.CompletionHandler;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** Runs a load through asynchronous channels, with a chain of handlers for each buffer. */
final class AsynchronousLoops {
  private AsynchronousLoops() {}

  static Contender withDefaults(Library library, Load load) {
    return load.contender(library.asynchronousName, nanos -> run(library, load, null, nanos));
  }

  static Contender withPool(Library library, Load load, int threads) {
    return load.contender(
        library.asynchronousName + ", pool of " + threads,
        nanos -> {
          ExecutorService executor = Threads.platform(threads);
          try {
            return run(library, load, executor, nanos);
          } finally {
            executor.shutdown();
          }
        });
  }

  private static Sample run(
      Library library, Load load, @Nullable ExecutorService executor, long nanos) throws Exception {
    try (AsynchronousFileChannel channel = library.openAsynchronous(load, executor)) {
      return Sample.of(
          () -> {
            long end = System.nanoTime() + nanos;
            List<Future<Long>> counts = new ArrayList<>();
            for (int slot = 0; slot < load.depth; slot++) {
              Chain chain = new Chain(load, channel, slot, end);
              chain.next();
              counts.add(chain.count);
            }
            return Threads.sum(counts);
          });
    }
  }

  /** Requests on one buffer, each started by the handler of the last. */
  private static final class Chain implements CompletionHandler<Integer, Long> {
    final CompletableFuture<Long> count = new CompletableFuture<>();
    private final Load load;
    private final AsynchronousFileChannel channel;
    private final int slot;
    private final long end;
    private long done;

    Chain(Load load, AsynchronousFileChannel channel, int slot, long end) {
      this.load = load;
      this.channel = channel;
      this.slot = slot;
      this.end = end;
    }

    void next() {
      long offset = load.nextOffset();
      ByteBuffer buffer = load.buffers[slot].position(0);
      if (load.isWrite()) {
        channel.write(buffer, offset, offset, this);
      } else {
        channel.read(buffer, offset, offset, this);
      }
    }

    @Override
    public void completed(Integer result, Long offset) {
      try {
        load.check(slot, offset, result);
        done++;
        // A cached request is quick enough for the clock to matter.
        if ((load.isCached() && done % 8 != 0) || System.nanoTime() < end) {
          next();
        } else {
          count.complete(done);
        }
      } catch (IOException e) {
        failed(e, offset);
      }
    }

    @Override
    public void failed(Throwable failure, Long offset) {
      count.completeExceptionally(failure);
    }
  }
}
