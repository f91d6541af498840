package dev.ringbridge.channel;

import dev.ringbridge.DirectIoUnsupportedException;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Log;
import dev.ringbridge.internal.NativePaths;
import dev.ringbridge.internal.OpenFlags;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.Reference;
import java.nio.channels.FileChannel;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Opens the file behind a channel: in native code where that can be done, and else through the JDK.
 */
final class ChannelFiles {
  /** Why the native library cannot load, if it cannot. */
  private static final @Nullable String NO_LIBRARY = load();

  private static final Set<OpenOption> CHANNEL_OPTIONS =
      Set.of(RingOption.BACKGROUND, RingOption.UNINTERRUPTIBLE);

  private static final VarHandle FILE_HANDLE = findHandle();

  private ChannelFiles() {}

  static ChannelFile open(
      Path path, Set<? extends OpenOption> options, FileAttribute<?>[] attributes)
      throws IOException {
    NativePaths.checkLocal(path);
    if (NO_LIBRARY != null) {
      Log.warnOnce("channels use the JDK's, and always the page cache, because " + NO_LIBRARY);
      return throughJdk(path, options, attributes);
    }
    int flags = OpenFlags.of(attributes);
    for (OpenOption option : options) {
      flags |= CHANNEL_OPTIONS.contains(option) ? 0 : OpenFlags.of(option);
    }
    if (options.contains(StandardOpenOption.APPEND)
        && (flags & (Bridge.OPEN_READ | Bridge.OPEN_TRUNCATE)) != 0) {
      throw new IllegalArgumentException("APPEND cannot go with READ or TRUNCATE_EXISTING");
    }
    Engines engines = Engines.get();
    boolean background = options.contains(RingOption.BACKGROUND);
    long handle = Bridge.channelOpen(NativePaths.bytes(path), path.toString(), flags, background);
    if (handle != 0) {
      return NativeFile.of(handle, path, background, engines);
    }
    if ((flags & Bridge.OPEN_DIRECT) != 0) {
      throw new DirectIoUnsupportedException(
          path.toString(),
          "only regular files and block devices have direct I/O; RingOption.PREFER_DIRECT falls"
              + " back to the page cache");
    }
    return throughJdk(path, options, attributes);
  }

  static NativeFile share(RingFile file, Set<RingOption> options) {
    if (!CHANNEL_OPTIONS.containsAll(options)) {
      throw new IllegalArgumentException(
          "direct I/O is chosen when a RingFile is opened; a channel over it takes only BACKGROUND"
              + " and UNINTERRUPTIBLE");
    }
    Engines engines = Engines.get();
    boolean background = options.contains(RingOption.BACKGROUND);
    try {
      return NativeFile.of(
          Bridge.channelShare((long) FILE_HANDLE.get(file), background),
          file.path(),
          background,
          engines);
    } finally {
      Reference.reachabilityFence(file);
    }
  }

  /** Opens a stream's file, with its user's options and its own. */
  static ChannelFile openForStream(
      Path path, Collection<? extends OpenOption> options, OpenOption... own) throws IOException {
    Set<OpenOption> all = new HashSet<>(options);
    all.addAll(List.of(own));
    return open(path, all, new FileAttribute<?>[0]);
  }

  /** A public method would give every user the handle. Inside one module, a lookup can reach it. */
  private static VarHandle findHandle() {
    try {
      var lookup = MethodHandles.privateLookupIn(RingFile.class, MethodHandles.lookup());
      return lookup.findVarHandle(RingFile.class, "handle", long.class);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("RingFile.handle", e);
    }
  }

  private static ChannelFile throughJdk(
      Path path, Set<? extends OpenOption> options, FileAttribute<?>[] attributes)
      throws IOException {
    Set<OpenOption> theJdks = new HashSet<>(options);
    // The JDK's direct I/O refuses most offsets and lengths.
    theJdks.removeIf(
        option ->
            option instanceof RingOption
                || option instanceof OpenFlags.Internal
                || OpenFlags.isDirect(option));
    boolean writable =
        options.contains(StandardOpenOption.WRITE) || options.contains(StandardOpenOption.APPEND);
    boolean readable = options.contains(StandardOpenOption.READ) || !writable;
    return new JdkFile(FileChannel.open(path, theJdks, attributes), path, readable, writable);
  }

  private static @Nullable String load() {
    try {
      MethodHandles.lookup().ensureInitialized(Bridge.class);
      return null;
    } catch (IllegalAccessException | LinkageError e) {
      return e.getMessage() != null ? e.getMessage() : String.valueOf(e.getCause());
    }
  }
}
