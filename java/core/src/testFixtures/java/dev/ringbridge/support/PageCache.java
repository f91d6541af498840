package dev.ringbridge.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ringbridge.Advice;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import java.io.IOException;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.stream.IntStream;

/** A file's pages in the kernel's cache. */
public final class PageCache {
  private PageCache() {}

  public static void evict(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path);
        RingFile file = RingFile.open(path);
        Ring ring = Ring.open(1)) {
      channel.force(false);
      ring.prepFadvise(file, Advice.DONT_NEED, 0, 0, 0);
      assertEquals(0, Data.result(ring));
    }
  }

  /** Asks {@code mincore}, through the JDK. */
  public static long cachedPages(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path)) {
      MappedByteBuffer all = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size());
      return IntStream.range(0, (all.capacity() + Data.BLOCK - 1) / Data.BLOCK)
          .filter(page -> all.slice(page * Data.BLOCK, 1).isLoaded())
          .count();
    }
  }
}
