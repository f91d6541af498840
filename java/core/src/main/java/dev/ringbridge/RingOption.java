package dev.ringbridge;

import java.nio.file.OpenOption;

/** Options for {@link RingFile#open}, the channels and the streams, beside the JDK's own. */
public enum RingOption implements OpenOption {
  /**
   * Bypass the page cache ({@code O_DIRECT}), or fail with {@link DirectIoUnsupportedException}.
   * The JDK's {@code ExtendedOpenOption.DIRECT} means the same.
   */
  DIRECT,
  /** Bypass the page cache where the file system can. {@link RingFile#isDirect} tells. */
  PREFER_DIRECT,
  /**
   * For channels and streams: mark bulk work, such as compaction. While other channels are in use,
   * it keeps little at the device, so that their requests do not queue behind it.
   */
  BACKGROUND,
  /**
   * For a {@link dev.ringbridge.channel.RingFileChannel}: keep it open when a caller is
   * interrupted. The call runs to its end, and the thread keeps its interrupt status.
   */
  UNINTERRUPTIBLE
}
