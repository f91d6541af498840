package dev.ringbridge.messaging;

import java.io.IOException;

/** Why a request or a session came to nothing. Any words of the peer's in it have been escaped. */
public final class MessagingException extends IOException {
  private static final long serialVersionUID = 1;

  /** What kind of thing went wrong. */
  public enum Reason {
    /** No connection could be made, so the server has seen no request. */
    UNREACHABLE,
    /** The server turned the session down. The message is its reason. */
    REJECTED,
    /** The connection broke, or the peer ended it, fell silent or stopped reading. */
    LOST,
    /** The peer sent what the protocol does not allow. */
    PROTOCOL,
    /** A request, a handshake or a close ran out of time. */
    TIMED_OUT,
    /** The request was cancelled. */
    CANCELLED,
    /** The receiver has no room for a request or response of that size. */
    TOO_LARGE,
    /** The server answered with an error. The message is its reason. */
    FAILED,
    /** The session was closing, or this end aborted it. */
    CLOSED
  }

  private final Reason reason;

  MessagingException(Reason reason, String message) {
    super(message);
    this.reason = reason;
  }

  /** Returns what kind of thing went wrong. */
  public Reason reason() {
    return reason;
  }
}
