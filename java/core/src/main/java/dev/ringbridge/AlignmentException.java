package dev.ringbridge;

/**
 * A request on a direct file has an offset, length or address that breaks the file's {@link
 * Alignment}. The message names the quantity, its value and the multiple required.
 */
public final class AlignmentException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  /** Creates one with the given message. */
  public AlignmentException(String message) {
    super(message);
  }
}
