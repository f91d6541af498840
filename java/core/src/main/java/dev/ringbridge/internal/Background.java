package dev.ringbridge.internal;

import java.lang.ref.Cleaner;

/** The library's Java threads, none of which keeps the JVM from exiting. */
public final class Background {
  /** Frees what users drop. Its actions must not wait for requests. */
  public static final Cleaner CLEANER = Cleaner.create();

  private Background() {}

  /** Starts a daemon thread that keeps nothing of its starter's alive. */
  public static void start(String name, Runnable task) {
    Thread thread = new Thread(null, task, name, 0, false);
    thread.setContextClassLoader(Background.class.getClassLoader());
    thread.setDaemon(true);
    thread.start();
  }

  /**
   * The library's logger. Getting it starts the logging system, so ask only with something to say.
   */
  public static System.Logger log() {
    return System.getLogger("dev.ringbridge");
  }
}
