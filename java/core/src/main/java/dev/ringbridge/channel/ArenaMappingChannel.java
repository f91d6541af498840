package dev.ringbridge.channel;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.channels.FileChannel;

/**
 * Adds the {@code map} of JDK 21 and later. On an older JDK, its signature would break reflection
 * on any class that had it.
 */
final class ArenaMappingChannel extends RingFileChannel {
  private ArenaMappingChannel(ChannelFile file, boolean interruptible) {
    super(file, interruptible);
  }

  /** Its type keeps the verifier from loading this class along with the caller. */
  static RingFileChannel over(ChannelFile file, boolean interruptible) {
    return new ArenaMappingChannel(file, interruptible);
  }

  /** Overrides {@code FileChannel}'s, which the compiler cannot see. */
  public MemorySegment map(MapMode mode, long offset, long size, Arena arena) throws IOException {
    MethodType type =
        MethodType.methodType(
            MemorySegment.class, MapMode.class, long.class, long.class, Arena.class);
    return mapWith(
        mode,
        offset,
        size,
        jdk -> {
          try {
            return (MemorySegment)
                MethodHandles.publicLookup()
                    .findVirtual(FileChannel.class, "map", type)
                    .invokeExact(jdk, mode, offset, size, arena);
          } catch (IOException | RuntimeException | Error e) {
            throw e;
          } catch (Throwable t) {
            throw new LinkageError("FileChannel.map", t);
          }
        });
  }
}
