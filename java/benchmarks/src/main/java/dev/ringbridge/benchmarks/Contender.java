package dev.ringbridge.benchmarks;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One way of doing a row's work, and its samples so far. */
final class Contender {
  /** Does the work for about the given time. */
  interface Run {
    Sample run(long nanos) throws Exception;
  }

  final String name;
  final Run run;
  final List<Sample> samples = new ArrayList<>();

  Contender(String name, Run run) {
    this.name = name;
    this.run = run;
  }

  static Contender fastest(Stream<Contender> contenders) {
    return contenders.max(Comparator.comparingDouble(Contender::rate)).orElseThrow();
  }

  double rate() {
    return median(samples.stream().mapToDouble(Sample::rate));
  }

  double cpuMicros() {
    return median(samples.stream().mapToDouble(Sample::cpuMicros));
  }

  /** The median, over the rounds, of its rate as a multiple of the other's in that round. */
  double times(Contender other) {
    return median(
        IntStream.range(0, samples.size())
            .mapToDouble(round -> samples.get(round).rate() / other.samples.get(round).rate()));
  }

  /** The distance from the slowest run to the fastest, as a share of the median. */
  double spread() {
    var rates = samples.stream().mapToDouble(Sample::rate).summaryStatistics();
    return (rates.getMax() - rates.getMin()) / rate();
  }

  private double median(DoubleStream figures) {
    return figures.sorted().toArray()[samples.size() / 2];
  }
}
