package dev.ringbridge.benchmarks;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.CompletionHandler;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadPoolExecutor;

/** The JDK's ways to run a load. */
final class JdkPeers {
  private static final int REQUESTS_PER_CLOCK_READ = 64;

  private JdkPeers() {}

  /** One thread that goes round the first {@code buffers} of the load's buffers. */
  static Contender oneThread(String name, Load load, int buffers) {
    return load.contender(
        name, nanos -> Sample.of(() -> loop(load, 0, buffers, System.nanoTime() + nanos)));
  }

  /** Threads with a buffer and a channel each, since a shared channel has a lock. */
  static Contender threads(Load load, int threads) {
    return load.contender(
        "FileChannel, " + threads + (threads == 1 ? " thread" : " threads"),
        nanos ->
            withThreads(
                threads,
                executor -> {
                  long end = System.nanoTime() + nanos;
                  List<Callable<Long>> loops = new ArrayList<>();
                  for (int thread = 0; thread < threads; thread++) {
                    int slot = thread;
                    loops.add(() -> loop(load, slot, 1, end));
                  }
                  return sum(executor.invokeAll(loops));
                }));
  }

  /** The channel has a thread for each read in flight, as it needs to reach that depth. */
  static Contender asynchronous(Load load) {
    return load.contender(
        "AsynchronousFileChannel",
        nanos ->
            withThreads(
                load.depth,
                executor -> {
                  try (var channel =
                      AsynchronousFileChannel.open(
                          load.path, Set.of(load.openOptions()), executor)) {
                    long end = System.nanoTime() + nanos;
                    List<Future<Long>> chains = new ArrayList<>();
                    for (int slot = 0; slot < load.depth; slot++) {
                      chains.add(new ReadChain(load, channel, slot, end).start());
                    }
                    return sum(chains);
                  }
                }));
  }

  private static long loop(Load load, int firstSlot, int slots, long end) throws IOException {
    try (FileChannel channel = FileChannel.open(load.path, load.openOptions())) {
      // A cached read is quick enough for the clock to matter.
      int stride = load.kind == Load.Kind.CACHED_READ ? REQUESTS_PER_CLOCK_READ : 1;
      long done = 0;
      for (int turn = 0; System.nanoTime() < end; done += stride) {
        for (int i = 0; i < stride; i++) {
          int slot = firstSlot + turn;
          turn = turn + 1 == slots ? 0 : turn + 1;
          ByteBuffer buffer = load.buffers[slot].position(0);
          long offset = load.nextOffset();
          load.check(
              slot,
              offset,
              load.isWrite() ? channel.write(buffer, offset) : channel.read(buffer, offset));
        }
      }
      return done;
    }
  }

  private interface ThreadedWork {
    long run(ExecutorService executor) throws Exception;
  }

  /** Times work whose threads have been started beforehand. */
  private static Sample withThreads(int threads, ThreadedWork work) throws Exception {
    ThreadPoolExecutor executor = (ThreadPoolExecutor) Executors.newFixedThreadPool(threads);
    try {
      executor.prestartAllCoreThreads();
      return Sample.of(() -> work.run(executor));
    } finally {
      executor.shutdown();
    }
  }

  private static long sum(List<Future<Long>> counts)
      throws ExecutionException, InterruptedException {
    long sum = 0;
    for (Future<Long> count : counts) {
      sum += count.get();
    }
    return sum;
  }

  /** Reads into one buffer, each started by the handler of the last. */
  private static final class ReadChain implements CompletionHandler<Integer, Long> {
    private final CompletableFuture<Long> count = new CompletableFuture<>();
    private final Load load;
    private final AsynchronousFileChannel channel;
    private final int slot;
    private final long end;
    private long done;

    ReadChain(Load load, AsynchronousFileChannel channel, int slot, long end) {
      this.load = load;
      this.channel = channel;
      this.slot = slot;
      this.end = end;
    }

    Future<Long> start() {
      read();
      return count;
    }

    private void read() {
      long offset = load.nextOffset();
      channel.read(load.buffers[slot].position(0), offset, offset, this);
    }

    @Override
    public void completed(Integer result, Long offset) {
      try {
        load.check(slot, offset, result);
        done++;
        if (System.nanoTime() < end) {
          read();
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
