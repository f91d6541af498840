package dev.ringbridge.channel;

import dev.ringbridge.RingFile;
import dev.ringbridge.internal.Arguments;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Bytes of a file, for a {@link RangeReader} to read. They need no alignment.
 *
 * @param file the file, which must be open for reading
 * @param offset where they start
 * @param length how many there are
 * @param buffer where they go, or null to have them in the reader's memory, which takes up to 1 GiB
 */
public record Range(RingFile file, long offset, int length, @Nullable ByteBuffer buffer) {
  private static final int MAX_POOLED_LENGTH = 1 << 30;

  /**
   * Checks its parts. A buffer must be writable, and have exactly {@code length} bytes remaining.
   */
  public Range {
    Objects.requireNonNull(file, "file");
    Arguments.notNegative("offset", offset);
    Arguments.notNegative("length", length);
    if (buffer != null) {
      check(buffer, length);
    } else if (length > MAX_POOLED_LENGTH) {
      throw new IllegalArgumentException(
          "a range of %d bytes is longer than 1 GiB; split it, or give it a buffer"
              .formatted(length));
    }
  }

  /** Returns a range whose bytes are read into the reader's memory. */
  public static Range of(RingFile file, long offset, int length) {
    return new Range(file, offset, length, null);
  }

  /** Returns a range that fills the remaining bytes of a buffer of any kind. */
  public static Range into(RingFile file, long offset, ByteBuffer buffer) {
    return new Range(file, offset, buffer.remaining(), buffer);
  }

  static void check(ByteBuffer buffer, int length) {
    ChannelFile.checkFillable(buffer);
    if (buffer.remaining() != length) {
      throw new IllegalArgumentException(
          "a range of %d bytes has a buffer with %d remaining"
              .formatted(length, buffer.remaining()));
    }
  }

  @Override
  public String toString() {
    return "%d bytes at offset %d of %s".formatted(length, offset, file.path());
  }
}
