package dev.ringbridge.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Draws the README's chart. Its arguments are the SVG file to write, and the benchmarks' output.
 */
public final class Chart {
  /** Each label, and the title of its row. */
  private static final String[][] ROWS = {
    {"Ring: direct 4 KiB reads, 128 in flight", "direct 4 KiB reads, depth 128"},
    {"Ring: cached 4 KiB reads", "cached 4 KiB reads in batches of 32, pooled buffers, 1 GiB file"},
    {
      "Asynchronous channel: direct 4 KiB reads",
      "async: direct reads of 4,096 bytes, pooled, depth 128"
    },
    {"Range batch: 400 cold ranges of 3 KiB", "400 unaligned ranges of 3 KiB"},
    {"Stream: writing a large file, durably", "stream: writes in calls of 65,536 bytes"},
    {"Messaging: 64-byte echoes, 1,024 in flight", "64 B echo, 1,024 in flight"},
    {"Lucene: queries that rescore cold vectors", "Lucene: queries that rescore 100 cold vectors"},
    {"Hadoop: 400 cold ranges of 3 KiB", "Hadoop: 400 cold ranges of 3 KiB"},
  };

  private static final Pattern FIGURES =
      Pattern.compile("  (.+?) +([\\d,]+) /s +spread.* ([\\d.]+) us CPU");
  private static final Pattern NOT_A_PEER = Pattern.compile("(?i)(fio|bare|ring|RangeReader).*");

  private static final int LEFT = 400;
  private static final int TOP = 50;
  private static final int ROW_HEIGHT = 36;
  private static final int UNIT = 70;

  private record Figures(String name, double rate, double cpuMicros) {}

  private Chart() {}

  public static void main(String[] args) throws IOException {
    List<String> output = Files.readAllLines(Path.of(args[1]));
    int bottom = TOP + ROWS.length * ROW_HEIGHT;
    StringBuilder svg =
        new StringBuilder(
            """
            <svg xmlns="http://www.w3.org/2000/svg" width="860" height="%d" font-family="sans-serif" font-size="13">
            <rect width="100%%" height="100%%" fill="white"/>
            <text x="10" y="24" font-weight="bold">ringbridge, as a multiple of the fastest JVM peer</text>
            <text x="%d" y="24" fill="#1f5fa8">■ rate</text>
            <text x="%d" y="24" fill="#b8650a">■ work for each second of CPU</text>
            """
                .formatted(bottom + 10, LEFT, LEFT + 70));
    for (int row = 0; row < ROWS.length; row++) {
      List<Figures> all = figuresOf(ROWS[row][1], output);
      Figures ours = all.get(0);
      Figures peer =
          all.stream()
              .skip(1)
              .filter(it -> !NOT_A_PEER.matcher(it.name).matches())
              .max(Comparator.comparingDouble(Figures::rate))
              .orElseThrow();
      int y = TOP + row * ROW_HEIGHT;
      svg.append(text(LEFT - 10, y + 11, "end", "black", ROWS[row][0]))
          .append(text(LEFT - 10, y + 25, "end", "#666", "against " + peer.name))
          .append(bar(y, "#1f5fa8", ours.rate / peer.rate))
          .append(bar(y + 14, "#b8650a", peer.cpuMicros / ours.cpuMicros));
    }
    svg.append(
        "<path d=\"M%d %dV%d\" stroke=\"#999\" stroke-dasharray=\"3\"/>\n</svg>\n"
            .formatted(LEFT + UNIT, TOP - 8, bottom));
    Files.writeString(Path.of(args[0]), svg);
  }

  /** A row's contenders, of which ours is the first. */
  private static List<Figures> figuresOf(String title, List<String> output) throws IOException {
    int start = output.indexOf(title);
    if (start < 0) {
      throw new IOException("the output has no row \"" + title + "\"");
    }
    return output.stream()
        .skip(start + 1L)
        .map(FIGURES::matcher)
        .takeWhile(Matcher::matches)
        .map(
            it ->
                new Figures(
                    it.group(1),
                    Double.parseDouble(it.group(2).replace(",", "")),
                    Double.parseDouble(it.group(3))))
        .toList();
  }

  private static String bar(int y, String colour, double multiple) {
    int width = (int) Math.round(multiple * UNIT);
    return "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"12\" fill=\"%s\"/>\n"
            .formatted(LEFT, y, width, colour)
        + text(
            LEFT + width + 5,
            y + 11,
            "start",
            colour,
            String.format(Locale.ROOT, "%.1f×", multiple));
  }

  private static String text(int x, int y, String anchor, String colour, String text) {
    return "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\" fill=\"%s\">%s</text>\n"
        .formatted(x, y, anchor, colour, text);
  }
}
