package dev.ringbridge;

/**
 * The memory of all {@link BufferPool}s, range readers and streams, as JMX shows it under {@code
 * dev.ringbridge:type=PoolMemory}. It appears shortly after the first is created.
 */
public interface PoolMemoryMXBean {
  /** Returns the budget in bytes. */
  long getLimit();

  /** Returns the bytes that they have mapped and not returned. */
  long getUsed();

  /** Returns the number of pools among them. */
  long getPoolCount();
}
