package dev.ringbridge.messaging;

import java.time.Duration;

/** The limits and times that one end of a session keeps to. Instances never change. */
public final class SessionOptions {
  /** The default of each option. */
  public static final SessionOptions DEFAULTS =
      new SessionOptions(60_000, 10_000, 30_000, 1024, 64 << 20, 10_000);

  private static final Duration MAX_TIME = Duration.ofDays(7);

  private final long keepAliveMillis;
  private final long handshakeMillis;
  private final long closeMillis;
  private final int credits;
  private final long maxHeldBytes;
  final int maxSessions;

  private SessionOptions(
      long keepAliveMillis,
      long handshakeMillis,
      long closeMillis,
      int credits,
      long maxHeldBytes,
      int maxSessions) {
    this.keepAliveMillis = keepAliveMillis;
    this.handshakeMillis = handshakeMillis;
    this.closeMillis = closeMillis;
    this.credits = credits;
    this.maxHeldBytes = maxHeldBytes;
    this.maxSessions = maxSessions;
  }

  /**
   * Sets how long the peer may send nothing, or a client may read nothing, before the session is
   * given up: from 100 ms to 7 days, or zero for ever, and 60 seconds by default. An idle peer
   * sends pings, as long as its loop is running.
   */
  public SessionOptions withKeepAlive(Duration time) {
    long millis = time.isZero() ? 0 : millis("keepAlive", time, 100);
    return new SessionOptions(
        millis, handshakeMillis, closeMillis, credits, maxHeldBytes, maxSessions);
  }

  /**
   * Sets how long it may take to look the server up, connect and be accepted: from 1 ms to 7 days,
   * and 10 seconds by default.
   */
  public SessionOptions withHandshakeTimeout(Duration time) {
    long millis = millis("handshakeTimeout", time, 1);
    return new SessionOptions(
        keepAliveMillis, millis, closeMillis, credits, maxHeldBytes, maxSessions);
  }

  /**
   * Sets how long {@link Session#close} lets requests run: from 1 ms to 7 days, and 30 seconds by
   * default.
   */
  public SessionOptions withCloseTimeout(Duration time) {
    long millis = millis("closeTimeout", time, 1);
    return new SessionOptions(
        keepAliveMillis, handshakeMillis, millis, credits, maxHeldBytes, maxSessions);
  }

  /**
   * Sets how many of the peer's requests and one-way messages this end has at once: from 1 to
   * 65,536, and 1,024 by default. It grants no more than its pool has messages.
   */
  public SessionOptions withCredits(int credits) {
    checkRange("credits", credits, 65_536);
    return new SessionOptions(
        keepAliveMillis, handshakeMillis, closeMillis, credits, maxHeldBytes, maxSessions);
  }

  /**
   * Bounds the memory that one session holds: from 1 byte to 1 TiB, and 64 MiB by default.
   *
   * <p>The peer gets no more credits than there are messages in that much of the pool, though
   * always one. Sending pauses while that much waits for the network. A {@linkplain
   * ClientSession#call call} takes no larger a response.
   */
  public SessionOptions withMaxHeldBytes(long bytes) {
    checkRange("maxHeldBytes", bytes, 1L << 40);
    return new SessionOptions(
        keepAliveMillis, handshakeMillis, closeMillis, credits, bytes, maxSessions);
  }

  /**
   * Sets how many sessions a portal has at once, with those that it has forwarded or has yet to
   * accept: from 1 to 1,048,576, and 10,000 by default. It rejects any more. Clients ignore this.
   */
  public SessionOptions withMaxSessions(int count) {
    checkRange("maxSessions", count, 1 << 20);
    return new SessionOptions(
        keepAliveMillis, handshakeMillis, closeMillis, credits, maxHeldBytes, count);
  }

  long[] pack() {
    return new long[] {keepAliveMillis, handshakeMillis, closeMillis, credits, maxHeldBytes};
  }

  private static long millis(String name, Duration time, long least) {
    if (time.compareTo(Duration.ofMillis(least)) < 0 || time.compareTo(MAX_TIME) > 0) {
      throw new IllegalArgumentException(
          "%s %s is not between %d ms and 7 days".formatted(name, time, least));
    }
    return time.toMillis();
  }

  private static void checkRange(String name, long value, long most) {
    if (value < 1 || value > most) {
      throw new IllegalArgumentException(
          "%s %d is not between 1 and %d".formatted(name, value, most));
    }
  }
}
