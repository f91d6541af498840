package dev.ringbridge.internal;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Loads the native library from the library path, or else from the jar. */
@SuppressWarnings("restricted")
final class NativeLibrary {
  private static final String NAME = "ringbridge";
  private static final String DIRECTORY_PROPERTY = "ringbridge.tmpdir";

  private NativeLibrary() {}

  static void load() {
    try {
      System.loadLibrary(NAME);
    } catch (UnsatisfiedLinkError notOnPath) {
      try {
        loadFromJar();
      } catch (UnsatisfiedLinkError error) {
        error.addSuppressed(notOnPath);
        throw error;
      }
    }
  }

  static void checkVersion(String nativeVersion) {
    if (!nativeVersion.equals(Version.CURRENT)) {
      throw new UnsatisfiedLinkError(
          "ringbridge %s found native library %s on java.library.path; remove that file to use the jar's own"
              .formatted(Version.CURRENT, nativeVersion));
    }
  }

  private static void loadFromJar() {
    String fileName = System.mapLibraryName(NAME);
    String parent = System.getProperty(DIRECTORY_PROPERTY, System.getProperty("java.io.tmpdir"));
    try (InputStream library =
        NativeLibrary.class.getResourceAsStream(String.join("/", platform(), fileName))) {
      if (library == null) {
        throw new UnsatisfiedLinkError(
            "this jar has no native library for %s; build %s and put it on java.library.path"
                .formatted(platform(), fileName));
      }
      loadCopy(library, Path.of(parent).toAbsolutePath(), fileName);
    } catch (IOException e) {
      throw cannotLoadFrom(parent, e);
    }
  }

  /** A new private directory keeps other users from swapping the file, and class loaders apart. */
  private static void loadCopy(InputStream library, Path parent, String fileName)
      throws IOException {
    Path directory = Files.createTempDirectory(parent, NAME);
    Path copy = directory.resolve(fileName);
    try {
      Files.copy(library, copy);
      System.load(copy.toString());
    } catch (UnsatisfiedLinkError e) {
      throw cannotLoadFrom(parent.toString(), e);
    } finally {
      // NFS keeps a loaded file under another name, so a failure here is no reason to stop.
      copy.toFile().delete();
      directory.toFile().delete();
    }
  }

  private static UnsatisfiedLinkError cannotLoadFrom(String directory, Throwable cause) {
    UnsatisfiedLinkError error =
        new UnsatisfiedLinkError(
            "cannot load the native library through %s (%s); set -D%s to a writable directory that is not mounted noexec"
                .formatted(directory, cause, DIRECTORY_PROPERTY));
    error.initCause(cause);
    return error;
  }

  /** The folder in the jar for this system, such as {@code linux-amd64}. */
  private static String platform() {
    String platform =
        String.join("-", System.getProperty("os.name"), System.getProperty("os.arch"));
    return platform.toLowerCase(Locale.ROOT).replace(" ", "");
  }
}
