package dev.ringbridge.hadoop;

import java.io.IOException;
import org.apache.hadoop.fs.BufferedFSInputStream;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;

/**
 * Hadoop's raw local file system, whose vectored and long positioned reads take what is not cached
 * straight from the device, in batches. Any threads may share it.
 */
public final class RingRawLocalFileSystem extends RawLocalFileSystem {
  /** Hadoop calls this, and then {@link #initialize}. */
  public RingRawLocalFileSystem() {}

  @Override
  public FSDataInputStream open(Path path, int bufferSize) throws IOException {
    var stock = (BufferedFSInputStream) super.open(path, bufferSize).getWrappedStream();
    return new FSDataInputStream(new RingStream(stock, pathToFile(path), statistics));
  }
}
