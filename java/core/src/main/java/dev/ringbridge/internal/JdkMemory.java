package dev.ringbridge.internal;

import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * What the JDK knows about direct memory and has no public way to tell.
 *
 * <p>JNI reaches private members without any flag, but at 30 to 400 ns a time. So JNI only finds
 * them, once, as method handles that the compiler inlines. Each is probed, and each has a slower
 * way for a JDK that lacks it.
 */
public final class JdkMemory {
  private static final MethodHandles.@Nullable Lookup LOOKUP = trustedLookup();

  private static final @Nullable MethodHandle ADDRESS =
      probe(Member.ADDRESS, methodType(long.class, ByteBuffer.class));
  private static final @Nullable MethodHandle SEGMENT =
      probe(Member.SEGMENT, methodType(Object.class, ByteBuffer.class));
  private static final @Nullable MethodHandle SESSION =
      probe(Member.SESSION, methodType(Object.class, ByteBuffer.class));
  private static final @Nullable MethodHandle ACQUIRE =
      probe(Member.ACQUIRE, methodType(void.class, Object.class));
  private static final @Nullable MethodHandle RELEASE =
      probe(Member.RELEASE, methodType(void.class, Object.class));

  private JdkMemory() {}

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
    if (SESSION == null || ACQUIRE == null || RELEASE == null) {
      return null;
    }
    try {
      Object session = (Object) SESSION.invokeExact(buffer);
      if (session != null) {
        ACQUIRE.invokeExact(session);
      }
      return session;
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** Lets an Arena close again. Any thread may call this. */
  public static void releaseArena(Object hold) {
    try {
      if (RELEASE != null) {
        RELEASE.invokeExact(hold);
      }
    } catch (Throwable t) {
      throw unchecked(t);
    }
  }

  /** The value of {@code -XX:MaxDirectMemorySize}, which takes 20 ms to get through JMX. */
  public static long maxDirectMemory() {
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

  private static RuntimeException unchecked(Throwable t) {
    if (t instanceof Error error) {
      throw error;
    }
    return t instanceof RuntimeException unchecked ? unchecked : new IllegalStateException(t);
  }
}
