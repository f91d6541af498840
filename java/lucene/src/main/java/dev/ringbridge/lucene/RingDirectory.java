package dev.ringbridge.lucene;

import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.nio.file.ProviderMismatchException;
import java.util.Objects;
import java.util.function.BiPredicate;
import org.apache.lucene.store.DataAccessHint;
import org.apache.lucene.store.FSDirectory;
import org.apache.lucene.store.FilterDirectory;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexInput;
import org.apache.lucene.store.IndexOutput;
import org.apache.lucene.store.MergeInfo;
import org.apache.lucene.store.NoReuseHint;

/**
 * A directory, for any threads, that reads chosen files past the page cache and leaves the rest to
 * the one that it wraps.
 *
 * <pre>{@code
 * Directory directory = RingDirectory.wrap(new MMapDirectory(path));
 * }</pre>
 *
 * <p>On those files {@link IndexInput#prefetch} starts real reads, which later reads pick up.
 * Clones and slices own nothing, and an interrupt never closes a file.
 */
public final class RingDirectory extends FilterDirectory {
  /**
   * The files that are chosen by default: raw vectors that a quantized format keeps only for
   * rescoring. Raw vectors that a graph search walks are read too often to do without a cache.
   */
  public static final BiPredicate<String, IOContext> RESCORING_VECTORS =
      (name, context) -> name.endsWith(".vec") && context.hints().contains(NoReuseHint.INSTANCE);

  private final Path path;
  private final BiPredicate<String, IOContext> files;
  private final long directMergeBytes;
  private final PrefetchCache cache;

  /** Apart, since a merge's reads wait for the device, and would keep a search's from starting. */
  private final PrefetchCache mergeCache;

  private RingDirectory(Builder builder) {
    super(builder.wrapped);
    path = builder.wrapped.getDirectory();
    if (!path.getFileSystem().equals(FileSystems.getDefault())) {
      throw new ProviderMismatchException(
          path + " is not of the default file system, so the kernel cannot open its files");
    }
    files = builder.files;
    directMergeBytes = builder.directMergeBytes;
    cache = new PrefetchCache(builder.cacheBytes);
    mergeCache = new PrefetchCache(builder.cacheBytes);
  }

  /** Wraps a directory with the default options, and takes over closing it. */
  public static RingDirectory wrap(FSDirectory wrapped) {
    return builder(wrapped).build();
  }

  /**
   * Starts to wrap a directory. It is an {@link FSDirectory}, since its files are read as they lie
   * on disk.
   */
  public static Builder builder(FSDirectory wrapped) {
    return new Builder(Objects.requireNonNull(wrapped, "wrapped"));
  }

  @Override
  public IndexInput openInput(String name, IOContext context) throws IOException {
    // It also refuses a closed directory, and a file that is about to be deleted.
    if (serves(name, context, in.fileLength(name))) {
      return RingIndexInput.owning(open(name, context));
    }
    IndexInput input = in.openInput(name, context);
    return name.endsWith(".cfs") ? new CompoundInput(this, name, input) : input;
  }

  @Override
  public IndexOutput createOutput(String name, IOContext context) throws IOException {
    ensureOpen();
    MergeInfo merge = context.mergeInfo();
    // Only the wrapped directory can bring a name back that it has yet to delete.
    if (merge == null
        || merge.estimatedMergeBytes() < directMergeBytes
        || getPendingDeletions().contains(name)) {
      return in.createOutput(name, context);
    }
    return MergeOutput.create(path.resolve(name));
  }

  /** Whether a file, or a part of a compound file, is read through the ring. */
  boolean serves(String name, IOContext context, long length) {
    // Searches go on to use the other files that a merge opens, and a graph is built by reading
    // the same vectors again and again.
    boolean streamed = isMerge(context) && context.hints().contains(DataAccessHint.SEQUENTIAL);
    return files.test(name, context) || (streamed && length >= directMergeBytes);
  }

  SharedFile open(String name, IOContext context) throws IOException {
    return new SharedFile(
        path.resolve(name), isMerge(context), isMerge(context) ? mergeCache : cache);
  }

  static boolean isMerge(IOContext context) {
    return context.context() == IOContext.Context.MERGE;
  }

  /**
   * Closes the wrapped directory and returns the cache's memory. Open inputs go on working, without
   * prefetching.
   */
  @Override
  public void close() throws IOException {
    try (cache;
        mergeCache) {
      super.close();
    }
  }

  /** The options of a {@link RingDirectory}. */
  public static final class Builder {
    private final FSDirectory wrapped;
    private BiPredicate<String, IOContext> files = RESCORING_VECTORS;
    private int cacheBytes = 32 << 20;
    private long directMergeBytes = Long.MAX_VALUE;

    private Builder(FSDirectory wrapped) {
      this.wrapped = wrapped;
    }

    /**
     * Chooses the files to read through the ring, by name and context. It is also asked about the
     * parts of compound files.
     */
    public Builder files(BiPredicate<String, IOContext> files) {
      this.files = Objects.requireNonNull(files, "files");
      return this;
    }

    /**
     * Sets the memory for prefetched bytes, from 64 KiB to 1 GiB. The default is 32 MiB. It is
     * taken from ringbridge's budget at the first prefetch. Merges that read through the ring take
     * as much again.
     */
    public Builder cacheBytes(int bytes) {
      if (bytes < 64 << 10 || bytes > 1 << 30) {
        throw new IllegalArgumentException(
            "cacheBytes " + bytes + " is not between 64 KiB and 1 GiB");
      }
      cacheBytes = bytes;
      return this;
    }

    /**
     * Has merges of at least {@code minBytes} write past the page cache, and read past it the files
     * of at least that size which Lucene opens just for them. Both yield to searches at the device.
     * By default none does.
     */
    public Builder directMerges(long minBytes) {
      if (minBytes < 0) {
        throw new IllegalArgumentException("minBytes " + minBytes + " is negative");
      }
      directMergeBytes = minBytes;
      return this;
    }

    /** Returns the directory, which takes over closing the wrapped one. */
    public RingDirectory build() {
      return new RingDirectory(this);
    }
  }
}
