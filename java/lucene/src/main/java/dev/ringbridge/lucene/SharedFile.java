package dev.ringbridge.lucene;

import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.channel.RingAsyncChannel;
import dev.ringbridge.channel.RingFileChannel;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.file.Path;
import org.apache.lucene.store.AlreadyClosedException;
import org.apache.lucene.util.IOUtils;

/** An open file, which an input and all its clones and slices read from any threads. */
final class SharedFile implements Closeable {
  final Path path;
  final long length;
  final boolean forMerge;

  private final RingFileChannel channel;
  private final PrefetchCache.Pages prefetched;

  SharedFile(Path path, boolean forMerge, PrefetchCache cache) throws IOException {
    this.path = path;
    this.forMerge = forMerge;
    RingOption[] options =
        forMerge
            ? new RingOption[] {RingOption.UNINTERRUPTIBLE, RingOption.BACKGROUND}
            : new RingOption[] {RingOption.UNINTERRUPTIBLE};
    try (RingFile file = RingFile.open(path, RingOption.PREFER_DIRECT)) {
      length = file.size();
      channel = RingFileChannel.open(file, options);
      prefetched = cache.pagesOf(RingAsyncChannel.open(file, options));
    }
  }

  /** Starts to read as much of a range as there is room for, and returns where that ends. */
  long prefetch(long from, long to) {
    return prefetched.start(from, to);
  }

  /** Fills a buffer with the bytes at an offset, and tells whether all had been prefetched. */
  boolean read(long offset, ByteBuffer target) throws IOException {
    checkOpen();
    long origin = offset - target.position();
    prefetched.copy(offset, target);
    boolean all = !target.hasRemaining();
    try {
      while (target.hasRemaining()) {
        if (channel.read(target, origin + target.position()) < 0) {
          throw new EOFException("%s has shrunk below its %d bytes".formatted(path, length));
        }
      }
      return all;
    } catch (ClosedChannelException e) {
      checkOpen();
      throw e;
    }
  }

  void checkOpen() {
    if (!channel.isOpen()) {
      throw new AlreadyClosedException("already closed: " + path);
    }
  }

  @Override
  public void close() throws IOException {
    IOUtils.close(channel, prefetched);
  }
}
