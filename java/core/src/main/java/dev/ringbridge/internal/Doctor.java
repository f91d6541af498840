package dev.ringbridge.internal;

import java.nio.file.Path;
import java.util.List;

/** What {@code java -jar ringbridge.jar [PATH]} runs: a report on this machine and that path. */
public final class Doctor {
  private Doctor() {}

  /** Exits with 0 if it could make the report, whatever the report says. */
  public static void main(String[] args) {
    if (args.length > 1 || (args.length == 1 && args[0].startsWith("-"))) {
      System.err.printf(
          "usage: java -jar ringbridge-%s.jar [FILE_OR_DIRECTORY]%n", Version.CURRENT);
      System.exit(List.of("--help", "-h", "--version").contains(args[0]) ? 0 : 2);
    }
    System.out.printf(
        "ringbridge %s on %s %s (%s), Java %s%n",
        Version.CURRENT,
        System.getProperty("os.name"),
        System.getProperty("os.version"),
        System.getProperty("os.arch"),
        System.getProperty("java.version"));
    try {
      byte[] path = NativePaths.bytes(Path.of(args.length == 0 ? "" : args[0]));
      System.out.print(Bridge.examine(Settings.backend(), path));
    } catch (UnsatisfiedLinkError | IllegalArgumentException e) {
      System.err.println(e.getMessage());
      System.exit(1);
    }
  }
}
