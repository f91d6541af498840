package dev.ringbridge;

/** What {@link Ring#prepFallocate} does to a range of a file. */
public enum Allocation {
  /** Reserve its space, and grow the file to cover it. */
  EXTEND(0),
  /** Reserve its space, and leave the file's size alone. */
  KEEP_SIZE(1),
  /** Free its space, so that it reads as zeros. The file's size stays. */
  PUNCH_HOLE(2);

  /** What native code knows it by. */
  final int code;

  Allocation(int code) {
    this.code = code;
  }
}
