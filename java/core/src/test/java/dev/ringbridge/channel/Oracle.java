package dev.ringbridge.channel;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.DSYNC;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ringbridge.RingOption;
import dev.ringbridge.support.Buffers;
import dev.ringbridge.support.Data;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.Channel;
import java.nio.channels.Channels;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;

/**
 * Makes the same seeded calls on one of our channels and on the JDK's, and compares all that shows.
 */
final class Oracle {
  private static final int CALLS = 150;
  private static final int SPAN = 70_000;

  private static final List<List<OpenOption>> MODES =
      List.of(
          List.of(READ, WRITE),
          List.of(READ, WRITE),
          List.of(READ, WRITE),
          List.of(READ),
          List.of(WRITE),
          List.of(READ, WRITE, DSYNC));

  private final Path directory;
  private final List<RingOption> extras;

  Oracle(Path directory, RingOption... extras) {
    this.directory = directory;
    this.extras = List.of(extras);
  }

  private interface Opener<C> {
    C open(Path path, OpenOption... options) throws IOException;
  }

  private interface Caller<C> {
    Object call(C channel, SplittableRandom random, List<ByteBuffer> used) throws Exception;
  }

  void compareBlocking(int seeds) throws Exception {
    for (int seed = 0; seed < seeds; seed++) {
      List<OpenOption> mode = seed % 7 == 6 ? List.of(APPEND) : MODES.get(seed % 7);
      this.<FileChannel>compare(
          seed,
          mode,
          FileChannel::open,
          RingFileChannel::open,
          (channel, random, used) ->
              List.of(
                  blockingCall(channel, random, used, mode.contains(APPEND)),
                  channel.position(),
                  channel.size()));
    }
  }

  void compareAsynchronous(int seeds) throws Exception {
    for (int seed = 0; seed < seeds; seed++) {
      this.<AsynchronousFileChannel>compare(
          seed,
          MODES.get(seed % MODES.size()),
          AsynchronousFileChannel::open,
          RingAsyncChannel::open,
          Oracle::asynchronousCall);
    }
  }

  private <C extends Channel> void compare(
      int seed, List<OpenOption> mode, Opener<C> jdks, Opener<C> ours, Caller<C> caller)
      throws Exception {
    SplittableRandom seeds = new SplittableRandom(seed);
    int length = Buffers.nearBoundary(seeds, SPAN);
    Path expectedPath = Data.file(directory, length);
    Path actualPath = Data.file(directory, length);
    try (C expected = jdks.open(expectedPath, mode.toArray(OpenOption[]::new));
        C actual =
            ours.open(
                actualPath,
                Stream.concat(mode.stream(), extras.stream()).toArray(OpenOption[]::new))) {
      for (int call = 0; call < CALLS; call++) {
        if (call == CALLS - 15) {
          expected.close();
          actual.close();
        }
        long callSeed = seeds.nextLong();
        assertEquals(
            outcome(expected, callSeed, caller),
            outcome(actual, callSeed, caller),
            "seed %d, call %d, %s".formatted(seed, call, mode));
      }
    }
    assertArrayEquals(
        Files.readAllBytes(expectedPath), Files.readAllBytes(actualPath), "seed " + seed);
  }

  private static <C> String outcome(C channel, long seed, Caller<C> caller) {
    List<ByteBuffer> used = new ArrayList<>();
    Object result;
    try {
      result = caller.call(channel, new SplittableRandom(seed), used);
    } catch (ExecutionException e) {
      result = "fails with " + e.getCause().getClass();
    } catch (AsynchronousCloseException e) {
      // The JDK's asynchronous truncate throws this subclass where the contract has the plain one.
      result = "throws " + ClosedChannelException.class;
    } catch (Exception e) {
      result = "throws " + e.getClass();
    }
    return "call %d %s %s"
        .formatted(
            new SplittableRandom(seed).nextInt(16),
            result,
            used.stream().map(Buffers::describe).toList());
  }

  private static Object blockingCall(
      FileChannel channel, SplittableRandom random, List<ByteBuffer> used, boolean appends)
      throws IOException {
    return switch (random.nextInt(16)) {
      case 0, 1 -> channel.read(buffer(random, used));
      case 2, 3 -> channel.write(buffer(random, used));
      case 4, 5 -> channel.read(buffer(random, used), offset(random));
      case 6, 7 -> channel.write(buffer(random, used), offset(random));
      case 8 -> channel.read(buffers(random, used), random.nextInt(2), random.nextInt(5));
      case 9 -> channel.write(buffers(random, used), random.nextInt(2), random.nextInt(5));
      case 10 -> channel.position(offset(random)).isOpen();
      case 11 -> channel.truncate(offset(random)).isOpen();
      case 12 -> {
        ByteArrayOutputStream sink = new ByteArrayOutputStream();
        long count = channel.transferTo(offset(random), offset(random), Channels.newChannel(sink));
        yield count + " " + Arrays.hashCode(sink.toByteArray());
      }
      case 13 -> {
        InputStream source = new ByteArrayInputStream(Data.bytes(random.nextInt(SPAN)));
        yield channel.transferFrom(
            Channels.newChannel(source), appends ? 0 : offset(random), offset(random));
      }
      case 14 -> {
        var mode =
            random.nextBoolean() ? FileChannel.MapMode.READ_ONLY : FileChannel.MapMode.READ_WRITE;
        yield channel.map(mode, offset(random), random.nextInt(9000)).hashCode();
      }
      default -> {
        channel.force(random.nextBoolean());
        yield describe(
            channel.tryLock(offset(random), offset(random), random.nextBoolean()), channel);
      }
    };
  }

  private static Object asynchronousCall(
      AsynchronousFileChannel channel, SplittableRandom random, List<ByteBuffer> used)
      throws Exception {
    CompletableFuture<Integer> handled = new CompletableFuture<>();
    return switch (random.nextInt(16)) {
      case 0, 1, 2 -> channel.read(buffer(random, used), offset(random)).get();
      case 3, 4, 5 -> channel.write(buffer(random, used), offset(random)).get();
      case 6, 7, 8 -> {
        channel.read(buffer(random, used), offset(random), handled, Handlers.completing());
        yield handled.get();
      }
      case 9, 10 -> {
        channel.write(buffer(random, used), offset(random), handled, Handlers.completing());
        yield handled.get();
      }
      case 11 -> channel.truncate(offset(random)).size();
      case 12 ->
          describe(
              channel
                  .lock(random.nextInt(SPAN), random.nextInt(1, 5000), random.nextBoolean())
                  .get(),
              channel);
      case 13 ->
          describe(channel.tryLock(offset(random), offset(random), random.nextBoolean()), channel);
      default -> {
        channel.force(random.nextBoolean());
        yield channel.size();
      }
    };
  }

  private static String describe(FileLock lock, Channel channel) {
    return "%d+%d %b %b %b"
        .formatted(
            lock.position(),
            lock.size(),
            lock.isShared(),
            lock.isValid(),
            lock.acquiredBy() == channel);
  }

  private static long offset(SplittableRandom random) {
    return random.nextInt(40) == 0 ? -1 : Buffers.nearBoundary(random, SPAN);
  }

  private static ByteBuffer buffer(SplittableRandom random, List<ByteBuffer> used) {
    used.add(Buffers.of(random.nextLong()));
    return used.get(used.size() - 1);
  }

  private static ByteBuffer[] buffers(SplittableRandom random, List<ByteBuffer> used) {
    return Stream.generate(() -> buffer(random, used)).limit(4).toArray(ByteBuffer[]::new);
  }
}
