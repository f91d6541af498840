package dev.ringbridge.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.util.ArrayList;
import java.util.List;

/** A client that notes what it is told, and releases each message. */
final class Client implements ClientSession.Handler {
  final ClientSession session;
  final List<String> events = new ArrayList<>();
  final List<byte[]> responses = new ArrayList<>();
  final List<MessagingException> errors = new ArrayList<>();

  /** These it keeps. */
  final List<Message> oneWays = new ArrayList<>();

  boolean closed;
  MessagingException closedBy;

  Client(EventLoop loop, URI uri, SessionOptions options, MessagePool inbox) {
    session = ClientSession.connect(loop, uri, options, inbox, this);
  }

  List<String> texts() {
    return responses.stream().map(bytes -> new String(bytes, UTF_8)).toList();
  }

  @Override
  public void onEstablished(ClientSession session) {
    events.add("established");
  }

  @Override
  public void onResponse(ClientSession session, Message message) {
    events.add("response");
    responses.add(Network.bytes(message));
    message.release();
  }

  @Override
  public void onError(ClientSession session, Message message, MessagingException failure) {
    events.add("error");
    errors.add(failure);
    message.release();
  }

  @Override
  public void onMessage(ClientSession session, Message message) {
    oneWays.add(message);
  }

  @Override
  public void onWritable(ClientSession session) {
    events.add("writable");
  }

  @Override
  public void onClosed(ClientSession session, MessagingException failure) {
    events.add("closed");
    closed = true;
    closedBy = failure;
  }
}
