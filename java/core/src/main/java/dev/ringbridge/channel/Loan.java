package dev.ringbridge.channel;

import dev.ringbridge.internal.Bridge;
import dev.ringbridge.internal.Dispatcher;
import dev.ringbridge.internal.JdkInternals;
import dev.ringbridge.internal.PoolWaiters;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the remaining bytes of a call's buffers valid, and describes them as {@link Bridge} takes
 * them. It is ended once, by the thread that began it if a buffer is confined to that.
 */
abstract class Loan {
  int memory;
  long start;
  long length;
  long @Nullable [] list;
  @Nullable Object arrays;

  /** Lends a buffer that has bytes remaining. */
  static Loan of(ByteBuffer buffer, boolean write) {
    return new One(buffer, write).holdPooled();
  }

  /** Lends buffers that each have bytes remaining. */
  static Loan of(List<ByteBuffer> buffers, boolean write) {
    return buffers.size() == 1 ? of(buffers.get(0), write) : new Several(buffers, write);
  }

  /** Describes memory that its owner keeps valid. */
  static Loan of(long address, long length) {
    return new Borrowed(Bridge.MEMORY_NATIVE, address, length, null);
  }

  /** Describes a part of one buffer's loan, which must outlast it. */
  final Loan part(long skip, long length) {
    return new Borrowed(memory, start + skip, length, arrays);
  }

  /** Moves the buffers past {@code count} bytes, if that is positive, and lets go of them. */
  abstract void end(long count);

  private static final class Borrowed extends Loan {
    Borrowed(int memory, long start, long length, @Nullable Object arrays) {
      this.memory = memory;
      this.start = start;
      this.length = length;
      this.arrays = arrays;
    }

    @Override
    void end(long count) {}
  }

  private static final class One extends Loan {
    private final ByteBuffer buffer;
    private final int position;
    private @Nullable Object arena;
    private long poolHold;

    /** What stands in for a buffer that is read into, on a JDK where that cannot be held. */
    private byte @Nullable [] copy;

    One(ByteBuffer buffer, boolean write) {
      this.buffer = buffer;
      // Another thread may be moving these, so each is read once.
      position = buffer.position();
      length = (long) buffer.limit() - position;
      if (length <= 0) {
        throw new IllegalStateException("another thread changed the buffer during the call");
      }
      if (!(buffer.isDirect() ? holdDirect() : holdHeap())) {
        byte[] bytes = new byte[(int) length];
        // For a read too, since it throws if the buffer is closed or another thread's.
        buffer.get(position, bytes, 0, write ? bytes.length : 1);
        copy = write ? null : bytes;
        memory = Bridge.MEMORY_ARRAY;
        arrays = bytes;
      }
    }

    private boolean holdHeap() {
      arrays = JdkInternals.array(buffer);
      if (arrays == null) {
        return false;
      }
      memory = Bridge.MEMORY_ARRAY;
      start = (long) JdkInternals.arrayOffset(buffer) + position;
      return true;
    }

    private boolean holdDirect() {
      if (JdkInternals.mayBelongToArena(buffer)) {
        arena = JdkInternals.holdArena(buffer);
        if (arena == null) {
          return false;
        }
      }
      memory = JdkInternals.mayMapFile(buffer) ? Bridge.MEMORY_MAPPED : Bridge.MEMORY_NATIVE;
      start = JdkInternals.address(buffer) + position;
      return true;
    }

    /** Keeps a pool from handing the buffer out. If that throws, the loan has ended. */
    One holdPooled() {
      try {
        poolHold = memory == Bridge.MEMORY_ARRAY ? 0 : Bridge.holdPooled(start);
      } catch (IllegalStateException released) {
        end(0);
        throw released;
      }
      return this;
    }

    @Override
    void end(long count) {
      try {
        if (count > 0) {
          if (copy != null) {
            buffer.put(position, copy, 0, (int) count);
          }
          buffer.position(Math.min(position + (int) count, buffer.limit()));
        }
      } finally {
        if (arena != null) {
          JdkInternals.releaseArena(arena);
          arena = null;
        }
        if (poolHold != 0 && Bridge.letGoPooled(poolHold, start)) {
          // That takes locks which an engine's thread must not wait for.
          Dispatcher.execute(PoolWaiters::wakeEveryPool);
        }
        Reference.reachabilityFence(buffer);
      }
    }
  }

  private static final class Several extends Loan {
    /** From so many, one call that asks about all costs less than a call for each. */
    private static final int MANY_BUFFERS = 16;

    private final List<One> loans;

    Several(List<ByteBuffer> buffers, boolean write) {
      loans = new ArrayList<>(buffers.size());
      long[] numbers = new long[3 * buffers.size()];
      @Nullable Object[] arrayOfEach = new Object[buffers.size()];
      long[] starts = new long[buffers.size()];
      try {
        for (int i = 0; i < arrayOfEach.length; i++) {
          One loan = new One(buffers.get(i), write);
          loans.add(loan);
          numbers[3 * i] = loan.memory;
          numbers[3 * i + 1] = loan.start;
          numbers[3 * i + 2] = loan.length;
          arrayOfEach[i] = loan.arrays;
          starts[i] = loan.start;
          length += loan.length;
        }
        if (buffers.size() < MANY_BUFFERS || Bridge.isAnyPooled(starts)) {
          loans.forEach(One::holdPooled);
        }
      } catch (RuntimeException | Error refused) {
        end(0);
        throw refused;
      }
      list = numbers;
      arrays = arrayOfEach;
    }

    @Override
    void end(long count) {
      RuntimeException failure = null;
      for (Loan loan : loans) {
        try {
          loan.end(Math.min(count, loan.length));
        } catch (RuntimeException e) {
          failure = e;
        }
        count -= loan.length;
      }
      if (failure != null) {
        throw failure;
      }
    }
  }
}
