package dev.ringbridge;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.PoolWaiters;
import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A native ring, and the Java half of its request table: what must stay reachable until each
 * request is reaped, at the request's own slot.
 *
 * <p>One thread at a time uses it. The ring's cleaner refers to it, so it outlives a dropped {@link
 * Ring} for as long as the kernel may use a buffer.
 *
 * <p>Any call can throw {@link StackOverflowError}. So a slot is filled before its request is
 * queued, and emptying one twice is harmless.
 */
final class Requests {
  private static final int INITIAL_SLOTS = 64;

  /** Valid until {@link #isClosed}. */
  final long ring;

  private long[] userData = new long[INITIAL_SLOTS];
  private int[] positions = new int[INITIAL_SLOTS];
  private @Nullable ByteBuffer[] buffers = new ByteBuffer[INITIAL_SLOTS];

  /** The loan of the slot's buffer, or else a {@link BufferVector} or {@link PendingFile}. */
  private @Nullable Object[] attachments = new Object[INITIAL_SLOTS];

  /** The oldest completion, if it has been looked at. */
  private long oldest;

  /** The next request's slot, if it is known without asking, or else -1. */
  private int justReaped = -1;

  /** The slots of the chain that is being built. */
  private @Nullable List<Integer> chain;

  private boolean closed;
  private int losses;
  private @Nullable Completion firstLoss;

  Requests(long ring) {
    this.ring = ring;
  }

  /** Prepares a request on the native ring, and returns its ticket. It runs no code of a user's. */
  interface Preparation {
    long prepare(long ring);
  }

  long prepare(long data, @Nullable Object attachment, Preparation preparation) {
    int slot = fillSlot(data, null, attachment);
    try {
      return preparation.prepare(ring);
    } catch (RuntimeException | Error e) {
      withdraw(slot);
      throw e;
    }
  }

  long prepareTransfer(
      boolean write,
      RingFile file,
      ByteBuffer buffer,
      int index,
      int length,
      boolean advance,
      long offset,
      long data,
      int flags) {
    Object loan = Loans.begin(buffer, index, length, write);
    int slot = fillSlot(data, buffer, loan);
    positions[slot] = advance ? index : Loans.STAY;
    long ticket = 0;
    try {
      long address = Loans.address(buffer, index, loan);
      ticket =
          write
              ? Bridge.prepWrite(ring, file.handle, address, length, offset, flags)
              : Bridge.prepRead(ring, file.handle, address, length, offset, flags);
      return ticket;
    } finally {
      if (ticket == 0) {
        withdraw(slot);
      }
      Reference.reachabilityFence(file);
    }
  }

  private int fillSlot(long data, @Nullable ByteBuffer buffer, @Nullable Object attachment) {
    int slot = justReaped >= 0 ? justReaped : (int) Bridge.nextSlot(ring);
    justReaped = -1;
    if (slot >= userData.length) {
      positions = Arrays.copyOf(positions, 2 * slot);
      buffers = Arrays.copyOf(buffers, 2 * slot);
      attachments = Arrays.copyOf(attachments, 2 * slot);
      userData = Arrays.copyOf(userData, 2 * slot);
    }
    if (chain != null) {
      chain.add(slot);
    }
    userData[slot] = data;
    buffers[slot] = buffer;
    attachments[slot] = attachment;
    return slot;
  }

  /** Empties the slot of a request that was refused or taken back. */
  private void withdraw(int slot) {
    if (attachments[slot] instanceof PendingFile pending) {
      pending.unclaim();
    }
    vacate(slot, 0);
  }

  void beginChain() {
    List<Integer> slots = new ArrayList<>();
    Bridge.beginChain(ring);
    chain = slots;
  }

  void commitChain() {
    Bridge.commitChain(ring);
    chain = null;
  }

  /** Takes back the requests of the chain that is being built, if there is one. */
  void abortChain() {
    List<Integer> slots = chain;
    if (slots == null) {
      return;
    }
    justReaped = -1;
    boolean freedBuffer = Bridge.abortChain(ring);
    chain = null;
    slots.forEach(this::withdraw);
    if (freedBuffer) {
      PoolWaiters.wakeEveryPool();
    }
  }

  /** Whether there is a completion for {@link #userData}, {@link #result} and {@link #reap}. */
  boolean peek() throws IOException {
    if (!Bridge.isPresent(oldest)) {
      oldest = Bridge.peek(ring);
    }
    return Bridge.isPresent(oldest);
  }

  long userData() {
    return userData[Bridge.slotOf(oldest)];
  }

  int result() {
    return Bridge.resultOf(oldest);
  }

  /** Ends the oldest completion's request, and returns its result. */
  int reap() {
    int slot = Bridge.slotOf(oldest);
    int result = result();
    if (attachments[slot] instanceof PendingFile pending) {
      pending.complete(ring, result);
    }
    // The buffer's position moves first, because its pool may hand it out as soon as it is reaped.
    boolean intact = vacate(slot, Math.max(result, 0));
    oldest = Bridge.reap(ring);
    justReaped = slot;
    if (Bridge.freedBuffer(oldest)) {
      PoolWaiters.wakeEveryPool();
    }
    return intact ? result : -Errno.EFAULT.code();
  }

  /**
   * Lets go of what a request of {@code count} bytes kept alive. False if those bytes were lost.
   */
  private boolean vacate(int slot, int count) {
    ByteBuffer buffer = buffers[slot];
    Object attachment = attachments[slot];
    buffers[slot] = null;
    attachments[slot] = null;
    if (buffer == null) {
      return !(attachment instanceof BufferVector vector) || vector.end(count);
    }
    boolean intact = Loans.end(attachment, count);
    Loans.advance(buffer, positions[slot], intact ? count : 0);
    return intact;
  }

  /**
   * Submits and reaps every request, and then frees the native ring. Returns false, with the ring
   * still alive, once no request has finished for {@code patienceNanos}.
   */
  boolean drainAndClose(long patienceNanos) throws IOException {
    abortChain();
    long lastProgress = System.nanoTime();
    while (unreaped() > 0) {
      long left = Math.max(0, patienceNanos - (System.nanoTime() - lastProgress));
      if (Bridge.submitAndWait(ring, 1, left) > 0) {
        while (peek()) {
          discardOldest();
        }
        lastProgress = System.nanoTime();
      } else if (left == 0) {
        return false;
      }
    }
    closed = true;
    Bridge.close(ring);
    return true;
  }

  private void discardOldest() {
    int slot = Bridge.slotOf(oldest);
    if (attachments[slot] instanceof PendingFile pending) {
      // Nobody would know to close the file, so it stays with the request, which does.
      pending.fail("its ring was closed before the open was reaped");
      attachments[slot] = null;
    }
    if (Bridge.peekIsLoss(ring) && losses++ == 0) {
      firstLoss = new Completion(userData(), result());
    }
    reap();
  }

  boolean isClosed() {
    return closed;
  }

  long unreaped() {
    return Bridge.unreaped(ring);
  }

  /** Throws if {@link #drainAndClose} reaped a request that failed to store something. */
  void checkNoLoss() throws IOException {
    if (firstLoss != null) {
      int result = firstLoss.result();
      String outcome =
          result < 0 ? Bridge.errnoDescription(-result) : "only " + result + " bytes written";
      if (result == -Errno.ECANCELED.code() || result == -Errno.EFAULT.code()) {
        outcome += ", which is also how the kernel ends requests that outlive their thread";
      }
      throw new IOException(
          "of the requests that were unreaped when the ring closed, %d failed to store something; the first, with userData %d: %s"
              .formatted(losses, firstLoss.userData(), outcome));
    }
  }
}
