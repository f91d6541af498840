package dev.ringbridge.examples;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.ringbridge.BufferPool;
import dev.ringbridge.Errno;
import dev.ringbridge.PendingFile;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * A write-ahead log of one segment, for one thread. Records gather in a batch, and each batch
 * becomes durable by a write linked to a sync, while the caller fills the next.
 *
 * <p>{@link LogFormat} says how records are laid out, and reads them back.
 */
public final class WriteAheadLog implements Closeable {
  /** The most bytes in a batch. */
  public static final int BATCH_BYTES = 256 << 10;

  /** One chain writes the whole segment, and a ring holds only so many requests. */
  private static final long MAX_SEGMENT_BYTES = 8L << 30;

  // A write's user data is the length that it must reach. That of a batch's sync is negative: the
  // complement of the batch's number. Other requests have this.
  private static final long NO_LENGTH = 0;

  private final Ring ring;
  private final BufferPool pool;
  private final RingFile segment;
  private final long segmentBytes;

  /** For each batch in flight, by its number modulo their count: the records up to its end. */
  private final long[] recordsAfter;

  private final boolean[] synced;

  private ByteBuffer batch;
  private long offset;
  private long appended;
  private long committedBatches;
  private long durableBatches;
  private long durableRecords;
  private @Nullable IOException failure;

  private WriteAheadLog(
      Path path, long segmentBytes, int batchesInFlight, Ring ring, BufferPool pool)
      throws IOException {
    this.ring = ring;
    this.pool = pool;
    this.segmentBytes = (segmentBytes + BATCH_BYTES - 1) / BATCH_BYTES * BATCH_BYTES;
    recordsAfter = new long[batchesInFlight];
    synced = new boolean[batchesInFlight];
    batch = pool.acquire();
    segment = install(path.toAbsolutePath());
  }

  /**
   * Starts a log in a new segment, which is at {@code path} whole or not at all, even after a
   * crash.
   */
  public static WriteAheadLog create(Path path, long segmentBytes, int batchesInFlight)
      throws IOException {
    if (segmentBytes < 1 || segmentBytes > MAX_SEGMENT_BYTES || batchesInFlight < 1) {
      throw new IllegalArgumentException(
          "a log needs a segment of 1 byte to 8 GiB, and at least one batch in flight");
    }
    if (Files.exists(path)) {
      throw new FileAlreadyExistsException(path.toString(), null, "a new log would replace it");
    }
    BufferPool pool = BufferPool.create(BATCH_BYTES, batchesInFlight + 1);
    Ring ring = Ring.open(64);
    try {
      return new WriteAheadLog(path, segmentBytes, batchesInFlight, ring, pool);
    } catch (IOException | RuntimeException e) {
      try (pool;
          ring) {
        throw e;
      }
    }
  }

  /** Writes the segment out in full, so that later syncs have no metadata to update. */
  private RingFile install(Path path) throws IOException {
    Path draft = path.resolveSibling(path.getFileName() + ".draft");
    PendingFile pending =
        PendingFile.of(draft, CREATE, TRUNCATE_EXISTING, WRITE, RingOption.PREFER_DIRECT);
    ring.prepOpen(pending, NO_LENGTH);
    ring.submitAndWait(1);
    ring.poll();
    RingFile file = pending.get();

    batch.put(0, new byte[BATCH_BYTES]);
    ring.chain(
        () -> {
          for (long at = 0; at < segmentBytes; at += BATCH_BYTES) {
            ring.prepWrite(file, batch, 0, BATCH_BYTES, at, BATCH_BYTES);
          }
          ring.prepFsync(file, NO_LENGTH);
          ring.prepRename(draft, path, NO_LENGTH);
          ring.prepSyncDirectory(draft.resolveSibling("."), NO_LENGTH);
        });
    try {
      ring.submitAndWait(Ring.MAX_REQUESTS);
      ring.drain(this::completed);
      checkNotFailed();
      return file;
    } catch (IOException e) {
      try (file) {
        Files.deleteIfExists(draft);
        throw e;
      }
    }
  }

  /** Adds a record to the batch, which is committed first if it has no room. */
  public void append(byte[] record) throws IOException {
    checkNotFailed();
    int size = LogFormat.sizeOf(record);
    if (size > BATCH_BYTES) {
      throw new IllegalArgumentException(
          "a record of " + record.length + " bytes is larger than a batch");
    }
    if (size > batch.remaining()) {
      commit();
    }
    if (offset + batch.position() + size > segmentBytes) {
      throw new IOException(segment.path() + " is full; start another segment");
    }
    LogFormat.put(batch, record);
    appended++;
  }

  /** Starts making the batch durable. It waits only if too many batches are in flight. */
  public void commit() throws IOException {
    checkNotFailed();
    if (batch.position() == 0) {
      return;
    }
    awaitDurableBatches(committedBatches - synced.length + 1);
    ByteBuffer full = LogFormat.padToBlock(batch).flip();
    ring.chain(
        () -> {
          ring.prepWrite(segment, full, offset, full.limit());
          ring.prepFdatasync(segment, ~committedBatches);
        });
    recordsAfter[slotOf(committedBatches++)] = appended;
    offset += full.limit();
    // The pool keeps the buffer to itself until its write has been reaped.
    pool.release(full);
    batch = pool.acquire();
    ring.submit();
  }

  /** Commits, and waits until every record is durable. */
  public void flush() throws IOException {
    commit();
    awaitDurableBatches(committedBatches);
  }

  /** Returns how many records, counted from the first, are known to be durable. */
  public long durableRecords() {
    return durableRecords;
  }

  @Override
  public void close() throws IOException {
    if (!segment.isOpen()) {
      return;
    }
    try (pool;
        segment;
        ring) {
      flush();
    } finally {
      failure = new IOException("it is closed");
    }
  }

  private void awaitDurableBatches(long count) throws IOException {
    checkNotFailed();
    while (durableBatches < count) {
      // A chain's two completions are worth one wake-up.
      ring.submitAndWait(2);
      ring.drain(this::completed);
      checkNotFailed();
    }
  }

  private void completed(long userData, int result) {
    if (failure != null) {
      return;
    }
    if (result < 0) {
      failure = Errno.of(result).toException();
    } else if (result < userData) {
      failure = new IOException("only " + result + " of " + userData + " bytes were written");
    } else if (userData < 0) {
      synced[slotOf(~userData)] = true;
      // Batches may finish in any order, but a record counts only when all before it do.
      for (; synced[slotOf(durableBatches)]; durableBatches++) {
        synced[slotOf(durableBatches)] = false;
        durableRecords = recordsAfter[slotOf(durableBatches)];
      }
    }
  }

  private void checkNotFailed() throws IOException {
    if (failure != null) {
      throw new IOException("the log takes no more records: " + failure.getMessage(), failure);
    }
  }

  private int slotOf(long batchNumber) {
    return (int) (batchNumber % synced.length);
  }
}
