package dev.ringbridge.benchmarks;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Runs a row's contenders in turn, and prints their figures and verdicts. */
final class Harness {
  private static final Duration WARM_UP = Duration.ofMillis(300);

  private final Pattern rows;
  private final List<String> missed = new ArrayList<>();
  private String row = "";
  private int targets;

  Harness(Pattern rows) {
    this.rows = rows;
  }

  /** Starts a row, unless the filter leaves it out. */
  boolean begin(String title) {
    boolean wanted = rows.matcher(title).find();
    if (wanted) {
      row = title;
      System.out.printf("%n%s%n", title);
    }
    return wanted;
  }

  void race(int rounds, Duration each, List<Contender> contenders) throws Exception {
    race(rounds, each, WARM_UP, contenders);
  }

  /** Each round starts with another contender, so that none always follows the same one. */
  void race(int rounds, Duration each, Duration warmUp, List<Contender> contenders)
      throws Exception {
    for (Contender contender : contenders) {
      // Twice, since the end of the first run sends compiled code back to the compiler.
      contender.run.run(warmUp.toNanos());
      contender.run.run(warmUp.toNanos());
    }
    for (int round = 0; round < rounds; round++) {
      for (int turn = 0; turn < contenders.size(); turn++) {
        Contender contender = contenders.get((round + turn) % contenders.size());
        contender.samples.add(contender.run.run(each.toNanos()));
      }
    }
    for (Contender contender : contenders) {
      System.out.printf(
          "  %-46s %,12.0f /s  spread %3.0f%%  %8.3f us CPU%n",
          contender.name, contender.rate(), 100 * contender.spread(), contender.cpuMicros());
    }
  }

  void show(String what, double figure) {
    System.out.printf("  %-46s %12.2f%n", what, figure);
  }

  void atLeast(String what, double figure, double target) {
    verdict(what, figure, "at least " + target, figure >= target);
  }

  void atMost(String what, double figure, double target) {
    verdict(what, figure, "at most " + target, figure <= target);
  }

  /** A multiple of a peer's rate, which reaching the device meets if the device has no more. */
  void atLeast(Contender ours, double multiple, Contender peer, Contender limit) {
    String what = "x " + peer.name;
    double ratio = ours.times(peer);
    if (ratio >= multiple || multiple * peer.rate() <= limit.rate()) {
      atLeast(what, ratio, multiple);
    } else {
      double ofLimit = ours.times(limit);
      String target =
          "%s is past the limit, so 0.95 x %s (%.2f)".formatted(multiple, limit.name, ofLimit);
      verdict(what, ratio, target, ofLimit >= 0.95);
    }
  }

  /** A target that either of two ratios meets. */
  void either(
      String what,
      double figure,
      double target,
      String other,
      double otherFigure,
      double otherTarget) {
    String text = "at least %s, or %s %s (%.2f)".formatted(target, otherTarget, other, otherFigure);
    verdict(what, figure, text, figure >= target || otherFigure >= otherTarget);
  }

  void summarize() {
    System.out.printf("%n%d of %d targets met%n", targets - missed.size(), targets);
    missed.forEach(target -> System.out.println("  missed: " + target));
  }

  private void verdict(String what, double figure, String target, boolean met) {
    System.out.printf("  %-46s %12.3f     %s  %s%n", what, figure, target, met ? "MET" : "MISSED");
    targets++;
    if (!met) {
      missed.add(row + ": " + what);
    }
  }
}
