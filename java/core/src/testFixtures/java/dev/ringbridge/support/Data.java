package dev.ringbridge.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ringbridge.Completion;
import dev.ringbridge.Ring;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/** Bytes, files and completions for tests. */
public final class Data {
  public static final int BLOCK = 4096;

  private Data() {}

  /** The same bytes for the same length. */
  public static byte[] bytes(int length) {
    byte[] bytes = new byte[length];
    new SplittableRandom(length).nextBytes(bytes);
    return bytes;
  }

  /** A new file that holds {@code bytes(length)}. */
  public static Path file(Path directory, int length) throws IOException {
    return Files.write(Files.createTempFile(directory, "data", ".bin"), bytes(length));
  }

  public static ByteBuffer direct(byte[] bytes) {
    return ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
  }

  /** What lies before the buffer's position. */
  public static byte[] filled(ByteBuffer buffer) {
    byte[] bytes = new byte[buffer.position()];
    buffer.get(0, bytes);
    return bytes;
  }

  /** Submits, and reaps every request. */
  public static List<Completion> reapAll(Ring ring) throws IOException {
    List<Completion> completions = new ArrayList<>();
    ring.submitAndWait(Ring.MAX_REQUESTS);
    ring.drain((userData, result) -> completions.add(new Completion(userData, result)));
    return completions;
  }

  public static List<Integer> results(Ring ring) throws IOException {
    return reapAll(ring).stream().map(Completion::result).toList();
  }

  /** The result of the ring's only request. */
  public static int result(Ring ring) throws IOException {
    List<Integer> results = results(ring);
    assertEquals(1, results.size());
    return results.get(0);
  }
}
