package dev.ringbridge;

import java.nio.file.OpenOption;

/** Options for {@link RingFile#open}, beside the JDK's own. */
public enum RingOption implements OpenOption {
  /**
   * Bypass the page cache ({@code O_DIRECT}), or fail with {@link DirectIoUnsupportedException}.
   * The JDK's {@code ExtendedOpenOption.DIRECT} means the same.
   */
  DIRECT,
  /** Bypass the page cache where the file system can. {@link RingFile#isDirect} tells. */
  PREFER_DIRECT
}
