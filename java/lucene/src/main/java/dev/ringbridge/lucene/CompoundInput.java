package dev.ringbridge.lucene;

import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.util.HashMap;
import java.util.Map;
import org.apache.lucene.store.AlreadyClosedException;
import org.apache.lucene.store.FilterIndexInput;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexInput;
import org.apache.lucene.util.IOUtils;

/**
 * The wrapped directory's input for a compound file, but for those of its parts that are chosen.
 */
final class CompoundInput extends FilterIndexInput {
  private final RingDirectory directory;
  private final String name;

  /** Opened on first need, by whether they are for a merge. It is also the lock. */
  private final Map<Boolean, SharedFile> files = new HashMap<>();

  private boolean closed;

  CompoundInput(RingDirectory directory, String name, IndexInput wrapped) {
    super(wrapped.toString(), wrapped);
    this.directory = directory;
    this.name = name;
  }

  /** Lucene's compound format describes each slice by the name of its part. */
  @Override
  public IndexInput slice(String part, long offset, long length, IOContext context)
      throws IOException {
    if (!directory.serves(part, context, length)) {
      return in.slice(part, offset, length, context);
    }
    synchronized (files) {
      if (closed) {
        throw new AlreadyClosedException("already closed: " + this);
      }
      SharedFile file = files.get(RingDirectory.isMerge(context));
      if (file == null) {
        try {
          file = directory.open(name, context);
        } catch (NoSuchFileException deleted) {
          return in.slice(part, offset, length, context);
        }
        files.put(file.forMerge, file);
      }
      return RingIndexInput.owning(file).slice(part, offset, length);
    }
  }

  @Override
  public boolean isEfficientFor(IOContext context) {
    return in.isEfficientFor(context);
  }

  @Override
  public void prefetch(long offset, long length) throws IOException {
    in.prefetch(offset, length);
  }

  @Override
  public IndexInput clone() {
    return in.clone();
  }

  @Override
  public void close() throws IOException {
    synchronized (files) {
      closed = true;
      IOUtils.close(in, files.get(false), files.get(true));
    }
  }
}
