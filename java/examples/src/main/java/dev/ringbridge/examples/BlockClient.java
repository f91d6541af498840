package dev.ringbridge.examples;

import dev.ringbridge.Errno;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.messaging.ClientSession;
import dev.ringbridge.messaging.EventLoop;
import dev.ringbridge.messaging.Message;
import dev.ringbridge.messaging.MessagePool;
import dev.ringbridge.messaging.MessagingException;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HexFormat;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Copies a {@link BlockServer}'s file, and checks the copy against the server's hash. Each block is
 * written from the message that it arrived in. Its arguments are the server's URI and a new file.
 */
public final class BlockClient implements ClientSession.Handler {
  private static final int RANGE_BYTES = BlockServer.MAX_RANGE_BYTES;
  private static final int IN_FLIGHT = 32;

  private final EventLoop loop;
  private final RingFile copy;
  private final MessagePool pool;
  private final Ring ring;
  private final ClientSession session;
  private @Nullable ByteBuffer summary;
  private long size;
  private long requested;
  private long written;
  private @Nullable IOException failure;

  private BlockClient(EventLoop loop, URI uri, RingFile copy) {
    this.loop = loop;
    this.copy = copy;
    pool = MessagePool.create(loop, RANGE_BYTES, BlockServer.REQUEST_BYTES, IN_FLIGHT);
    ring = loop.ring(this::onWritten);
    session = ClientSession.connect(loop, uri, this);
  }

  public static void main(String[] args) throws IOException {
    if (args.length != 2) {
      System.err.println("usage: BlockClient tcp://HOST:PORT NEW-FILE");
      System.exit(2);
    }
    Path path = Path.of(args[1]);
    ByteBuffer expected;
    try (RingFile copy =
            RingFile.open(path, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
        EventLoop loop = EventLoop.open()) {
      expected = new BlockClient(loop, URI.create(args[0]), copy).copy();
    } catch (MessagingException e) {
      Files.delete(path);
      throw e;
    }
    if (!BlockServer.summaryOf(path).equals(expected)) {
      throw new IOException(path + " differs from the server's file, which may have changed");
    }
    byte[] hash = new byte[32];
    expected.get(Long.BYTES, hash);
    System.out.printf(
        "copied %d bytes, SHA-256 %s%n", expected.getLong(0), HexFormat.of().formatHex(hash));
  }

  /** Returns the server's summary of the file. */
  private ByteBuffer copy() throws IOException {
    session.request(pool.acquire());
    loop.run();
    if (failure != null) {
      throw failure;
    }
    return Objects.requireNonNull(summary);
  }

  @Override
  public void onResponse(ClientSession session, Message message) {
    if (summary == null) {
      summary = ByteBuffer.allocate(40).put(message.in()).flip();
      size = summary.getLong(0);
      message.release();
      requestMore();
    } else if (message.in().remaining() != message.out().getInt(Long.BYTES)) {
      stop(new IOException("the server's file has shrunk"));
    } else {
      writeRest(message);
    }
  }

  @Override
  public void onError(ClientSession session, Message message, MessagingException failure) {
    stop(failure);
  }

  @Override
  public void onClosed(ClientSession session, @Nullable MessagingException failure) {
    if (requested < size) {
      stop(failure != null ? failure : new IOException("the server closed the session"));
    }
  }

  private void writeRest(Message message) {
    ring.prepWrite(
        copy, message.in(), message.out().getLong(0) + message.in().position(), message.index());
  }

  private void onWritten(long index, int result) {
    Message message = pool.get((int) index);
    if (result < 0) {
      stop(new IOException("cannot write the copy: " + Errno.of(result)));
      return;
    }
    written += result;
    if (message.in().hasRemaining()) {
      writeRest(message);
    } else {
      message.release();
      requestMore();
    }
  }

  private void requestMore() {
    for (; requested < size && session.isOpen() && pool.available() > 0; requested += RANGE_BYTES) {
      Message message = pool.acquire();
      message.out().putLong(requested).putInt((int) Math.min(RANGE_BYTES, size - requested));
      session.request(message);
    }
    if (written == size) {
      loop.stop();
    }
  }

  private void stop(IOException cause) {
    failure = failure == null ? cause : failure;
    session.abort();
    loop.stop();
  }
}
