package dev.ringbridge.benchmarks;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.Callable;

/** One timed run. Its processor time is the whole process's, the kernel's workers included. */
record Sample(long operations, double seconds, double cpuSeconds) {
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  /** Times work that returns its count of operations. */
  static Sample of(Callable<Long> work) throws Exception {
    long cpuStart = SYSTEM.getProcessCpuTime();
    long start = System.nanoTime();
    long operations = work.call();
    return new Sample(
        operations,
        (System.nanoTime() - start) / 1e9,
        (SYSTEM.getProcessCpuTime() - cpuStart) / 1e9);
  }

  /** One operation. */
  interface Work {
    void run() throws Exception;
  }

  /** Times an operation, again and again for about so long. */
  static Sample repeating(long nanos, Work work) throws Exception {
    return of(
        () -> {
          long done = 0;
          for (long end = System.nanoTime() + nanos; System.nanoTime() < end; done++) {
            work.run();
          }
          return done;
        });
  }

  /** The same run, with each operation counted as so many. */
  Sample times(long each) {
    return new Sample(operations * each, seconds, cpuSeconds);
  }

  double rate() {
    return operations / seconds;
  }

  double cpuMicros() {
    return cpuSeconds * 1e6 / operations;
  }
}
