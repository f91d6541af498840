package dev.ringbridge.support;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Loop devices and file systems that last for one test, which is skipped unless it may be root. */
public final class Mounts implements BeforeEachCallback, AfterEachCallback {
  private final Deque<Command> undo = new ArrayDeque<>();
  private Path root;

  public static void skipUnlessRoot() {
    Checks.skipUnless(
        System.getenv("RINGBRIDGE_ROOT_TESTS") != null,
        "it needs root; as root, set RINGBRIDGE_ROOT_TESTS=1 as .ci/run does");
  }

  @Override
  public void beforeEach(ExtensionContext context) throws IOException {
    skipUnlessRoot();
    root = Files.createTempDirectory("mounts");
    undo.push(Command.of("rm", "-rf", "--one-file-system", root));
  }

  /** Unmounting fails if the test left a file open, so this checks that too. */
  @Override
  public void afterEach(ExtensionContext context) throws Exception {
    while (!undo.isEmpty()) {
      undo.pop().run();
    }
  }

  public Path directory() throws IOException {
    return Files.createTempDirectory(root, "at");
  }

  public Path mount(String type, String options, Object source) throws Exception {
    Path at = directory();
    Command.of("mount", "-t", type, "-o", options, source, at).run();
    undo.push(Command.of("umount", at));
    return at;
  }

  /** A block device over a new sparse file in {@code directory}. */
  public Path loopDevice(Path directory, int mebibytes, int sectorBytes) throws Exception {
    Path image = directory.resolve("image");
    try (RandomAccessFile file = new RandomAccessFile(image.toFile(), "rw")) {
      file.setLength((long) mebibytes << 20);
    }
    String device =
        Command.of("losetup", "--find", "--show", "--sector-size", sectorBytes, image)
            .run()
            .strip();
    undo.push(Command.of("losetup", "--detach", device));
    return Path.of(device);
  }

  public Path disk(String type, int mebibytes, int sectorBytes) throws Exception {
    Path device = loopDevice(directory(), mebibytes, sectorBytes);
    Command.of("mkfs." + type, "-q", device).run();
    return mount(type, "rw", device);
  }

  public Path overlay() throws Exception {
    Path disk = disk("ext4", 64, 512);
    Command.of("mkdir", disk.resolve("lower"), disk.resolve("upper"), disk.resolve("work")).run();
    return mount(
        "overlay",
        "lowerdir=%1$s/lower,upperdir=%1$s/upper,workdir=%1$s/work".formatted(disk),
        "overlay");
  }

  /** The file system of {@code tests/rig/faulty_fs.rs}. */
  public Path faulty() throws Exception {
    Path at = directory();
    Command.of(Command.RIG, "faulty-fs", at).start();
    Checks.eventually("the faulty file system mounts", () -> Files.exists(at.resolve("fails")));
    // Forcing it fails any read that still hangs, and ends the server.
    undo.push(Command.of("umount", "--force", "--lazy", at));
    return at;
  }
}
