package dev.ringbridge.lucene;

import dev.ringbridge.BufferPool;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousFileChannel;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * One directory's prefetched pages, for any threads.
 *
 * <p>Reads fill its slots in a circle, so the oldest pages go first. Nobody holds a page: a reader
 * copies it, and then checks that it was not evicted meanwhile. Whatever goes wrong here is only a
 * miss, after which the caller reads the file itself.
 */
final class PrefetchCache implements Closeable {
  static final int PAGE = 4096;

  private static final int MAX_PAGES_PER_READ = 256;

  /** One call fills no more than one part in so many, so that it does not evict its own start. */
  private static final int MAX_SHARE = 4;

  private final ReentrantLock lock = new ReentrantLock();
  private final int slots;

  /** Oldest first. Their slots follow one another, and end before {@link #nextSlot}. */
  private final Queue<Read> reads = new ArrayDeque<>();

  private int nextSlot;
  private int usedSlots;
  private @Nullable BufferPool pool;
  private @Nullable ByteBuffer memory;
  private boolean closed;

  PrefetchCache(int bytes) {
    slots = bytes / PAGE;
  }

  /** Neighbouring pages of one file, in neighbouring slots. */
  private static final class Read {
    final Pages file;
    final long first;
    final int count;
    final ByteBuffer bytes;
    final Future<Integer> result;
    volatile boolean evicted;

    Read(Pages file, long first, ByteBuffer bytes) {
      this.file = file;
      this.first = first;
      this.bytes = bytes;
      count = bytes.capacity() / PAGE;
      result = file.channel.read(bytes, first * PAGE);
    }

    /** Waits, and returns how many bytes it has. */
    int await() {
      try {
        return result.get();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        return 0;
      } catch (ExecutionException e) {
        return 0;
      }
    }
  }

  /** Takes over closing a file's channel. */
  Pages pagesOf(AsynchronousFileChannel channel) {
    return new Pages(channel);
  }

  /** One file's part of the cache. */
  final class Pages implements Closeable {
    private final AsynchronousFileChannel channel;
    private final Map<Long, Read> byPage = new ConcurrentHashMap<>();

    private Pages(AsynchronousFileChannel channel) {
      this.channel = channel;
    }

    /**
     * Starts to read the missing pages of a range, as far as there is room. Returns how far that
     * is.
     */
    long start(long from, long to) {
      long page = from / PAGE;
      long end = Math.min(Math.ceilDiv(to, PAGE), page + slots / MAX_SHARE);
      lock.lock();
      try {
        while (page < end) {
          int count = 0;
          int most = (int) Math.min(end - page, Math.min(MAX_PAGES_PER_READ, slots - nextSlot));
          while (count < most && !byPage.containsKey(page + count)) {
            count++;
          }
          if (count > 0 && !add(this, page, count)) {
            break;
          }
          page += Math.max(count, 1);
        }
        return page * PAGE;
      } finally {
        lock.unlock();
      }
    }

    /** Copies the bytes at an offset into a buffer, up to the first that it lacks. */
    void copy(long offset, ByteBuffer target) {
      while (target.hasRemaining()) {
        Read read = byPage.get(offset / PAGE);
        if (read == null) {
          return;
        }
        int skip = (int) (offset - read.first * PAGE);
        int count = Math.min(read.await() - skip, target.remaining());
        if (count <= 0) {
          return;
        }
        target.put(target.position(), read.bytes, skip, count);
        VarHandle.acquireFence();
        if (read.evicted) {
          return;
        }
        target.position(target.position() + count);
        offset += count;
      }
    }

    @Override
    public void close() throws IOException {
      channel.close();
    }
  }

  private boolean add(Pages file, long first, int count) {
    ByteBuffer all = memory();
    if (all == null) {
      return false;
    }
    while (usedSlots + count > slots) {
      // The kernel still has those slots.
      if (!reads.element().result.isDone()) {
        return false;
      }
      evictOldest();
    }
    Read read = new Read(file, first, all.slice(nextSlot * PAGE, count * PAGE));
    reads.add(read);
    usedSlots += count;
    nextSlot = (nextSlot + count) % slots;
    for (long page = first; page < first + count; page++) {
      file.byPage.put(page, read);
    }
    return true;
  }

  private void evictOldest() {
    Read read = reads.remove();
    read.evicted = true;
    usedSlots -= read.count;
    for (long page = read.first; page < read.first + read.count; page++) {
      read.file.byPage.remove(page);
    }
  }

  private @Nullable ByteBuffer memory() {
    if (memory == null && !closed) {
      try {
        pool = BufferPool.create(slots * PAGE, 1);
        memory = pool.acquire();
      } catch (OutOfMemoryError e) {
        // Each try costs a collection.
        closed = true;
        System.getLogger("dev.ringbridge")
            .log(Level.WARNING, "a RingDirectory does without prefetching: " + e.getMessage());
      }
    }
    return memory;
  }

  /** The pool keeps its memory for as long as reads are in flight. */
  @Override
  public void close() {
    lock.lock();
    try {
      closed = true;
      memory = null;
      while (!reads.isEmpty()) {
        evictOldest();
      }
      if (pool != null) {
        pool.close();
      }
    } finally {
      lock.unlock();
    }
  }
}
