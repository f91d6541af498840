package dev.ringbridge;

import dev.ringbridge.internal.Bridge;

/** Options for one read or write. */
public enum RequestOption {
  /**
   * Start on a worker thread ({@code IOSQE_ASYNC}), so that submitting does not stall on a large
   * copy from the page cache, or on a file system that works inside the call.
   */
  ASYNC(Bridge.REQUEST_ASYNC),
  /** Complete the write only once its bytes would survive a power cut ({@code RWF_DSYNC}). */
  DSYNC(Bridge.REQUEST_DSYNC);

  private final int flag;

  RequestOption(int flag) {
    this.flag = flag;
  }

  static int flags(RequestOption[] options) {
    int flags = 0;
    for (RequestOption option : options) {
      flags |= option.flag;
    }
    return flags;
  }
}
