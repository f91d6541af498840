package dev.ringbridge;

import dev.ringbridge.internal.Bridge;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * A file for {@link Ring#prepOpen} to open, and the place where it arrives. It serves one request.
 *
 * <pre>{@code
 * PendingFile next = PendingFile.of(path, CREATE_NEW, WRITE);
 * ring.prepOpen(next, userData);
 * // ... once that completion has been reaped:
 * RingFile file = next.get();
 * }</pre>
 */
public final class PendingFile {
  private final OpenRequest request;
  private final AtomicBoolean taken = new AtomicBoolean();
  private volatile @Nullable RingFile file;
  private volatile @Nullable IOException failure;

  private PendingFile(OpenRequest request) {
    this.request = request;
  }

  /** Checks the arguments as {@link RingFile#open} does, and opens nothing yet. */
  public static PendingFile of(Path path, OpenOption... options) {
    return new PendingFile(new OpenRequest(path, options));
  }

  /**
   * Returns the file, which the caller closes.
   *
   * @throws IOException what {@link RingFile#open} would have thrown, or why the request never ran
   * @throws IllegalStateException if no completion for it has been reaped
   */
  public RingFile get() throws IOException {
    RingFile opened = file;
    IOException failed = failure;
    if (opened != null) {
      return opened;
    }
    if (failed != null) {
      throw failed;
    }
    throw new IllegalStateException(
        request.name + " is not open yet; reap the completion of its prepOpen first");
  }

  void claim() {
    if (taken.getAndSet(true)) {
      throw new IllegalStateException(
          "a PendingFile serves one request; make another for " + request.name);
    }
  }

  long prepare(long ring) {
    return Bridge.prepOpen(ring, request.bytes, request.name, request.flags);
  }

  void unclaim() {
    taken.set(false);
  }

  /** Takes the outcome of the ring's oldest completion, which is this request's. */
  void complete(long ring, int result) {
    try {
      long handle = Bridge.takeOpened(ring);
      if (handle == 0) {
        fail("it was never opened: " + Bridge.errnoDescription(-result));
      } else {
        file = new RingFile(handle, request.path);
      }
    } catch (IOException e) {
      failure = e;
    }
  }

  void fail(String reason) {
    failure = new FileSystemException(request.name, null, reason);
  }
}
