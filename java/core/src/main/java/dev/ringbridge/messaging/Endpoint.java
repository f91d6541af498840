package dev.ringbridge.messaging;

import org.jspecify.annotations.Nullable;

/** What the events of one native session go to: an offer, and later or instead a session. */
abstract class Endpoint {
  final EventLoop loop;

  /** Its id in its loop, or -1 before it has one and after its last event. */
  int id = -1;

  Endpoint(EventLoop loop) {
    this.loop = loop;
  }

  /** Takes its last event. */
  abstract void onClosed(@Nullable MessagingException failure);
}
