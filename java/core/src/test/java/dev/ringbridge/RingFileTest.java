package dev.ringbridge;

import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.filled;
import static dev.ringbridge.support.Data.result;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.nio.file.ExtendedOpenOption;
import dev.ringbridge.channel.RingFileChannel;
import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import java.io.Closeable;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystemException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.ProviderMismatchException;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RingFileTest {
  @TempDir Path directory;

  @Test
  void everyMixOfOptionsDoesWhatFileChannelDoes() throws IOException {
    List<OpenOption> all =
        List.of(
            READ,
            WRITE,
            CREATE,
            CREATE_NEW,
            TRUNCATE_EXISTING,
            DELETE_ON_CLOSE,
            LinkOption.NOFOLLOW_LINKS);
    for (int mix = 0; mix < 1 << all.size(); mix++) {
      int bits = mix;
      OpenOption[] options =
          IntStream.range(0, all.size())
              .filter(i -> (bits >> i & 1) == 1)
              .mapToObj(all::get)
              .toArray(OpenOption[]::new);
      for (boolean exists : new boolean[] {false, true}) {
        assertEquals(
            outcome(exists, path -> FileChannel.open(path, options)),
            outcome(exists, path -> RingFile.open(path, options)),
            Arrays.toString(options));
      }
    }
  }

  private interface Opener {
    Closeable open(Path path) throws IOException;
  }

  private String outcome(boolean exists, Opener opener) throws IOException {
    Path path = directory.resolve("file");
    Files.deleteIfExists(path);
    if (exists) {
      Files.write(path, new byte[5]);
    }
    try {
      opener.open(path).close();
      return Files.exists(path) ? Files.size(path) + " bytes" : "gone";
    } catch (FileSystemException e) {
      return e.getClass() + " for " + e.getFile();
    }
  }

  @Test
  void anyFileNameWorks() throws Exception {
    // The shell makes them, because some are not text in any encoding.
    String script =
        "cd \"$0\"; for name in 'a b+c%20?#' '\\377\\376' '\\360\\237\\230\\200' 'two\\n"
            + "lines' '%0255d'; do printf x > \"$(printf \"$(echo \"$name\" | sed"
            + " 's/%20/%%20/')\")\"; done";
    Command.of("bash", "-c", script, directory).run();
    try (Stream<Path> listing = Files.list(directory);
        Ring ring = Ring.open(1)) {
      List<Path> paths = listing.toList();
      assertEquals(5, paths.size());
      for (Path path : paths) {
        try (RingFile file = RingFile.open(path)) {
          assertEquals(1, file.size());
        }
        ring.prepDelete(path, 0);
        assertEquals(0, result(ring));
        assertFalse(Files.exists(path));
      }
    }
  }

  @Test
  void relativePathsAndDotsMeanWhatTheyDoToTheKernel() throws IOException {
    Path deep = Files.createDirectories(directory.resolve("a/b"));
    Files.write(directory.resolve("a/file"), new byte[3]);
    Path link = Files.createSymbolicLink(directory.resolve("link"), deep);
    Path relative = Path.of("").toAbsolutePath().relativize(link).resolve("../file");
    try (RingFile file = RingFile.open(relative)) {
      assertEquals(3, file.size());
    }
    refused(
        FileSystemException.class,
        () -> RingFile.open(link, LinkOption.NOFOLLOW_LINKS),
        link.toString());
  }

  @Test
  void whatCannotBeOpenedSaysWhy() throws IOException {
    refused(
        FileSystemException.class, () -> RingFile.open(directory), directory.toString(), "EISDIR");
    refused(FileSystemException.class, () -> RingFile.open(Path.of("/")), "EISDIR");
    refused(
        FileSystemException.class,
        () -> RingFile.open(directory.resolve("x".repeat(300))),
        "ENAMETOOLONG");
    refused(
        UnsupportedOperationException.class,
        () -> RingFile.open(directory.resolve("a"), APPEND),
        "APPEND");
    try (FileSystem zip =
        FileSystems.newFileSystem(directory.resolve("a.zip"), Map.of("create", "true"))) {
      refused(ProviderMismatchException.class, () -> RingFile.open(zip.getPath("entry")), "jar");
    }
    // Not even root may read this.
    assertThrows(
        AccessDeniedException.class, () -> RingFile.open(Path.of("/proc/sys/vm/drop_caches")));
  }

  @Test
  void bothDirectOptionsGiveADirectFileWithItsOwnAlignment() throws IOException {
    Path path = Data.file(directory, 1);
    for (OpenOption option :
        List.of(RingOption.DIRECT, RingOption.PREFER_DIRECT, ExtendedOpenOption.DIRECT)) {
      try (RingFile file = RingFile.open(path, option)) {
        assertTrue(file.isDirect());
        assertEquals(0, file.alignment().offset() % 512);
      }
    }
  }

  @Test
  void aFileWithoutDirectIoHasItsOwnErrorAndPreferDirectOpensIt() throws IOException {
    Path path = Path.of("/proc/version");
    refused(
        DirectIoUnsupportedException.class,
        () -> RingFile.open(path, RingOption.DIRECT),
        "/proc/version",
        "PREFER_DIRECT");
    try (RingFile file = RingFile.open(path, RingOption.PREFER_DIRECT);
        Ring ring = Ring.open(1)) {
      assertFalse(file.isDirect());
      assertEquals(new Alignment(1, 1), file.alignment());
      ByteBuffer buffer = ByteBuffer.allocateDirect(BLOCK);
      ring.prepRead(file, buffer, 0, 0);
      assertTrue(result(ring) > 0);
      assertArrayEquals(Files.readAllBytes(path), filled(buffer));
    }
  }

  @Test
  void truncateOnlyShrinksAndAClosedFileRefusesIt() throws IOException {
    RingFile file = RingFile.open(Data.file(directory, 100), WRITE, RingOption.DIRECT);
    file.truncate(200);
    assertEquals(100, file.size());
    file.truncate(33);
    assertArrayEquals(Arrays.copyOf(Data.bytes(100), 33), Files.readAllBytes(file.path()));
    assertThrows(IllegalArgumentException.class, () -> file.truncate(-1));
    file.close();
    file.close();
    refused(IllegalStateException.class, () -> file.truncate(0), "is closed");
    refused(IllegalStateException.class, file::size, "is closed");
  }

  @Test
  void reopeningFindsTheSameFileAfterItsNameHasGoneToAnother() throws IOException {
    Path path = Data.file(directory, 5000);
    FileInputStream in = new FileInputStream(path.toFile());
    Files.move(Data.file(directory, 7), path, StandardCopyOption.REPLACE_EXISTING);
    try (in;
        RingFile file = RingFile.reopen(in.getFD(), path, RingOption.DIRECT)) {
      assertEquals(List.of(5000L, true, path), List.of(file.size(), file.isDirect(), file.path()));
      assertArrayEquals(Data.bytes(5000), in.readAllBytes());
    }
    refused(IllegalStateException.class, () -> RingFile.reopen(in.getFD(), path), "is closed");
  }

  @Test
  void itTellsWhichRangesAreCachedAndReadsNone() throws IOException {
    checkCachedRanges(directory);
  }

  static void checkCachedRanges(Path directory) throws IOException {
    int part = 4 << 20;
    Path path = Files.createFile(directory.resolve("half cached"));
    try (RingFile file = RingFile.open(path, RingOption.DIRECT);
        FileChannel direct = RingFileChannel.open(path, WRITE, RingOption.DIRECT);
        FileChannel cached = FileChannel.open(path, WRITE)) {
      assertEquals(Optional.of(true), file.isCached(0, 0));
      assertEquals(Optional.of(false), file.isCached(0, 1));
      direct.write(ByteBuffer.allocate(part), 0);
      cached.write(ByteBuffer.allocate(part), part);
      for (int round = 0; round < 2; round++) {
        assertEquals(Optional.of(true), file.isCached(part + 1, part - 1));
        assertEquals(Optional.of(false), file.isCached(part - 1, 2));
        assertEquals(Optional.of(false), file.isCached(100, 100));
        assertEquals(Optional.of(false), file.isCached(part, 100L * part));
      }
      refused(IllegalArgumentException.class, () -> file.isCached(-1, 1), "negative");
    }
  }
}
