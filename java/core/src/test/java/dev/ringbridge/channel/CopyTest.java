package dev.ringbridge.channel;

import static dev.ringbridge.RingOption.DIRECT;
import static dev.ringbridge.RingOption.UNINTERRUPTIBLE;
import static dev.ringbridge.support.Checks.failsWith;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.ringbridge.support.Data;
import dev.ringbridge.support.Threads;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.channels.Pipe;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** {@code transferTo} and {@code transferFrom}. */
class CopyTest {
  private static final int SIZE = 1_500_000;

  @TempDir Path directory;

  /** The JDK's channel, then ours in three ways. */
  private static FileChannel open(int way, Path path) throws IOException {
    return way == 0
        ? FileChannel.open(path, READ, WRITE)
        : RingFileChannel.open(
            path, READ, WRITE, List.<OpenOption>of(READ, DIRECT, UNINTERRUPTIBLE).get(way - 1));
  }

  @ParameterizedTest
  @EnumSource
  void everyPairOfFileChannelsCopiesAsTwoOfTheJdksDo(Threads kind) throws Throwable {
    kind.run(
        () -> {
          String expected = copyBothWays(0, 0);
          for (int pair = 1; pair < 16; pair++) {
            assertEquals(expected, copyBothWays(pair / 4, pair % 4), "pair " + pair);
          }
        });
  }

  private String copyBothWays(int sourceWay, int targetWay) throws IOException {
    Path targetPath = Data.file(directory, 100);
    try (FileChannel source = open(sourceWay, Data.file(directory, SIZE));
        FileChannel target = open(targetWay, targetPath)) {
      List<Long> figures =
          List.of(
              source.position(77).transferTo(1001, 2 * SIZE, target.position(33)),
              source.position(),
              target.position(),
              source.transferTo(SIZE, 10, target),
              target.transferFrom(source, 5000, SIZE - 1000),
              source.position(),
              target.transferFrom(source, 9, Long.MAX_VALUE),
              target.position(),
              target.size());
      return figures + " " + Arrays.hashCode(Files.readAllBytes(targetPath));
    }
  }

  @ParameterizedTest
  @EnumSource
  void aFileGoesThroughASocketIntoAnother(Threads kind) throws Exception {
    Path copy = Data.file(directory, 0);
    try (ServerSocketChannel server =
            ServerSocketChannel.open()
                .bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        SocketChannel out = SocketChannel.open(server.getLocalAddress());
        SocketChannel in = server.accept();
        FileChannel source = RingFileChannel.open(Data.file(directory, SIZE));
        FileChannel target = RingFileChannel.open(copy, WRITE, DIRECT)) {
      var sender =
          kind.start(
              () -> {
                for (long sent = 0; sent < SIZE; ) {
                  sent += source.transferTo(sent, SIZE, out);
                }
                return out.shutdownOutput();
              });
      assertEquals(SIZE, target.transferFrom(in, 0, Long.MAX_VALUE));
      sender.result().get();
    }
    assertArrayEquals(Data.bytes(SIZE), Files.readAllBytes(copy));
  }

  @ParameterizedTest
  @EnumSource
  void anInterruptEndsAStuckCopyAndClosesBothChannels(Threads kind) throws Exception {
    Pipe pipe = Pipe.open();
    try (FileChannel source = RingFileChannel.open(Data.file(directory, SIZE));
        Pipe.SourceChannel unread = pipe.source()) {
      var sender =
          kind.start(
              () -> {
                for (long sent = 0; ; ) {
                  sent += source.transferTo(sent, SIZE, pipe.sink());
                }
              });
      unread.read(ByteBuffer.allocate(1));
      sender.thread().interrupt();
      failsWith(ClosedByInterruptException.class, sender.result());
      assertFalse(source.isOpen());
      assertFalse(pipe.sink().isOpen());
    }
  }
}
