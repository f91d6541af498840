package dev.ringbridge;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Failures;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * An error of the operating system, which a negative {@link Completion#result} stands for.
 *
 * <p>There is one instance for each error, so {@code ==} compares them. Their numbers differ
 * between systems and processors.
 */
public final class Errno {
  /** The kernel keeps this many numbers for errors. */
  private static final int MAX_CODE = 4095;

  private static final Map<Integer, Errno> INSTANCES = new ConcurrentHashMap<>();

  /** The operation is not permitted. */
  public static final Errno EPERM = named("EPERM");

  /** There is no such file or directory. */
  public static final Errno ENOENT = named("ENOENT");

  /** A signal interrupted the request, which may be tried again. */
  public static final Errno EINTR = named("EINTR");

  /** The device or file system failed. */
  public static final Errno EIO = named("EIO");

  /** The request may succeed if tried again. */
  public static final Errno EAGAIN = named("EAGAIN");

  /** The kernel is out of memory. */
  public static final Errno ENOMEM = named("ENOMEM");

  /** Permission is denied. */
  public static final Errno EACCES = named("EACCES");

  /** The request's memory, or the thread that submitted it, went away. */
  public static final Errno EFAULT = named("EFAULT");

  /** The file exists. */
  public static final Errno EEXIST = named("EEXIST");

  /** A rename would cross file systems. */
  public static final Errno EXDEV = named("EXDEV");

  /** A part of the path is not a directory. */
  public static final Errno ENOTDIR = named("ENOTDIR");

  /** The path is a directory. */
  public static final Errno EISDIR = named("EISDIR");

  /** The file does not accept this request. */
  public static final Errno EINVAL = named("EINVAL");

  /** The process has too many open files. */
  public static final Errno EMFILE = named("EMFILE");

  /** The file would grow too large. */
  public static final Errno EFBIG = named("EFBIG");

  /** The device is full. */
  public static final Errno ENOSPC = named("ENOSPC");

  /** The file system is read-only. */
  public static final Errno EROFS = named("EROFS");

  /** The directory is not empty. */
  public static final Errno ENOTEMPTY = named("ENOTEMPTY");

  /** The file system does not have this operation. */
  public static final Errno EOPNOTSUPP = named("EOPNOTSUPP");

  /** The request's deadline passed. */
  public static final Errno ETIMEDOUT = named("ETIMEDOUT");

  /** The user's disk quota is used up. */
  public static final Errno EDQUOT = named("EDQUOT");

  /** The request was cancelled, or an earlier step of its chain fell short. */
  public static final Errno ECANCELED = named("ECANCELED");

  private final int code;
  private final String name;

  private Errno(int code) {
    this.code = code;
    this.name = Bridge.errnoName(code);
  }

  private static Errno named(String name) {
    Errno errno = new Errno((int) Bridge.errnoNamed(name));
    INSTANCES.put(errno.code, errno);
    return errno;
  }

  /**
   * Returns the error that a completion's result stands for.
   *
   * @throws IllegalArgumentException if the result is not an error
   */
  public static Errno of(int result) {
    if (result >= 0 || result < -MAX_CODE) {
      throw new IllegalArgumentException(
          "result %d is not an error; those are from -1 to -%d".formatted(result, MAX_CODE));
    }
    return INSTANCES.computeIfAbsent(-result, Errno::new);
  }

  /**
   * Returns a completion's result if it is a count.
   *
   * @throws IOException if it is an error
   */
  public static int check(int result) throws IOException {
    if (result < 0) {
      throw of(result).toException();
    }
    return result;
  }

  /** Returns the error's number on this system, which is positive. */
  public int code() {
    return code;
  }

  /** Returns what C calls the error, such as {@code ENOSPC}, or its number if it is a rare one. */
  public String name() {
    return name;
  }

  /** Returns the exception that the JDK would throw, such as {@code NoSuchFileException}. */
  public IOException toException() {
    return Failures.forErrno(this, null, Bridge.errnoDescription(code));
  }

  /** Returns the {@link #name}. */
  @Override
  public String toString() {
    return name;
  }
}
