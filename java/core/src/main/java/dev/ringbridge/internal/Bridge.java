package dev.ringbridge.internal;

import dev.ringbridge.RingCounters;
import java.io.FileDescriptor;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Every native method. Each is implemented under {@code src/bridge}, where its name is in snake
 * case.
 *
 * <p>Rings, remotes, files, channels, engines, range readers, chunks, pools, event loops, and
 * portals and sessions that no loop has are handles, which native code trusts. Callers keep these
 * rules:
 *
 * <ul>
 *   <li>A handle is freed once, and not during a call that uses it.
 *   <li>One thread at a time uses a ring or loop, and only its opener an engine. Any thread may use
 *       the other handles.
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
  public static final int OPEN_APPEND = 1 << 11;
  public static final int OPEN_DIRECT_UNLESS_CACHED = 1 << 12;

  /** The bits from {@link #OPEN_MODE_SHIFT} on are the permissions of a new file. */
  public static final int OPEN_HAS_MODE = 1 << 13;

  public static final int OPEN_MODE_SHIFT = 14;

  public static final int WORK_READ = 0;
  public static final int WORK_WRITE = 1;
  public static final int WORK_SYNC_DATA = 2;
  public static final int WORK_SYNC_ALL = 3;

  public static final int MEMORY_NATIVE = 0;
  public static final int MEMORY_MAPPED = 1;
  public static final int MEMORY_ARRAY = 2;

  public static final int PATIENCE_NONE = 0;
  public static final int PATIENCE_BRIEF = 1;
  public static final int PATIENCE_CACHED = 2;
  public static final int PATIENCE_FULL = 3;

  // What a caller of a range reader wants, if not the range of some number.
  public static final int WANT_NEXT = -1;
  public static final int WANT_ALL = -2;

  // What it gets, if not a place in memory, a range's number, or minus an error number.
  public static final long ANSWER_WAIT = -5000;
  public static final long ANSWER_DONE = -5001;
  public static final long ANSWER_PAST_END = -5002;
  public static final long ANSWER_CANCELLED = -5003;
  public static final long ANSWER_RELEASED = -5004;

  // Any other action reads into a range's own buffer.
  public static final long ACTION_TO_MEMORY = 0;
  public static final long ACTION_WAKE = 2;

  /** An attempt left its work to an engine. */
  public static final long FOR_ENGINE = Long.MIN_VALUE;

  public static final int REQUEST_ASYNC = 1;
  public static final int REQUEST_DSYNC = 1 << 1;

  public static final int TRANSPORT_TCP = 0;
  public static final int TRANSPORT_RDMA = 1;

  public static final int EVENT_REQUEST = 0;
  public static final int EVENT_RESPONSE = 1;
  public static final int EVENT_ONE_WAY = 2;
  public static final int EVENT_FAILED = 3;
  public static final int EVENT_CANCELLED = 4;
  public static final int EVENT_WRITABLE = 5;
  public static final int EVENT_ARRIVED = 6;
  public static final int EVENT_OFFERED = 7;
  public static final int EVENT_ESTABLISHED = 8;
  public static final int EVENT_CLOSED = 9;
  public static final int EVENT_BROKEN = 10;
  public static final int EVENT_PORTAL_FAILED = 11;
  public static final int EVENT_PORTAL_CLOSED = 12;
  public static final int EVENT_WARNING = 13;

  /** The most events that {@link #loopReceive} gives at once. */
  public static final int BATCH_EVENTS = 1024;

  // Any other command is a request on the session of that number.
  public static final int COMMAND_RESPOND = -1;
  public static final int COMMAND_RELEASE = -2;

  /** In place of its timeout, fails a request because its session has been told to close. */
  public static final long TOO_LATE = -2;

  /** A message's id has its pool's above this many bits of its index. */
  public static final int MESSAGE_INDEX_BITS = 20;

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

  /** Names a message, which way round its halves are, and how many bytes of it to send. */
  public static long outgoing(int message, boolean swapped, int length) {
    return (long) length << 32 | (long) message << 1 | (swapped ? 1 : 0);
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
  /**
   * Submits, and sleeps until a request finishes, a socket changes, the ring is woken or the
   * timeout passes. Returns how many completions are ready.
   */
  public static native long awaitNews(long ring, long timeoutNanos) throws IOException;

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

  public static RingCounters counters(long remote) {
    long[] counts = remoteCounters(remote);
    return new RingCounters(counts[0], counts[1], counts[2]);
  }

  private static native long[] remoteCounters(long remote);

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

  public static native long fileReopen(FileDescriptor descriptor, String name, int flags)
      throws IOException;

  /** Gives 1 for yes, 0 for no, and -1 if there is no telling. */
  public static native long fileIsCached(long file, long offset, long length);

  public static native boolean fileIsDirect(long file);

  public static native long fileMemoryAlignment(long file);

  public static native long fileOffsetAlignment(long file);

  public static native long fileSize(long file) throws IOException;

  public static native void fileTruncate(long file, long size) throws IOException;

  public static native boolean fileIsOpen(long file);

  public static native void fileClose(long file) throws IOException;

  public static native void fileFree(long file);

  // Channels. A result is a count, or minus an error number.
  //
  // One buffer is described by a MEMORY_*, an address or index, and a length. Several are described
  // by a list of those three numbers for each. A byte[], or an array of them, holds heap buffers.

  /** Returns 0 for what is neither a regular file nor a block device. */
  public static native long channelOpen(byte[] path, String name, int flags, boolean background)
      throws IOException;

  public static native long channelShare(long file, boolean background);

  /** Returns which of {@code OPEN_READ, WRITE, APPEND, DSYNC} and {@code DIRECT} apply. */
  public static native long channelFlags(long channel);

  /** Whether the kernel may copy to and from it by itself. */
  public static native boolean channelIsPlain(long channel);

  public static native long channelLane(long channel, int work);

  /** Reads or writes on this thread, or returns {@link #FOR_ENGINE}. */
  public static native long channelAttempt(
      long channel,
      boolean write,
      int patience,
      long offset,
      long memory,
      long start,
      long length,
      long @Nullable [] list,
      @Nullable Object arrays);

  public static native long channelSync(long channel, boolean dataOnly);

  public static native long channelSize(long channel) throws IOException;

  public static native void channelTruncate(long channel, long size) throws IOException;

  public static native void channelDropCached(long channel, long offset, long length);

  public static native long channelCopy(
      long source, long offset, long target, long targetOffset, long length);

  /** Makes an open descriptor of the JDK's name the channel's file instead. */
  public static native void channelDuplicateOnto(long channel, FileDescriptor target)
      throws IOException;

  /** Frees the handle, even if it throws. */
  public static native void channelClose(long channel) throws IOException;

  // Engines, which are never freed

  public static native long engineOpen(int backend) throws IOException;

  public static native boolean engineIsPortable(long engine);

  public static native @Nullable String engineFallbackCause(long engine);

  public static native long engineRemote(long engine);

  /** Returns the most tasks that each lane may have. Ids must stay below their sum. */
  public static native long[] engineWidths(long engine);

  /** Starts a task, whose memory must stay valid until {@link #engineTurn} reports its end. */
  public static native void engineStart(
      long engine,
      int id,
      long channel,
      int work,
      long offset,
      long memory,
      long start,
      long length,
      long @Nullable [] list);

  public static native void engineCancel(long engine, int id) throws IOException;

  /**
   * Moves every task on, and returns how many have ended. For each it stores two longs, the id and
   * the result, at the address {@code events}. Only if {@code patient} may it sleep.
   */
  public static native long engineTurn(
      long engine, boolean patient, @Nullable Object[] arraysById, long events) throws IOException;

  // Range readers. After any call that changes one, its actions are due.

  public static native long rangesCreate(long bytes, long budget);

  /**
   * Returns the memory from a place on, up to 2 GiB. It must be unreachable before the reader is
   * freed.
   */
  public static native ByteBuffer rangesView(long ranges, long place);

  /** Returns the block size and the size of a channel's file. */
  public static native long[] rangesSource(long channel) throws IOException;

  /**
   * Takes each source as its block size and its size, and each range as its source's number, its
   * offset, its length, and 1 if it has a buffer of its own.
   */
  public static native void rangesSubmit(
      long ranges, long batch, boolean prefetch, long[] sources, long[] list);

  /** A caller whose ticket is not 0 waits, until it is answered or gives up. */
  public static native long rangesAsk(long ranges, long batch, int want, long ticket);

  public static native void rangesGiveUp(long ranges, long batch, int want, long ticket);

  public static native void rangesRelease(long ranges, long batch, int number);

  public static native void rangesCancel(long ranges, long batch, boolean release);

  /** Forgets a batch that has been released, once a wait for all of it has ended. */
  public static native void rangesRemove(long ranges, long batch);

  public static native void rangesReadEnded(
      long ranges,
      long batch,
      long window,
      long offset,
      long length,
      boolean background,
      long result);

  /**
   * Returns eight numbers for each action: its kind, and then a ticket to wake, or a read's batch,
   * window, offset and length, 1 if it is background work, the number of its source or range, and
   * its address.
   */
  public static native long @Nullable [] rangesActions(long ranges);

  public static native long rangesUsed(long ranges);

  /** Returns the pages and the budget of a reader that has no batch. */
  public static native void rangesDiscard(long ranges);

  public static native void rangesFree(long ranges);

  // A stream's chunks

  /** Returns 0 if the budget has no room to spare. */
  public static native long chunkCreate(long length, long budget);

  /** Returns a view, which must not be used once the chunk is freed. */
  public static native ByteBuffer chunkView(long chunk);

  public static native void chunkFree(long chunk);

  // Pools

  static native long budgetUsed();

  static native long budgetPools();

  /** The first call fixes the budget for all. */
  public static native long poolCreate(int size, int count, long budget);

  static native long poolStride(long pool);

  /**
   * Returns a view of {@code count} buffers, which must be unreachable before the pool is freed.
   */
  static native ByteBuffer poolSlab(long pool, int first, int count);

  /** Returns the number of a free buffer, or -1. */
  public static native long poolAcquire(long pool);

  public static native void poolRelease(long pool, int index);

  public static native void poolClose(long pool);

  static native void poolFree(long pool);

  public static native boolean isPooled(long address);

  public static native boolean isAnyPooled(long[] addresses);

  /** Keeps the pooled buffer at an address from being handed out. Returns 0 if there is none. */
  public static native long holdPooled(long address);

  /**
   * Ends a hold, once, while its buffer is still reachable. Returns whether that freed the buffer.
   */
  public static native boolean letGoPooled(long hold, long address);

  // Event loops. Each is always given the same ring.

  public static native long loopOpen(long budget);

  /** Sends what has gathered, and returns how long the loop may sleep. */
  public static native long loopFlush(long loop, long ring);

  /** Reads the sockets, and puts two words for each event at an address. Returns how many. */
  public static native long loopReceive(long loop, long ring, long batch);

  /** Must come before each sleep. */
  public static native void loopStopPolling(long loop, long ring);

  /** The text that an event of the last batch names. */
  public static native String loopText(long loop, int number);

  public static native void loopFree(long loop);

  public static native long portalBind(
      int transport, String address, long[] options, int maxSessions) throws IOException;

  public static native String portalAddress(long portal);

  /** Frees the portal's handle, even if it throws, and returns its id. */
  public static native long portalListen(long loop, long ring, long portal) throws IOException;

  public static native void portalFree(long portal);

  public static native void portalClose(long loop, long ring, int portal);

  /** The inbox is a pool's id, or -1. */
  public static native long sessionConnect(long loop, String uri, long[] options, int inbox);

  public static native void sessionDial(long loop, int session, int transport, String addresses);

  public static native void sessionAccept(long loop, int session, int inbox);

  public static native void sessionReject(long loop, int session, String reason);

  /** Returns a handle to adopt or refuse, or 0 if the session has ended. */
  public static native long sessionDetach(long loop, long ring, int session);

  public static native long sessionAdopt(long loop, long ring, long session);

  public static native void sessionRefuse(long session, String reason);

  public static native @Nullable String sessionPeer(long loop, int session);

  public static native boolean sessionIsWritable(long loop, int session);

  public static native void sessionClose(long loop, int session);

  public static native void sessionAbort(long loop, int session, boolean unreachable, String cause);

  /** Frees a session's id after its last event, and returns the requests made too late for one. */
  public static native long[] sessionForget(long loop, int session);

  public static native long messagesAdd(
      long loop, long inPool, int inBytes, long outPool, int outBytes, int count);

  public static native void messagesClose(long loop, int pool);

  public static native long messagesAvailable(long loop, int pool);

  /** Returns a message's index, or -1. */
  public static native long messageAcquire(long loop, int pool);

  /** Carries out the commands at an address: each a command, an {@link #outgoing} and a timeout. */
  public static native void messagesCommand(long loop, long commands, int count);

  public static native void messageFail(long loop, int message, String reason);

  public static native boolean messageSend(long loop, int session, long outgoing);

  public static native boolean messageCancel(long loop, int message);

  /** Returns the id of a message in pool 0. */
  public static native long callStart(long loop, int session, byte[] request, long timeoutNanos);

  /** Frees a call's message after its event, and returns the response if it was answered. */
  public static native byte @Nullable [] callFinish(long loop, int message, boolean answered);

  // The system

  static native String version();

  /** Whether more than half of this thread's stack is in use. */
  public static native boolean isDeepInStack();

  public static native long errnoNamed(String name);

  public static native String errnoName(int code);

  public static native String errnoDescription(int code);

  static native String examine(int backend, byte[] path);

  static native long bufferAddress(ByteBuffer buffer);

  /** Returns a lookup that reaches the JDK's private members, as JNI itself does. */
  static native MethodHandles.Lookup trustedLookup();
}
