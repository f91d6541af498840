package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.UNINTERRUPTIBLE;
import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.BufferPool;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Ten thousand virtual threads, or on JDK 17 a hundred platform threads, with closes and
 * interrupts.
 */
class CrowdTest {
  private static final Threads KIND = Threads.HAS_VIRTUAL ? Threads.VIRTUAL : Threads.PLATFORM;
  private static final int THREADS = Threads.HAS_VIRTUAL ? 10_000 : 100;
  private static final int RECORD = 700;

  @TempDir Path directory;

  /** Each thread writes its own record and reads it back, through whichever channel is current. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void noCallIsLostOrWrongWhileChannelsCloseUnderIt(boolean direct) throws Exception {
    Path path = Data.file(directory, 0);
    OpenOption way = direct ? DIRECT : READ;
    Opened<FileChannel> usual = new Opened<>(() -> RingFileChannel.open(path, READ, WRITE, way));
    Opened<RingAsyncChannel> asynchronous =
        new Opened<>(() -> RingAsyncChannel.open(path, READ, WRITE, way));
    try (FileChannel steady = RingFileChannel.open(path, READ, WRITE, way, UNINTERRUPTIBLE)) {
      CountDownLatch left = new CountDownLatch(THREADS);
      CompletableFuture<Boolean> go = new CompletableFuture<>();
      List<Threads.Running<Boolean>> all = new ArrayList<>();
      for (int i = 0; i < THREADS; i++) {
        int number = i;
        all.add(
            KIND.start(
                () -> {
                  try {
                    return go.join() && visit(number, usual, steady, asynchronous);
                  } finally {
                    left.countDown();
                  }
                }));
      }
      go.complete(true);
      SplittableRandom random = new SplittableRandom(1);
      for (int blow = 0; blow < 300 && !left.await(1, MILLISECONDS); blow++) {
        all.get(random.nextInt(THREADS)).thread().interrupt();
        if (blow % 20 == 0) {
          usual.get().close();
          asynchronous.get().close();
        }
      }
      for (var each : all) {
        assertTrue(each.result().get());
      }
      assertTrue(steady.isOpen());
    }
    usual.closeAll();
    asynchronous.closeAll();
    assertFalse(Proc.hasOpen(path));
    ByteBuffer stored = ByteBuffer.wrap(Files.readAllBytes(path));
    assertEquals(THREADS * RECORD, stored.remaining());
    for (int number = 0; number < THREADS; number++) {
      assertEquals(record(number), stored.slice(number * RECORD, RECORD));
    }
  }

  private static boolean visit(
      int number,
      Opened<FileChannel> usual,
      FileChannel steady,
      Opened<RingAsyncChannel> asynchronous)
      throws Exception {
    long offset = (long) number * RECORD;
    for (int done = 0; done < 3; ) {
      ByteBuffer back = ByteBuffer.allocate(RECORD);
      try {
        if (number % 3 == 0) {
          asynchronous.get().writeAsync(record(number), offset).join();
          asynchronous.get().read(back, offset).get();
        } else {
          FileChannel channel = number % 3 == 1 ? steady : usual.get();
          channel.write(record(number), offset);
          channel.read(back, offset);
        }
        assertEquals(record(number), back.flip());
        done++;
      } catch (CompletionException | ExecutionException e) {
        assertInstanceOf(ClosedChannelException.class, e.getCause());
      } catch (ClosedChannelException | InterruptedException e) {
        assertNotEquals(1, number % 3);
        Thread.interrupted();
      }
    }
    return true;
  }

  private static ByteBuffer record(int number) {
    byte[] bytes = new byte[RECORD];
    new SplittableRandom(number).nextBytes(bytes);
    return ByteBuffer.wrap(bytes);
  }

  /** A channel that is opened again whenever it is found closed. */
  private static final class Opened<C extends Channel> {
    private final Callable<C> opener;
    private final Deque<C> all = new ArrayDeque<>();

    Opened(Callable<C> opener) {
      this.opener = opener;
    }

    synchronized C get() throws Exception {
      if (all.isEmpty() || !all.peek().isOpen()) {
        all.push(opener.call());
      }
      return all.peek();
    }

    synchronized void closeAll() throws IOException {
      for (C channel : all) {
        channel.close();
      }
    }
  }

  @Test
  void threadsThatShareAPositionEachGetTheirOwnBytes() throws Exception {
    Path path = Data.file(directory, 0);
    try (FileChannel channel = RingFileChannel.open(path, READ, WRITE, DIRECT)) {
      List<Future<Integer>> writes = new ArrayList<>();
      for (int i = 0; i < THREADS; i++) {
        ByteBuffer number = ByteBuffer.allocate(4).putInt(0, i);
        writes.add(KIND.start(() -> channel.write(number)).result());
      }
      for (Future<Integer> write : writes) {
        assertEquals(4, write.get());
      }
    }
    int[] numbers = new int[THREADS];
    ByteBuffer.wrap(Files.readAllBytes(path)).asIntBuffer().get(numbers);
    assertArrayEquals(
        IntStream.range(0, THREADS).toArray(), IntStream.of(numbers).sorted().toArray());
  }

  @Test
  void cancelsThatRaceWithCompletionsLeakNoPooledBuffer() throws Exception {
    SplittableRandom random = new SplittableRandom(2);
    try (RingAsyncChannel channel = RingAsyncChannel.open(Data.file(directory, BLOCK), DIRECT);
        BufferPool pool = BufferPool.create(BLOCK, 400)) {
      for (int round = 0; round < 30; round++) {
        List<IoFuture<ByteBuffer>> reads =
            Stream.generate(() -> channel.readAsync(pool, BLOCK, 0)).limit(pool.count()).toList();
        for (IoFuture<ByteBuffer> read : reads) {
          if (!(random.nextBoolean() && read.cancel(true))) {
            assertEquals(ByteBuffer.wrap(Data.bytes(BLOCK)), read.get());
            pool.release(read.get());
          }
        }
        reads.forEach(read -> read.released().join());
      }
    }
  }
}
