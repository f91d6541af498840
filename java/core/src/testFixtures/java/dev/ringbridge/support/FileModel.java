package dev.ringbridge.support;

import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.Advice;
import dev.ringbridge.Allocation;
import dev.ringbridge.BufferPool;
import dev.ringbridge.Completion;
import dev.ringbridge.Errno;
import dev.ringbridge.PendingFile;
import dev.ringbridge.RequestOption;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntSupplier;

/** Runs a seeded sequence of every operation on a real file and on an array, and compares them. */
public final class FileModel {
  private static final int FILE_BYTES = 16 * BLOCK;
  private static final int PART_BYTES = 2 * BLOCK;
  private static final int MAX_PARTS = 3;
  private static final int MAX_STEPS = 5;

  private final SplittableRandom random;
  private final Path directory;
  private final Ring ring;
  private final BufferPool pool;
  private final OpenOption[] options;
  private final List<ByteBuffer> acquired = new ArrayList<>();

  private RingFile file;
  private Path path;
  private byte[] model = {};
  private int renames;

  /** A prepared request: its result on full success, and what applies it to the model. */
  private record Step(long ticket, int fullResult, IntSupplier apply) {}

  private FileModel(long seed, Path directory, Ring ring, BufferPool pool, boolean direct) {
    this.random = new SplittableRandom(seed);
    this.directory = directory;
    this.ring = ring;
    this.pool = pool;
    options = new OpenOption[] {CREATE, READ, WRITE, direct ? RingOption.PREFER_DIRECT : READ};
    path = directory.resolve("model-0");
  }

  public static void check(long seed, Path directory, boolean direct, int rounds)
      throws IOException {
    try (Ring ring = Ring.open(4);
        BufferPool pool = BufferPool.create(PART_BYTES, MAX_PARTS * MAX_STEPS)) {
      new FileModel(seed, directory, ring, pool, direct).run(rounds);
    } catch (AssertionError e) {
      throw new AssertionError("seed " + seed + (direct ? ", direct" : ", cached"), e);
    }
  }

  private void run(int rounds) throws IOException {
    open();
    try {
      for (int round = 0; round < rounds; round++) {
        switch (random.nextInt(20)) {
          case 0 -> truncate();
          case 1 -> reopen(random.nextInt(4) == 0);
          case 2, 3, 4 -> readsTogether();
          default -> chain();
        }
        assertEquals(model.length, file.size());
        acquired.forEach(pool::release);
        acquired.clear();
      }
      assertArrayEquals(model, Files.readAllBytes(path));
    } finally {
      file.close();
      Files.deleteIfExists(path);
    }
  }

  private void open() throws IOException {
    PendingFile pending = PendingFile.of(path, options);
    ring.prepOpen(pending, 0);
    assertEquals(0, Data.result(ring));
    file = pending.get();
  }

  private void reopen(boolean delete) throws IOException {
    ring.prepClose(file, 0);
    assertEquals(0, Data.result(ring));
    if (delete) {
      ring.prepDelete(path, 0);
      assertEquals(0, Data.result(ring));
      model = new byte[0];
    }
    open();
  }

  private void truncate() throws IOException {
    int size = random.nextInt(FILE_BYTES);
    file.truncate(size);
    model = Arrays.copyOf(model, Math.min(size, model.length));
  }

  /** Reads may run in any order, and one of them may be cancelled. */
  private void readsTogether() throws IOException {
    List<Step> reads = new ArrayList<>();
    for (int i = 0; i < MAX_STEPS; i++) {
      reads.add(transfer(false, i));
    }
    int victim = random.nextInt(MAX_STEPS);
    boolean byDeadline = random.nextBoolean();
    if (byDeadline) {
      ring.setDeadline(reads.get(victim).ticket(), Duration.ZERO);
    } else {
      ring.cancel(reads.get(victim).ticket());
    }
    List<Completion> completions = Data.reapAll(ring);
    assertEquals(MAX_STEPS, completions.size());
    int stopped = -(byDeadline ? Errno.ETIMEDOUT : Errno.ECANCELED).code();
    for (Completion done : completions) {
      Step read = reads.get((int) done.userData());
      if (done.userData() != victim) {
        assertEquals(read.apply().getAsInt(), done.result());
      } else if (done.result() != stopped) {
        // It gave way part of the way through, or not at all.
        assertTrue(done.result() >= 0 && done.result() <= read.fullResult(), done.toString());
      }
    }
  }

  private void chain() throws IOException {
    List<Step> steps = new ArrayList<>();
    int length = 1 + random.nextInt(MAX_STEPS);
    ring.chain(
        () -> {
          while (steps.size() < length) {
            steps.add(step(steps.size()));
          }
        });
    List<Completion> actual = Data.reapAll(ring);
    List<Completion> expected = new ArrayList<>();
    boolean broken = false;
    for (Step step : steps) {
      int result = broken ? -Errno.ECANCELED.code() : step.apply().getAsInt();
      broken = result != step.fullResult();
      expected.add(new Completion(expected.size(), result));
    }
    assertEquals(expected, actual);
  }

  private Step step(int id) {
    return switch (random.nextInt(16)) {
      case 0 -> new Step(ring.prepNop(id), 0, () -> 0);
      case 1 ->
          new Step(
              random.nextBoolean() ? ring.prepFsync(file, id) : ring.prepFdatasync(file, id),
              0,
              () -> 0);
      case 2 -> new Step(ring.prepFadvise(file, pick(Advice.values()), 0, 0, id), 0, () -> 0);
      case 3 -> new Step(ring.prepSyncDirectory(directory, id), 0, () -> 0);
      case 4 -> rename(id);
      case 5, 6 -> allocate(id);
      default -> transfer(random.nextBoolean(), id);
    };
  }

  /** A second rename in one chain finds its file gone. */
  private Step rename(int id) {
    Path from = path;
    Path to = directory.resolve("model-" + ++renames);
    return new Step(
        ring.prepRename(from, to, id),
        0,
        () -> {
          if (!path.equals(from)) {
            return -Errno.ENOENT.code();
          }
          path = to;
          return 0;
        });
  }

  private Step allocate(int id) {
    Allocation how = pick(Allocation.values());
    int offset = random.nextInt(FILE_BYTES);
    int end = offset + 1 + random.nextInt(PART_BYTES);
    return new Step(
        ring.prepFallocate(file, how, offset, end - offset, id),
        0,
        () -> {
          if (how == Allocation.EXTEND) {
            growTo(end);
          } else if (how == Allocation.PUNCH_HOLE && offset < model.length) {
            Arrays.fill(model, offset, Math.min(end, model.length), (byte) 0);
          }
          return 0;
        });
  }

  private Step transfer(boolean write, int id) {
    int unit = file.alignment().offset();
    int offset = random.nextInt(FILE_BYTES / unit) * unit;
    ByteBuffer[] parts = new ByteBuffer[1 + random.nextInt(MAX_PARTS)];
    for (int i = 0; i < parts.length; i++) {
      byte[] bytes = new byte[random.nextInt(PART_BYTES / unit + 1) * unit];
      random.nextBytes(bytes);
      parts[i] = pool.acquire().put(bytes).flip();
      acquired.add(parts[i]);
    }
    RequestOption[] how =
        random.nextInt(4) > 0
            ? new RequestOption[0]
            : new RequestOption[] {write ? pick(RequestOption.values()) : RequestOption.ASYNC};
    int length = Arrays.stream(parts).mapToInt(ByteBuffer::remaining).sum();
    long ticket;
    if (parts.length == 1) {
      ticket =
          write
              ? ring.prepWrite(file, parts[0], offset, id, how)
              : ring.prepRead(file, parts[0], offset, id, how);
    } else {
      ticket =
          write
              ? ring.prepWritev(file, parts, offset, id, how)
              : ring.prepReadv(file, parts, offset, id, how);
    }
    return new Step(
        ticket,
        length,
        () -> write ? applyWrite(parts, offset, length) : applyRead(parts, offset, length));
  }

  private int applyWrite(ByteBuffer[] parts, int offset, int length) {
    if (length > 0) {
      growTo(offset + length);
      System.arraycopy(moved(parts), 0, model, offset, length);
    }
    return length;
  }

  private int applyRead(ByteBuffer[] parts, int offset, int length) {
    byte[] expected =
        Arrays.copyOfRange(
            model, Math.min(offset, model.length), Math.min(offset + length, model.length));
    assertArrayEquals(expected, moved(parts));
    return expected.length;
  }

  private static byte[] moved(ByteBuffer[] parts) {
    ByteBuffer all = ByteBuffer.allocate(MAX_PARTS * PART_BYTES);
    Arrays.stream(parts).forEach(part -> all.put(Data.filled(part)));
    return Data.filled(all);
  }

  private void growTo(int size) {
    model = Arrays.copyOf(model, Math.max(size, model.length));
  }

  private <T> T pick(T[] choices) {
    return choices[random.nextInt(choices.length)];
  }
}
