package dev.ringbridge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.ringbridge.BufferPool;
import dev.ringbridge.CompletionConsumer;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.channel.RingAsyncChannel;
import dev.ringbridge.support.Checks;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Manual;
import dev.ringbridge.support.Proc;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the code in the manual. The adapters' tests run that of their own pages. */
public class ManualTest {
  private static final int LENGTH = 20_000_000;
  private static final byte[] BYTES = Data.bytes(LENGTH);

  @TempDir Path temporary;

  /** The names that the blocks take for granted. */
  public abstract static class Setting extends Manual.Example implements AutoCloseable {
    public static final long WRITTEN = 0, SYNCED = 1, RENAMED = 2, INSTALLED = 3;
    public Path directory, path, source, target, draftPath, finalPath;
    public RingFile file, draft;
    public RingAsyncChannel channel;
    public Ring ring;
    public BufferPool pool;
    public ByteBuffer buffer, contents;
    public ByteBuffer[] buffers = new ByteBuffer[128];
    public byte[] record = {1, 2, 3};
    public long offset = 4096;
    public boolean running = true;
    public CompletionConsumer next;
    public Executor eventLoop;

    final CompletableFuture<ByteBuffer> recycled = new CompletableFuture<>();
    final List<ByteBuffer> seen = new ArrayList<>();

    void open(Path directory) throws IOException {
      this.directory = directory;
      path = Data.file(directory, LENGTH);
      source = path;
      target = directory.resolve("target");
      draftPath = directory.resolve("draft");
      finalPath = directory.resolve("final");
      file = RingFile.open(path, RingOption.DIRECT);
      draft = RingFile.open(draftPath, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      channel = RingAsyncChannel.open(file);
      ring = Ring.open(128);
      pool = BufferPool.create(4096, 130);
      buffer = pool.acquire();
      contents = Data.direct(record);
      Arrays.setAll(buffers, slot -> pool.acquire());
    }

    public long nextOffset() {
      return offset;
    }

    public void compute(ByteBuffer bytes) {
      seen.add(ByteBuffer.allocate(bytes.remaining()).put(bytes).flip());
    }

    public void use(ByteBuffer bytes) {
      compute(bytes);
      running = seen.size() < 500;
    }

    public void recycle(ByteBuffer bytes) {
      recycled.complete(bytes);
    }

    public void fail(IOException e) {
      throw new UncheckedIOException(e);
    }

    @Override
    public void close() throws IOException {
      for (Closeable open : List.<Closeable>of(ring, channel, file, draft, pool::close)) {
        open.close();
      }
    }
  }

  private Setting run(String page, int index) throws Exception {
    String block = Manual.blocks(page).get(index);
    // Any port will do, and that one may be taken.
    Setting setting = Manual.compile(block.replace(":7000", ":0"), Setting.class, temporary);
    setting.open(temporary);
    setting.run();
    return setting;
  }

  private String printedBy(String page, int index) throws Exception {
    PrintStream out = System.out;
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, UTF_8));
    try (Setting setting = run(page, index)) {
      return printed.toString(UTF_8);
    } finally {
      System.setOut(out);
    }
  }

  @Test
  void noBlockIsWithoutATest() throws IOException {
    Map<String, Integer> tested =
        Map.of(
            "channels.md",
            2,
            "hadoop.md",
            1,
            "lucene.md",
            1,
            "memory.md",
            1,
            "messaging.md",
            1,
            "ranges.md",
            2,
            "ring.md",
            3);
    assertEquals(2, Manual.blocks("README.md").size());
    for (String page :
        Manual.ROOT.resolve("docs").toFile().list((folder, name) -> name.endsWith(".md"))) {
      assertEquals(tested.getOrDefault(page, 0), Manual.blocks("docs/" + page).size(), page);
    }
  }

  @Test
  void theReadmesRingReadsEveryBlock() throws Exception {
    assertEquals(
        128,
        printedBy("README.md", 0)
            .lines()
            .distinct()
            .filter(line -> line.endsWith(": 4096 bytes"))
            .count());
  }

  @Test
  void theReadmesChannelReadsAnUnalignedRange() throws Exception {
    assertEquals("3000", printedBy("README.md", 1).strip());
  }

  @Test
  void aChannelWritesItsRecord() throws Exception {
    try (Setting it = run("docs/channels.md", 0)) {
      assertArrayEquals(it.record, Arrays.copyOfRange(Files.readAllBytes(it.path), 1000, 1003));
    }
  }

  @Test
  void cancelledReadsGiveTheirBuffersBack() throws Exception {
    try (Setting it = run("docs/channels.md", 1)) {
      assertSame(it.buffer, it.recycled.get());
      assertNotNull(it.pool.acquire(Duration.ofSeconds(30)));
    }
  }

  @Test
  void aPoolIsGivenBack() throws Exception {
    try (Setting it = run("docs/memory.md", 0)) {
      Checks.eventually(
          "only the setting's pool is left", () -> Proc.poolMemory("Used") < 4096 * 1024);
    }
  }

  @Test
  void aCallIsAnswered() throws Exception {
    assertEquals("100", printedBy("docs/messaging.md", 0).strip());
  }

  @Test
  void aBatchHasItsRanges() throws Exception {
    try (Setting it = run("docs/ranges.md", 0)) {
      it.seen.sort(Comparator.comparingInt(ByteBuffer::remaining));
      assertEquals(
          List.of(ByteBuffer.wrap(BYTES, 1000, 3072), ByteBuffer.wrap(BYTES, 77, 19_000_000)),
          it.seen);
    }
  }

  @Test
  void streamsCopyAFile() throws Exception {
    try (Setting it = run("docs/ranges.md", 1)) {
      assertEquals(-1, Files.mismatch(it.source, it.target));
    }
  }

  @Test
  void theLoopKeepsReading() throws Exception {
    try (Setting it = run("docs/ring.md", 0)) {
      assertEquals(
          Collections.nCopies(500, ByteBuffer.wrap(BYTES, 4096, 4096)), it.seen.subList(0, 500));
    }
  }

  @Test
  void aChainInstallsAFile() throws Exception {
    try (Setting it = run("docs/ring.md", 1)) {
      assertEquals(List.of(3, 0, 0, 0), Data.results(it.ring));
      assertArrayEquals(it.record, Files.readAllBytes(it.finalPath));
    }
  }

  @Test
  void aPumpRunsOnAnotherLoop() throws Exception {
    try (Setting it = run("docs/ring.md", 2)) {
      BlockingQueue<Runnable> tasks = new LinkedBlockingQueue<>();
      it.eventLoop = tasks::add;
      it.next = (userData, result) -> it.compute(it.buffer.flip());
      it.ring.prepRead(it.file, it.buffer, 0, 0);
      it.getClass().getMethod("pump").invoke(it);
      while (it.seen.isEmpty()) {
        tasks.take().run();
      }
      assertEquals(List.of(ByteBuffer.wrap(BYTES, 0, 4096)), it.seen);
    }
  }
}
