package dev.ringbridge;

/**
 * The memory of all {@link BufferPool}s, as JMX shows it under {@code
 * dev.ringbridge:type=PoolMemory}. It appears shortly after the first pool is created.
 */
public interface PoolMemoryMXBean {
  /** Returns the budget in bytes. */
  long getLimit();

  /** Returns the bytes that pools have mapped and not returned. */
  long getUsed();

  /** Returns the number of pools that those bytes belong to. */
  long getPoolCount();
}
