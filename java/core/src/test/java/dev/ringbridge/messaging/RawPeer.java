package dev.ringbridge.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.ringbridge.support.Data;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Arrays;
import java.util.stream.Stream;

/** A peer that speaks the wire format from its description, and may break any rule. */
final class RawPeer implements Closeable {
  static final byte[] PREAMBLE = "RBRIDGE\1".getBytes(UTF_8);
  static final int HELLO = 1;
  static final int WELCOME = 2;
  static final int REFUSAL = 3;
  static final int REQUEST = 4;
  static final int RESPONSE = 5;
  static final int ERROR = 6;
  static final int ONE_WAY = 7;
  static final int CANCEL = 8;
  static final int CREDIT = 9;
  static final int PING = 10;
  static final int GOODBYE = 11;

  final SocketChannel socket;
  private final Network net;

  RawPeer(Network net, SocketChannel socket) throws IOException {
    this.net = net;
    this.socket = socket;
    socket.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
  }

  static RawPeer connect(Network net, URI uri) throws IOException {
    return new RawPeer(
        net, SocketChannel.open(new InetSocketAddress(uri.getHost(), uri.getPort())));
  }

  static byte[] header(int kind, int number, long length) {
    return ByteBuffer.allocate(8)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putInt((int) length)
        .putInt(kind << 24 | number)
        .array();
  }

  static byte[] frame(int kind, int number, byte[] body) {
    return join(header(kind, number, body.length), body);
  }

  static byte[] frame(int kind, int number, String body) {
    return frame(kind, number, body.getBytes(UTF_8));
  }

  static byte[] terms(int credits, int maxMessage, int keepAliveMillis) {
    return ByteBuffer.allocate(12)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putInt(credits)
        .putInt(maxMessage)
        .putInt(keepAliveMillis)
        .array();
  }

  static byte[] hello(String uri) {
    return join(PREAMBLE, frame(HELLO, 0, join(terms(0, 0, 0), uri.getBytes(UTF_8))));
  }

  static byte[] join(byte[]... parts) {
    ByteArrayOutputStream joined = new ByteArrayOutputStream();
    Stream.of(parts).forEach(joined::writeBytes);
    return joined.toByteArray();
  }

  RawPeer greet() throws IOException {
    write(hello("tcp://raw:1/"));
    assertArrayEquals(join(PREAMBLE, header(WELCOME, 0, 12)), Arrays.copyOf(read(28), 16));
    return this;
  }

  void write(byte[] bytes) throws IOException {
    for (ByteBuffer rest = ByteBuffer.wrap(bytes); rest.hasRemaining(); ) {
      socket.write(rest);
      net.loop.run(Duration.ZERO);
    }
  }

  /** Reads so many bytes, or fewer at the end of the stream. */
  byte[] read(int count) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(count);
    while (socket.read(bytes) >= 0 && bytes.hasRemaining()) {
      net.loop.run(Duration.ZERO);
      assertFalse(Thread.currentThread().isInterrupted(), "the test's time is up");
    }
    return Data.filled(bytes);
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
