package dev.ringbridge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ringbridge.messaging.ClientSession;
import dev.ringbridge.messaging.EventLoop;
import dev.ringbridge.messaging.Message;
import dev.ringbridge.messaging.MessagePool;
import dev.ringbridge.messaging.MessagingException;
import java.io.IOException;
import java.net.URI;
import org.jspecify.annotations.Nullable;

/** Has a {@link HelloServer} greet it. Its arguments are the server's URI and a name. */
public final class HelloClient implements ClientSession.Handler {
  private final EventLoop loop;
  private boolean greeted;

  private HelloClient(EventLoop loop) {
    this.loop = loop;
  }

  public static void main(String[] args) throws IOException {
    URI uri = URI.create(args.length > 0 ? args[0] : "tcp://127.0.0.1:7000");
    byte[] name = (args.length > 1 ? args[1] : "world").getBytes(UTF_8);
    HelloClient client;
    try (EventLoop loop = EventLoop.open()) {
      client = new HelloClient(loop);
      ClientSession session = ClientSession.connect(loop, uri, client);
      Message message = MessagePool.create(loop, 2048, name.length, 1).acquire();
      message.out().put(name);
      session.request(message);
      // Closing lets the request finish first.
      session.close();
      loop.run();
    }
    System.exit(client.greeted ? 0 : 1);
  }

  @Override
  public void onResponse(ClientSession session, Message message) {
    System.out.println(UTF_8.decode(message.in()));
    greeted = true;
    message.release();
  }

  @Override
  public void onError(ClientSession session, Message message, MessagingException failure) {
    System.err.println(failure.getMessage());
    message.release();
  }

  @Override
  public void onClosed(ClientSession session, @Nullable MessagingException failure) {
    loop.stop();
  }
}
