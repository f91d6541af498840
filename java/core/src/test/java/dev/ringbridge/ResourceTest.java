package dev.ringbridge;

import static dev.ringbridge.support.Checks.afterCollections;
import static dev.ringbridge.support.Checks.eventually;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Data.BLOCK;
import static dev.ringbridge.support.Data.reapAll;
import static dev.ringbridge.support.Data.result;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Proc;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** Descriptors, mappings and threads, each counted in a JVM of its own. */
class ResourceTest {
  @TempDir Path directory;

  @Test
  void tenThousandRoundsLeakNothing() throws Exception {
    Command.java("-Xmx64m", "-XX:+UseSerialGC", "-XX:-UseDynamicNumberOfCompilerThreads")
        .andMain(Rounds.class, Data.file(directory, BLOCK))
        .run();
  }

  static final class Rounds {
    /** The JVM maps a little for itself as it warms up. */
    private static final int SPARE_MAPPINGS = 16;

    public static void main(String[] args) throws Exception {
      Path path = Path.of(args[0]);
      run(path, 200);
      assertEquals(0, Proc.poolMemory("Used"));
      eventually("the MBean's thread ends", () -> !Proc.threads().contains("ringbridge-jmx"));
      int descriptors = Proc.descriptors().size();
      int threads = Proc.threads().size();
      long mappings = mappings();

      run(path, 10_000);

      assertEquals(descriptors, Proc.descriptors().size());
      assertEquals(0, Proc.poolMemory("Used"));
      eventually("threads end", () -> Proc.threads().size() <= threads);
      afterCollections(
          "mappings go",
          () -> mappings() <= mappings + SPARE_MAPPINGS && Proc.poolBytesMapped() == 0);
    }

    private static void run(Path path, int rounds) throws IOException {
      for (int round = 0; round < rounds; round++) {
        try (Ring ring = Ring.open(8);
            RingFile file = RingFile.open(path, RingOption.DIRECT);
            BufferPool pool = BufferPool.create(BLOCK, 2)) {
          ring.prepRead(file, pool.acquire(), 0, 0);
          assertEquals(BLOCK, result(ring));
          ring.prepFadvise(file, Advice.NORMAL, 0, 0, 0);
          ring.prepRead(file, pool.acquire(), 0, 0);
          ring.whenReady(Runnable::run, () -> {});
        }
      }
    }

    private static long mappings() throws IOException {
      return Files.readAllLines(Path.of("/proc/self/maps")).size();
    }
  }

  @Test
  void runningOutOfDescriptorsIsAnErrorThatPasses() throws Exception {
    Command.of("prlimit", "--nofile=128")
        // A JVM that watches its container's limits opens and closes files at any moment.
        .andJava("-XX:-UseContainerSupport")
        .andMain(Exhaustion.class, Data.file(directory, BLOCK))
        .run();
  }

  static final class Exhaustion {
    public static void main(String[] args) throws Exception {
      Path path = Path.of(args[0]);
      // Loading a class takes a descriptor too, so the same code runs first with plenty.
      refused(IOException.class, () -> RingFile.open(path.resolve("below")), "ENOTDIR");
      try (Ring ring = Ring.open(8);
          BufferPool pool = BufferPool.create(BLOCK, 1)) {
        openThrough(ring, path).close();
        // So does starting the MBean server, which goes on in the background.
        assertEquals(BLOCK, Proc.poolMemory("Used"));
        List<RingFile> files = new ArrayList<>();
        Executable openAll =
            () -> {
              while (files.size() < 1000) {
                files.add(RingFile.open(path));
              }
            };
        refused(FileSystemException.class, openAll, "EMFILE");
        refused(FileSystemException.class, () -> openThrough(ring, path), "EMFILE");
        refused(IOException.class, () -> Ring.open(8), "cannot open a ring", "EMFILE");

        ByteBuffer buffer = pool.acquire();
        for (int i = 0; i < 300; i++) {
          ring.prepRead(files.get(0), buffer.clear(), 0, 0);
          assertEquals(BLOCK, result(ring));
        }
        files.get(0).close();
        files.get(1).close();
        try (Ring another = Ring.open(8)) {
          assertEquals(ring.backend(), another.backend());
        }
      }
    }

    private static RingFile openThrough(Ring ring, Path path) throws IOException {
      PendingFile pending = PendingFile.of(path);
      ring.prepOpen(pending, 0);
      reapAll(ring);
      return pending.get();
    }
  }
}
