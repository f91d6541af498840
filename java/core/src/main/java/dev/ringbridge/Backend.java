package dev.ringbridge;

/** The driver that a {@link Ring} runs on. Both give the same results. */
public enum Backend {
  /** Linux's io_uring, from 5.15 on. */
  IO_URING,
  /** Worker threads, for where io_uring is absent or blocked. */
  PORTABLE
}
