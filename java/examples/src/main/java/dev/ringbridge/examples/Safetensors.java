package dev.ringbridge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.ringbridge.channel.RingInputStream;
import dev.ringbridge.channel.RingOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/** The safetensors format: the length of a JSON header, the header, and then the tensors' bytes. */
final class Safetensors {
  /** The format's own limit. */
  private static final long MAX_HEADER_BYTES = 100_000_000;

  /** A tensor's name, and where its bytes lie in the file. */
  record Tensor(String name, long offset, long length) {}

  private Safetensors() {}

  /** Lists a file's tensors, in the order of their bytes. */
  static List<Tensor> list(Path path) throws IOException {
    try (InputStream in = RingInputStream.open(path)) {
      ByteBuffer prefix = ByteBuffer.wrap(in.readNBytes(Long.BYTES)).order(ByteOrder.LITTLE_ENDIAN);
      long length = prefix.remaining() == Long.BYTES ? prefix.getLong() : -1;
      if (length < 0 || length > MAX_HEADER_BYTES) {
        throw new IOException(
            path + " is not a safetensors file: it does not start with the length of a header");
      }
      return parse(new String(in.readNBytes((int) length), UTF_8), Long.BYTES + length);
    } catch (RuntimeException e) {
      throw new IOException(path + " is not a safetensors file: its header is malformed", e);
    }
  }

  private static List<Tensor> parse(String json, long start) {
    JsonObject header = JsonParser.parseString(json).getAsJsonObject();
    header.remove("__metadata__");
    List<Tensor> tensors = new ArrayList<>();
    for (String name : header.keySet()) {
      JsonArray ends = header.getAsJsonObject(name).getAsJsonArray("data_offsets");
      long begin = ends.get(0).getAsLong();
      long end = ends.get(1).getAsLong();
      if (begin < 0 || end < begin || end > Long.MAX_VALUE / 2) {
        throw new IllegalArgumentException("the offsets of " + name);
      }
      tensors.add(new Tensor(name, start + begin, end - begin));
    }
    tensors.sort(Comparator.comparingLong(Tensor::offset));
    return tensors;
  }

  /** Writes a model of random bytes, in which each layer has as many experts. */
  static void generate(Path path, int layers, int experts, int bytesEach) throws IOException {
    Map<String, Object> header = new LinkedHashMap<>();
    for (long i = 0; i < (long) layers * experts; i++) {
      header.put(
          "model.layers.%d.experts.%d.weight".formatted(i / experts, i % experts),
          Map.of(
              "dtype",
              "U8",
              "shape",
              List.of(bytesEach),
              "data_offsets",
              List.of(i * bytesEach, (i + 1) * bytesEach)));
    }
    byte[] json = new Gson().toJson(header).getBytes(UTF_8);
    try (RingOutputStream out = RingOutputStream.open(path)) {
      out.write(
          ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN).putLong(0, json.length));
      out.write(json);
      SplittableRandom random = new SplittableRandom(1);
      byte[] weights = new byte[bytesEach];
      for (int i = 0; i < header.size(); i++) {
        random.nextBytes(weights);
        out.write(weights);
      }
    }
  }
}
