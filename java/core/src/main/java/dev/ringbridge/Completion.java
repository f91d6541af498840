package dev.ringbridge;

import java.io.IOException;

/**
 * How a request ended.
 *
 * @param userData what the request was prepared with
 * @param result the kernel's: a count of bytes, 0 for a request that moves none, or minus an {@link
 *     Errno}
 */
public record Completion(long userData, int result) {
  /**
   * Returns the count of bytes. It may be less than was asked for, and is 0 at the end of a file.
   *
   * @throws IOException if the request failed
   */
  public int bytes() throws IOException {
    return Errno.check(result);
  }
}
