package dev.ringbridge.channel;

import dev.ringbridge.Errno;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Dispatcher;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Work for an {@link Engine}, which counts as a user of its file until it has ended.
 *
 * <p>It ends once: on the engine's thread, or on that of whoever cancels it while it still waits.
 */
abstract class Request {
  /** The result of a request that was stopped before it began. */
  static final long STOPPED = Errno.ECANCELED.code() * -1L;

  final NativeFile file;
  final int work;
  final long offset;
  final @Nullable Loan loan;

  /** The engine's own. */
  int id = -1;

  private final Engine engine;
  private boolean claimed;

  Request(Engine engine, NativeFile file, int work, long offset, @Nullable Loan loan) {
    this.engine = engine;
    this.file = file;
    this.work = work;
    this.offset = offset;
    this.loan = loan;
  }

  /** Hands it to the engine, or throws if its file is closed. */
  final void submit() throws IOException {
    file.enter();
    try {
      engine.submit(this);
    } catch (OutOfMemoryError e) {
      file.leave();
      throw e;
    }
  }

  /** Whether a close stops it. A write or sync that has been accepted is seen through. */
  final boolean endsWithFile() {
    return work == Bridge.WORK_READ && file.isClosed();
  }

  /** Whether the caller is the first to ask, and so the one who must start or end it. */
  final synchronized boolean claim() {
    boolean first = !claimed;
    claimed = true;
    return first;
  }

  /** Ends it now if it still waits, and otherwise as soon as the kernel lets go of it. */
  final void stop() {
    if (claim()) {
      end(STOPPED);
      Dispatcher.wake();
    } else {
      engine.stop(this);
    }
  }

  /** Takes a count, or minus an error number. The caller then calls {@link Dispatcher#wake}. */
  final void end(long result) {
    try {
      ended(result);
    } finally {
      file.leave();
    }
  }

  /** It neither blocks nor runs a user's code. */
  abstract void ended(long result);

  /** A request whose caller parks, and afterwards ends the loan itself. */
  static final class Blocking extends Request {
    final Waiter<Long> waiter = new Waiter<>();

    Blocking(Engine engine, NativeFile file, int work, long offset, @Nullable Loan loan) {
      super(engine, file, work, offset, loan);
    }

    @Override
    void ended(long result) {
      waiter.end(result, null);
    }
  }

  /** A request whose caller has gone on. */
  static final class Asynchronous extends Request implements ChannelFile.Pending {
    private final Outcome<Integer> outcome;
    private final @Nullable SlowRequestEvent event = Events.begin();
    private boolean cancelled;

    Asynchronous(
        Engine engine,
        NativeFile file,
        int work,
        long offset,
        @Nullable Loan loan,
        Outcome<Integer> outcome) {
      super(engine, file, work, offset, loan);
      this.outcome = outcome;
    }

    @Override
    public void cancel() {
      synchronized (this) {
        cancelled = true;
      }
      stop();
    }

    @Override
    void ended(long result) {
      Integer count = null;
      Exception failure = null;
      try {
        if (loan != null) {
          // Once cancel has returned, the buffer's position is the caller's again.
          synchronized (this) {
            loan.end(cancelled ? 0 : result);
          }
        }
        count = (int) file.count(work, result);
      } catch (IOException | RuntimeException e) {
        failure = e;
      }
      Events.end(event, file, work, offset, result);
      outcome.end(count, failure);
    }
  }
}
