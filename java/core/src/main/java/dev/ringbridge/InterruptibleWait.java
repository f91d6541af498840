package dev.ringbridge;

import dev.ringbridge.internal.Bridge;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.spi.AbstractSelectableChannel;
import java.nio.channels.spi.AbstractSelector;
import java.util.Set;

/**
 * A wait in native code that {@link Thread#interrupt} ends.
 *
 * <p>It is a selector only because that is the JDK's one public way to hear of an interrupt without
 * being closed by it.
 */
final class InterruptibleWait extends AbstractSelector {
  private final RingRemote remote;

  InterruptibleWait(RingRemote remote) {
    super(null);
    this.remote = remote;
  }

  int submitAndWait(long ring, int count, long timeoutNanos) throws IOException {
    long start = timeoutNanos > 0 ? System.nanoTime() : 0;
    long left = timeoutNanos;
    while (true) {
      try {
        begin();
        long ready = Bridge.submitAndWait(ring, count, left);
        if (ready != Bridge.INTERRUPTED) {
          return (int) ready;
        }
      } finally {
        end();
      }
      if (Thread.currentThread().isInterrupted()) {
        throw new InterruptedIOException(
            "interrupted while waiting for the ring, whose requests go on");
      }
      // That was the late echo of an interrupt that has since been cleared.
      if (timeoutNanos > 0) {
        left = Math.max(0, timeoutNanos - (System.nanoTime() - start));
      }
    }
  }

  int awaitNews(long ring, long timeoutNanos) throws IOException {
    if (timeoutNanos == 0) {
      return (int) Bridge.awaitNews(ring, 0);
    }
    try {
      begin();
      return (int) Bridge.awaitNews(ring, timeoutNanos);
    } finally {
      end();
    }
  }

  @Override
  public Selector wakeup() {
    remote.wake(/* byInterrupt= */ true);
    return this;
  }

  @Override
  protected void implCloseSelector() {}

  @Override
  protected SelectionKey register(
      AbstractSelectableChannel channel, int operations, Object attachment) {
    throw new UnsupportedOperationException();
  }

  @Override
  public Set<SelectionKey> keys() {
    return Set.of();
  }

  @Override
  public Set<SelectionKey> selectedKeys() {
    return Set.of();
  }

  @Override
  public int selectNow() {
    throw new UnsupportedOperationException();
  }

  @Override
  public int select(long timeout) {
    throw new UnsupportedOperationException();
  }

  @Override
  public int select() {
    throw new UnsupportedOperationException();
  }
}
