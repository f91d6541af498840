package dev.ringbridge.internal;

import dev.ringbridge.AlignmentException;
import dev.ringbridge.DirectIoUnsupportedException;
import dev.ringbridge.Errno;
import java.io.IOException;
import java.nio.channels.NonReadableChannelException;
import java.nio.channels.NonWritableChannelException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import org.jspecify.annotations.Nullable;

/** Picks the exception for each kind of native error. */
public final class Failures {
  private Failures() {}

  /** Called from native code. */
  static Throwable create(String kind, int errno, @Nullable String file, String message) {
    return switch (kind) {
      case "argument" -> new IllegalArgumentException(message);
      case "alignment" -> new AlignmentException(message);
      case "state" -> new IllegalStateException(message);
      case "not readable" -> new NotReadable(message);
      case "not writable" -> new NotWritable(message);
      case "out of memory" -> new OutOfMemoryError(message);
      case "no direct I/O" -> new DirectIoUnsupportedException(file, message);
      case "os" -> forErrno(Errno.of(-errno), file, message);
      default -> new InternalError("a fault in ringbridge's native code: " + message);
    };
  }

  /** The exception that the JDK's own file calls throw for {@code errno}. */
  public static IOException forErrno(Errno errno, @Nullable String file, String reason) {
    return switch (errno.name()) {
      case "ENOENT" -> new NoSuchFileException(file, null, reason);
      case "EACCES" -> new AccessDeniedException(file, null, reason);
      case "EEXIST" -> new FileAlreadyExistsException(file, null, reason);
      case "ENOTEMPTY" -> new DirectoryNotEmptyException(file == null ? reason : file);
      default ->
          file == null ? new IOException(reason) : new FileSystemException(file, null, reason);
    };
  }

  /** The JDK's exception, which has no room for a message, with one. */
  private static final class NotReadable extends NonReadableChannelException {
    private static final long serialVersionUID = 1;
    private final String message;

    NotReadable(String message) {
      this.message = message;
    }

    @Override
    public String getMessage() {
      return message;
    }
  }

  /** The same for writing. */
  private static final class NotWritable extends NonWritableChannelException {
    private static final long serialVersionUID = 1;
    private final String message;

    NotWritable(String message) {
      this.message = message;
    }

    @Override
    public String getMessage() {
      return message;
    }
  }
}
