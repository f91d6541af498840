package dev.ringbridge.support;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** An Arena, or JDK 17's forerunner of one, by reflection, since the tests compile for 17. */
public final class TestArena implements AutoCloseable {
  /** Whether this JDK's Arenas can be held open. JDK 17's buffers are copied instead. */
  public static final boolean HELD = Runtime.version().feature() >= 22;

  public static final boolean EXISTS = HELD || Runtime.version().feature() == 17;

  private static final String PACKAGE = HELD ? "java.lang.foreign." : "jdk.incubator.foreign.";
  private static final String TYPE = HELD ? "Arena" : "ResourceScope";

  private final Object arena;

  private TestArena(String factory) {
    Checks.skipUnless(EXISTS, "JDK 18 to 21 have no final foreign-memory API");
    arena = call(TYPE, factory, null);
  }

  public static TestArena confined() {
    return new TestArena(HELD ? "ofConfined" : "newConfinedScope");
  }

  public static TestArena shared() {
    return new TestArena(HELD ? "ofShared" : "newSharedScope");
  }

  /** A buffer that starts on a page. */
  public ByteBuffer allocate(long size) {
    Object segment =
        HELD
            ? call(TYPE, "allocate", arena, size, 4096L)
            : call("MemorySegment", "allocateNative", null, size, 4096L, arena);
    return (ByteBuffer) call("MemorySegment", "asByteBuffer", segment);
  }

  /** Maps through the method of JDK 22. */
  public ByteBuffer map(FileChannel channel, FileChannel.MapMode mode, long offset, long size)
      throws ReflectiveOperationException {
    Method map =
        FileChannel.class.getMethod(
            "map",
            FileChannel.MapMode.class,
            long.class,
            long.class,
            Class.forName(PACKAGE + TYPE));
    return (ByteBuffer)
        call("MemorySegment", "asByteBuffer", map.invoke(channel, mode, offset, size, arena));
  }

  @Override
  public void close() {
    call(TYPE, "close", arena);
  }

  private static Object call(String type, String name, Object receiver, Object... arguments) {
    try {
      Class<?>[] types = new Class<?>[arguments.length];
      for (int i = 0; i < types.length; i++) {
        types[i] = arguments[i] instanceof Long ? long.class : Class.forName(PACKAGE + TYPE);
      }
      Method method = Class.forName(PACKAGE + type).getMethod(name, types);
      return method.invoke(receiver, arguments);
    } catch (InvocationTargetException e) {
      throw (RuntimeException) e.getCause();
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(type + "." + name, e);
    }
  }
}
