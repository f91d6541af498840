package dev.ringbridge.benchmarks;

import dev.ringbridge.RingFile;
import dev.ringbridge.examples.BlockServer;
import dev.ringbridge.messaging.ClientSession;
import dev.ringbridge.messaging.EventLoop;
import dev.ringbridge.messaging.Message;
import dev.ringbridge.messaging.MessagePool;
import dev.ringbridge.messaging.MessagingException;
import dev.ringbridge.messaging.ServerPortal;
import dev.ringbridge.messaging.ServerSession;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Echoes, calls and blocks through ringbridge's messaging. */
final class OurTraffic extends Traffic {
  private static final URI ANY_PORT =
      URI.create(System.getProperty("bench.uri", "tcp://127.0.0.1:0"));

  private final EventLoop server = EventLoop.start("server");
  private final EventLoop client = EventLoop.start("client");
  private final List<ClientSession> sessions = new ArrayList<>();

  private OurTraffic() throws IOException {}

  /** Each response is checked, given a new number, and sent again. */
  static OurTraffic echo(Traffic.Shape shape, Consumer<EventLoop> tune) throws IOException {
    OurTraffic traffic = new OurTraffic();
    traffic.timesRoundTrips = shape.depth() * shape.sessions() == 1;
    tune.accept(traffic.server);
    tune.accept(traffic.client);
    URI uri = traffic.serveEchoes(shape);
    MessagePool pool = pool(traffic.client, shape);
    for (int i = 0; i < shape.sessions(); i++) {
      traffic.connect(
          uri,
          traffic.new Client() {
            private long expected;

            @Override
            public void onEstablished(ClientSession session) {
              for (int number = 0; number < shape.depth(); number++) {
                Message message = pool.acquire();
                message.out().putLong(number).position(shape.size());
                session.request(message);
              }
            }

            @Override
            void next(ClientSession session, Message message) {
              ByteBuffer in = message.in();
              traffic.count(in.getLong(0), expected);
              in.putLong(0, expected++ + shape.depth());
              session.request(message.swap());
            }
          });
    }
    return traffic;
  }

  /** Each call's completion makes the next. */
  static OurTraffic calls(Traffic.Shape shape) throws IOException {
    OurTraffic traffic = new OurTraffic();
    ClientSession session = ClientSession.connect(traffic.serveEchoes(shape));
    traffic.sessions.add(session);
    for (int i = 0; i < shape.depth(); i++) {
      traffic.call(session, ByteBuffer.allocate(shape.size()), i);
    }
    return traffic;
  }

  /** The block server example, and a client that asks it for random blocks. */
  static OurTraffic blocks(Load load, RingFile file) throws IOException {
    OurTraffic traffic = new OurTraffic();
    URI uri = new BlockServer(traffic.server, load.path, file, load.size).listen(ANY_PORT).uri();
    MessagePool pool =
        MessagePool.create(traffic.client, load.size, BlockServer.REQUEST_BYTES, load.depth);
    traffic.connect(
        uri,
        traffic.new Client() {
          @Override
          public void onEstablished(ClientSession session) {
            while (pool.available() > 0) {
              ask(session, pool.acquire());
            }
          }

          @Override
          void next(ClientSession session, Message message) {
            traffic.count(message.in().getLong(0), DataFiles.wordAt(message.out().getLong(0)));
            ask(session, message);
          }

          private void ask(ClientSession session, Message message) {
            message.out().clear().putLong(load.nextOffset()).putInt(load.size);
            session.request(message);
          }
        });
    return traffic;
  }

  /** The ids of the two loops' threads. */
  @SuppressWarnings("deprecation") // Its successor needs JDK 19.
  long[] threads() {
    return Stream.of(server, client)
        .map(loop -> CompletableFuture.supplyAsync(Thread::currentThread, loop))
        .mapToLong(thread -> thread.join().getId())
        .toArray();
  }

  boolean allConnected() {
    return sessions.stream().allMatch(session -> session.peer() != null && session.isOpen());
  }

  @Override
  public void close() throws IOException {
    sessions.forEach(ClientSession::close);
    try (server;
        client) {}
  }

  private static MessagePool pool(EventLoop loop, Traffic.Shape shape) {
    return MessagePool.create(
        loop, shape.size(), shape.size(), Math.max(1, shape.depth() * shape.sessions()));
  }

  private URI serveEchoes(Traffic.Shape shape) throws IOException {
    MessagePool pool = pool(server, shape);
    ServerSession.Handler echo = (session, request) -> session.respond(request.swap());
    return ServerPortal.listen(server, ANY_PORT, offer -> offer.accept(pool, echo)).uri();
  }

  private void connect(URI uri, Client handler) {
    sessions.add(ClientSession.connect(client, uri, handler));
  }

  private void call(ClientSession session, ByteBuffer request, long number) {
    var unused =
        session
            .call(request.putLong(0, number))
            .whenComplete(
                (response, failure) -> {
                  if (failure != null) {
                    fail(failure);
                  } else {
                    countShared(response.getLong(0), number);
                    call(session, response, number + 1);
                  }
                });
  }

  private abstract class Client implements ClientSession.Handler {
    abstract void next(ClientSession session, Message message);

    @Override
    public final void onResponse(ClientSession session, Message message) {
      next(session, message);
    }

    @Override
    public final void onError(ClientSession session, Message message, MessagingException failure) {
      fail(failure);
    }

    @Override
    public final void onClosed(ClientSession session, @Nullable MessagingException failure) {
      fail(failure != null ? failure : new IOException("the session has closed"));
    }
  }
}
