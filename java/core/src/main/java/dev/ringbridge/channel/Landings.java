package dev.ringbridge.channel;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Dispatcher;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** Runs an action for each range of a batch as it lands, with no thread that waits for them. */
final class Landings {
  private final RangeReader reader;
  private final RangeBatch batch;
  private final IntConsumer action;
  private final long ticket;
  private final Runnable step = this::step;
  private final AtomicBoolean woken = new AtomicBoolean();
  private final CompletableFuture<@Nullable Void> done = new CompletableFuture<>();

  // Guarded by this.
  private int running;
  private boolean noneLeft;
  private @Nullable Throwable failure;

  private Landings(RangeReader reader, RangeBatch batch, IntConsumer action) {
    this.reader = reader;
    this.batch = batch;
    this.action = action;
    ticket = reader.serial.incrementAndGet();
  }

  static CompletableFuture<@Nullable Void> start(
      RangeReader reader, RangeBatch batch, IntConsumer action) {
    Landings landings = new Landings(reader, batch, action);
    reader.waiters.put(landings.ticket, landings::wake);
    landings.wake();
    return landings.done;
  }

  private void wake() {
    if (!woken.getAndSet(true)) {
      Dispatcher.execute(
          () -> {
            woken.set(false);
            step();
          });
    }
  }

  private void step() {
    long answer = take();
    reader.act();
    if (answer >= 0) {
      // Another thread takes it over if the action blocks.
      Dispatcher.executeNext(step);
      run((int) answer);
    } else if (answer != Bridge.ANSWER_WAIT) {
      reader.waiters.remove(ticket);
      endIfDone(0);
    }
  }

  private synchronized long take() {
    long answer = batch.ask(Bridge.WANT_NEXT, ticket);
    running += answer >= 0 ? 1 : 0;
    noneLeft |= answer < 0 && answer != Bridge.ANSWER_WAIT;
    return answer;
  }

  private void run(int index) {
    try {
      batch.giveBackIfEnded(index);
      action.accept(index);
    } catch (RuntimeException | Error e) {
      synchronized (this) {
        failure = failure == null ? e : failure;
      }
    } finally {
      endIfDone(1);
    }
  }

  private void endIfDone(int returned) {
    Throwable thrown;
    synchronized (this) {
      running -= returned;
      if (running > 0 || !noneLeft) {
        return;
      }
      thrown = failure;
    }
    var unused = thrown == null ? done.complete(null) : done.completeExceptionally(thrown);
  }
}
