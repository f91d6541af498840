package dev.ringbridge.examples;

import static java.nio.file.StandardOpenOption.READ;

import dev.ringbridge.BufferPool;
import dev.ringbridge.Errno;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.SplittableRandom;

/**
 * Prints a file's SHA-256, hashing each block while the disk reads the next ones past the page
 * cache. Given no path, it makes a sample file, verifies it and removes it.
 */
public final class ReadFile {
  private static final int BLOCK_BYTES = 512 << 10;
  private static final int DEPTH = 32;
  private static final int SAMPLE_BLOCKS = 512;

  private final Ring ring;
  private final RingFile file;

  /** Block {@code n} of the file goes to buffer {@code n % DEPTH}. */
  private final ByteBuffer[] buffers = new ByteBuffer[DEPTH];

  private final boolean[] arrived = new boolean[DEPTH];

  private ReadFile(Ring ring, RingFile file, BufferPool pool) {
    this.ring = ring;
    this.file = file;
    for (int i = 0; i < DEPTH; i++) {
      buffers[i] = pool.acquire();
    }
  }

  public static void main(String[] args) throws NoSuchAlgorithmException {
    try {
      switch (args.length) {
        case 0 -> verifySample();
        case 1 -> hash(Path.of(args[0]));
        default -> throw new IOException("expected one path; quote it if it has spaces");
      }
    } catch (IOException e) {
      System.err.println(e.getMessage());
      System.exit(1);
    }
  }

  private static String hash(Path path) throws IOException, NoSuchAlgorithmException {
    try (RingFile file = RingFile.open(path, READ, RingOption.PREFER_DIRECT);
        BufferPool pool = BufferPool.create(BLOCK_BYTES, DEPTH);
        Ring ring = Ring.open(DEPTH)) {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      long start = System.nanoTime();
      long bytes = new ReadFile(ring, file, pool).feed(digest);
      double seconds = (System.nanoTime() - start) / 1e9;

      String hash = HexFormat.of().formatHex(digest.digest());
      System.out.printf("SHA-256     %s%n", hash);
      System.out.printf(
          "throughput  %,.0f MB/s, read and hashed (%,d bytes in %.2f s)%n",
          bytes / seconds / 1e6, bytes, seconds);
      System.out.printf(
          "backend     %s, %s%n",
          ring.backend(), file.isDirect() ? "O_DIRECT" : "page cache (this file has no O_DIRECT)");
      return hash;
    }
  }

  /** Feeds the whole file to the digest, in order, and returns its length. */
  private long feed(MessageDigest digest) throws IOException {
    for (int block = 0; block < DEPTH; block++) {
      read(block);
    }
    long size = file.size();
    long done = 0;
    for (long block = 0; ; block++) {
      int slot = (int) (block % DEPTH);
      while (!arrived[slot]) {
        ring.submitAndWait(1);
        ring.drain(this::completed);
      }
      int length = buffers[slot].position();
      digest.update(buffers[slot].flip());
      showProgress(done, done + length, size);
      done += length;
      if (length < BLOCK_BYTES) {
        return done;
      }
      arrived[slot] = false;
      buffers[slot].clear();
      read(block + DEPTH);
      ring.submit();
    }
  }

  /** Asks for what is still missing of a block. */
  private void read(long block) {
    ByteBuffer buffer = buffers[(int) (block % DEPTH)];
    ring.prepRead(file, buffer, block * BLOCK_BYTES + buffer.position(), block);
  }

  private void completed(long block, int result) throws IOException {
    int slot = (int) (block % DEPTH);
    int count = Errno.check(result);
    // A read may stop short. If it made progress and stopped aligned, that need not be the end.
    if (count > 0 && buffers[slot].hasRemaining() && count % file.alignment().offset() == 0) {
      read(block);
    } else {
      arrived[slot] = true;
    }
  }

  private static void showProgress(long before, long now, long size) {
    if (size > 0 && now * 10 / size > before * 10 / size) {
      System.out.printf("%3d%% %,d bytes%n", now * 100 / size, now);
    }
  }

  private static void verifySample() throws IOException, NoSuchAlgorithmException {
    // Not in the temporary directory, which is often in memory.
    Path sample = Files.createTempFile(Path.of(""), "ringbridge-sample", ".bin");
    sample.toFile().deleteOnExit();
    System.out.println("No path given, so reading a sample: " + sample);
    String written = writeSample(sample);
    if (!hash(sample).equals(written)) {
      throw new IOException("the sample was written with SHA-256 " + written);
    }
    System.out.println("verified    that is the hash of what was written");
  }

  private static String writeSample(Path sample) throws IOException, NoSuchAlgorithmException {
    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    SplittableRandom random = new SplittableRandom();
    // One byte over, so that the file ends in a partial block, as most do.
    byte[] bytes = new byte[BLOCK_BYTES + 1];
    try (OutputStream out = Files.newOutputStream(sample)) {
      for (int i = 0; i < SAMPLE_BLOCKS; i++) {
        random.nextBytes(bytes);
        digest.update(bytes);
        out.write(bytes);
      }
    }
    // A direct read would otherwise start by writing the cached pages out.
    try (RingFile file = RingFile.open(sample);
        Ring ring = Ring.open(1)) {
      ring.prepFsync(file, 0);
    }
    return HexFormat.of().formatHex(digest.digest());
  }
}
