package dev.ringbridge.benchmarks;

import java.io.Closeable;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;
import org.jspecify.annotations.Nullable;

/** A client and a server over loopback, each on its own thread, which run until they are closed. */
abstract class Traffic implements Closeable {
  private static final long SETTLE_MILLIS = 100;

  /** Each session keeps {@code depth} messages of {@code size} bytes in flight. */
  record Shape(int size, int depth, int sessions) {}

  private final AtomicLong responses = new AtomicLong();
  private volatile @Nullable Throwable failure;
  private final Recorder roundTrips = new Recorder(3);
  private long lastResponse = System.nanoTime();

  /** Set for a load with one message in flight, before it starts. */
  boolean timesRoundTrips;

  /**
   * A contender that starts its traffic anew for each run, and adds any round trips to a histogram.
   */
  static Contender contender(String name, Histogram roundTrips, Callable<Traffic> start) {
    return new Contender(
        name,
        nanos -> {
          try (Traffic traffic = start.call()) {
            return traffic.measure(nanos, roundTrips);
          }
        });
  }

  static Contender contender(String name, Callable<Traffic> start) {
    return contender(name, new Histogram(3), start);
  }

  long responses() {
    return responses.get();
  }

  /** Counts a response, on the one thread that does, and checks a word of it. */
  final void count(long word, long expected) {
    responses.lazySet(responses.getPlain() + 1);
    check(word, expected);
    if (timesRoundTrips) {
      long now = System.nanoTime();
      roundTrips.recordValue(now - lastResponse);
      lastResponse = now;
    }
  }

  /** As {@link #count}, on any thread. */
  final void countShared(long word, long expected) {
    responses.incrementAndGet();
    check(word, expected);
  }

  final void fail(Throwable cause) {
    failure = cause;
  }

  private void check(long word, long expected) {
    if (word != expected) {
      fail(new IOException("a response has %d, not %d".formatted(word, expected)));
    }
  }

  private Sample measure(long nanos, Histogram sum) throws Exception {
    do {
      Thread.sleep(SETTLE_MILLIS);
    } while (responses() == 0 && failure == null);
    roundTrips.reset();
    Sample sample =
        Sample.of(
            () -> {
              long before = responses();
              TimeUnit.NANOSECONDS.sleep(nanos);
              return responses() - before;
            });
    sum.add(roundTrips.getIntervalHistogram());
    if (failure != null) {
      throw new IOException(failure);
    }
    return sample;
  }
}
