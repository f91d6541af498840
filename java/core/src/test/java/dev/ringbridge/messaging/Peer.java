package dev.ringbridge.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ringbridge.support.Command;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.time.Duration;

/** A server in a JVM of its own. It echoes requests, except empty ones, which it never answers. */
final class Peer implements Closeable {
  final Process process;
  final URI uri;
  private final BufferedReader output;

  Peer(int keepAliveMillis) throws IOException {
    process = Command.java().andMain(Peer.class, Network.ANY_PORT, keepAliveMillis).start();
    output = new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8));
    uri = URI.create(lineAfter("listening on "));
  }

  public static void main(String[] args) throws IOException {
    EventLoop loop = EventLoop.start("server");
    MessagePool pool = MessagePool.create(loop, 1 << 20, 1, 64);
    ServerSession.Handler handler =
        (session, request) -> {
          if (request.in().hasRemaining()) {
            Network.echo(session, request);
          }
        };
    SessionOptions options =
        SessionOptions.DEFAULTS
            .withKeepAlive(Duration.ofMillis(Long.parseLong(args[1])))
            .withHandshakeTimeout(Duration.ofMinutes(1));
    System.out.println(
        "listening on "
            + ServerPortal.listen(
                    loop, URI.create(args[0]), options, offer -> offer.accept(pool, handler))
                .uri());
    System.in.read();
    System.exit(0);
  }

  void signal(String name) throws Exception {
    Command.of("sh", "-c", "kill -" + name + " " + process.pid()).run();
  }

  @Override
  public void close() {
    process.destroyForcibly();
  }

  private String lineAfter(String start) throws IOException {
    StringBuilder others = new StringBuilder();
    for (String line = output.readLine(); line != null; line = output.readLine()) {
      if (line.startsWith(start)) {
        return line.substring(start.length());
      }
      others.append(line).append('\n');
    }
    throw new AssertionError("the server has ended: " + others);
  }
}
