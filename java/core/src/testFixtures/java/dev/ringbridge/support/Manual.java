package dev.ringbridge.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Compiles the Java blocks of the manual's pages. */
public final class Manual {
  public static final Path ROOT = Path.of(System.getProperty("test.root"));

  private static final Pattern BLOCK = Pattern.compile("(?ms)^```java\n(.*?)^```$");
  private static final String IMPORTS =
      """
      import static java.nio.file.StandardOpenOption.*;
      import dev.ringbridge.*;
      import dev.ringbridge.channel.*;
      import dev.ringbridge.messaging.*;
      import java.io.*;
      import java.net.*;
      import java.nio.*;
      import java.nio.channels.*;
      import java.nio.file.Path;
      import java.nio.file.StandardOpenOption;
      import java.util.*;
      """;

  private Manual() {}

  /** What a block becomes. A test's subclass has the names that the block takes for granted. */
  public abstract static class Example {
    public abstract void run() throws Exception;
  }

  public static List<String> blocks(String page) throws IOException {
    return BLOCK
        .matcher(Files.readString(ROOT.resolve(page)))
        .results()
        .map(block -> block.group(1))
        .toList();
  }

  /** Makes a block the body of {@code run} or, if it is a method, a member beside an empty one. */
  public static <T extends Example> T compile(
      String block, Class<T> setting, Path directory, String... packages) throws Exception {
    boolean isMethod = block.startsWith("void ");
    String source =
        IMPORTS
            + Stream.of(packages)
                .map(name -> "import " + name + ".*;\n")
                .collect(Collectors.joining())
            + "public class Block extends %s { public void run() throws Exception {\n%s} %s }"
                .formatted(
                    setting.getCanonicalName(),
                    isMethod ? "" : block,
                    isMethod ? "public " + block : "");
    Path file =
        Files.writeString(
            Files.createTempDirectory(directory, "block").resolve("Block.java"), source);
    ByteArrayOutputStream errors = new ByteArrayOutputStream();
    int status =
        ToolProvider.getSystemJavaCompiler()
            .run(
                null,
                null,
                errors,
                "-proc:none",
                "-cp",
                System.getProperty("java.class.path"),
                file.toString());
    assertEquals(0, status, () -> errors.toString(UTF_8));
    ClassLoader loader =
        new URLClassLoader(new URL[] {file.getParent().toUri().toURL()}, setting.getClassLoader());
    return loader.loadClass("Block").asSubclass(setting).getConstructor().newInstance();
  }
}
