package dev.ringbridge.channel;

import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Threshold;
import org.jspecify.annotations.Nullable;

/** The JFR event {@code dev.ringbridge.SlowRequest}. Only {@link Events} loads this class. */
@Name("dev.ringbridge.SlowRequest")
@Label("Slow File Request")
@Description(
    "A channel's read, write or force, from the call to its end, with any wait for its turn")
@Category("ringbridge")
@Threshold("20 ms")
final class SlowRequestEvent extends Event {
  @Label("Path")
  @Nullable String path;

  @Label("Operation")
  @Nullable String operation;

  @Label("Offset")
  long offset;

  @Label("Bytes Moved")
  @DataAmount
  long bytes;

  @Label("Error")
  @Nullable String error;

  @Label("Background")
  boolean background;
}
