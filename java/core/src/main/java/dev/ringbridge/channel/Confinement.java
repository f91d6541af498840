package dev.ringbridge.channel;

import dev.ringbridge.internal.Background;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Tells a confined Arena's buffer by public methods alone, for where there is no native library.
 */
final class Confinement {
  private static final @Nullable MethodHandle IS_SHARED = find();

  private Confinement() {}

  static boolean applies(ByteBuffer buffer) {
    try {
      return IS_SHARED != null && buffer.isDirect() && !(boolean) IS_SHARED.invoke(buffer);
    } catch (Throwable t) {
      throw new LinkageError("MemorySegment.isAccessibleBy", t);
    }
  }

  private static @Nullable MethodHandle find() {
    try {
      Class<?> segment = Class.forName("java.lang.foreign.MemorySegment");
      MethodHandles.Lookup lookup = MethodHandles.publicLookup();
      MethodHandle isAccessible =
          lookup.unreflect(segment.getMethod("isAccessibleBy", Thread.class));
      return MethodHandles.filterReturnValue(
          lookup.unreflect(segment.getMethod("ofBuffer", Buffer.class)),
          MethodHandles.insertArguments(
              isAccessible, 1, Background.daemon("never started", () -> {})));
    } catch (ReflectiveOperationException beforeJdk21) {
      return null;
    }
  }
}
