package dev.ringbridge.channel;

import java.io.IOException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;

/**
 * A lock that the JDK holds for one of our channels, and so knows of when it checks for overlap.
 */
final class ChannelLock extends FileLock {
  private final FileLock held;

  ChannelLock(FileChannel channel, FileLock held) {
    super(channel, held.position(), held.size(), held.isShared());
    this.held = held;
  }

  ChannelLock(AsynchronousFileChannel channel, FileLock held) {
    super(channel, held.position(), held.size(), held.isShared());
    this.held = held;
  }

  @Override
  public boolean isValid() {
    return held.isValid();
  }

  @Override
  public void release() throws IOException {
    held.release();
  }
}
