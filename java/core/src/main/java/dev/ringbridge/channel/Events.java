package dev.ringbridge.channel;

import dev.ringbridge.Errno;
import dev.ringbridge.internal.Bridge;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/** Times requests for Flight Recorder, where the JVM has that and it is recording. */
final class Events {
  private static final boolean EXISTS = ModuleLayer.boot().findModule("jdk.jfr").isPresent();

  private Events() {}

  static @Nullable SlowRequestEvent begin() {
    // Until then the event's class stays unloaded, since loading it starts much of the recorder.
    if (!EXISTS || !FlightRecorder.isInitialized()) {
      return null;
    }
    SlowRequestEvent event = new SlowRequestEvent();
    event.begin();
    return event.isEnabled() ? event : null;
  }

  /** Takes a count, or minus an error number. */
  static void end(
      @Nullable SlowRequestEvent event, NativeFile file, int work, long offset, long result) {
    if (event != null && result != Bridge.FOR_ENGINE && event.shouldCommit()) {
      event.path = file.path.toString();
      event.operation = NativeFile.nameOf(work);
      event.offset = offset;
      event.bytes = Math.max(result, 0);
      event.error = result < 0 ? Errno.of((int) result).name() : null;
      event.background = file.background;
      event.commit();
    }
  }
}
