package dev.ringbridge;

/** What {@link Ring#prepFadvise} tells the page cache about how a range will be read. */
public enum Advice {
  /** In no particular way. */
  NORMAL(0),
  /** From start to end, so read further ahead. */
  SEQUENTIAL(1),
  /** At scattered places, so do not read ahead. */
  RANDOM(2),
  /** Soon, so start reading it now. */
  WILL_NEED(3),
  /** Not soon, so drop its clean pages. */
  DONT_NEED(4),
  /** Only once. */
  NO_REUSE(5);

  /** What native code knows it by. */
  final int code;

  Advice(int code) {
    this.code = code;
  }
}
