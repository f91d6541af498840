package dev.ringbridge.internal;

import java.lang.ref.Cleaner;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The library's Java threads, none of which keeps the JVM from exiting. */
public final class Background {
  /** Frees what users drop. Its actions must not wait for requests. */
  public static final Cleaner CLEANER = Cleaner.create();

  private static final int IDLE_SECONDS = 5;

  private Background() {}

  /** Starts a daemon thread that keeps nothing of its starter's alive. */
  public static void start(String name, Runnable task) {
    daemon(name, task).start();
  }

  /** Such a thread, yet to be started. */
  public static Thread daemon(String name, Runnable task) {
    Thread thread = new Thread(null, task, name, 0, false);
    thread.setContextClassLoader(Background.class.getClassLoader());
    thread.setDaemon(true);
    return thread;
  }

  /** Up to so many such threads, each of which ends after it has been idle for a while. */
  public static Executor pool(String name, int maxThreads) {
    ThreadPoolExecutor pool =
        new ThreadPoolExecutor(
            maxThreads,
            maxThreads,
            IDLE_SECONDS,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            task -> daemon(name, task));
    pool.allowCoreThreadTimeOut(true);
    return pool;
  }
}
