package dev.ringbridge.hadoop;

import org.apache.hadoop.fs.LocalFileSystem;

/**
 * Hadoop's checksummed local file system, over a {@link RingRawLocalFileSystem}. Any threads may
 * share it.
 *
 * <p>To use it, set {@code fs.file.impl} to this class's name.
 */
public final class RingLocalFileSystem extends LocalFileSystem {
  /** Hadoop calls this, and then {@link #initialize}. */
  public RingLocalFileSystem() {
    super(new RingRawLocalFileSystem());
  }
}
