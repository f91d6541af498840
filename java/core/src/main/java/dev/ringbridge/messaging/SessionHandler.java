package dev.ringbridge.messaging;

import dev.ringbridge.internal.Log;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/**
 * The callbacks that both ends of a session have. All run on the loop's thread, and must not block.
 * What one throws goes to that thread's uncaught-exception handler, and the loop goes on.
 *
 * @param <S> the kind of session
 */
public interface SessionHandler<S extends Session> {
  /**
   * A one-way message has come. It is yours to {@linkplain Message#release release} or pass on, and
   * its sender has one credit less until then. If this throws, it is released.
   */
  default void onMessage(S session, Message message) {
    Log.warnOnce(
        "one-way messages are dropped, because " + getClass().getName() + " has no onMessage");
    message.release();
  }

  /**
   * The session has credit, after {@link Session#isWritable} or {@link Session#trySend} found none.
   */
  default void onWritable(S session) {}

  /**
   * The session has ended, and this is its last callback. By default a failure is logged.
   *
   * @param failure null if both ends closed it gracefully
   */
  default void onClosed(S session, @Nullable MessagingException failure) {
    if (failure != null) {
      Log.get().log(Level.INFO, "{0} has ended: {1}", session, failure.getMessage());
    }
  }
}
