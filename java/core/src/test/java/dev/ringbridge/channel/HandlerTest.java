package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Data;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.CompletionHandler;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Where handlers and dependent actions run, and what they may do there. */
class HandlerTest {
  @TempDir Path directory;
  private Path path;
  private RingAsyncChannel cached;
  private RingAsyncChannel direct;

  @BeforeEach
  void open() throws IOException {
    path = Data.file(directory, BLOCK);
    cached = RingAsyncChannel.open(path);
    direct = RingAsyncChannel.open(path, DIRECT);
  }

  @AfterEach
  void close() throws IOException {
    cached.close();
    direct.close();
  }

  @Test
  void aCachedReadIsDoneBeforeItsCallReturns() throws Exception {
    assertTrue(cached.read(ByteBuffer.allocate(10), 1).isDone());
    assertEquals(BLOCK, cached.readAsync(ByteBuffer.allocateDirect(2 * BLOCK), 0).getNow(0));
    assertEquals(-1, cached.readAsync(ByteBuffer.allocate(1), BLOCK).getNow(0));
    ByteBuffer buffer = ByteBuffer.allocate(10);
    cached.read(buffer, 0, new CompletableFuture<>(), Handlers.completing());
    assertEquals(10, buffer.position());
  }

  @Test
  void aHandlerRunsOnAHandlerThread() throws Exception {
    for (RingAsyncChannel channel : List.of(cached, direct)) {
      AtomicReference<String> name = new AtomicReference<>();
      Handlers.afterRead(channel, count -> name.set(Thread.currentThread().getName())).get();
      assertEquals("ringbridge-handler", name.get());
    }
  }

  @Test
  void hundredsOfHandlersAndActionsCanWaitForEachOther() throws Exception {
    CountDownLatch arrived = new CountDownLatch(300);
    Handlers.Body<Integer> meet =
        count -> {
          arrived.countDown();
          arrived.await();
        };
    List<CompletableFuture<Integer>> all = new ArrayList<>();
    for (int i = 0; i < 300; i++) {
      all.add(Handlers.afterRead(i % 2 == 0 ? direct : cached, meet));
    }
    CompletableFuture.allOf(all.toArray(CompletableFuture<?>[]::new)).get();
    assertEquals(0, arrived.getCount());
  }

  @Test
  void aHandlerCanWaitForOtherReadsOfEveryForm() throws Exception {
    AtomicInteger total = new AtomicInteger();
    Handlers.afterRead(
            direct,
            count -> {
              total.addAndGet(direct.read(ByteBuffer.allocate(1), 0).get());
              total.addAndGet(direct.readAsync(ByteBuffer.allocate(1), 0).get());
              total.addAndGet(Handlers.afterRead(direct, inner -> {}).get());
              total.addAndGet(waitThrough(100));
            })
        .get();
    assertEquals(4, total.get());
  }

  private int waitThrough(int handlers) throws Exception {
    return handlers == 0 ? 1 : Handlers.afterRead(cached, count -> waitThrough(handlers - 1)).get();
  }

  @Test
  void aHandlerThatThrowsIsReportedAndCostsNoOtherItsCall() throws Exception {
    var before = Thread.getDefaultUncaughtExceptionHandler();
    Semaphore reported = new Semaphore(0);
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, thrown) -> reported.release(thrown.getMessage().equals("thrown") ? 1 : 0));
    try {
      for (int i = 0; i < 50; i++) {
        var unused =
            Handlers.afterRead(
                direct,
                count -> {
                  Thread.currentThread().interrupt();
                  throw new AssertionError("thrown");
                });
      }
      reported.acquire(50);
      assertEquals(1, Handlers.afterRead(direct, count -> Thread.sleep(1)).get());
    } finally {
      Thread.setDefaultUncaughtExceptionHandler(before);
    }
  }

  @Test
  void aLongChainOfCachedReadsKeepsItsStackShortOnAnyExecutor() throws Exception {
    assertTrue(deepestStackOfChain(cached) < 300);
    // With its one thread busy, it runs every task on the caller.
    ExecutorService inline =
        new ThreadPoolExecutor(
            1, 1, 0, SECONDS, new SynchronousQueue<>(), new ThreadPoolExecutor.CallerRunsPolicy());
    var unused = inline.submit(() -> new CountDownLatch(1).await(1, TimeUnit.MINUTES));
    for (ExecutorService executor : List.of(Executors.newSingleThreadExecutor(), inline)) {
      try (RingAsyncChannel channel = RingAsyncChannel.open(path, Set.of(), executor)) {
        assertTrue(deepestStackOfChain(channel) < 400);
      } finally {
        executor.shutdownNow();
      }
    }
  }

  private static int deepestStackOfChain(RingAsyncChannel channel) throws Exception {
    CompletableFuture<Integer> deepest = new CompletableFuture<>();
    channel.read(
        ByteBuffer.allocate(1),
        0,
        30_000,
        new CompletionHandler<Integer, Integer>() {
          private int most;

          @Override
          public void completed(Integer count, Integer left) {
            if (left < 100) {
              most = Math.max(most, Thread.currentThread().getStackTrace().length);
            }
            if (left == 0) {
              deepest.complete(most);
            } else {
              channel.read(ByteBuffer.allocate(1), 0, left - 1, this);
            }
          }

          @Override
          public void failed(Throwable failure, Integer left) {
            deepest.completeExceptionally(failure);
          }
        });
    return deepest.get();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aCallersExecutorRunsTheHandlersUntilItIsShutDown(boolean isDirect) throws Exception {
    ExecutorService executor = Executors.newSingleThreadExecutor();
    Thread own = executor.submit(Thread::currentThread).get();
    try (RingAsyncChannel channel =
        RingAsyncChannel.open(path, Set.of(isDirect ? DIRECT : READ), executor)) {
      AtomicReference<Thread> ran = new AtomicReference<>();
      Handlers.afterRead(channel, count -> ran.set(Thread.currentThread())).get();
      assertSame(own, ran.getAndSet(null));
      // Also when the call is made by a handler of another channel.
      Handlers.afterRead(
              cached,
              outer -> Handlers.afterRead(channel, count -> ran.set(Thread.currentThread())).get())
          .get();
      assertSame(own, ran.get());

      executor.shutdown();
      refused(
          RejectedExecutionException.class,
          () -> channel.read(ByteBuffer.allocate(1), 0),
          "shut down");
    }
  }

  @Test
  void anExecutorThatRefusesAHandlerDoesNotLoseIt() throws Exception {
    ExecutorService full = new ThreadPoolExecutor(1, 1, 0, SECONDS, new SynchronousQueue<>());
    var unused = full.submit(() -> new CountDownLatch(1).await(1, TimeUnit.MINUTES));
    try (RingAsyncChannel channel = RingAsyncChannel.open(path, Set.of(DIRECT), full)) {
      assertEquals(1, Handlers.afterRead(channel, count -> {}).get());
    } finally {
      full.shutdownNow();
    }
  }

  @Test
  void aHandlerCanCloseItsChannel() throws Exception {
    List<Future<Integer>> others = new ArrayList<>();
    for (int i = 0; i < 500; i++) {
      others.add(direct.read(ByteBuffer.allocate(1), 0));
    }
    Handlers.afterRead(direct, count -> direct.close()).get();
    assertFalse(direct.isOpen());
    assertTrue(others.stream().allMatch(Future::isDone));
  }

  @Test
  void aHandlerNeverRunsInsideTheCallThatItIsFor() throws Exception {
    CountDownLatch second = new CountDownLatch(1);
    AtomicReference<Future<Integer>> first = new AtomicReference<>();
    Handlers.afterRead(
            cached,
            outer -> {
              first.set(Handlers.afterRead(cached, count -> second.await()));
              var unused = Handlers.afterRead(cached, count -> second.countDown());
            })
        .get();
    assertEquals(1, first.get().get());
  }

  @Test
  void aLongLoopOfDependentStagesDoesNotOverflowTheStack() throws Exception {
    assertEquals(0, readAgain(100_000).get());
  }

  private CompletableFuture<Integer> readAgain(int times) {
    return cached
        .readAsync(ByteBuffer.allocate(1), 0)
        .thenApply(count -> times - count)
        .thenCompose(left -> left == 0 ? CompletableFuture.completedFuture(0) : readAgain(left));
  }

  @Test
  void anActionOfOneFutureCanWaitForTheOther() throws Exception {
    for (int i = 0; i < 50; i++) {
      IoFuture<Integer> read = direct.readAsync(ByteBuffer.allocate(1), 0);
      CompletableFuture<Void> released = read.released();
      CompletableFuture.allOf(released.thenRun(read::join), read.thenRun(released::join)).get();
      assertTrue(read.released().isDone());
    }
  }

  /** With the JDK's channel, the executor's end means that the writes have been made. */
  @Test
  void shuttingDownAndClosingLosesNoWriteAndNoHandler() throws Exception {
    ExecutorService executor =
        new ThreadPoolExecutor(
            1,
            1,
            0,
            SECONDS,
            new LinkedBlockingQueue<>(),
            new ThreadPoolExecutor.CallerRunsPolicy());
    List<CompletableFuture<Integer>> writes =
        Stream.generate(CompletableFuture<Integer>::new).limit(3000).toList();
    try (RingAsyncChannel channel = RingAsyncChannel.open(path, Set.of(WRITE, DIRECT), executor)) {
      for (int i = 0; i < writes.size(); i++) {
        channel.write(
            ByteBuffer.allocate(BLOCK), (long) i * BLOCK, writes.get(i), Handlers.completing());
      }
      executor.shutdown();
      assertTrue(executor.awaitTermination(30, SECONDS));
    }
    assertEquals((long) writes.size() * BLOCK, Files.size(path));
    for (Future<Integer> write : writes) {
      assertEquals(BLOCK, write.get());
    }
  }

  @Test
  void anExecutorThatWillNotSayWhetherItIsShutDownWorks() throws Exception {
    ExecutorService managed =
        new ThreadPoolExecutor(0, 1, 0, SECONDS, new LinkedBlockingQueue<>()) {
          @Override
          public boolean isShutdown() {
            throw new IllegalStateException();
          }
        };
    try (RingAsyncChannel channel = RingAsyncChannel.open(path, Set.of(DIRECT), managed)) {
      assertEquals(1, Handlers.afterRead(channel, count -> {}).get());
    }
  }
}
