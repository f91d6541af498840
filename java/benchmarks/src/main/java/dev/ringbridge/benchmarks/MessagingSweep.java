package dev.ringbridge.benchmarks;

import static dev.ringbridge.benchmarks.Sweep.check;

import dev.ringbridge.messaging.ClientSession;
import dev.ringbridge.messaging.EventLoop;
import dev.ringbridge.messaging.Message;
import dev.ringbridge.messaging.MessagePool;
import dev.ringbridge.messaging.MessagingException;
import dev.ringbridge.messaging.ServerPortal;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.StandardSocketOptions;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;

/**
 * Echoes over loopback, beside the JDK's blocking sockets, which have no frames and no handshake.
 */
final class MessagingSweep {
  private final Sweep sweep;

  MessagingSweep(Sweep sweep) {
    this.sweep = sweep;
  }

  void run() throws Exception {
    for (int size : Sweep.SIZES) {
      sweep.row(
          "messaging: a request of %,d bytes".formatted(size),
          () -> requesting(1, size),
          () -> echoing(size));
      sweep.row(
          "messaging: a call of %,d bytes".formatted(size),
          () -> {
            ClientSession session = sweep.keep(ClientSession.connect(serve(size, 2)));
            ByteBuffer bytes = ByteBuffer.allocateDirect(size);
            return () -> check(session.call(bytes.clear()).get().remaining(), size);
          },
          () -> echoing(size));
    }
    ByteBuffer bytes = ByteBuffer.allocateDirect(37);
    sweep.row(
        "messaging: connect, call and close",
        () -> {
          URI uri = serve(37, 64);
          return () -> {
            try (ClientSession session = ClientSession.connect(uri)) {
              check(session.call(bytes.clear()).get().remaining(), 37);
            }
          };
        },
        () -> {
          SocketAddress address = serveSockets(37);
          return () -> {
            try (SocketChannel socket = SocketChannel.open(address)) {
              echo(socket, bytes);
            }
          };
        });
    sweep.growth("messaging: a request on each session", 250, count -> requesting(count, 37));
  }

  private URI serve(int size, int messages) throws IOException {
    EventLoop loop = sweep.keep(EventLoop.start("server"));
    MessagePool pool = MessagePool.create(loop, size, size, messages);
    return ServerPortal.listen(
            loop,
            URI.create("tcp://127.0.0.1:0"),
            offer -> offer.accept(pool, (session, request) -> session.respond(request.swap())))
        .uri();
  }

  /** One request on each of so many sessions, whose loop this thread runs. */
  private Sample.Work requesting(int count, int size) throws IOException {
    URI uri = serve(size, count + 1);
    EventLoop loop = sweep.keep(EventLoop.open());
    MessagePool pool = MessagePool.create(loop, size, size, count);
    long[] bytes = {0};
    ClientSession.Handler handler =
        new ClientSession.Handler() {
          @Override
          public void onResponse(ClientSession session, Message message) {
            bytes[0] += message.in().remaining();
            message.release();
            if (pool.available() == count) {
              loop.stop();
            }
          }

          @Override
          public void onError(ClientSession session, Message message, MessagingException failure) {
            loop.stop();
          }
        };
    List<ClientSession> sessions =
        Stream.generate(() -> ClientSession.connect(loop, uri, handler)).limit(count).toList();
    return () -> {
      bytes[0] = 0;
      for (ClientSession session : sessions) {
        Message message = pool.acquire();
        message.out().position(size);
        session.request(message);
      }
      loop.run();
      check(bytes[0], (long) count * size);
    };
  }

  private Sample.Work echoing(int size) throws IOException {
    SocketChannel socket = sweep.keep(SocketChannel.open(serveSockets(size)));
    socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    ByteBuffer bytes = ByteBuffer.allocateDirect(size);
    return () -> echo(socket, bytes);
  }

  private static void echo(SocketChannel socket, ByteBuffer bytes) throws IOException {
    socket.write(bytes.clear());
    fill(socket, bytes);
    check(bytes.position(), bytes.capacity());
  }

  private static boolean fill(SocketChannel socket, ByteBuffer bytes) throws IOException {
    bytes.clear();
    while (bytes.hasRemaining() && socket.read(bytes) >= 0) {}
    return !bytes.hasRemaining();
  }

  /** It takes one connection after another, until the row closes it. */
  private SocketAddress serveSockets(int size) throws IOException {
    ServerSocketChannel server = sweep.keep(ServerSocketChannel.open());
    server.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
    ByteBuffer bytes = ByteBuffer.allocateDirect(size);
    new Thread(
            new FutureTask<>(
                () -> {
                  while (true) {
                    try (SocketChannel socket = server.accept()) {
                      socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
                      while (fill(socket, bytes)) {
                        socket.write(bytes.flip());
                      }
                    }
                  }
                }))
        .start();
    return server.getLocalAddress();
  }
}
