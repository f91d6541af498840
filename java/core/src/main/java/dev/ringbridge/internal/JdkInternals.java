package dev.ringbridge.internal;

import static java.lang.invoke.MethodType.methodType;

import java.io.FileDescriptor;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import org.jspecify.annotations.Nullable;

/**
 * What the JDK knows about its buffers, channels and limits, and has no public way to tell.
 *
 * <p>JNI reaches private members without any flag, but at 30 to 400 ns a time. So JNI only finds
 * them, once, as method handles that the compiler inlines. Each is probed, and for a JDK that lacks
 * one there is a cautious answer.
 */
public final class JdkInternals {
  private static final MethodHandles.@Nullable Lookup LOOKUP = trustedLookup();

  private static final @Nullable MethodHandle ADDRESS =
      probe(Member.ADDRESS, methodType(long.class, ByteBuffer.class));
  private static final @Nullable MethodHandle SEGMENT =
      probe(Member.SEGMENT, methodType(Object.class, ByteBuffer.class));
  private static final @Nullable MethodHandle MAPPED_FILE =
      probe(Member.MAPPED_FILE, methodType(Object.class, ByteBuffer.class));
  private static final @Nullable MethodHandle ARRAY =
      probe(Member.ARRAY, methodType(byte[].class, ByteBuffer.class));
  private static final @Nullable MethodHandle ARRAY_OFFSET =
      probe(Member.ARRAY_OFFSET, methodType(int.class, ByteBuffer.class));

  private JdkInternals() {}

  /** Apart, so that a program without Arenas never pays to look for them. */
  private static final class Arenas {
    static final @Nullable MethodHandle SESSION =
        probe(Member.SESSION, methodType(Object.class, ByteBuffer.class));
    static final @Nullable MethodHandle ACQUIRE =
        probe(Member.ACQUIRE, methodType(void.class, Object.class));
    static final @Nullable MethodHandle RELEASE =
        probe(Member.RELEASE, methodType(void.class, Object.class));
    static final @Nullable MethodHandle OWNER =
        probe(Member.OWNER, methodType(Thread.class, ByteBuffer.class));
  }

  /** The address of a direct buffer's first byte. */
  public static long address(ByteBuffer buffer) {
    try {
      return ADDRESS == null ? Bridge.bufferAddress(buffer) : (long) ADDRESS.invokeExact(buffer);
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** Whether closing an Arena could free the buffer's memory while the buffer is reachable. */
  public static boolean mayBelongToArena(ByteBuffer buffer) {
    try {
      return SEGMENT == null || (Object) SEGMENT.invokeExact(buffer) != null;
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /**
   * Keeps the buffer's Arena from closing, until {@link #releaseArena} is given the result. Returns
   * null if that cannot be done, and throws if the Arena is closed or another thread's.
   */
  public static @Nullable Object holdArena(ByteBuffer buffer) {
    if (Arenas.SESSION == null || Arenas.ACQUIRE == null || Arenas.RELEASE == null) {
      return null;
    }
    try {
      Object session = (Object) Arenas.SESSION.invokeExact(buffer);
      if (session != null) {
        Arenas.ACQUIRE.invokeExact(session);
      }
      return session;
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** Lets an Arena close again. Any thread may call this. */
  public static void releaseArena(Object hold) {
    try {
      if (Arenas.RELEASE != null) {
        Arenas.RELEASE.invokeExact(hold);
      }
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** Whether a buffer that {@link #mayBelongToArena} is known to be one thread's alone. */
  public static boolean isConfined(ByteBuffer buffer) {
    try {
      return SEGMENT != null
          && Arenas.OWNER != null
          && (Thread) Arenas.OWNER.invokeExact(buffer) != null;
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** Whether a direct buffer could be a mapping of a file, so that touching it could fault. */
  public static boolean mayMapFile(ByteBuffer buffer) {
    try {
      return MAPPED_FILE == null || (Object) MAPPED_FILE.invokeExact(buffer) != null;
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** A heap buffer's array, even if it is read-only. Null if that cannot be had. */
  public static byte @Nullable [] array(ByteBuffer buffer) {
    try {
      return ARRAY == null || ARRAY_OFFSET == null ? null : (byte[]) ARRAY.invokeExact(buffer);
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** Where a buffer starts in the {@link #array} that it gave. */
  public static int arrayOffset(ByteBuffer buffer) {
    try {
      return ARRAY_OFFSET == null ? buffer.arrayOffset() : (int) ARRAY_OFFSET.invokeExact(buffer);
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** Keeps an interrupt from closing one of the JDK's file channels, if the JDK can do that. */
  public static void ignoreInterrupts(FileChannel channel) {
    MethodHandle set = probe(Member.SET_UNINTERRUPTIBLE, methodType(void.class, FileChannel.class));
    try {
      if (set != null) {
        set.invokeExact(channel);
      }
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** The value of {@code -XX:MaxDirectMemorySize}, which takes 20 ms to get through JMX. */
  static long maxDirectMemory() {
    MethodHandle limit = probe(Member.MAX_DIRECT_MEMORY, methodType(long.class));
    try {
      return limit == null ? Runtime.getRuntime().maxMemory() : (long) limit.invokeExact();
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  private enum Member {
    ADDRESS,
    SEGMENT,
    SESSION,
    ACQUIRE,
    RELEASE,
    OWNER,
    MAPPED_FILE,
    ARRAY,
    ARRAY_OFFSET,
    SET_UNINTERRUPTIBLE,
    MAX_DIRECT_MEMORY
  }

  private static @Nullable MethodHandle probe(Member member, MethodType type) {
    try {
      return LOOKUP == null ? null : find(LOOKUP, member).asType(type);
    } catch (ReflectiveOperationException | RuntimeException absent) {
      return null;
    }
  }

  private static MethodHandle find(MethodHandles.Lookup lookup, Member member)
      throws ReflectiveOperationException {
    return switch (member) {
      case ADDRESS -> lookup.findGetter(Buffer.class, "address", long.class);
      case SEGMENT -> lookup.unreflectGetter(Buffer.class.getDeclaredField("segment"));
      case SESSION -> lookup.findVirtual(Buffer.class, "session", methodType(sessionClass()));
      case ACQUIRE -> lookup.findVirtual(sessionClass(), "acquire0", methodType(void.class));
      case RELEASE -> lookup.findVirtual(sessionClass(), "release0", methodType(void.class));
      case OWNER -> {
        String getter = Runtime.version().feature() < 19 ? "scope" : "session";
        Method session = Buffer.class.getDeclaredMethod(getter);
        yield MethodHandles.filterReturnValue(
            lookup.unreflect(session),
            lookup.findVirtual(session.getReturnType(), "ownerThread", methodType(Thread.class)));
      }
      case MAPPED_FILE -> lookup.findGetter(MappedByteBuffer.class, "fd", FileDescriptor.class);
      case ARRAY -> lookup.findGetter(ByteBuffer.class, "hb", byte[].class);
      case ARRAY_OFFSET -> lookup.findGetter(ByteBuffer.class, "offset", int.class);
      case SET_UNINTERRUPTIBLE ->
          lookup.findVirtual(
              Class.forName("sun.nio.ch.FileChannelImpl"),
              "setUninterruptible",
              methodType(void.class));
      case MAX_DIRECT_MEMORY ->
          lookup.findStatic(
              Class.forName("jdk.internal.misc.VM"), "maxDirectMemory", methodType(long.class));
    };
  }

  private static Class<?> sessionClass() throws ClassNotFoundException {
    return Class.forName("jdk.internal.foreign.MemorySessionImpl", false, null);
  }

  private static MethodHandles.@Nullable Lookup trustedLookup() {
    try {
      return Bridge.trustedLookup();
    } catch (NoSuchFieldError | IllegalStateException absent) {
      return null;
    }
  }

  /** For what a method handle throws. */
  public static RuntimeException unchecked(Throwable t) {
    if (t instanceof Error error) {
      throw error;
    }
    return t instanceof RuntimeException unchecked ? unchecked : new IllegalStateException(t);
  }
}
