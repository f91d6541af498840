/** io_uring, direct I/O and messaging on direct {@link java.nio.ByteBuffer}s. */
@org.jspecify.annotations.NullMarked
module dev.ringbridge {
  requires java.management;
  requires static jdk.jfr;
  requires static org.jspecify;

  exports dev.ringbridge;
  exports dev.ringbridge.channel;
  exports dev.ringbridge.messaging;
}
