package dev.ringbridge;

import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Data.filled;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.FileModel;
import dev.ringbridge.support.Mounts;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Where io_uring is blocked or out of reach. */
class FallbackTest {
  private static final String ALL_CALLS = "io_uring_setup,io_uring_enter,io_uring_register";

  @TempDir Path directory;

  /** Checks the model on two rings. */
  static final class TwoRings {
    public static void main(String[] args) throws IOException {
      FileModel.check(1, Path.of(args[0]), true, 50);
      try (Ring ring = Ring.open(1)) {
        System.out.println("ran on " + ring.backend());
      }
    }
  }

  private static Command blocking(String calls, String backend) {
    return Command.of(Command.RIG, "block", calls).andJava("-Dringbridge.backend=" + backend);
  }

  @ParameterizedTest
  @ValueSource(strings = {ALL_CALLS, "io_uring_enter", "io_uring_register"})
  void underSeccompAutoUsesThePortableDriverAndSaysWhyOnce(String calls) throws Exception {
    String output = blocking(calls, "auto").andMain(TwoRings.class, directory).run();
    assertContains(output, "ran on PORTABLE", "seccomp", "io_uring_setup");
    assertEquals(
        1, output.lines().filter(line -> line.contains("portable driver")).count(), output);
  }

  @Test
  void underSeccompAskingForIoUringFailsWithTheCure() throws Exception {
    String output = blocking(ALL_CALLS, "io_uring").andMain(TwoRings.class, directory).run(1);
    assertContains(output, "IOException: io_uring is unavailable", "seccomp");
  }

  @Test
  void theDoctorReportsTheMachineAndEachCure() throws Exception {
    String output = blocking(ALL_CALLS, "auto").and("-jar", Command.JAR, directory).run();
    assertContains(
        output,
        "OFF  backend     portable, because",
        "seccomp",
        "memlock",
        "ok   direct I/O",
        "ok   alignment");
    assertEquals(0, directory.toFile().list().length);

    output =
        Command.of("prlimit", "--memlock=65536")
            .andJava()
            .and("-jar", Command.JAR, "/proc/version")
            .run();
    assertContains(
        output, "OFF  memlock     64 KiB", "ulimit -l", "OFF  direct I/O", "PREFER_DIRECT");
    assertContains(
        Command.java().and("-jar", Command.JAR, "no\nsuch").run(), "no\\nsuch", "ENOENT");
  }

  @Test
  void anUnprivilegedUserWithLittleLockedMemoryGetsEveryRingItAsksFor() throws Exception {
    Mounts.skipUnlessRoot();
    // The checkout may lie where that user cannot go.
    Path shared = Files.createTempDirectory(Path.of("/var/tmp"), "ringbridge");
    try {
      for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
        if (Files.exists(Path.of(entry))) {
          Command.of("cp", "-r", entry.endsWith(".jar") ? entry : entry + "/.", shared).run();
        }
      }
      Command.of("chown", "-R", "65534", shared).run();
      Command.of(
              "prlimit",
              "--memlock=65536",
              "setpriv",
              "--reuid=65534",
              "--regid=65534",
              "--clear-groups")
          .andJava(
              "-cp",
              shared + File.pathSeparator + shared + "/*",
              ManyRings.class.getName(),
              shared.toString())
          .run();
    } finally {
      Command.of("rm", "-r", shared).run();
    }
  }

  static final class ManyRings {
    public static void main(String[] args) throws IOException {
      try (RingFile file =
              RingFile.open(Data.file(Path.of(args[0]), 1 << 20), RingOption.PREFER_DIRECT);
          BufferPool pool = BufferPool.create(1 << 20, 16)) {
        List<Ring> rings = new ArrayList<>();
        for (int i = 0; i < pool.count(); i++) {
          rings.add(Ring.open(256));
        }
        for (Ring ring : rings) {
          ByteBuffer buffer = pool.acquire();
          ring.prepRead(file, buffer, 0, 0);
          ring.close();
          assertArrayEquals(Data.bytes(1 << 20), filled(buffer));
        }
      }
    }
  }
}
