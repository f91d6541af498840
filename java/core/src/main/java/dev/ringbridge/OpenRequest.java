package dev.ringbridge;

import dev.ringbridge.internal.NativePaths;
import dev.ringbridge.internal.OpenFlags;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** A path and its open options, checked and in the form that native code takes. */
final class OpenRequest {
  final Path path;
  final String name;
  final byte[] bytes;
  final int flags;

  OpenRequest(Path path, OpenOption[] options) {
    int flags = 0;
    for (OpenOption option : options) {
      if (option == StandardOpenOption.APPEND) {
        throw new UnsupportedOperationException(
            "APPEND would make Linux ignore each write's offset; use WRITE, and start at size()");
      }
      if (option == RingOption.BACKGROUND || option == RingOption.UNINTERRUPTIBLE) {
        throw new UnsupportedOperationException(
            option + " is an option of a channel; give it to RingFileChannel.open");
      }
      flags |= OpenFlags.of(option);
    }
    this.path = path;
    this.name = path.toString();
    this.bytes = NativePaths.bytes(path);
    this.flags = flags;
  }
}
