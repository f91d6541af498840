package dev.ringbridge.channel;

/**
 * The engine behind all channels, as JMX shows it under {@code dev.ringbridge:type=Engine}. It
 * appears shortly after the first engine thread starts.
 *
 * <p>What callers do on their own threads, such as cached reads, is not counted.
 */
public interface EngineMXBean {
  /** Returns the name of the {@link dev.ringbridge.Backend} in use. */
  String getBackend();

  /** Returns how many engine threads have been started. */
  int getThreads();

  /** Returns how many threads there are to run completion handlers. */
  int getHandlerThreads();

  /** Returns how many requests the engine has taken in. */
  long getSubmitted();

  /** Returns how many of those have ended, in any way. */
  long getCompleted();

  /** Returns how many of those have started and not ended. */
  long getInFlight();

  /** Returns how many of those wait their turn. */
  long getWaiting();

  /** Returns how many system calls the engine has made for them. */
  long getSystemCalls();
}
