package dev.ringbridge.benchmarks;

import dev.ringbridge.channel.RingAsyncChannel;
import dev.ringbridge.channel.RingFileChannel;
import java.io.IOException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.FileChannel;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import org.jspecify.annotations.Nullable;

/** Whose channels a contender opens. Both sides of a row then run the same code. */
enum Library {
  JDK("FileChannel", "AsynchronousFileChannel"),
  OURS("RingFileChannel", "RingAsyncChannel");

  final String blockingName;
  final String asynchronousName;

  Library(String blockingName, String asynchronousName) {
    this.blockingName = blockingName;
    this.asynchronousName = asynchronousName;
  }

  FileChannel open(Path path, OpenOption... options) throws IOException {
    return this == JDK ? FileChannel.open(path, options) : RingFileChannel.open(path, options);
  }

  AsynchronousFileChannel openAsynchronous(Path path, OpenOption... options) throws IOException {
    return this == JDK
        ? AsynchronousFileChannel.open(path, options)
        : RingAsyncChannel.open(path, options);
  }

  AsynchronousFileChannel openAsynchronous(Load load, @Nullable ExecutorService executor)
      throws IOException {
    Set<OpenOption> options = Set.of(load.openOptions());
    return this == JDK
        ? AsynchronousFileChannel.open(load.path, options, executor)
        : RingAsyncChannel.open(load.path, options, executor);
  }
}
