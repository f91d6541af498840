package dev.ringbridge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ringbridge.messaging.EventLoop;
import dev.ringbridge.messaging.Message;
import dev.ringbridge.messaging.MessagePool;
import dev.ringbridge.messaging.ServerPortal;
import dev.ringbridge.messaging.ServerSession;
import java.io.IOException;
import java.net.URI;

/** Greets each client by name, until it is killed. Its argument is the URI to listen on. */
public final class HelloServer {
  private HelloServer() {}

  public static void main(String[] args) throws IOException {
    URI uri = URI.create(args.length > 0 ? args[0] : "tcp://127.0.0.1:7000");
    try (EventLoop loop = EventLoop.open()) {
      MessagePool pool = MessagePool.create(loop, 1024, 2048, 256);
      ServerPortal portal =
          ServerPortal.listen(loop, uri, offer -> offer.accept(pool, HelloServer::greet));
      System.out.println("listening on " + portal.uri());
      loop.run();
    }
  }

  private static void greet(ServerSession session, Message request) {
    request.out().put("Hello, ".getBytes(UTF_8)).put(request.in());
    session.respond(request);
  }
}
