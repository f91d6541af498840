package dev.ringbridge.support;

import static dev.ringbridge.support.Data.BLOCK;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.ringbridge.BufferPool;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A ring, a pool of blocks, and a file of known bytes that is open both ways. */
public abstract class RingFixture {
  protected static final int BLOCKS = 64;
  private static final byte[] CONTENTS = Data.bytes(BLOCKS * BLOCK);

  @TempDir protected Path directory;
  protected Path path;
  protected RingFile file;
  protected RingFile directFile;
  protected BufferPool pool;
  protected Ring ring;

  @BeforeEach
  void open() throws IOException {
    path = Data.file(directory, CONTENTS.length);
    file = RingFile.open(path, READ, WRITE);
    directFile = RingFile.open(path, READ, WRITE, RingOption.DIRECT);
    pool = BufferPool.create(BLOCK, BLOCKS);
    ring = Ring.open(8);
  }

  @AfterEach
  void close() throws IOException {
    ring.close();
    pool.close();
    file.close();
    directFile.close();
  }

  /** What the file held to begin with. */
  protected static byte[] contents(int offset, int length) {
    return Arrays.copyOfRange(CONTENTS, offset, offset + length);
  }
}
