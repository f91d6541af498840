package dev.ringbridge.examples;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32C;

/**
 * The bytes of a {@link WriteAheadLog}'s segment.
 *
 * <p>A record is its size with the header, its CRC-32C, and its bytes. Each batch is padded with
 * {@code 0xff} to a whole block, so that no write touches a block that is already durable. The log
 * ends at the first thing that is neither, such as the segment's zeros or a torn write.
 */
public final class LogFormat {
  private static final int BLOCK_BYTES = 4096;
  private static final int HEADER_BYTES = 2 * Integer.BYTES;
  private static final byte PADDING = -1;

  private LogFormat() {}

  static int sizeOf(byte[] record) {
    return HEADER_BYTES + record.length;
  }

  /** Adds a record to a batch. */
  public static void put(ByteBuffer batch, byte[] record) {
    batch.putInt(sizeOf(record)).putInt(checksum(record)).put(record);
  }

  /** Ends a batch. */
  public static ByteBuffer padToBlock(ByteBuffer batch) {
    while (batch.position() % BLOCK_BYTES != 0) {
      batch.put(PADDING);
    }
    return batch;
  }

  /** Returns a segment's records, as recovery would find them. */
  public static List<byte[]> read(Path segment) throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(segment));
    List<byte[]> records = new ArrayList<>();
    while (bytes.remaining() >= HEADER_BYTES) {
      if (bytes.get(bytes.position()) == PADDING) {
        bytes.get();
        continue;
      }
      int length = bytes.getInt() - HEADER_BYTES;
      int checksum = bytes.getInt();
      if (length < 0 || length > bytes.remaining()) {
        break;
      }
      byte[] record = new byte[length];
      bytes.get(record);
      if (checksum(record) != checksum) {
        break;
      }
      records.add(record);
    }
    return records;
  }

  private static int checksum(byte[] record) {
    CRC32C crc = new CRC32C();
    crc.update(record);
    return (int) crc.getValue();
  }
}
