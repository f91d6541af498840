package dev.ringbridge.benchmarks;

import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadPoolExecutor;

/** The threads that contenders run on. */
final class Threads {
  static final boolean HAS_VIRTUAL = Runtime.version().feature() >= 21;

  private Threads() {}

  /** Its threads have been started, so that no run pays for that. */
  static ExecutorService platform(int threads) {
    ThreadPoolExecutor executor = (ThreadPoolExecutor) Executors.newFixedThreadPool(threads);
    executor.prestartAllCoreThreads();
    return executor;
  }

  static ExecutorService virtual() throws ReflectiveOperationException {
    return (ExecutorService)
        Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
  }

  static long carriers() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getClass().getSimpleName().equals("CarrierThread"))
        .count();
  }

  static long sum(List<Future<Long>> counts) throws ExecutionException, InterruptedException {
    long sum = 0;
    for (Future<Long> count : counts) {
      sum += count.get();
    }
    return sum;
  }
}
