package dev.ringbridge.benchmarks;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import com.sun.nio.file.ExtendedOpenOption;
import dev.ringbridge.BufferPool;
import dev.ringbridge.examples.LogFormat;
import dev.ringbridge.examples.WriteAheadLog;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** Durable records through the example log, beside the same format written by a FileChannel. */
final class LogSuite {
  private static final int RECORD_BYTES = 120;
  private static final int RECORDS_PER_SYNC = 64;
  private static final int SEGMENT_BYTES = 64 << 20;

  /** With its header a record takes 128 bytes, so a batch fills whole blocks. */
  private static final int MAX_RECORDS = SEGMENT_BYTES / 128;

  private final Harness harness;
  private final Path segment;
  private final byte[] record = new byte[RECORD_BYTES];

  LogSuite(Harness harness, Path directory) {
    this.harness = harness;
    segment = directory.resolve("segment.log");
    new SplittableRandom(1).nextBytes(record);
  }

  void run() throws Exception {
    if (!harness.begin("write-ahead log, 120-byte records, " + RECORDS_PER_SYNC + " to a sync")) {
      return;
    }
    Contender ours = checked("WriteAheadLog, 4 batches in flight", nanos -> log(4, nanos));
    Contender lockstep = checked("WriteAheadLog, 1 batch in flight", nanos -> log(1, nanos));
    Contender each =
        checked("FileChannel, force for each record", nanos -> channel(1, false, nanos));
    Contender cached =
        checked("FileChannel, the same batches", nanos -> channel(RECORDS_PER_SYNC, false, nanos));
    Contender direct =
        checked(
            "FileChannel, the same batches, O_DIRECT",
            nanos -> channel(RECORDS_PER_SYNC, true, nanos));
    harness.race(7, Duration.ofMillis(400), List.of(ours, lockstep, each, cached, direct));
    Contender batched = Contender.fastest(Stream.of(cached, direct));
    harness.atLeast("x " + each.name, ours.times(each), 5);
    harness.atLeast("x FileChannel's best batches", ours.times(batched), 1);
    harness.show("the same with 1 batch in flight", lockstep.times(batched));
  }

  /** Each run has a new segment, and must leave there as many records as it counted. */
  private Contender checked(String name, Contender.Run run) {
    return new Contender(
        name,
        nanos -> {
          Files.deleteIfExists(segment);
          try {
            Sample sample = run.run(nanos);
            if (LogFormat.read(segment).size() != sample.operations()) {
              throw new IOException(name + " lost records");
            }
            return sample;
          } finally {
            Files.deleteIfExists(segment);
          }
        });
  }

  private Sample log(int batchesInFlight, long nanos) throws Exception {
    try (WriteAheadLog log = WriteAheadLog.create(segment, SEGMENT_BYTES, batchesInFlight)) {
      return Sample.of(
          () -> {
            long end = System.nanoTime() + nanos;
            for (int done = 0;
                done < MAX_RECORDS && System.nanoTime() < end;
                done += RECORDS_PER_SYNC) {
              for (int i = 0; i < RECORDS_PER_SYNC; i++) {
                log.append(record);
              }
              log.commit();
            }
            log.flush();
            return log.durableRecords();
          });
    }
  }

  private Sample channel(int recordsPerSync, boolean direct, long nanos) throws Exception {
    OpenOption[] options =
        direct ? new OpenOption[] {WRITE, ExtendedOpenOption.DIRECT} : new OpenOption[] {WRITE};
    try (BufferPool pool = BufferPool.create(WriteAheadLog.BATCH_BYTES, 1)) {
      ByteBuffer batch = pool.acquire();
      preallocate(batch);
      try (FileChannel channel = FileChannel.open(segment, options)) {
        return Sample.of(
            () -> {
              long end = System.nanoTime() + nanos;
              long done = 0;
              for (; done < MAX_RECORDS && System.nanoTime() < end; done += recordsPerSync) {
                batch.clear();
                for (int i = 0; i < recordsPerSync; i++) {
                  LogFormat.put(batch, record);
                }
                channel.write(batch.flip());
                channel.force(false);
              }
              return done;
            });
      }
    }
  }

  private void preallocate(ByteBuffer zeros) throws IOException {
    zeros.put(new byte[zeros.capacity()]);
    try (FileChannel channel =
        FileChannel.open(segment, CREATE_NEW, WRITE, ExtendedOpenOption.DIRECT)) {
      while (channel.position() < SEGMENT_BYTES) {
        channel.write(zeros.clear());
      }
      channel.force(true);
    }
  }
}
