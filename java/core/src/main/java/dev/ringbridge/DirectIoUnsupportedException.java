package dev.ringbridge;

import java.nio.file.FileSystemException;
import org.jspecify.annotations.Nullable;

/**
 * A file was opened with {@link RingOption#DIRECT}, and its file system has no direct I/O for it.
 * The file's contents are untouched, and {@link RingOption#PREFER_DIRECT} would open it.
 */
public final class DirectIoUnsupportedException extends FileSystemException {
  private static final long serialVersionUID = 1;

  /** Creates one for the given file. */
  public DirectIoUnsupportedException(@Nullable String file, String reason) {
    super(file, null, reason);
  }
}
