package dev.ringbridge;

import static dev.ringbridge.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;

import dev.ringbridge.support.Command;
import dev.ringbridge.support.Mounts;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LoadingTest {
  @TempDir Path directory;

  /** Reads a byte, and prints where the library came from. */
  public static final class Probe {
    public static void main(String[] args) throws IOException {
      try (Ring ring = Ring.open(1);
          RingFile file = RingFile.open(Path.of("/proc/version"));
          BufferPool pool = BufferPool.create(1, 1)) {
        ring.prepRead(file, pool.acquire(), 0, 0);
        ring.submitAndWait(1);
        System.out.println("read " + ring.poll().bytes() + " on " + ring.backend());
      }
      Files.readAllLines(Path.of("/proc/self/maps")).stream()
          .filter(line -> line.contains("libringbridge"))
          .limit(1)
          .forEach(System.out::println);
    }
  }

  @Test
  void theJarsOwnLibraryLoadsAndLeavesNoCopy() throws Exception {
    assertContains(
        Command.java("-Dringbridge.tmpdir=" + directory).andMain(Probe.class).run(),
        "read 1",
        directory.toString());
    assertEquals(0, directory.toFile().list().length);
  }

  @Test
  void aLibraryOnTheLibraryPathComesFirst() throws Exception {
    String libraries = System.getProperty("test.libraryDirectory");
    assertContains(
        Command.java("-Djava.library.path=" + libraries).andMain(Probe.class).run(),
        "read 1",
        libraries);
  }

  @Test
  void anUnusableTemporaryDirectoryNamesThePropertyToSet() throws Exception {
    String output =
        Command.java("-Djava.io.tmpdir=" + directory.resolve("missing"))
            .andMain(Probe.class)
            .run(1);
    assertContains(output, "UnsatisfiedLinkError", "-Dringbridge.tmpdir");
  }

  @Test
  void itWorksAsAModuleWithNoDependency() throws Exception {
    String output =
        Command.of(
                Command.JAVA,
                "--enable-native-access=dev.ringbridge",
                "--module-path",
                Command.JAR,
                "--module",
                "dev.ringbridge/dev.ringbridge.internal.Doctor",
                directory)
            .run();
    assertContains(output, "direct I/O  supported");
    assertFalse(output.contains("WARNING"), output);
  }

  @Test
  void theBackendPropertyTakesAnyLetterCaseAndNamesItsChoices() throws Exception {
    assertContains(
        Command.java("-Dringbridge.backend=Portable").andMain(Probe.class).run(), "on PORTABLE");
    assertContains(
        Command.java("-Dringbridge.backend=uring").andMain(Probe.class).run(1),
        "\"uring\"",
        "auto, io_uring or portable");
  }

  @Test
  void aFatJarLoadsItAndPrintsNothingElse() throws Exception {
    Path fat = directory.resolve("fat.jar");
    String entry = Probe.class.getName().replace('.', '/') + ".class";
    try (ZipInputStream in = new ZipInputStream(Files.newInputStream(Path.of(Command.JAR)));
        ZipOutputStream out = new ZipOutputStream(Files.newOutputStream(fat));
        InputStream probe = Probe.class.getResourceAsStream("/" + entry)) {
      for (ZipEntry next = in.getNextEntry(); next != null; next = in.getNextEntry()) {
        if (next.getName().startsWith("dev/")) {
          out.putNextEntry(new ZipEntry(next.getName()));
          in.transferTo(out);
        }
      }
      out.putNextEntry(new ZipEntry(entry));
      probe.transferTo(out);
    }
    String output =
        Command.of(
                Command.JAVA,
                "--enable-native-access=ALL-UNNAMED",
                "-Dringbridge.backend=portable",
                "-cp",
                fat,
                Probe.class.getName())
            .run();
    assertLinesMatch(List.of("read 1 on PORTABLE", ".*libringbridge.*"), output.lines().toList());
  }

  /** Uses the library from two class loaders at once, and then lets one be unloaded. */
  public static final class Loaders {
    private static URLClassLoader probe(String jar) throws Exception {
      URL tests = Loaders.class.getProtectionDomain().getCodeSource().getLocation();
      var loader =
          new URLClassLoader(
              new URL[] {Path.of(jar).toUri().toURL(), tests},
              ClassLoader.getPlatformClassLoader());
      loader
          .loadClass(Probe.class.getName())
          .getMethod("main", String[].class)
          .invoke(null, (Object) null);
      return loader;
    }

    private static long copies() throws IOException {
      return Files.readAllLines(Path.of("/proc/self/maps")).stream()
          .filter(line -> line.contains("libringbridge") && line.contains("r-xp"))
          .count();
    }

    public static void main(String[] args) throws Exception {
      var first = new WeakReference<>(probe(args[0]));
      try (URLClassLoader second = probe(args[0])) {
        for (int tries = 0; first.get() != null && tries < 1000; tries++) {
          System.gc();
          Thread.sleep(10);
        }
        // The library is unloaded after its class loader has gone.
        Thread.sleep(300);
        System.out.println("unloaded " + (first.get() == null) + ", copies " + copies());
      }
    }
  }

  @Test
  void twoClassLoadersEachHaveACopyWhichOutlivesThem() throws Exception {
    String output =
        Command.java("-Dringbridge.jmx=false").andMain(Loaders.class, Command.JAR).run();
    assertEquals(2, output.lines().filter(line -> line.startsWith("read 1")).count(), output);
    assertContains(output, "unloaded true, copies 2");
  }

  @Test
  void twoClassLoadersMayBothFindItOnTheLibraryPath() throws Exception {
    String libraries = "-Djava.library.path=" + System.getProperty("test.libraryDirectory");
    assertContains(
        Command.java(libraries, "-Dringbridge.jmx=false").andMain(Loaders.class, Command.JAR).run(),
        "copies 2");
  }

  @Test
  void theFirstReadsThreadLoadsNeitherManagementNorSecureRandomNumbers() throws Exception {
    Path log = directory.resolve("classes.log");
    Command.java("-Xlog:class+load:file=" + log + ":tid").andMain(Probe.class).run();
    List<String> lines = Files.readAllLines(log);
    String thread = lines.get(0).substring(0, lines.get(0).indexOf(']') + 1);
    String loaded =
        lines.stream().filter(line -> line.startsWith(thread)).collect(Collectors.joining("\n"));
    assertContains(loaded, "dev.ringbridge.internal.MBeans");
    for (String slow : List.of("ManagementFactory", "HotSpotDiagnostic", "SecureRandom")) {
      assertFalse(loaded.contains(slow), slow);
    }
  }

  @Nested
  class WithMounts {
    @RegisterExtension final Mounts mounts = new Mounts();

    @ParameterizedTest
    @ValueSource(strings = {"noexec", "ro"})
    void aTemporaryDirectoryThatCannotServeNamesThePropertyWhichCures(String options)
        throws Exception {
      Path mounted = mounts.mount("tmpfs", options, "tmpfs");
      String temporary = "-Djava.io.tmpdir=" + mounted;
      assertContains(
          Command.java(temporary).andMain(Probe.class).run(1),
          "-Dringbridge.tmpdir",
          mounted.toString());
      assertEquals(0, mounted.toFile().list().length);
      assertContains(
          Command.java(temporary, "-Dringbridge.tmpdir=" + directory).andMain(Probe.class).run(),
          "read 1");
    }
  }
}
