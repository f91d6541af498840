package dev.ringbridge.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.management.ThreadMXBean;
import dev.ringbridge.BufferPool;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** What requests and buffers cost in memory, and what a pool costs in time. */
final class MemorySuite {
  private static final int PAGE = 4096;
  private static final int BUFFERS = 262_144;
  private static final int PAIRS_PER_CLOCK_READ = 1000;

  private final Harness harness;
  private final DataFiles files;

  MemorySuite(Harness harness, DataFiles files) {
    this.harness = harness;
    this.files = files;
  }

  void run() throws Exception {
    if (harness.begin("heap allocation with drain")) {
      harness.atMost("bytes per request", bytesPerRequest(), 0);
    }
    if (harness.begin("262,144 aligned 4 KiB buffers, all touched")) {
      harness.show("GiB resident, allocateDirect and alignedSlice", residentInNewJvm("jdk"));
      harness.atMost("GiB resident, BufferPool", residentInNewJvm("pool"), 1.05);
    }
    if (harness.begin("pool acquire and release, uncontended")) {
      try (BufferPool pool = BufferPool.create(PAGE, 128)) {
        Contender pairs = new Contender("BufferPool", nanos -> Sample.of(() -> cycle(pool, nanos)));
        harness.race(7, Duration.ofMillis(300), List.of(pairs));
        harness.atMost("ns per pair", 1e9 / pairs.rate(), 60);
      }
    }
  }

  private double bytesPerRequest() throws IOException {
    ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
    try (Load load = new Load(Load.Kind.CACHED_READ, files.get("allocation", 4 << 20), PAGE, 32);
        RingFile file = RingFile.open(load.path);
        Ring ring = Ring.open(256)) {
      RingLoop loop = new RingLoop(load, ring, file);
      loop.run(1_000_000_000);
      long before = threads.getCurrentThreadAllocatedBytes();
      long requests = loop.run(1_000_000_000);
      return (double) (threads.getCurrentThreadAllocatedBytes() - before) / requests;
    }
  }

  private static long cycle(BufferPool pool, long nanos) {
    long done = 0;
    for (long end = System.nanoTime() + nanos;
        System.nanoTime() < end;
        done += PAIRS_PER_CLOCK_READ) {
      for (int i = 0; i < PAIRS_PER_CLOCK_READ; i++) {
        pool.release(pool.acquire());
      }
    }
    return done;
  }

  private static double residentInNewJvm(String contender) throws IOException {
    Process jvm =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-XX:MaxDirectMemorySize=4g",
                "--class-path=" + System.getProperty("java.class.path"),
                Resident.class.getName(),
                contender)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    return Double.parseDouble(new String(jvm.getInputStream().readAllBytes(), UTF_8));
  }

  /** Prints the GiB that the buffers add to a new JVM, their objects and the library included. */
  static final class Resident {
    private Resident() {}

    public static void main(String[] args) throws IOException {
      long before = residentKib();
      ByteBuffer[] buffers = new ByteBuffer[BUFFERS];
      BufferPool pool = args[0].equals("pool") ? BufferPool.create(PAGE, BUFFERS) : null;
      for (int i = 0; i < BUFFERS; i++) {
        buffers[i] =
            pool != null
                ? pool.acquire()
                : ByteBuffer.allocateDirect(2 * PAGE - 1).alignedSlice(PAGE);
        buffers[i].put(0, (byte) 1);
      }
      try {
        System.out.println((residentKib() - before) / (double) (1 << 20));
      } finally {
        Reference.reachabilityFence(buffers);
      }
    }

    private static long residentKib() throws IOException {
      List<String> status = Files.readAllLines(Path.of("/proc/self/status"));
      String line =
          status.stream().filter(each -> each.startsWith("VmRSS:")).findFirst().orElseThrow();
      return Long.parseLong(line.replaceAll("\\D", ""));
    }
  }
}
