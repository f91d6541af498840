package dev.ringbridge.internal;

import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Every native method. Each is implemented under {@code src/bridge}, where its name is in snake
 * case.
 *
 * <p>Rings, remotes, files and pools are handles, which native code trusts. Callers keep these
 * rules:
 *
 * <ul>
 *   <li>A handle is freed once, and not during a call that uses it.
 *   <li>One thread at a time uses a ring. Any thread may use the other handles.
 *   <li>Memory given to a request stays valid until that request is reaped.
 * </ul>
 *
 * <p>No method returns an {@code int}, which compiled code can misread: see {@code Call::run}.
 */
public final class Bridge {
  public static final int BACKEND_AUTO = 0;
  public static final int BACKEND_IO_URING = 1;
  public static final int BACKEND_PORTABLE = 2;

  public static final int OPEN_READ = 1;
  public static final int OPEN_WRITE = 1 << 1;
  public static final int OPEN_CREATE = 1 << 2;
  public static final int OPEN_CREATE_NEW = 1 << 3;
  public static final int OPEN_TRUNCATE = 1 << 4;
  public static final int OPEN_NO_FOLLOW = 1 << 5;
  public static final int OPEN_DELETE_ON_CLOSE = 1 << 6;
  public static final int OPEN_SYNC = 1 << 7;
  public static final int OPEN_DSYNC = 1 << 8;
  public static final int OPEN_DIRECT = 1 << 9;
  public static final int OPEN_PREFER_DIRECT = 1 << 10;

  public static final int REQUEST_ASYNC = 1;
  public static final int REQUEST_DSYNC = 1 << 1;

  /** A timeout that never passes. */
  public static final long FOREVER = -1;

  /** A wait ended for no other reason than a {@link #remoteWake} by interrupt. */
  public static final long INTERRUPTED = -1;

  static {
    NativeLibrary.load();
    NativeLibrary.checkVersion(version());
  }

  private Bridge() {}

  /** Whether what {@link #peek} or {@link #reap} returned holds a completion. */
  public static boolean isPresent(long completion) {
    return (completion & 1L << 48) != 0;
  }

  /** Whether the {@link #reap} that returned this freed a pooled buffer. */
  public static boolean freedBuffer(long completion) {
    return (completion & 1L << 49) != 0;
  }

  public static int resultOf(long completion) {
    return (int) completion;
  }

  public static int slotOf(long completion) {
    return (int) (completion >>> 32) & 0xffff;
  }

  // Rings

  public static native long init(int depth, int maxWorkers, int backend) throws IOException;

  public static native boolean isPortable(long ring);

  public static native @Nullable String fallbackCause(long ring);

  public static native long unreaped(long ring);

  /**
   * The slot that the next request will have from prepare to reap, which is at most 65,536. Just
   * after a {@link #reap}, it is the reaped one's.
   */
  public static native long nextSlot(long ring);

  public static native void beginChain(long ring);

  public static native void commitChain(long ring);

  /** Returns whether that freed a pooled buffer. */
  public static native boolean abortChain(long ring);

  public static native long submit(long ring) throws IOException;

  /** Returns how many completions are ready, or {@link #INTERRUPTED}. */
  public static native long submitAndWait(long ring, int count, long timeoutNanos)
      throws IOException;

  /** Gathers the requests that have finished, and returns how many completions are ready. */
  public static native long gather(long ring) throws IOException;

  /** Returns the oldest completion, if there is one. */
  public static native long peek(long ring) throws IOException;

  /** Drops the oldest completion, and returns the next, if one has been gathered. */
  public static native long reap(long ring);

  /** Whether the oldest completion means that something was not stored. */
  public static native boolean peekIsLoss(long ring);

  /** Returns the file that the oldest completion opened, or 0 if that request never started. */
  public static native long takeOpened(long ring) throws IOException;

  public static native boolean cancel(long ring, long ticket) throws IOException;

  public static native boolean setDeadline(long ring, long ticket, long timeoutNanos)
      throws IOException;

  /** Has {@link #awaitWatched} return {@code key} once, when a completion may be ready. */
  public static native void watch(long ring, long key) throws IOException;

  public static native long[] awaitWatched() throws IOException;

  /** Waits for the ring's requests, and frees it. */
  public static native void close(long ring);

  /** Returns a handle for other threads, which outlives the ring. */
  public static native long remote(long ring);

  public static native void remoteWake(long remote, boolean byInterrupt);

  /** Returns the counts of requests submitted, requests reaped and system calls. */
  public static native long[] remoteCounters(long remote);

  public static native void remoteFree(long remote);

  // Requests: each method returns a ticket, or throws and queues nothing.

  public static native long prepRead(
      long ring, long file, long address, long length, long offset, int flags);

  public static native long prepWrite(
      long ring, long file, long address, long length, long offset, int flags);

  /** Takes each buffer as an address followed by a length. */
  public static native long prepVectored(
      long ring, long file, boolean write, long[] pairs, long offset, int flags);

  public static native long prepSync(long ring, long file, boolean dataOnly);

  public static native long prepAllocate(long ring, long file, int how, long offset, long length);

  public static native long prepAdvise(long ring, long file, int advice, long offset, long length);

  public static native long prepOpen(long ring, byte[] path, String name, int flags);

  public static native long prepClose(long ring, long file);

  public static native long prepRename(long ring, byte[] from, byte[] to);

  public static native long prepDelete(long ring, byte[] path);

  public static native long prepSyncDirectory(long ring, byte[] path);

  public static native long prepNop(long ring);

  // Files

  public static native long fileOpen(byte[] path, String name, int flags) throws IOException;

  public static native boolean fileIsDirect(long file);

  public static native long fileMemoryAlignment(long file);

  public static native long fileOffsetAlignment(long file);

  public static native long fileSize(long file) throws IOException;

  public static native void fileTruncate(long file, long size) throws IOException;

  public static native boolean fileIsOpen(long file);

  public static native void fileClose(long file) throws IOException;

  public static native void fileFree(long file);

  // Pools

  public static native long budgetUsed();

  public static native long budgetPools();

  /** The first call fixes the budget for all. */
  public static native long poolCreate(int size, int count, long budget);

  public static native long poolStride(long pool);

  /**
   * Returns a view of {@code count} buffers, which must be unreachable before the pool is freed.
   */
  public static native ByteBuffer poolSlab(long pool, int first, int count);

  /** Returns the number of a free buffer, or -1. */
  public static native long poolAcquire(long pool);

  public static native void poolRelease(long pool, int index);

  public static native void poolClose(long pool);

  public static native void poolFree(long pool);

  public static native boolean isPooled(long address);

  // The system

  static native String version();

  public static native long errnoNamed(String name);

  public static native String errnoName(int code);

  public static native String errnoDescription(int code);

  static native String examine(int backend, byte[] path);

  static native long bufferAddress(ByteBuffer buffer);

  /** Returns a lookup that reaches the JDK's private members, as JNI itself does. */
  static native MethodHandles.Lookup trustedLookup();
}
