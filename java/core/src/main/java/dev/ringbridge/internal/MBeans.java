package dev.ringbridge.internal;

import java.lang.System.Logger.Level;
import java.lang.management.ManagementFactory;
import java.util.concurrent.locks.LockSupport;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;

/** Shows the library's figures through JMX. */
public final class MBeans {
  /** Starting the MBean server takes over 100 ms, which the first read should not compete with. */
  private static final long DELAY_NANOS = 100_000_000;

  private MBeans() {}

  /** Registers a bean soon, as {@code dev.ringbridge:type=TYPE}, unless JMX is turned off. */
  public static void show(String type, Object bean) {
    if (Settings.jmx()) {
      Background.start("ringbridge-jmx", () -> register("dev.ringbridge:type=" + type, bean));
    }
  }

  private static void register(String name, Object bean) {
    LockSupport.parkNanos(DELAY_NANOS);
    try {
      MBeanServer server = ManagementFactory.getPlatformMBeanServer();
      // Another class loader may have its own copy of the library.
      boolean taken = server.isRegistered(new ObjectName(name));
      server.registerMBean(
          bean, new ObjectName(taken ? name + ",copy=" + System.identityHashCode(bean) : name));
    } catch (JMException e) {
      Log.get().log(Level.WARNING, "cannot show " + name + " through JMX", e);
    }
  }
}
