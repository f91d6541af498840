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
  private volatile boolean heardInterrupt;

  InterruptibleWait(RingRemote remote) {
    super(null);
    this.remote = remote;
  }

  int submitAndWait(long ring, int count, long timeoutNanos) throws IOException {
    int ready;
    try {
      begin();
      ready = (int) Bridge.submitAndWait(ring, count, timeoutNanos);
    } finally {
      end();
    }
    if (heardInterrupt) {
      heardInterrupt = false;
      // The wake-up may have come too late for that wait, and must not end a later one.
      ready = (int) Bridge.submitAndWait(ring, 0, 0);
      if (ready < count) {
        throw new InterruptedIOException(
            "interrupted while waiting for the ring, whose requests go on");
      }
    }
    return ready;
  }

  @Override
  public Selector wakeup() {
    heardInterrupt = true;
    remote.wake();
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
