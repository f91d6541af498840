package dev.ringbridge.internal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;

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
    String platform = platform();
    String parent = System.getProperty(DIRECTORY_PROPERTY, System.getProperty("java.io.tmpdir"));
    try (InputStream library = NativeLibrary.class.getResourceAsStream(platform + "/" + fileName)) {
      if (library == null) {
        throw new UnsatisfiedLinkError(
            "this jar has no native library for %s; build %s and put it on java.library.path"
                .formatted(platform, fileName));
      }
      loadCopy(library, Path.of(parent).toAbsolutePath(), fileName);
    } catch (IOException e) {
      throw cannotLoadFrom(parent, e);
    }
  }

  /** A new private directory keeps other users from swapping the file, and class loaders apart. */
  private static void loadCopy(InputStream library, Path parent, String fileName)
      throws IOException {
    Path directory = createPrivateDirectory(parent);
    Path copy = directory.resolve(fileName);
    try {
      try (OutputStream out = new FileOutputStream(copy.toFile())) {
        library.transferTo(out);
      }
      System.load(copy.toString());
    } catch (UnsatisfiedLinkError e) {
      throw cannotLoadFrom(parent.toString(), e);
    } finally {
      // NFS keeps a loaded file under another name, so a failure here is no reason to stop.
      copy.toFile().delete();
      directory.toFile().delete();
    }
  }

  /**
   * Only its being new and private matters, not that nobody could guess its name. {@link
   * Files#createTempDirectory} would take 20 ms to set its random numbers up.
   */
  private static Path createPrivateDirectory(Path parent) throws IOException {
    return Files.createDirectory(
        parent.resolve(NAME + Long.toHexString(ThreadLocalRandom.current().nextLong())),
        PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
  }

  private static UnsatisfiedLinkError cannotLoadFrom(String directory, Throwable cause) {
    UnsatisfiedLinkError error =
        new UnsatisfiedLinkError(
            "cannot load the native library through %s (%s); set -D%s to a writable directory that is not mounted noexec"
                .formatted(directory, cause, DIRECTORY_PROPERTY));
    error.initCause(cause);
    return error;
  }

  /**
   * The folder in the jar for this system, such as {@code linux-amd64} or {@code
   * linux-aarch64-musl}.
   */
  private static String platform() {
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    return platform.toLowerCase(Locale.ROOT).replace(" ", "") + (runsOnMusl() ? "-musl" : "");
  }

  /** What this process has mapped tells, since a system may have both C libraries installed. */
  private static boolean runsOnMusl() {
    try (InputStream in = new FileInputStream("/proc/self/maps")) {
      return !hasGlibc(new String(in.readAllBytes(), ISO_8859_1));
    } catch (IOException notLinux) {
      return false;
    }
  }

  static boolean hasGlibc(String maps) {
    return maps.contains("/libc.so.6") || maps.contains("/libc-2.");
  }
}
