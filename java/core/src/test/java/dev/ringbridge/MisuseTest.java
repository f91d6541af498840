package dev.ringbridge;

import static dev.ringbridge.support.Checks.afterCollections;
import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.TestArena;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/**
 * Random public calls from several threads on shared objects, among closes, interrupts, signals,
 * collections and ending threads. {@code -PmisuseSeconds=600} runs it for ten minutes.
 *
 * <p>Only the documented exceptions may come out, and no memory that a pool hands out may be
 * written while its new holder has it.
 */
class MisuseTest {
  private static final int THREADS = 4;
  private static final int EACH = 4;
  private static final int FILE_BYTES = 16 * BLOCK;
  private static final byte SEVEN = 7;

  @TempDir Path directory;

  private final AtomicReferenceArray<Ring> rings = new AtomicReferenceArray<>(2 * THREADS);
  private final AtomicReferenceArray<RingFile> files = new AtomicReferenceArray<>(EACH);
  private final AtomicReferenceArray<BufferPool> pools = new AtomicReferenceArray<>(EACH);
  private final AtomicReferenceArray<TestArena> arenas = new AtomicReferenceArray<>(EACH);
  private final AtomicReferenceArray<ByteBuffer> buffers = new AtomicReferenceArray<>(4 * EACH);
  private final AtomicReferenceArray<Thread> threads = new AtomicReferenceArray<>(THREADS);
  private final AtomicLong reaped = new AtomicLong();
  private final AtomicLong refusals = new AtomicLong();

  /** Used by the rules, so that it shows any request that outlives its hold on a buffer. */
  private final BufferPool watched = BufferPool.create(BLOCK, 64);

  private Path readOnly;
  private Path scratch;

  @Test
  @Timeout(value = 1, unit = TimeUnit.DAYS)
  void onlyDocumentedExceptionsComeOut() throws Exception {
    byte[] sevens = new byte[FILE_BYTES];
    Arrays.fill(sevens, SEVEN);
    readOnly = Files.write(directory.resolve("sevens"), sevens);
    scratch = directory.resolve("scratch");
    int seconds = Integer.getInteger("test.misuseSeconds");
    String storm =
        "for i in $(seq $0); do for t in /proc/$1/task/*; do kill -PIPE ${t##*/} 2>/dev/null; done;"
            + " sleep 0.05; done";
    long othersWorkers = workers();
    Process signals =
        Command.of("sh", "-c", storm, 20 * seconds, ProcessHandle.current().pid()).start();
    try {
      long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
      for (int generation = 0; System.nanoTime() < end; generation++) {
        runThreads(generation);
      }
    } finally {
      signals.destroyForcibly().waitFor();
    }
    for (int i = 0; i < rings.length(); i++) {
      Ring ring = rings.getAndSet(i, null);
      attempt(ring::close);
    }
    List<ByteBuffer> free = new ArrayList<>();
    afterCollections(
        "every request lets go of its buffer",
        () -> {
          Stream.generate(watched::tryAcquire)
              .takeWhile(buffer -> buffer != null)
              .forEach(free::add);
          return free.size() == watched.count();
        });
    watched.close();
    afterCollections("the dropped rings' workers end", () -> workers() <= othersWorkers);
    assertTrue(
        reaped.get() > 100 && refusals.get() > 100, reaped + " reaped, " + refusals + " refused");
  }

  private static long workers() throws IOException {
    return Proc.threads().stream().filter("ringbridge-work"::equals).count();
  }

  /** The threads end with requests in flight, and leave their rings to the next ones. */
  private void runThreads(int generation) throws Exception {
    List<FutureTask<?>> tasks = new ArrayList<>();
    for (int i = 0; i < THREADS; i++) {
      Caller caller = new Caller(i, new SplittableRandom((long) generation * THREADS + i));
      tasks.add(new FutureTask<>(caller::run, null));
      threads.set(i, new Thread(tasks.get(i)));
      threads.get(i).start();
    }
    for (FutureTask<?> task : tasks) {
      task.get(1, TimeUnit.MINUTES);
    }
    for (int i = 0; i < THREADS; i++) {
      threads.get(i).join();
    }
  }

  private void attempt(Executable call) {
    try {
      call.execute();
    } catch (IllegalArgumentException
        | IllegalStateException
        | IndexOutOfBoundsException
        | IOException
        | InterruptedException
        | TimeoutException e) {
      refusals.incrementAndGet();
    } catch (Throwable e) {
      if (!e.getClass().getName().equals("java.lang.WrongThreadException")) {
        throw new AssertionError("an undocumented exception", e);
      }
    }
  }

  private final class Caller {
    private final int number;
    private final SplittableRandom random;
    private long ticket;

    Caller(int number, SplittableRandom random) {
      this.number = number;
      this.random = random;
    }

    void run() {
      attempt(this::fillEmptyPlaces);
      for (int i = 0; i < 3000; i++) {
        attempt(random.nextInt(12) == 0 ? this::disturb : () -> use(ring()));
      }
    }

    private void fillEmptyPlaces() throws IOException {
      for (int i = 0; i < buffers.length(); i++) {
        buffers.compareAndSet(i, null, ByteBuffer.allocateDirect(BLOCK));
      }
      for (int i = 0; i < EACH; i++) {
        files.compareAndSet(i, null, newFile());
        pools.compareAndSet(i, null, BufferPool.create(BLOCK, 4));
        arenas.compareAndSet(i, null, TestArena.EXISTS ? TestArena.shared() : null);
      }
      for (int i = 0; i < rings.length(); i++) {
        if (rings.get(i) == null) {
          rings.compareAndSet(i, null, newRing());
        }
      }
    }

    private void use(Ring ring) throws Exception {
      switch (random.nextInt(16)) {
        case 0 -> ring.submit();
        case 1 -> ring.submitAndWait(random.nextInt(4));
        case 2 -> ring.submitAndWait(1, Duration.ofNanos(random.nextInt(50_000)));
        case 3 ->
            reaped.addAndGet((random.nextBoolean() ? ring.poll() : ring.peek()) == null ? 0 : 1);
        case 4, 5 ->
            reaped.addAndGet(
                ring.drain((userData, result) -> maybeReenter(ring), random.nextInt(40)));
        case 6 -> ring.cancel(random.nextBoolean() ? ticket : random.nextLong());
        case 7 -> ring.setDeadline(ticket, Duration.ofNanos(random.nextInt(100_000)));
        case 8 ->
            ring.chain(
                () -> IntStream.range(0, random.nextInt(6)).forEach(step -> chainStep(ring)));
        case 9 -> ring.whenReady(Runnable::run, () -> {});
        case 10 -> releaseEarly(ring);
        default -> ticket = prepare(ring);
      }
    }

    private void chainStep(Ring ring) {
      ticket = prepare(ring);
      maybeReenter(ring);
    }

    private void maybeReenter(Ring ring) {
      switch (random.nextInt(100)) {
        case 0 -> attempt(ring::close);
        case 1 -> throw new IllegalStateException("from the caller's own code");
        case 2, 3, 4, 5 -> attempt(() -> use(ring));
        default -> {}
      }
    }

    private long prepare(Ring ring) {
      RingFile file = any(files);
      long offset =
          random.nextInt(20) == 0 ? random.nextInt(-2, 3) : (long) random.nextInt(20) * BLOCK;
      return switch (random.nextInt(16)) {
        case 0 -> ring.prepNop(0);
        case 1 -> ring.prepFdatasync(file, 0);
        case 2 -> ring.prepFallocate(file, Allocation.PUNCH_HOLE, offset, BLOCK, 0);
        case 3 -> ring.prepFadvise(file, Advice.DONT_NEED, offset, 0, 0);
        case 4 ->
            random.nextInt(8) == 0
                ? ring.prepClose(file, 0)
                : ring.prepOpen(PendingFile.of(scratch), 0);
        case 5 ->
            random.nextBoolean()
                ? ring.prepDelete(scratch, 0)
                : ring.prepRename(scratch, directory.resolve("moved"), 0);
        case 6 -> ring.prepReadv(file, new ByteBuffer[] {any(buffers), any(buffers)}, offset, 0);
        case 7 -> ring.prepWritev(file, new ByteBuffer[] {any(buffers), any(buffers)}, offset, 0);
        case 8 ->
            ring.prepRead(
                file,
                any(buffers),
                random.nextInt(-1, 3),
                random.nextInt(-1, BLOCK + 1),
                offset,
                0);
        case 9, 10 -> ring.prepWrite(file, any(buffers).clear(), offset, 0);
        default -> ring.prepRead(file, any(buffers).clear(), offset, 0);
      };
    }

    /** Checks that nothing writes to a buffer just acquired, then reads into it and lets go. */
    private void releaseEarly(Ring ring) throws IOException {
      ByteBuffer buffer = watched.tryAcquire();
      if (buffer == null) {
        return;
      }
      try (RingFile file = RingFile.open(readOnly, RingOption.DIRECT)) {
        buffer.putLong(0, number);
        LockSupport.parkNanos(1000);
        assertEquals(List.of(0, (long) number), List.of(buffer.position(), buffer.getLong(0)));
        ticket = ring.prepRead(file, buffer, 0, 0);
      } finally {
        watched.release(buffer);
      }
    }

    private void disturb() throws Exception {
      switch (random.nextInt(16)) {
        case 0, 1, 2 -> replace(rings, number + THREADS * random.nextInt(2), newRing());
        case 3 -> replace(files, random.nextInt(EACH), newFile());
        case 4 -> replace(pools, random.nextInt(EACH), BufferPool.create(BLOCK, 4));
        case 5 ->
            replace(arenas, random.nextInt(EACH), TestArena.EXISTS ? TestArena.shared() : null);
        case 6, 7, 8 -> buffers.set(random.nextInt(buffers.length()), newBuffer());
        case 9 -> any(pools).release(any(buffers));
        case 10 -> any(files).truncate(random.nextInt(FILE_BYTES));
        case 11 -> any(rings).wakeup();
        case 12 -> assertTrue(any(rings).counters().inFlight() >= 0);
        case 13 -> interrupt(any(threads));
        case 14 -> Thread.interrupted();
        default -> collect();
      }
    }

    private void interrupt(Thread thread) {
      if (thread != null) {
        thread.interrupt();
      }
    }

    private void collect() {
      if (random.nextInt(20) == 0) {
        System.gc();
      }
    }

    /** Closes the old one, or now and then just drops it. */
    private <T extends AutoCloseable> void replace(
        AtomicReferenceArray<T> place, int index, T fresh) throws Exception {
      T old = place.getAndSet(index, fresh);
      if (old != null && (old instanceof TestArena || random.nextInt(8) > 0)) {
        old.close();
      }
    }

    private Ring newRing() throws IOException {
      return Ring.builder()
          .depth(1 + random.nextInt(16))
          .maxWorkers(1 + random.nextInt(3))
          .forceAsync(random.nextInt(4) == 0)
          .open();
    }

    private RingFile newFile() throws IOException {
      return RingFile.open(
          scratch, CREATE, READ, WRITE, random.nextBoolean() ? RingOption.DIRECT : READ);
    }

    private ByteBuffer newBuffer() throws Exception {
      return switch (random.nextInt(TestArena.EXISTS ? 10 : 7)) {
        case 0 -> ByteBuffer.allocate(BLOCK);
        case 1 -> any(buffers).asReadOnlyBuffer();
        case 2 -> ByteBuffer.allocateDirect(BLOCK);
        case 3, 4, 5, 6 -> any(pools).acquire(Duration.ofNanos(1000));
        case 7 -> TestArena.confined().allocate(BLOCK);
        default -> any(arenas).allocate(BLOCK);
      };
    }

    /** Mostly a ring that is meant for this thread. */
    private Ring ring() {
      return random.nextInt(50) == 0 ? any(rings) : rings.get(number + THREADS * random.nextInt(2));
    }

    private <T> T any(AtomicReferenceArray<T> place) {
      return place.get(random.nextInt(place.length()));
    }
  }
}
