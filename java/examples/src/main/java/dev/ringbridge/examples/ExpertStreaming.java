package dev.ringbridge.examples;

import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.channel.Range;
import dev.ringbridge.channel.RangeBatch;
import dev.ringbridge.channel.RangeReader;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.Adler32;
import java.util.zip.Checksum;

/**
 * Works through a model that need not fit in memory: it reads the next layer's tensors while it
 * computes on this layer's, and prints how much of the disk's time that hid.
 *
 * <p>Its argument is a safetensors file. Without one it generates a small model.
 */
public final class ExpertStreaming {
  private static final Pattern LAYER = Pattern.compile("\\.(\\d{1,9})\\.");
  private static final int MEMORY_BYTES = 128 << 20;

  /** Longer tensors are read in parts, so that any model fits the memory. */
  private static final int PART_BYTES = 32 << 20;

  private final RangeReader reader;
  private final List<List<Range>> layers;
  private long computeNanos;
  private long checksum;

  private ExpertStreaming(RangeReader reader, List<List<Range>> layers) {
    this.reader = reader;
    this.layers = layers;
  }

  public static void main(String[] args) throws InterruptedException {
    try {
      if (args.length > 0) {
        run(Path.of(args[0]));
      } else {
        runGenerated();
      }
    } catch (IOException e) {
      System.err.println(e.getMessage());
      System.exit(1);
    }
  }

  private static void runGenerated() throws IOException, InterruptedException {
    Path model = Files.createTempFile(Path.of(""), "model", ".safetensors");
    try {
      Safetensors.generate(model, 12, 8, 3_000_001);
      run(model);
    } finally {
      Files.delete(model);
    }
  }

  private static void run(Path path) throws IOException, InterruptedException {
    try (RingFile file = RingFile.open(path, RingOption.PREFER_DIRECT);
        RangeReader reader = RangeReader.create(MEMORY_BYTES)) {
      ExpertStreaming model = new ExpertStreaming(reader, layersOf(file));
      // The first pass pays for compiling, and for the memory's first use.
      model.pass(true);
      long diskNanos = model.pass(false);
      long totalNanos = model.pass(true);
      double hidden = 1 - (double) (totalNanos - model.computeNanos) / diskNanos;
      System.out.printf(
          Locale.ROOT,
          "%d layers, checksum %08x%nreading alone %.0f ms, computing %.0f ms, both together %.0f"
              + " ms%n%.0f%% of the disk time was hidden%n",
          model.layers.size(),
          model.checksum,
          diskNanos / 1e6,
          model.computeNanos / 1e6,
          totalNanos / 1e6,
          100 * Math.max(0, hidden));
    }
  }

  /** Groups tensors by the first number in their names. Those without one come first. */
  private static List<List<Range>> layersOf(RingFile file) throws IOException {
    Map<Integer, List<Range>> layers = new TreeMap<>();
    for (Safetensors.Tensor tensor : Safetensors.list(file.path())) {
      if (tensor.offset() + tensor.length() > file.size()) {
        throw new EOFException(file.path() + " ends before its tensors do");
      }
      Matcher number = LAYER.matcher(tensor.name());
      List<Range> layer =
          layers.computeIfAbsent(
              number.find() ? Integer.parseInt(number.group(1)) : -1, key -> new ArrayList<>());
      for (long done = 0; done < tensor.length(); done += PART_BYTES) {
        layer.add(
            Range.of(
                file, tensor.offset() + done, (int) Math.min(tensor.length() - done, PART_BYTES)));
      }
    }
    return List.copyOf(layers.values());
  }

  /** Goes through every layer, and returns the time that it took. */
  private long pass(boolean compute) throws IOException, InterruptedException {
    computeNanos = 0;
    checksum = 0;
    long start = System.nanoTime();
    // If anything fails, closing the reader closes this batch too.
    RangeBatch next = read(0);
    for (int layer = 0; layer < layers.size(); layer++) {
      try (RangeBatch batch = next) {
        next = read(layer + 1);
        for (int i = batch.next(); i >= 0; i = batch.next()) {
          ByteBuffer weights = batch.get(i);
          if (compute) {
            compute(weights);
          }
          batch.release(i);
        }
      }
    }
    next.close();
    return System.nanoTime() - start;
  }

  private RangeBatch read(int layer) throws IOException {
    return reader.read(layer < layers.size() ? layers.get(layer) : List.of());
  }

  /** Stands in for the arithmetic. It touches every byte, and tensors may come in any order. */
  private void compute(ByteBuffer weights) {
    long start = System.nanoTime();
    Checksum sum = new Adler32();
    sum.update(weights);
    checksum ^= sum.getValue();
    computeNanos += System.nanoTime() - start;
  }
}
