package dev.ringbridge.internal;

import dev.ringbridge.RingOption;
import java.nio.file.LinkOption;
import java.nio.file.OpenOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.util.Objects;
import java.util.Set;

/**
 * Open options and file attributes, as the {@code Bridge.OPEN_*} flags. It loads no native code.
 */
public final class OpenFlags {
  private static final Set<String> PERMISSIONS = Set.of("posix:permissions", "unix:permissions");

  /** The options that only the library itself gives. */
  public enum Internal implements OpenOption {
    /** As {@link RingOption#PREFER_DIRECT}, unless the file is in the page cache already. */
    DIRECT_UNLESS_CACHED
  }

  private OpenFlags() {}

  /** The flag for an option that concerns the file, not its channel. */
  public static int of(OpenOption option) {
    if (Objects.requireNonNull(option, "option") instanceof StandardOpenOption standard) {
      return switch (standard) {
        case READ -> Bridge.OPEN_READ;
        case WRITE -> Bridge.OPEN_WRITE;
        case APPEND -> Bridge.OPEN_APPEND;
        case CREATE -> Bridge.OPEN_CREATE;
        case CREATE_NEW -> Bridge.OPEN_CREATE_NEW;
        case TRUNCATE_EXISTING -> Bridge.OPEN_TRUNCATE;
        case DELETE_ON_CLOSE -> Bridge.OPEN_DELETE_ON_CLOSE;
        case SYNC -> Bridge.OPEN_SYNC;
        case DSYNC -> Bridge.OPEN_DSYNC;
        case SPARSE -> 0;
      };
    }
    if (option == LinkOption.NOFOLLOW_LINKS) {
      return Bridge.OPEN_NO_FOLLOW;
    }
    if (isDirect(option)) {
      return Bridge.OPEN_DIRECT;
    }
    if (option == RingOption.PREFER_DIRECT) {
      return Bridge.OPEN_PREFER_DIRECT;
    }
    if (option instanceof Internal) {
      return Bridge.OPEN_DIRECT_UNLESS_CACHED;
    }
    throw new UnsupportedOperationException("the open option " + option + " is not supported");
  }

  /** The flags for the attributes of a new file. As in the JDK, the last one counts. */
  public static int of(FileAttribute<?>[] attributes) {
    int flags = 0;
    for (FileAttribute<?> attribute : attributes) {
      if (!PERMISSIONS.contains(attribute.name())) {
        throw new UnsupportedOperationException(
            "the attribute \"%s\" cannot be set when a file is created; only posix:permissions can"
                .formatted(attribute.name()));
      }
      int mode = 0;
      for (Object permission : (Set<?>) attribute.value()) {
        mode |= bit((PosixFilePermission) permission);
      }
      flags = Bridge.OPEN_HAS_MODE | mode << Bridge.OPEN_MODE_SHIFT;
    }
    return flags;
  }

  /**
   * Whether an option requires direct I/O. The JDK's is known by name, as its module may be absent.
   */
  public static boolean isDirect(OpenOption option) {
    return option == RingOption.DIRECT
        || (option.getClass().getName().equals("com.sun.nio.file.ExtendedOpenOption")
            && option.toString().equals("DIRECT"));
  }

  private static int bit(PosixFilePermission permission) {
    return switch (permission) {
      case OWNER_READ -> 0400;
      case OWNER_WRITE -> 0200;
      case OWNER_EXECUTE -> 0100;
      case GROUP_READ -> 040;
      case GROUP_WRITE -> 020;
      case GROUP_EXECUTE -> 010;
      case OTHERS_READ -> 04;
      case OTHERS_WRITE -> 02;
      case OTHERS_EXECUTE -> 01;
    };
  }
}
