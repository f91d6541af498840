package dev.ringbridge;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Bridge;
import java.io.Closeable;
import java.io.FileDescriptor;
import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;

/**
 * An open file or block device, which any threads and rings may share.
 *
 * <p>Closing it is safe at any time. Requests that were prepared before then still run, on this
 * file, and the descriptor is closed after the last of them. As with any descriptor, that drops the
 * process's POSIX locks on the file.
 */
public final class RingFile implements Closeable {
  /** Freed when this object is unreachable, so a call that races with close still finds it. */
  final long handle;

  private final Path path;
  private final boolean direct;
  private final Alignment alignment;

  RingFile(long handle, Path path) {
    this.handle = handle;
    this.path = path;
    direct = Bridge.fileIsDirect(handle);
    alignment =
        new Alignment(
            (int) Bridge.fileMemoryAlignment(handle), (int) Bridge.fileOffsetAlignment(handle));
    Background.CLEANER.register(this, () -> Bridge.fileFree(handle));
  }

  /**
   * Opens a file, with the options of {@link java.nio.channels.FileChannel#open} and those of
   * {@link RingOption}. With no options it is opened for reading.
   *
   * @throws java.nio.file.FileSystemException or the subclass that the JDK would throw, such as
   *     {@link java.nio.file.NoSuchFileException}. Directories, pipes and sockets are refused.
   * @throws DirectIoUnsupportedException if {@link RingOption#DIRECT} cannot be had
   * @throws UnsupportedOperationException for {@code APPEND}, since each write names its offset
   * @throws java.nio.file.ProviderMismatchException if the path is not of the default file system
   */
  public static RingFile open(Path path, OpenOption... options) throws IOException {
    OpenRequest request = new OpenRequest(path, options);
    return new RingFile(Bridge.fileOpen(request.bytes, request.name, request.flags), path);
  }

  /**
   * Opens for reading the very file that a descriptor has open, even if that has since been
   * renamed, replaced or deleted. The two share nothing else.
   *
   * @param path what {@link #path} and errors call it
   * @param options {@link RingOption#DIRECT}, {@link RingOption#PREFER_DIRECT} or none
   * @throws IOException if the file's permissions no longer allow it, or /proc is not mounted
   * @throws IllegalStateException if the descriptor is closed
   */
  public static RingFile reopen(FileDescriptor descriptor, Path path, RingOption... options)
      throws IOException {
    OpenRequest request = new OpenRequest(path, options);
    return new RingFile(
        Bridge.fileReopen(
            Objects.requireNonNull(descriptor, "descriptor"), request.name, request.flags),
        path);
  }

  /** Returns the path that the file was opened by. */
  public Path path() {
    return path;
  }

  /** Returns whether the file bypasses the page cache. */
  public boolean isDirect() {
    return direct;
  }

  /** Returns the multiples that requests on this file must keep to. */
  public Alignment alignment() {
    return alignment;
  }

  /**
   * Returns the size in bytes.
   *
   * @throws IllegalStateException if the file is closed
   */
  public long size() throws IOException {
    try {
      return Bridge.fileSize(handle);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Returns whether every page of a range is in the page cache just now, and reads none. It is
   * empty if there is no telling: Linux tells only a user who owns the file or may write it.
   *
   * @throws IllegalArgumentException if the offset or length is negative
   * @throws IllegalStateException if the file is closed
   */
  public Optional<Boolean> isCached(long offset, long length) {
    try {
      long answer = Bridge.fileIsCached(handle, offset, length);
      return answer < 0 ? Optional.empty() : Optional.of(answer > 0);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Cuts the file to {@code size} bytes, which need not be aligned. A file that is no longer than
   * that stays as it is: {@link Allocation#EXTEND} grows one.
   *
   * @throws IllegalArgumentException if the size is negative
   * @throws IllegalStateException if the file is closed, or not open for writing
   */
  public void truncate(long size) throws IOException {
    try {
      Bridge.fileTruncate(handle, size);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Returns whether the file has yet to be closed. */
  public boolean isOpen() {
    try {
      return Bridge.fileIsOpen(handle);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Refuses new requests, and closes the descriptor once no request uses it. It may be repeated.
   *
   * <p>Closing a large deleted file takes a while, and if requests still use it that can fall to
   * their ring's owner. {@link Ring#prepClose} leaves it to a worker.
   */
  @Override
  public void close() throws IOException {
    try {
      Bridge.fileClose(handle);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  @Override
  public String toString() {
    return "RingFile[" + path + "]";
  }
}
