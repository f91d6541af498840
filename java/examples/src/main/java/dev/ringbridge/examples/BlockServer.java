package dev.ringbridge.examples;

import dev.ringbridge.Errno;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import dev.ringbridge.RingOption;
import dev.ringbridge.channel.RingInputStream;
import dev.ringbridge.messaging.EventLoop;
import dev.ringbridge.messaging.Message;
import dev.ringbridge.messaging.MessagePool;
import dev.ringbridge.messaging.ServerPortal;
import dev.ringbridge.messaging.ServerSession;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Serves ranges of one file. A block is read from the disk into its request's own message and sent
 * from there, on one thread. Its arguments are the file and the URI to listen on.
 *
 * <p>A request for a range has its offset, a multiple of 4,096, as a long and its length as an int.
 * An empty request asks for the file's size, as a long, and its SHA-256.
 */
public final class BlockServer implements ServerSession.Handler {
  /** The size of a request for a range. */
  public static final int REQUEST_BYTES = Long.BYTES + Integer.BYTES;

  static final int MAX_RANGE_BYTES = 256 << 10;
  private static final int BLOCK = 4096;

  private final EventLoop loop;
  private final Path path;
  private final RingFile file;
  private final MessagePool pool;
  private final Ring ring;
  private @Nullable CompletableFuture<ByteBuffer> summary;

  /** Serves the file on a loop, whose ring it takes over, in ranges of up to {@code maxBytes}. */
  public BlockServer(EventLoop loop, Path path, RingFile file, int maxBytes) {
    this.loop = loop;
    this.path = path;
    this.file = file;
    pool = MessagePool.create(loop, REQUEST_BYTES, roundUp(Math.max(maxBytes, 1)), 256);
    ring = loop.ring(this::onRead);
  }

  public static void main(String[] args) throws IOException {
    if (args.length != 2) {
      System.err.println("usage: BlockServer FILE tcp://HOST:PORT");
      System.exit(2);
    }
    Path path = Path.of(args[0]);
    try (RingFile file = RingFile.open(path, StandardOpenOption.READ, RingOption.PREFER_DIRECT);
        EventLoop loop = EventLoop.open()) {
      ServerPortal portal =
          new BlockServer(loop, path, file, MAX_RANGE_BYTES).listen(URI.create(args[1]));
      System.out.println("listening on " + portal.uri());
      loop.run();
    }
  }

  /** Takes every session that is offered at a URI. */
  public ServerPortal listen(URI uri) throws IOException {
    return ServerPortal.listen(loop, uri, offer -> offer.accept(pool, this));
  }

  @Override
  public void onRequest(ServerSession session, Message request) {
    ByteBuffer in = request.in();
    if (!in.hasRemaining()) {
      summarize(session, request);
      return;
    }
    ByteBuffer out = request.out();
    long offset = in.remaining() == REQUEST_BYTES ? in.getLong(0) : -1;
    if (offset < 0
        || offset % BLOCK != 0
        || lengthOf(request) < 1
        || lengthOf(request) > out.capacity()) {
      session.fail(
          request,
          "a range starts at a multiple of 4096, and has 1 to " + out.capacity() + " bytes");
      return;
    }
    ring.prepRead(file, out, 0, roundUp(lengthOf(request)), offset, request.index());
  }

  private void onRead(long index, int result) {
    Message request = pool.get((int) index);
    if (result < 0) {
      request.session().fail(request, "cannot read the file: " + Errno.of(result));
    } else {
      request.out().position(Math.min(result, lengthOf(request)));
      request.session().respond(request);
    }
  }

  /** Hashing takes too long for the loop's thread, so another does it and hands the answer back. */
  private void summarize(ServerSession session, Message request) {
    if (summary == null || summary.isCompletedExceptionally()) {
      summary = CompletableFuture.supplyAsync(() -> summaryOf(path));
    }
    var unused =
        summary.whenCompleteAsync(
            (bytes, failure) -> {
              if (bytes == null) {
                session.fail(request, "cannot read the file");
              } else {
                request.out().put(bytes.duplicate());
                session.respond(request);
              }
            },
            loop);
  }

  /** A file's size and SHA-256. */
  static ByteBuffer summaryOf(Path path) {
    try (DigestInputStream in =
        new DigestInputStream(RingInputStream.open(path), MessageDigest.getInstance("SHA-256"))) {
      long size = in.transferTo(OutputStream.nullOutputStream());
      return ByteBuffer.allocate(40).putLong(size).put(in.getMessageDigest().digest()).flip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (NoSuchAlgorithmException e) {
      throw new AssertionError(e);
    }
  }

  private static int lengthOf(Message request) {
    return request.in().getInt(Long.BYTES);
  }

  private static int roundUp(int bytes) {
    return (bytes + BLOCK - 1) / BLOCK * BLOCK;
  }
}
