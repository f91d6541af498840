package dev.ringbridge.benchmarks;

import dev.ringbridge.CompletionConsumer;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import java.io.IOException;
import java.nio.ByteBuffer;

/** One thread that keeps a load's requests in flight on a ring, as the manual's loop does. */
final class RingLoop implements CompletionConsumer {
  private static final int REQUESTS_PER_CLOCK_READ = 64;

  private final Load load;
  private final Ring ring;
  private final RingFile file;
  private final long[] offsets;

  RingLoop(Load load, Ring ring, RingFile file) {
    this.load = load;
    this.ring = ring;
    this.file = file;
    offsets = new long[load.depth];
    for (int slot = 0; slot < load.depth; slot++) {
      prepare(slot);
    }
  }

  static Contender contender(String name, Load load, Ring.Builder options) {
    return load.contender(
        name,
        nanos -> {
          try (RingFile file = RingFile.open(load.path, load.openOptions());
              Ring ring = options.open()) {
            return Sample.of(() -> new RingLoop(load, ring, file).run(nanos));
          }
        });
  }

  long run(long nanos) throws IOException {
    long end = System.nanoTime() + nanos;
    long done = 0;
    do {
      for (long next = done + REQUESTS_PER_CLOCK_READ; done < next; ) {
        ring.submitAndWait(1);
        done += ring.drain(this);
      }
    } while (System.nanoTime() < end);
    return done;
  }

  @Override
  public void accept(long userData, int result) throws IOException {
    int slot = (int) userData;
    load.check(slot, offsets[slot], result);
    prepare(slot);
  }

  private void prepare(int slot) {
    ByteBuffer buffer = load.buffers[slot].position(0);
    offsets[slot] = load.nextOffset();
    if (load.isWrite()) {
      ring.prepWrite(file, buffer, offsets[slot], slot);
    } else {
      ring.prepRead(file, buffer, offsets[slot], slot);
    }
  }
}
