package dev.ringbridge;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.NativePaths;
import java.nio.file.LinkOption;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Objects;

/** A path and its open options, checked and in the form that native code takes. */
final class OpenRequest {
  final Path path;
  final String name;
  final byte[] bytes;
  final int flags;

  OpenRequest(Path path, OpenOption[] options) {
    int flags = 0;
    for (OpenOption option : options) {
      flags |= flag(Objects.requireNonNull(option, "option"));
    }
    this.path = path;
    this.name = path.toString();
    this.bytes = NativePaths.bytes(path);
    this.flags = flags;
  }

  private static int flag(OpenOption option) {
    if (option instanceof StandardOpenOption standard) {
      return switch (standard) {
        case READ -> Bridge.OPEN_READ;
        case WRITE -> Bridge.OPEN_WRITE;
        case CREATE -> Bridge.OPEN_CREATE;
        case CREATE_NEW -> Bridge.OPEN_CREATE_NEW;
        case TRUNCATE_EXISTING -> Bridge.OPEN_TRUNCATE;
        case DELETE_ON_CLOSE -> Bridge.OPEN_DELETE_ON_CLOSE;
        case SYNC -> Bridge.OPEN_SYNC;
        case DSYNC -> Bridge.OPEN_DSYNC;
        case SPARSE -> 0;
        case APPEND ->
            throw new UnsupportedOperationException(
                "APPEND would make Linux ignore each write's offset; use WRITE, and start at"
                    + " size()");
      };
    }
    if (option == LinkOption.NOFOLLOW_LINKS) {
      return Bridge.OPEN_NO_FOLLOW;
    }
    if (option == RingOption.DIRECT || isJdkDirect(option)) {
      return Bridge.OPEN_DIRECT;
    }
    if (option == RingOption.PREFER_DIRECT) {
      return Bridge.OPEN_PREFER_DIRECT;
    }
    throw new UnsupportedOperationException("the open option " + option + " is not supported");
  }

  /** By name, because its module, jdk.unsupported, may be absent. */
  private static boolean isJdkDirect(OpenOption option) {
    return option.getClass().getName().equals("com.sun.nio.file.ExtendedOpenOption")
        && option.toString().equals("DIRECT");
  }
}
