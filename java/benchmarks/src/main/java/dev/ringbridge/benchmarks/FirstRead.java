package dev.ringbridge.benchmarks;

import static dev.ringbridge.benchmarks.Library.OURS;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.channel.RingAsyncChannel;
import dev.ringbridge.channel.RingFileChannel;
import java.io.File;
import java.net.URISyntaxException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** The first read of a new JVM, with all the loading that it takes. */
final class FirstRead {
  private static final int RUNS = 15;
  private static final List<String> OURS = List.of("RingFileChannel", "RingAsyncChannel", "Ring");

  private FirstRead() {}

  static void run(Harness harness, DataFiles files) throws Exception {
    if (!harness.begin("Sweep, the first read after the JVM starts")) {
      return;
    }
    Path path = files.get("first", 1 << 20);
    for (String api : OURS) {
      double[] extra = new double[RUNS];
      for (int run = 0; run < RUNS; run++) {
        extra[run] = millis(api, path) - millis("FileChannel", path);
      }
      Arrays.sort(extra);
      harness.atMost(api + ", ms more than FileChannel", extra[RUNS / 2], 30);
    }
  }

  private static double millis(String api, Path path) throws Exception {
    String classPath = locationOf(Ring.class) + File.pathSeparator + locationOf(Child.class);
    Process child =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-Dringbridge.backend=" + System.getProperty("ringbridge.backend", "auto"),
                "-cp",
                classPath,
                Child.class.getName(),
                api,
                path.toString())
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    String[] words =
        new String(child.getInputStream().readAllBytes(), UTF_8).strip().split(" ", -1);
    Sweep.check(Long.parseLong(words[1]), DataFiles.wordAt(0));
    return Long.parseLong(words[0]) / 1e6;
  }

  private static Path locationOf(Class<?> type) throws URISyntaxException {
    return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
  }

  /** Prints the nanoseconds that it took, and the word that it read. */
  public static final class Child {
    private Child() {}

    public static void main(String[] args) throws Exception {
      Path path = Path.of(args[1]);
      long start = System.nanoTime();
      ByteBuffer buffer = ByteBuffer.allocateDirect(4096);
      switch (args[0]) {
        case "FileChannel" -> FileChannel.open(path).read(buffer);
        case "RingFileChannel" -> RingFileChannel.open(path).read(buffer);
        case "RingAsyncChannel" -> RingAsyncChannel.open(path).read(buffer, 0).get();
        default -> {
          Ring ring = Ring.open(8);
          ring.prepRead(RingFile.open(path), buffer, 0, 0);
          ring.submitAndWait(1);
          ring.poll();
        }
      }
      long nanos = System.nanoTime() - start;
      System.out.println(nanos + " " + buffer.getLong(0));
    }
  }
}
