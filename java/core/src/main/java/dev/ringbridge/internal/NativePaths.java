package dev.ringbridge.internal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;

import java.net.URLDecoder;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.nio.file.ProviderMismatchException;

/** Turns a path into the bytes that the operating system knows it by. */
public final class NativePaths {
  private static final String NOWHERE = "/dev/null";

  private NativePaths() {}

  /** Refuses a path of any provider but the default. */
  public static void checkLocal(Path path) {
    if (!path.getFileSystem().equals(FileSystems.getDefault())) {
      throw new ProviderMismatchException(
          "%s belongs to a \"%s\" file system, which the kernel cannot open; copy it to a local file"
              .formatted(path, path.getFileSystem().provider().getScheme()));
    }
  }

  /** The absolute path, exact even where its name is not text in any encoding. */
  public static byte[] bytes(Path path) {
    checkLocal(path);
    Path absolute = path.toAbsolutePath();
    String text = absolute.toString();
    byte[] ascii = text.getBytes(US_ASCII);
    // Every encoding of file names agrees on ASCII, and none decodes other bytes to it but as '?'.
    if (new String(ascii, US_ASCII).indexOf('?') < 0) {
      return ascii;
    }
    // Only a URI gives a path's own bytes, but making one looks the file up, which may block.
    // Below something that is no directory, the look-up ends at once.
    Path unreachable = Path.of(NOWHERE).resolve(absolute.subpath(0, absolute.getNameCount()));
    String escaped = unreachable.toUri().getRawPath().substring(NOWHERE.length());
    return URLDecoder.decode(escaped.replace("+", "%2B"), ISO_8859_1).getBytes(ISO_8859_1);
  }
}
