package dev.ringbridge.support;

import dev.ringbridge.BufferPool;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.management.ObjectName;

/** What this process holds, as the kernel and JMX tell it. */
public final class Proc {
  private Proc() {}

  /** What each open descriptor names. */
  public static Map<Path, String> descriptors() throws IOException {
    return each("fd", entry -> Files.readSymbolicLink(entry).toString());
  }

  public static boolean hasOpen(Path file) throws IOException {
    return descriptors().containsValue(file.toRealPath().toString());
  }

  /** The names of the threads, the kernel's workers among them. */
  public static Collection<String> threads() throws IOException {
    return each("task", entry -> Files.readString(entry.resolve("comm")).strip()).values();
  }

  /** The number of the kernel's workers for this thread, and of all rings' own. */
  public static long workers() throws IOException {
    Set<String> names = Set.of("iou-wrk-" + currentThreadId(), "ringbridge-work");
    return threads().stream().filter(names::contains).count();
  }

  public static String currentThreadId() throws IOException {
    return Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName().toString();
  }

  /** The {@code VmFlags} of the mapping that holds an address. */
  public static String mappingFlags(long address) throws IOException {
    return mappings().stream()
        .filter(each -> each.start <= address && address < each.end)
        .findFirst()
        .orElseThrow()
        .flags;
  }

  /** Only pools and rings keep their mappings from child processes. */
  public static long poolBytesMapped() throws IOException {
    return mappings().stream()
        .filter(each -> each.flags.contains(" dc"))
        .mapToLong(each -> each.end - each.start)
        .sum();
  }

  private record Mapping(long start, long end, String flags) {}

  private static List<Mapping> mappings() throws IOException {
    Pattern entry = Pattern.compile("(?ms)^(\\p{XDigit}+)-(\\p{XDigit}+) .*?^VmFlags:([^\\n]*)");
    return entry
        .matcher(Files.readString(Path.of("/proc/self/smaps")))
        .results()
        .map(
            found ->
                new Mapping(
                    Long.parseUnsignedLong(found.group(1), 16),
                    Long.parseUnsignedLong(found.group(2), 16),
                    found.group(3)))
        .toList();
  }

  /** An attribute of the pools' MBean. */
  public static long poolMemory(String attribute) throws Exception {
    BufferPool.create(1, 1).close();
    return (Long) attribute("PoolMemory", attribute);
  }

  /** A number of the engine's MBean, once that has appeared. */
  public static long engine(String attribute) throws Exception {
    return ((Number) attribute("Engine", attribute)).longValue();
  }

  public static Object attribute(String type, String attribute) throws Exception {
    ObjectName name = new ObjectName("dev.ringbridge:type=" + type);
    var server = ManagementFactory.getPlatformMBeanServer();
    Checks.eventually("the MBean appears", () -> server.isRegistered(name));
    return server.getAttribute(name, attribute);
  }

  /** The bytes of anonymous memory that are resident. */
  public static long residentBytes() throws IOException {
    return 1024 * sumOf("RssAnon", Files.readString(Path.of("/proc/self/status")));
  }

  /** How often the library's threads have left a processor. */
  public static long libraryWakeUps() throws IOException {
    return each("task", entry -> Files.readString(entry.resolve("status"))).values().stream()
        .filter(status -> status.startsWith("Name:\tringbridge"))
        .mapToLong(status -> sumOf("voluntary_ctxt_switches", status))
        .sum();
  }

  private static long sumOf(String field, String status) {
    return Pattern.compile(field + ":\\s*(\\d+)")
        .matcher(status)
        .results()
        .mapToLong(found -> Long.parseLong(found.group(1)))
        .sum();
  }

  private interface Reader {
    String read(Path entry) throws IOException;
  }

  private static Map<Path, String> each(String directory, Reader reader) throws IOException {
    Map<Path, String> found = new HashMap<>();
    try (Stream<Path> entries = Files.list(Path.of("/proc/self", directory))) {
      for (Path entry : entries.toList()) {
        try {
          found.put(entry.getFileName(), reader.read(entry));
        } catch (IOException e) {
          // It has gone since it was listed.
        }
      }
    }
    return found;
  }

  /** The bytes that the process has had devices read. */
  public static long deviceReadBytes() throws IOException {
    return sumOf("read_bytes", Files.readString(Path.of("/proc/self/io")));
  }
}
