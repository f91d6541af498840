package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.UNINTERRUPTIBLE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Data;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class InterruptTest {
  @TempDir Path directory;

  private interface Use {
    void on(FileChannel channel) throws IOException;
  }

  /** Unlike the JDK's channels, it takes no notice of interrupts. */
  private static final class Sink implements WritableByteChannel {
    @Override
    public int write(ByteBuffer bytes) {
      int count = bytes.remaining();
      bytes.position(bytes.limit());
      return count;
    }

    @Override
    public boolean isOpen() {
      return true;
    }

    @Override
    public void close() {}
  }

  private static List<Use> uses() {
    return List.of(
        channel -> channel.read(ByteBuffer.allocate(10)),
        channel -> channel.read(new ByteBuffer[] {ByteBuffer.allocate(10)}),
        channel -> channel.write(ByteBuffer.allocate(10), 5),
        FileChannel::size,
        FileChannel::position,
        channel -> channel.position(1),
        channel -> channel.truncate(50),
        channel -> channel.force(false),
        channel -> channel.map(FileChannel.MapMode.READ_ONLY, 0, 10),
        channel -> channel.transferTo(0, 10, new Sink()),
        channel -> channel.lock().release(),
        channel -> channel.tryLock().release());
  }

  private static String whenInterrupted(FileChannel channel, Use use) throws IOException {
    try (channel) {
      String result = "returns";
      Thread.currentThread().interrupt();
      try {
        use.on(channel);
      } catch (IOException e) {
        result = e.getClass().getName();
      }
      return "%s, open %b, interrupted %b"
          .formatted(result, channel.isOpen(), Thread.interrupted());
    }
  }

  @ParameterizedTest
  @EnumSource
  void anInterruptDoesToEachCallWhatItDoesInTheJdk(Threads kind) throws Throwable {
    Path path = Data.file(directory, 100);
    kind.run(
        () -> {
          for (Use use : uses()) {
            assertEquals(
                whenInterrupted(FileChannel.open(path, READ, WRITE), use),
                whenInterrupted(RingFileChannel.open(path, READ, WRITE, DIRECT), use));
          }
        });
  }

  @ParameterizedTest
  @EnumSource
  void anUninterruptibleChannelFinishesEachCallAndStaysOpen(Threads kind) throws Throwable {
    Path path = Data.file(directory, 100);
    kind.run(
        () -> {
          for (Use use : uses()) {
            assertEquals(
                "returns, open true, interrupted true",
                whenInterrupted(
                    RingFileChannel.open(path, READ, WRITE, DIRECT, UNINTERRUPTIBLE), use));
          }
        });
  }

  @Test
  void anUninterruptibleChannelKeepsItsLockUnderAStormOfInterrupts() throws Exception {
    try (FileChannel channel =
            RingFileChannel.open(Data.file(directory, 100), READ, WRITE, UNINTERRUPTIBLE);
        FileLock lock = channel.lock()) {
      var mapper =
          Threads.PLATFORM.start(
              () -> {
                for (int i = 0; i < 3000; i++) {
                  channel.map(FileChannel.MapMode.READ_ONLY, 0, 10);
                }
                return null;
              });
      while (!mapper.result().isDone()) {
        mapper.thread().interrupt();
      }
      mapper.result().get();
      assertTrue(lock.isValid());
    }
  }

  @Test
  void anAsynchronousChannelIgnoresInterrupts() throws Exception {
    try (RingAsyncChannel channel = RingAsyncChannel.open(Data.file(directory, 100), READ, WRITE)) {
      Thread.currentThread().interrupt();
      channel.truncate(10).force(true);
      channel.tryLock().release();
      assertEquals(10, channel.size());
      assertTrue(Thread.interrupted());
    }
  }
}
