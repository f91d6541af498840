package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.onAnotherThread;
import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.Ring;
import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.CompletionHandler;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The shared engine's threads, bounds and figures, each in a JVM of its own. */
class EngineTest {
  @TempDir Path directory;

  private static long threads(String prefix) {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().startsWith(prefix))
        .count();
  }

  @Test
  void threadsStartOnNeedSleepWhenIdleAndLetTheJvmExit() throws Exception {
    Command.java("-Dringbridge.engineThreads=3")
        .andMain(Life.class, Data.file(directory, BLOCK))
        .run();
  }

  static final class Life {
    public static void main(String[] args) throws Exception {
      RingAsyncChannel direct = RingAsyncChannel.open(Path.of(args[0]), DIRECT);
      direct.force(false);
      RingFileChannel.open(Path.of(args[0]), DIRECT).read(ByteBuffer.allocate(1));
      assertEquals(0, threads("ringbridge"));

      for (int i = 0; i < 30; i++) {
        // The thread that made the call has ended by the time that the read does.
        assertEquals(1, onAnotherThread(() -> Handlers.afterRead(direct, count -> {})).get());
      }
      assertEquals(3, threads("ringbridge-engine"));
      // Other file systems cannot promise not to block.
      boolean suits = List.of("ext4", "xfs").contains(Files.getFileStore(Path.of(args[0])).type());
      assertFalse(
          suits && Proc.threads().contains("ringbridge-work"), "a direct read took a worker");
      assertEquals(3, Proc.engine("Threads"));
      assertEquals(30, Proc.engine("Submitted"));
      assertEquals(30, Proc.engine("Completed"));
      assertEquals(0, Proc.engine("InFlight") + Proc.engine("Waiting"));
      assertTrue(Proc.engine("SystemCalls") >= 30 && Proc.engine("HandlerThreads") >= 1);
      try (Ring ring = Ring.open(1)) {
        assertEquals(ring.backend().name(), Proc.attribute("Engine", "Backend"));
      }

      eventually(
          "the threads rest",
          () -> {
            long before = Proc.libraryWakeUps();
            Thread.sleep(300);
            return Proc.libraryWakeUps() == before;
          });
    }
  }

  @Test
  void aWrongNumberOfThreadsIsRefusedWithTheRange() throws Exception {
    String output =
        Command.java("-Dringbridge.engineThreads=many")
            .andMain(Life.class, Data.file(directory, 1))
            .run(1);
    assertContains(output, "ringbridge.engineThreads is \"many\"", "1 to 64");
  }

  @Test
  @Timeout(180)
  void aMillionRequestsWaitInBoundedNativeMemoryAndStarveNoOtherFile() throws Exception {
    Command.java(
            "-Xms400m",
            "-Xmx400m",
            "-XX:+AlwaysPreTouch",
            "-XX:+UseSerialGC",
            "-XX:MaxDirectMemorySize=4m")
        .andMain(Million.class, Data.file(directory, BLOCK))
        .run();
  }

  static final class Million {
    private static final int REQUESTS = 1_000_000;

    public static void main(String[] args) throws Exception {
      try (RingAsyncChannel busy = RingAsyncChannel.open(Path.of(args[0]), DIRECT);
          RingAsyncChannel other = RingAsyncChannel.open(Path.of(args[0]), DIRECT)) {
        other.read(ByteBuffer.allocate(1), 0).get();
        assertEquals(1, Proc.engine("Completed"));
        long before = Proc.residentBytes();
        byte[] shared = new byte[1000];
        AtomicInteger bytes = new AtomicInteger();
        CountDownLatch left = new CountDownLatch(REQUESTS);
        var handler =
            new CompletionHandler<Integer, Object>() {
              @Override
              public void completed(Integer count, Object nothing) {
                bytes.addAndGet(count);
                left.countDown();
              }

              @Override
              public void failed(Throwable failure, Object nothing) {
                left.countDown();
              }
            };
        for (int i = 0; i < REQUESTS; i++) {
          busy.read(ByteBuffer.wrap(shared), 7, null, handler);
        }
        long waiting = left.getCount();
        other.read(ByteBuffer.allocate(1), 0).get();
        assertTrue(left.getCount() > waiting / 2, "the other file waited for the busy one");
        left.await();
        assertEquals(REQUESTS * shared.length, bytes.get());
        // The compiler takes some too. A copy for each request would take a gigabyte.
        long grown = Proc.residentBytes() - before;
        assertTrue(grown < 100 << 20, grown + " bytes");
      }
    }
  }

  @Test
  void slowRequestsAreRecorded() throws Throwable {
    Path path = Data.file(directory, BLOCK);
    List<String> all = record(path, Duration.ZERO);
    assertEquals(
        List.of(
            "force 0 0 null",
            "read 100 10 null",
            "read 9223372036854775807 0 EINVAL",
            "write 200 20 null"),
        all);
    assertEquals(List.of(), record(path, Duration.ofMinutes(1)));
  }

  private List<String> record(Path path, Duration threshold) throws Exception {
    Path dump = directory.resolve("dump.jfr");
    try (Recording recording = new Recording();
        RingFileChannel blocking = RingFileChannel.open(path, READ, WRITE);
        RingAsyncChannel asynchronous = RingAsyncChannel.open(path, WRITE, DIRECT)) {
      recording.enable("dev.ringbridge.SlowRequest").withThreshold(threshold);
      recording.start();
      blocking.read(ByteBuffer.allocate(10), 100);
      assertThrows(IOException.class, () -> blocking.read(ByteBuffer.allocate(10), Long.MAX_VALUE));
      asynchronous.write(ByteBuffer.allocate(20), 200).get();
      blocking.force(false);
      recording.dump(dump);
    }
    return RecordingFile.readAllEvents(dump).stream()
        .filter(
            event -> event.hasField("operation") && path.toString().equals(event.getString("path")))
        .map(
            event ->
                "%s %d %d %s"
                    .formatted(
                        event.getString("operation"),
                        event.getLong("offset"),
                        event.getLong("bytes"),
                        event.getString("error")))
        .sorted()
        .toList();
  }

  @Test
  void channelsWorkInARuntimeWithoutFlightRecorder() throws Exception {
    Command.java("--limit-modules=java.base,java.management")
        .andMain(Plain.class, Data.file(directory, BLOCK))
        .run();
  }

  static final class Plain {
    public static void main(String[] args) throws Exception {
      assertEquals(
          5, RingAsyncChannel.open(Path.of(args[0]), DIRECT).read(ByteBuffer.allocate(5), 0).get());
      assertEquals(5, RingFileChannel.open(Path.of(args[0])).read(ByteBuffer.allocate(5)));
    }
  }
}
