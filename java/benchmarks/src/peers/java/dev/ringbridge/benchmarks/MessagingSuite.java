package dev.ringbridge.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.management.ThreadMXBean;
import dev.ringbridge.RingFile;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.HdrHistogram.Histogram;

/** Messaging against Netty, grpc-java and bare sockets, over loopback. */
final class MessagingSuite {
  private static final int ROUNDS = 5;
  private static final Duration EACH = Duration.ofMillis(600);
  private static final int HEADER_BYTES = 8;
  private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

  private final Harness harness;
  private final DataFiles files;

  MessagingSuite(Harness harness, DataFiles files) {
    this.harness = harness;
    this.files = files;
  }

  void run() throws Exception {
    echo(
        "64 B echo, 1,024 in flight",
        new Traffic.Shape(64, 1024, 1),
        row -> {
          harness.atLeast(row.ours, 3, row.netty, row.bare);
          harness.atMost(
              "CPU x " + row.netty.name, row.ours.cpuMicros() / row.netty.cpuMicros(), 0.333);
        });
    echo(
        "64 B echo, 64 in flight",
        new Traffic.Shape(64, 64, 1),
        row -> harness.atLeast(row.ours, 2, row.netty, row.bare));
    latency();
    Consumer<Row> level =
        row -> {
          harness.atLeast("x " + row.netty.name, row.ours.times(row.netty), 1);
          harness.atLeast("x " + row.bare.name, row.ours.times(row.bare), 0.95);
        };
    echo("4 KiB echo, 64 in flight", new Traffic.Shape(4 << 10, 64, 1), level);
    echo("64 KiB echo, 16 in flight", new Traffic.Shape(64 << 10, 16, 1), level);
    echo("1 MiB echo, 4 in flight", new Traffic.Shape(1 << 20, 4, 1), level);
    echo("64 B echo, one in flight on each of 256 sessions", new Traffic.Shape(64, 1, 256), level);
    Consumer<Row> shown = row -> harness.show("x " + row.netty.name, row.ours.times(row.netty));
    echo("512 B echo, 8 in flight", new Traffic.Shape(512, 8, 1), shown);
    echo(
        "20,011 B echo, 8 in flight on each of 8 sessions", new Traffic.Shape(20_011, 8, 8), shown);
    calls("64 B calls, 64 in flight", new Traffic.Shape(64, 64, 1), true);
    calls("64 B calls, one in flight", new Traffic.Shape(64, 1, 1), false);
    calls("300,007 B calls, 8 in flight", new Traffic.Shape(300_007, 8, 1), false);
    blocks();
    allocation();
    idleness();
  }

  /** Ours, and the fastest of Netty's forms and of bare sockets'. */
  private record Row(Contender ours, Contender netty, Contender bare) {}

  private void echo(String title, Traffic.Shape shape, Consumer<Row> judge) throws Exception {
    if (!harness.begin(title)) {
      return;
    }
    Contender ours = Traffic.contender("ringbridge", () -> OurTraffic.echo(shape, loop -> {}));
    Contender asleep =
        Traffic.contender(
            "ringbridge, never polling",
            () -> OurTraffic.echo(shape, loop -> loop.setBusyPolling(Duration.ZERO)));
    List<Contender> netty = new ArrayList<>();
    for (NettyTraffic.Transport transport : NettyTraffic.Transport.available()) {
      for (NettyTraffic.Reads reads : NettyTraffic.Reads.values()) {
        // A buffer ring has its own size of read, and small frames seldom span two.
        boolean matters =
            reads == NettyTraffic.Reads.STOCK
                || (shape.size() >= 4096
                    && (reads != NettyTraffic.Reads.LARGE
                        || transport != NettyTraffic.Transport.BUFFER_RING));
        if (matters) {
          netty.add(
              Traffic.contender(
                  "Netty, " + transport.title + reads.title,
                  () -> NettyTraffic.echo(shape, transport, reads)));
        }
      }
    }
    List<Contender> bare = List.of(bare(shape, false), bare(shape, true));
    race(List.of(ours, asleep), netty, bare);
    judge.accept(
        new Row(ours, Contender.fastest(netty.stream()), Contender.fastest(bare.stream())));
  }

  private void latency() throws Exception {
    if (!harness.begin("64 B echo, one in flight")) {
      return;
    }
    Traffic.Shape shape = new Traffic.Shape(64, 1, 1);
    Map<Contender, Histogram> times = new LinkedHashMap<>();
    Contender ours = timed(times, "ringbridge", () -> OurTraffic.echo(shape, loop -> {}));
    timed(
        times,
        "ringbridge, never polling",
        () -> OurTraffic.echo(shape, loop -> loop.setBusyPolling(Duration.ZERO)));
    Contender polling =
        timed(
            times,
            "ringbridge, busy polling",
            () -> OurTraffic.echo(shape, loop -> loop.setBusyPolling(Duration.ofSeconds(1))));
    List<Contender> netty = new ArrayList<>();
    for (NettyTraffic.Transport transport : NettyTraffic.Transport.available()) {
      netty.add(
          timed(
              times,
              "Netty, " + transport.title,
              () -> NettyTraffic.echo(shape, transport, NettyTraffic.Reads.STOCK)));
    }
    Contender spinning = bare(shape, true);
    race(List.copyOf(times.keySet()), List.of(bare(shape, false)), List.of(spinning));
    for (int percent : new int[] {50, 99}) {
      ToDoubleFunction<Contender> micros =
          it -> Objects.requireNonNull(times.get(it)).getValueAtPercentile(percent) / 1e3;
      times
          .keySet()
          .forEach(
              it ->
                  harness.show("p%d us, %s".formatted(percent, it.name), micros.applyAsDouble(it)));
      double best = netty.stream().mapToDouble(micros).min().orElseThrow();
      harness.atMost("p" + percent + " x Netty's best", micros.applyAsDouble(ours) / best, 1);
    }
    harness.atLeast("busy polling x " + spinning.name, polling.times(spinning), 0.9);
  }

  private void calls(String title, Traffic.Shape shape, boolean hasTarget) throws Exception {
    if (!harness.begin(title)) {
      return;
    }
    Contender ours = Traffic.contender("ringbridge", () -> OurTraffic.calls(shape));
    Contender grpc = Traffic.contender("grpc-java", () -> new GrpcTraffic(shape));
    // It has far more code to compile than the harness allows time for.
    grpc.run.run(TimeUnit.SECONDS.toNanos(hasTarget ? 20 : 4));
    harness.race(ROUNDS, EACH, List.of(ours, grpc));
    if (hasTarget) {
      harness.atLeast("x grpc-java", ours.times(grpc), 5);
    } else {
      harness.show("x grpc-java", ours.times(grpc));
    }
  }

  private void blocks() throws Exception {
    if (!harness.begin("Block server, cold random 4 KiB blocks, 128 in flight")) {
      return;
    }
    ExecutorService threads = Executors.newFixedThreadPool(128);
    try (Load direct = Load.of(files, Load.Kind.DIRECT_READ, 4096, 128);
        Load cold = Load.of(files, Load.Kind.COLD_READ, 4096, 128);
        RingFile file = RingFile.open(direct.path, direct.openOptions());
        FileChannel directChannel = FileChannel.open(direct.path, direct.openOptions());
        FileChannel coldChannel = FileChannel.open(cold.path, cold.openOptions())) {
      Contender ours = Traffic.contender("ringbridge", () -> OurTraffic.blocks(direct, file));
      List<Contender> netty = new ArrayList<>();
      for (NettyTraffic.Transport transport : NettyTraffic.Transport.available()) {
        String name = "Netty, " + transport.title;
        netty.add(
            Traffic.contender(
                name + ", O_DIRECT",
                () -> NettyTraffic.blocks(direct, transport, disk(directChannel, threads))));
        Contender buffered =
            Traffic.contender(
                name, () -> NettyTraffic.blocks(cold, transport, disk(coldChannel, threads)));
        netty.add(cold.contender(name + ", buffered", buffered.run));
      }
      race(List.of(ours), netty, List.of());
      Contender best = Contender.fastest(netty.stream());
      double leastCpu = netty.stream().mapToDouble(Contender::cpuMicros).min().orElseThrow();
      harness.either(
          "x " + best.name, ours.times(best), 2, "in CPU", leastCpu / ours.cpuMicros(), 2);
    } finally {
      threads.shutdown();
    }
  }

  private void allocation() throws Exception {
    if (!harness.begin("Heap allocation on the callback API")) {
      return;
    }
    try (OurTraffic traffic = OurTraffic.echo(new Traffic.Shape(64, 64, 1), loop -> {})) {
      long[] threads = traffic.threads();
      Thread.sleep(1000);
      long bytes = -LongStream.of(THREADS.getThreadAllocatedBytes(threads)).sum();
      long messages = -traffic.responses();
      Thread.sleep(2000);
      bytes += LongStream.of(THREADS.getThreadAllocatedBytes(threads)).sum();
      messages += traffic.responses();
      harness.atMost("bytes for each million messages", bytes * 1e6 / messages, 0);
    }
  }

  private void idleness() throws Exception {
    if (!harness.begin("1,000 idle sessions, both ends, over two keep-alive pings")) {
      return;
    }
    try (OurTraffic traffic = OurTraffic.echo(new Traffic.Shape(64, 0, 1000), loop -> {})) {
      long[] threads = traffic.threads();
      Thread.sleep(3000);
      long nanos = -LongStream.of(threads).map(THREADS::getThreadCpuTime).sum();
      Thread.sleep(30_000);
      nanos += LongStream.of(threads).map(THREADS::getThreadCpuTime).sum();
      if (!traffic.allConnected()) {
        throw new IOException("some sessions are not connected");
      }
      harness.atMost("% of a core", 100 * nanos / 30e9, 1);
    }
  }

  private void race(List<Contender> ours, List<Contender> peers, List<Contender> limits)
      throws Exception {
    harness.race(ROUNDS, EACH, Stream.of(ours, peers, limits).flatMap(List::stream).toList());
  }

  /** A contender whose round trips count from the first run after the harness's warm-up. */
  private static Contender timed(
      Map<Contender, Histogram> times, String name, Callable<Traffic> start) {
    Histogram histogram = new Histogram(3);
    Contender.Run run = Traffic.contender(name, histogram, start).run;
    Contender contender =
        new Contender(
            name,
            nanos -> {
              Sample sample = run.run(nanos);
              if (nanos != EACH.toNanos()) {
                histogram.reset();
              }
              return sample;
            });
    times.put(contender, histogram);
    return contender;
  }

  private static NettyTraffic.Disk disk(FileChannel channel, Executor threads) {
    return (block, offset, then) ->
        threads.execute(
            () -> {
              try {
                Load.checkCount(channel.read(block, offset), block.capacity());
              } catch (IOException e) {
                throw new UncheckedIOException(e);
              }
              then.run();
            });
  }

  private static Contender bare(Traffic.Shape shape, boolean spins) {
    return new Contender(
        spins ? "bare sockets, spinning" : "bare sockets, sleeping",
        nanos -> {
          Stream<Object> command =
              Stream.of(
                  System.getProperty("bench.bareSockets"),
                  HEADER_BYTES + shape.size(),
                  shape.depth(),
                  shape.sessions(),
                  spins ? "spin" : "sleep",
                  nanos / 1_000_000);
          Process process =
              new ProcessBuilder(command.map(String::valueOf).toList())
                  .redirectError(ProcessBuilder.Redirect.INHERIT)
                  .start();
          String[] figures =
              new String(process.getInputStream().readAllBytes(), UTF_8).trim().split(" ", 3);
          return new Sample(
              Long.parseLong(figures[0]),
              Double.parseDouble(figures[1]),
              Double.parseDouble(figures[2]));
        });
  }
}
