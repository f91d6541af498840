package dev.ringbridge.benchmarks;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;

/** Runs a load through blocking channels. */
final class BlockingLoops {
  private static final int REQUESTS_PER_CLOCK_READ = 64;
  private static final int MAX_CHANNELS = 128;

  private BlockingLoops() {}

  /** One thread that goes round the first {@code buffers} of the load's buffers. */
  static Contender oneThread(String name, Library library, Load load, int buffers) {
    return load.contender(
        name,
        nanos -> {
          try (FileChannel channel = library.open(load.path, load.openOptions())) {
            return Sample.of(() -> loop(load, channel, 0, buffers, System.nanoTime() + nanos));
          }
        });
  }

  static Contender threads(Library library, Load load, int threads) {
    String name = library.blockingName + ", " + threads + (threads == 1 ? " thread" : " threads");
    return load.contender(
        name, nanos -> run(library, load, threads, Threads.platform(threads), nanos));
  }

  static Contender virtualThreads(Library library, Load load) {
    return load.contender(
        library.blockingName + ", virtual threads",
        nanos -> run(library, load, load.depth, Threads.virtual(), nanos));
  }

  /** Threads have a buffer and, up to a point, a channel each, since a shared one has a lock. */
  private static Sample run(
      Library library, Load load, int threads, ExecutorService executor, long nanos)
      throws Exception {
    List<FileChannel> channels = new ArrayList<>();
    try {
      while (channels.size() < Math.min(threads, MAX_CHANNELS)) {
        channels.add(library.open(load.path, load.openOptions()));
      }
      return Sample.of(
          () -> {
            long end = System.nanoTime() + nanos;
            List<Callable<Long>> loops = new ArrayList<>();
            for (int thread = 0; thread < threads; thread++) {
              int slot = thread;
              loops.add(() -> loop(load, channels.get(slot % MAX_CHANNELS), slot, 1, end));
            }
            return Threads.sum(executor.invokeAll(loops));
          });
    } finally {
      executor.shutdown();
      for (FileChannel channel : channels) {
        channel.close();
      }
    }
  }

  private static long loop(Load load, FileChannel channel, int firstSlot, int slots, long end)
      throws IOException {
    // A cached request is quick enough for the clock to matter.
    int stride = load.isCached() ? REQUESTS_PER_CLOCK_READ : 1;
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
