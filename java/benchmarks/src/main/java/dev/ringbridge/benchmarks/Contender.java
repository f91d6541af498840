package dev.ringbridge.benchmarks;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.ToDoubleFunction;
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
    return median(Sample::rate);
  }

  double cpuMicros() {
    return median(Sample::cpuMicros);
  }

  /** The distance from the slowest run to the fastest, as a share of the median. */
  double spread() {
    var rates = samples.stream().mapToDouble(Sample::rate).summaryStatistics();
    return (rates.getMax() - rates.getMin()) / rate();
  }

  private double median(ToDoubleFunction<Sample> figure) {
    return samples.stream().mapToDouble(figure).sorted().toArray()[samples.size() / 2];
  }
}
