package dev.ringbridge.channel;

import dev.ringbridge.Backend;
import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Dispatcher;
import dev.ringbridge.internal.JdkInternals;
import dev.ringbridge.internal.Log;
import dev.ringbridge.internal.Settings;
import dev.ringbridge.internal.Spinner;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A thread that drives one native engine for any callers. Only {@link #submit}, the two {@code
 * stop} methods and the counters are for other threads.
 *
 * <p>The thread never ends, because the kernel fails the requests of one that does. It runs no
 * user's code, and waits for nothing but its ring. Requests for which the native engine has no room
 * wait here, on the heap.
 */
final class Engine {
  /** Callers that keep submitting must not keep the thread from its completions. */
  private static final int MAX_INTAKE_PER_TURN = 4096;

  /** With more, the device has work while the thread wakes. */
  private static final int MAX_IN_FLIGHT_TO_SPIN = 8;

  /**
   * For this long after it had more, few requests are the tail of a batch, which one wake-up
   * serves.
   */
  private static final long CALM_NANOS = 2_000_000;

  private static final long PAUSE_AFTER_FAULT_NANOS = 10_000_000;

  private final Queue<Request> inbox = new ConcurrentLinkedQueue<>();
  private final Queue<Runnable> orders = new ConcurrentLinkedQueue<>();

  /** Raised before the thread looks at both queues, and read after adding to one. */
  private final AtomicBoolean asleep = new AtomicBoolean();

  private final long handle;
  private final long remote;
  final Backend backend;
  final @Nullable String fallbackCause;

  // By lane.
  private final long[] room;
  private final Backlog[] backlogs;

  // By id.
  private final @Nullable Request[] running;
  private final @Nullable Object[] arrays;

  private final int[] freeIds;
  private int freeCount;

  /** An id and a result for each request that has ended. Those remaining are undelivered. */
  private final LongBuffer events;

  private final long eventsAddress;

  private final Spinner forDevice = new Spinner();
  private final Spinner forCallers = new Spinner();

  private long crowdedAt = System.nanoTime();

  private long accepted;
  private long ended;
  private long announced;
  private volatile Counts counts = new Counts(0, 0, 0);

  /** What it had taken in, had ended and had running, after its last turn. */
  record Counts(long accepted, long ended, int running) {}

  private Engine(int wantedBackend) throws IOException {
    handle = Bridge.engineOpen(wantedBackend);
    remote = Bridge.engineRemote(handle);
    backend = Bridge.engineIsPortable(handle) ? Backend.PORTABLE : Backend.IO_URING;
    fallbackCause = Bridge.engineFallbackCause(handle);
    room = Bridge.engineWidths(handle);
    backlogs = new Backlog[room.length];
    for (int lane = 0; lane < room.length; lane++) {
      backlogs[lane] = new Backlog();
      freeCount += (int) room[lane];
    }
    freeIds = new int[freeCount];
    for (int id = 0; id < freeCount; id++) {
      freeIds[id] = id;
    }
    running = new Request[freeCount];
    arrays = new Object[freeCount];
    ByteBuffer bytes = ByteBuffer.allocateDirect(freeCount * 2 * Long.BYTES);
    events = bytes.order(ByteOrder.nativeOrder()).asLongBuffer().limit(0);
    eventsAddress = JdkInternals.address(bytes);
  }

  /** Starts a thread, and waits until that has set its engine up. */
  static Engine start(String name) throws IOException {
    int backend = Settings.backend();
    Waiter<Engine> opened = new Waiter<>();
    Background.start(
        name,
        () -> {
          Engine engine;
          try {
            engine = new Engine(backend);
          } catch (IOException | RuntimeException | Error e) {
            opened.end(null, e);
            return;
          }
          opened.end(engine, null);
          engine.run();
        });
    return opened.await(() -> {});
  }

  void submit(Request request) {
    inbox.add(request);
    wake();
  }

  /** Asks a request that has started to end early. */
  void stop(Request request) {
    orders.add(() -> cancel(request));
    wake();
  }

  /** Ends the waiting reads of a closed file, and asks its running ones to end early. */
  void stop(NativeFile file) {
    orders.add(() -> cancelAll(file));
    wake();
  }

  Counts counts() {
    return counts;
  }

  long systemCalls() {
    return Bridge.counters(remote).systemCalls();
  }

  private void wake() {
    if (asleep.get() && asleep.compareAndSet(true, false)) {
      Bridge.remoteWake(remote, false);
    }
  }

  private void run() {
    while (true) {
      try {
        // A fault may have left events undelivered.
        deliver();
        turn();
      } catch (IOException | RuntimeException | Error fault) {
        // A shortage of memory, which may pass. Every request in flight depends on this thread.
        LockSupport.parkNanos(PAUSE_AFTER_FAULT_NANOS);
        report(fault);
      }
    }
  }

  private static void report(Throwable fault) {
    try {
      Dispatcher.execute(() -> Log.warnOnce("an engine thread carries on after " + fault));
    } catch (OutOfMemoryError stillShort) {
      // There is no way to say so.
    }
  }

  private void turn() throws IOException {
    long acceptedBefore = accepted;
    takeIn();
    long count = Bridge.engineTurn(handle, false, arrays, eventsAddress);
    if (count > 0 || accepted != acceptedBefore) {
      forDevice.foundWork();
      forCallers.foundWork();
    }
    if (count == 0) {
      announce();
      int inFlight = running.length - freeCount;
      long now = System.nanoTime();
      if (inFlight > MAX_IN_FLIGHT_TO_SPIN) {
        crowdedAt = now;
      }
      if (now - crowdedAt > CALM_NANOS && (inFlight > 0 ? forDevice : forCallers).goesOn()) {
        Thread.onSpinWait();
      } else {
        count = sleep();
      }
    }
    events.clear().limit(2 * (int) count);
  }

  /** Returns how many requests have ended. */
  private long sleep() throws IOException {
    asleep.set(true);
    try {
      boolean idle = inbox.isEmpty() && orders.isEmpty();
      return idle ? Bridge.engineTurn(handle, true, arrays, eventsAddress) : 0;
    } finally {
      asleep.set(false);
    }
  }

  private void takeIn() {
    for (Runnable order = orders.poll(); order != null; order = orders.poll()) {
      order.run();
    }
    for (int lane = 0; lane < backlogs.length; lane++) {
      while (room[lane] > 0 && !backlogs[lane].isEmpty()) {
        start(backlogs[lane].remove(), lane);
      }
    }
    for (int taken = 0; taken < MAX_INTAKE_PER_TURN && !inbox.isEmpty(); taken++) {
      Request request = inbox.element();
      int lane = request.file.lane(request.work);
      if (room[lane] > 0 || request.endsWithFile()) {
        start(inbox.remove(), lane);
      } else {
        backlogs[lane].add(request);
        inbox.remove();
      }
      accepted++;
    }
  }

  private void start(Request request, int lane) {
    if (request.endsWithFile() || !request.claim()) {
      drop(request);
      return;
    }
    int id = freeIds[freeCount - 1];
    Loan loan = request.loan;
    long file = request.file.handle;
    if (loan == null) {
      Bridge.engineStart(handle, id, file, request.work, 0, 0, 0, 0, null);
    } else {
      arrays[id] = loan.arrays;
      Bridge.engineStart(
          handle,
          id,
          file,
          request.work,
          request.offset,
          loan.memory,
          loan.start,
          loan.length,
          loan.list);
    }
    request.id = id;
    running[id] = request;
    freeCount--;
    room[lane]--;
  }

  /** Ends a request that has not started, unless its caller has done that. */
  private void drop(Request request) {
    ended++;
    if (request.claim()) {
      request.end(Request.STOPPED);
    }
  }

  private void cancel(Request request) {
    if (request.id >= 0) {
      try {
        Bridge.engineCancel(handle, request.id);
      } catch (IOException e) {
        // Then it runs to its end.
        report(e);
      }
    }
  }

  private void cancelAll(NativeFile file) {
    for (Backlog backlog : backlogs) {
      backlog.removeStopped(file).forEach(this::drop);
    }
    for (Request request : running) {
      if (request != null && request.file == file && request.endsWithFile()) {
        cancel(request);
      }
    }
  }

  private void deliver() {
    // First, so that whoever hears of an end finds it counted.
    publish(events.remaining() / 2);
    while (events.hasRemaining()) {
      int id = (int) events.get();
      long result = events.get();
      Request request = Objects.requireNonNull(running[id]);
      running[id] = null;
      arrays[id] = null;
      freeIds[freeCount++] = id;
      room[request.file.lane(request.work)]++;
      request.id = -1;
      ended++;
      request.end(result);
    }
    announce();
  }

  /** Has handlers run for what has ended. Calling for them again would wake a needless thread. */
  private void announce() {
    publish(0);
    if (announced != ended) {
      announced = ended;
      Dispatcher.wake();
    }
  }

  private void publish(int aboutToEnd) {
    int inFlight = running.length - freeCount - aboutToEnd;
    if (counts.accepted != accepted
        || counts.ended != ended + aboutToEnd
        || counts.running != inFlight) {
      counts = new Counts(accepted, ended + aboutToEnd, inFlight);
    }
  }
}
