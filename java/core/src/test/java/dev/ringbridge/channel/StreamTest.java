package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.BACKGROUND;
import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.PREFER_DIRECT;
import static dev.ringbridge.support.Checks.inBackground;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DSYNC;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Buffers;
import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.PageCache;
import dev.ringbridge.support.Proc;
import dev.ringbridge.support.Threads;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class StreamTest {
  private static final int MIB = 1 << 20;

  @TempDir Path directory;

  @Test
  void everyLengthAroundEveryBoundaryGoesThereAndBack() throws IOException {
    for (int boundary : new int[] {1, 512, BLOCK, 64 << 10, 192 << 10, 2 * MIB, 13 * MIB}) {
      for (int length = boundary - 1; length <= boundary + 1; length++) {
        Path path = directory.resolve("file");
        byte[] bytes = Data.bytes(length);
        try (RingOutputStream out = RingOutputStream.open(path)) {
          assertTrue(out.isDirect());
          out.write(bytes);
        }
        assertArrayEquals(bytes, Files.readAllBytes(path));
        for (OpenOption way : List.of(READ, DIRECT)) {
          try (InputStream in = RingInputStream.open(path, way)) {
            assertArrayEquals(bytes, in.readAllBytes());
            assertEquals(-1, in.read());
          }
        }
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void randomCallsAgreeWithAModel(Threads kind) throws Throwable {
    kind.run(() -> compare(directory, 25));
  }

  @Test
  void theyAgreeWithNoNativeLibraryAndWithAlmostNoBudget() throws Exception {
    Command.java("-Dos.arch=unheard-of").andMain(Elsewhere.class, directory).run();
    Command.java("-Dringbridge.maxMemory=1k").andMain(Elsewhere.class, directory).run();
    Command.java("-Dringbridge.maxMemory=600k").andMain(Elsewhere.class, directory).run();
  }

  static final class Elsewhere {
    public static void main(String[] args) throws IOException {
      compare(Path.of(args[0]), 6);
    }
  }

  static void compare(Path directory, int seeds) throws IOException {
    for (int seed = 0; seed < seeds; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      Path path = Data.file(directory, Buffers.nearBoundary(random, 9000));
      OpenOption[][] ways = {{}, {APPEND}, {BACKGROUND}};
      byte[] bytes = write(path, ways[seed % 3], random);
      assertArrayEquals(bytes, Files.readAllBytes(path), "seed " + seed);
      read(path, READ, bytes, random);
      read(path, PREFER_DIRECT, bytes, random);
      Files.delete(path);
    }
  }

  private static int length(SplittableRandom random) {
    return Buffers.nearBoundary(
        random, random.nextInt(10) == 0 ? 3 * MIB : random.nextBoolean() ? 100_000 : 700);
  }

  private static byte[] write(Path path, OpenOption[] options, SplittableRandom random)
      throws IOException {
    ByteArrayOutputStream model = new ByteArrayOutputStream();
    model.write(List.of(options).contains(APPEND) ? Files.readAllBytes(path) : new byte[0]);
    try (RingOutputStream out = RingOutputStream.open(path, options)) {
      for (int call = 0; call < 60; call++) {
        byte[] bytes = Data.bytes(length(random) + 2);
        switch (random.nextInt(8)) {
          case 0 -> {
            out.write(bytes[0]);
            model.write(bytes[0]);
          }
          case 1 -> {
            assertEquals(bytes.length, out.write(Data.direct(bytes)));
            model.write(bytes);
          }
          case 2 -> {
            if (random.nextBoolean()) {
              out.flush();
            } else {
              out.force(false);
            }
            assertEquals(model.size(), Files.size(path));
          }
          default -> {
            out.write(bytes, 1, bytes.length - 2);
            model.write(bytes, 1, bytes.length - 2);
          }
        }
      }
    }
    return model.toByteArray();
  }

  private static void read(Path path, OpenOption way, byte[] bytes, SplittableRandom random)
      throws IOException {
    ByteBuffer model = ByteBuffer.wrap(bytes);
    try (RingInputStream in = RingInputStream.open(path, way)) {
      for (int atEnd = 0; atEnd < 5; atEnd += model.hasRemaining() ? 0 : 1) {
        int length = length(random);
        int call = random.nextInt(6);
        ByteBuffer buffer =
            call == 0 ? ByteBuffer.allocateDirect(length) : ByteBuffer.allocate(length);
        byte[] array = new byte[length + 1];
        long count =
            switch (call) {
              case 0, 1 -> in.read(buffer);
              case 2 -> in.skip(length);
              default -> in.read(array, 1, length);
            };
        int expected = Math.min(length, model.remaining());
        if (expected == 0) {
          assertEquals(length == 0 || call == 2 ? 0 : -1, count);
        } else if (in.isDirect()) {
          assertEquals(expected, count);
        }
        int moved = (int) Math.max(count, 0);
        if (call != 2) {
          assertEquals(
              model.slice(model.position(), moved),
              call < 2 ? buffer.flip() : ByteBuffer.wrap(array, 1, moved));
        }
        model.position(model.position() + moved);
        if (random.nextInt(5) == 0) {
          assertEquals(model.hasRemaining() ? model.get() & 0xff : -1, in.read());
        }
        assertTrue(
            in.isDirect()
                ? in.available() == model.remaining()
                : in.available() <= model.remaining());
      }
    }
  }

  @Test
  void aReaderFollowsAFileThatGrowsAndStopsWhereOneShrinks() throws IOException {
    Path path = directory.resolve("log");
    try (OutputStream out = RingOutputStream.open(path);
        InputStream in = RingInputStream.open(path)) {
      for (int length : new int[] {0, 10, 5000, 3 * MIB + 1, 1}) {
        out.write(Data.bytes(length));
        out.flush();
        assertArrayEquals(Data.bytes(length), in.readNBytes(length + 1));
      }
    }
    Path shrinks = Data.file(directory, 30 * MIB);
    try (InputStream in = RingInputStream.open(shrinks, DIRECT);
        FileChannel cutter = FileChannel.open(shrinks, WRITE)) {
      in.read();
      cutter.truncate(16 * MIB);
      assertEquals(16 * MIB - 1, in.transferTo(OutputStream.nullOutputStream()));
    }
  }

  @Test
  void theyLeaveThePageCacheAloneAndGiveTheirMemoryBack() throws Exception {
    Path path = directory.resolve("file");
    long before = Proc.poolMemory("Used");
    try (RingOutputStream out = RingOutputStream.open(path)) {
      for (int i = 0; i < 100; i++) {
        out.write(new byte[i % 2 == 0 ? 200_001 : 300]);
        out.flush();
      }
      out.force(false);
    }
    try (InputStream in = RingInputStream.open(path)) {
      in.transferTo(OutputStream.nullOutputStream());
    }
    assertTrue(Proc.poolMemory("Used") <= before);
    assertFalse(Proc.hasOpen(path));
    try (FileChannel channel = FileChannel.open(path)) {
      MappedByteBuffer whole = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size());
      assertEquals(
          0,
          IntStream.range(0, whole.capacity() / BLOCK)
              .filter(page -> whole.slice(page * BLOCK, BLOCK).isLoaded())
              .count());
    }
  }

  @Test
  void onlyAFileThatIsWhollyCachedIsReadFromTheCache() throws Exception {
    String[] kernel = System.getProperty("os.version").split("\\D", 3);
    skipUnless(
        Integer.parseInt(kernel[0]) * 100 + Integer.parseInt(kernel[1]) >= 605,
        "it needs Linux 6.5");
    byte[] bytes = Data.bytes(MIB + 1);
    // Pages that are dirty stay in the cache.
    Path path = Files.write(directory.resolve("file"), bytes);
    try (RingInputStream in = RingInputStream.open(path);
        RingInputStream told = RingInputStream.open(path, PREFER_DIRECT)) {
      assertFalse(in.isDirect());
      assertTrue(told.isDirect());
      assertArrayEquals(bytes, in.readAllBytes());
    }
    PageCache.evict(path);
    Files.write(path, new byte[2 * BLOCK], WRITE);
    try (RingInputStream in = RingInputStream.open(path)) {
      assertTrue(in.isDirect());
    }
  }

  @Test
  void readAheadGrowsOnlyWithUse() throws Exception {
    Path path = Data.file(directory, 40 * MIB);
    long before = Proc.poolMemory("Used");
    try (InputStream in = RingInputStream.open(path, DIRECT)) {
      for (int i = 0; i < 10; i++) {
        in.readNBytes(100);
        in.skipNBytes(MIB);
      }
      assertTrue(Proc.poolMemory("Used") <= before + (64 << 10));
      in.readNBytes(15 * MIB);
      long used = Proc.poolMemory("Used");
      assertTrue(used >= 8 * MIB && used <= before + 12 * MIB, used + " bytes");
    }
  }

  @Test
  void optionsAndCloseMeanWhatTheyDoInTheJdk() throws IOException {
    Path path = Data.file(directory, 10);
    assertThrows(UnsupportedOperationException.class, () -> RingInputStream.open(path, WRITE));
    assertThrows(IllegalArgumentException.class, () -> RingOutputStream.open(path, READ));
    assertThrows(FileAlreadyExistsException.class, () -> RingOutputStream.open(path, CREATE_NEW));
    assertThrows(
        NoSuchFileException.class, () -> RingInputStream.open(directory.resolve("missing")));
    RingOutputStream out = RingOutputStream.open(path, WRITE);
    RingInputStream in = RingInputStream.open(path);
    Thread.currentThread().interrupt();
    out.write(7);
    out.close();
    assertEquals(7, in.read());
    assertEquals(9, in.available());
    in.close();
    assertTrue(Thread.interrupted());
    assertThrows(ClosedChannelException.class, () -> out.write(1));
    assertThrows(ClosedChannelException.class, () -> out.force(true));
    assertThrows(ClosedChannelException.class, in::read);
    out.close();
    in.close();
    assertFalse(in.isOpen() || out.isOpen());
  }

  @Test
  void pipesAndProcFilesWork() throws Exception {
    Path pipe = directory.resolve("pipe");
    Command.of("mkfifo", pipe).run();
    var writer =
        inBackground(
            () -> {
              try (OutputStream out = RingOutputStream.open(pipe)) {
                out.write(Data.bytes(300_000));
              }
              return null;
            });
    try (InputStream piped = RingInputStream.open(pipe);
        InputStream version = RingInputStream.open(Path.of("/proc/version"))) {
      piped.skipNBytes(100_000);
      assertArrayEquals(
          Arrays.copyOfRange(Data.bytes(300_000), 100_000, 300_000), piped.readAllBytes());
      assertArrayEquals(Files.readAllBytes(Path.of("/proc/version")), version.readAllBytes());
    }
    writer.get();
  }

  @Test
  void aCloseThatRacesWithReadsEndsThemCleanly() throws Exception {
    byte[] contents = Data.bytes(20 * MIB);
    Path path = Data.file(directory, contents.length);
    for (int round = 0; round < 30; round++) {
      InputStream in = RingInputStream.open(path, round % 3 == 0 ? READ : DIRECT);
      CountDownLatch started = new CountDownLatch(round * 5 + 1);
      var reader =
          inBackground(
              () -> {
                byte[] bytes = new byte[50_000];
                for (int done = 0; ; started.countDown()) {
                  int count = Math.max(0, in.read(bytes));
                  assertTrue(Arrays.equals(bytes, 0, count, contents, done, done + count));
                  done += count;
                }
              });
      started.await();
      in.close();
      assertInstanceOf(
          ClosedChannelException.class,
          assertThrows(ExecutionException.class, reader::get).getCause());
    }
  }

  @Test
  void withDsyncEachWriteReachesTheFileAndWithAppendEachStaysWhole() throws IOException {
    Path path = directory.resolve("log");
    try (OutputStream out = RingOutputStream.open(path, CREATE, DSYNC)) {
      out.write(new byte[99]);
      out.write(0);
      assertEquals(100, Files.size(path));
    }
    try (OutputStream first = RingOutputStream.open(path, APPEND);
        OutputStream second = RingOutputStream.open(path, APPEND)) {
      for (int i = 0; i < 30_000; i++) {
        byte[] record = new byte[i % 10_000 == 5 ? 5_000_000 : 100];
        Arrays.fill(record, (byte) i);
        (i % 2 == 0 ? first : second).write(record);
      }
    }
    byte[] bytes = Files.readAllBytes(path);
    assertEquals(100 + 29_997 * 100 + 15_000_000, bytes.length);
    assertTrue(IntStream.range(0, bytes.length).allMatch(at -> bytes[at] == bytes[at / 100 * 100]));
  }

  @Test
  void anUncheckedFailureLosesNoByteInSilence() throws Exception {
    Command.java("-Dringbridge.backend=bogus")
        .andMain(Unchecked.class, Data.file(directory, MIB), directory.resolve("out"))
        .run();
  }

  static final class Unchecked {
    public static void main(String[] args) throws IOException {
      OutputStream out = RingOutputStream.open(Path.of(args[1]));
      assertThrows(IllegalArgumentException.class, () -> out.write(new byte[100_000]));
      refused(IOException.class, out::close, "bogus");
      try (InputStream in = RingInputStream.open(Path.of(args[0]), DIRECT)) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        byte[] part = new byte[100_000];
        all.write(part, 0, in.read(part));
        System.clearProperty("ringbridge.backend");
        in.transferTo(all);
        assertArrayEquals(Data.bytes(MIB), all.toByteArray());
      }
    }
  }

  @Test
  void aReaderSkipsBackAndGoesOnInAFileThatShrankAndGrewAgain() throws Exception {
    Path path = Data.file(directory, 30 * MIB);
    try (InputStream in = RingInputStream.open(path, DIRECT);
        FileChannel writer = FileChannel.open(path, WRITE)) {
      in.readNBytes(10);
      assertEquals(-2, in.skip(-2));
      assertEquals(Data.bytes(30 * MIB)[8] & 0xff, in.read());
      assertEquals(-9, in.skip(Long.MIN_VALUE));
      writer.truncate(10 * MIB);
      in.readNBytes(9 * MIB);
      Thread.sleep(20);
      writer.write(ByteBuffer.allocate(1), 30 * MIB - 1);
      assertEquals(21 * MIB, in.transferTo(OutputStream.nullOutputStream()));
    }
  }

  @Test
  void closeEndsAWriteToAPipeThatNobodyReadsAndSettingsCanBeWritten() throws Exception {
    Path pipe = directory.resolve("pipe");
    Command.of("mkfifo", pipe).run();
    try (FileChannel unread = FileChannel.open(pipe, READ, WRITE)) {
      OutputStream out = RingOutputStream.open(pipe);
      var writer =
          inBackground(
              () -> {
                out.write(new byte[MIB]);
                return null;
              });
      unread.read(ByteBuffer.allocate(1));
      assertThrows(IOException.class, out::close);
      assertThrows(ExecutionException.class, writer::get);
    }
    Path name = Path.of("/proc/self/comm");
    try (OutputStream out = RingOutputStream.open(name)) {
      out.write(Files.readString(name).strip().getBytes(UTF_8));
    }
  }
}
