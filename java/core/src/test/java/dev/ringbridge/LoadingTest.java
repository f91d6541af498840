package dev.ringbridge;

import static dev.ringbridge.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.ringbridge.support.Command;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LoadingTest {
  @TempDir Path directory;

  /** Reads a byte, and prints where the library came from. */
  public static final class Probe {
    public static void main(String[] args) throws IOException {
      try (Ring ring = Ring.open(1);
          RingFile file = RingFile.open(Path.of("/proc/version"));
          BufferPool pool = BufferPool.create(1, 1)) {
        ring.prepRead(file, pool.acquire(), 0, 0);
        ring.submitAndWait(1);
        System.out.println("read " + ring.poll().bytes() + " on " + ring.backend());
      }
      Files.readAllLines(Path.of("/proc/self/maps")).stream()
          .filter(line -> line.contains("libringbridge"))
          .limit(1)
          .forEach(System.out::println);
    }
  }

  @Test
  void theJarsOwnLibraryLoadsAndLeavesNoCopy() throws Exception {
    assertContains(
        Command.java("-Dringbridge.tmpdir=" + directory).andMain(Probe.class).run(),
        "read 1",
        directory.toString());
    assertEquals(0, directory.toFile().list().length);
  }

  @Test
  void aLibraryOnTheLibraryPathComesFirst() throws Exception {
    String libraries = System.getProperty("test.libraryDirectory");
    assertContains(
        Command.java("-Djava.library.path=" + libraries).andMain(Probe.class).run(),
        "read 1",
        libraries);
  }

  @Test
  void anUnusableTemporaryDirectoryNamesThePropertyToSet() throws Exception {
    String output =
        Command.java("-Djava.io.tmpdir=" + directory.resolve("missing"))
            .andMain(Probe.class)
            .run(1);
    assertContains(output, "UnsatisfiedLinkError", "-Dringbridge.tmpdir");
  }

  @Test
  void itWorksAsAModuleWithNoDependency() throws Exception {
    String output =
        Command.of(
                Command.JAVA,
                "--enable-native-access=dev.ringbridge",
                "--module-path",
                Command.JAR,
                "--module",
                "dev.ringbridge/dev.ringbridge.internal.Doctor",
                directory)
            .run();
    assertContains(output, "direct I/O  supported");
    assertFalse(output.contains("WARNING"), output);
  }

  @Test
  void theBackendPropertyTakesAnyLetterCaseAndNamesItsChoices() throws Exception {
    assertContains(
        Command.java("-Dringbridge.backend=Portable").andMain(Probe.class).run(), "on PORTABLE");
    assertContains(
        Command.java("-Dringbridge.backend=uring").andMain(Probe.class).run(1),
        "\"uring\"",
        "auto, io_uring or portable");
  }
}
