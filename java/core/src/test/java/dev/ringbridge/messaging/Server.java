package dev.ringbridge.messaging;

import java.util.ArrayList;
import java.util.List;

/** A server that notes what it is told, and keeps each message unless it echoes. */
final class Server implements ServerSession.Handler {
  final List<Message> requests = new ArrayList<>();
  final List<Message> oneWays = new ArrayList<>();
  final List<Message> cancelled = new ArrayList<>();

  /** For each session that has closed, its failure or null. */
  final List<MessagingException> closed = new ArrayList<>();

  boolean echoes;
  int writables;

  /** The last to have sent anything. */
  ServerSession session;

  static Server echoing() {
    Server server = new Server();
    server.echoes = true;
    return server;
  }

  void echoAll() {
    requests.forEach(request -> Network.echo(request.session(), request));
    requests.clear();
  }

  @Override
  public void onRequest(ServerSession session, Message request) {
    this.session = session;
    requests.add(request);
    if (echoes) {
      echoAll();
    }
  }

  @Override
  public void onMessage(ServerSession session, Message message) {
    this.session = session;
    oneWays.add(message);
  }

  @Override
  public void onCancel(ServerSession session, Message request) {
    cancelled.add(request);
  }

  @Override
  public void onWritable(ServerSession session) {
    writables++;
  }

  @Override
  public void onClosed(ServerSession session, MessagingException failure) {
    closed.add(failure);
  }
}
