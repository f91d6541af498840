package dev.ringbridge.benchmarks;

import java.lang.reflect.Method;
import java.nio.ByteBuffer;

/** Frees the JDK's native memory at once, as programs that use much of it do. */
final class Mappings {
  private static final Method CLEANER = method("java.nio.DirectByteBuffer", "cleaner");
  private static final Method CLEAN = method(CLEANER.getReturnType().getName(), "clean");

  private Mappings() {}

  /** Takes a mapping, or a buffer from {@code allocateDirect}. */
  static void unmap(ByteBuffer buffer) throws ReflectiveOperationException {
    CLEAN.invoke(CLEANER.invoke(buffer));
  }

  private static Method method(String type, String name) {
    try {
      Method method = Class.forName(type).getMethod(name);
      method.setAccessible(true);
      return method;
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(name, e);
    }
  }
}
