package dev.ringbridge.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Another process, such as a JVM with other options. */
public final class Command {
  public static final String JAVA =
      Path.of(System.getProperty("java.home"), "bin", "java").toString();
  public static final String JAR = System.getProperty("test.jar");
  public static final String RIG = System.getProperty("test.rig");

  private final List<String> words = new ArrayList<>();

  public static Command of(Object... words) {
    return new Command().and(words);
  }

  /** A JVM on this test's driver, unless the options say otherwise. */
  public static Command java(String... options) {
    return new Command().andJava(options);
  }

  public Command and(Object... more) {
    Stream.of(more).map(Object::toString).forEach(words::add);
    return this;
  }

  public Command andJava(String... options) {
    String backend = "-Dringbridge.backend=" + System.getProperty("ringbridge.backend");
    return and(JAVA, "-Xcheck:jni", "--enable-native-access=ALL-UNNAMED", backend)
        .and((Object[]) options);
  }

  /** Runs a test's nested class, with the built jar. */
  public Command andMain(Class<?> main, Object... arguments) {
    return and(
            "-cp", JAR + File.pathSeparator + System.getProperty("java.class.path"), main.getName())
        .and(arguments);
  }

  public Process start() throws IOException {
    return new ProcessBuilder(words).redirectErrorStream(true).start();
  }

  /** Returns all that it printed, and asserts that it succeeded. */
  public String run() throws IOException, InterruptedException {
    return run(0);
  }

  public String run(int expectedStatus) throws IOException, InterruptedException {
    Process process = start();
    try {
      String output = new String(process.getInputStream().readAllBytes(), UTF_8);
      assertEquals(expectedStatus, process.waitFor(), () -> words + " printed: " + output);
      assertEquals(-1, output.indexOf("WARNING in native method"), output);
      return output;
    } finally {
      process.destroyForcibly();
    }
  }
}
