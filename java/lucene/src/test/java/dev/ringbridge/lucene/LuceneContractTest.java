package dev.ringbridge.lucene;

import com.carrotsearch.randomizedtesting.ThreadFilter;
import com.carrotsearch.randomizedtesting.annotations.ThreadLeakFilters;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.FilterDirectory;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexOutput;
import org.apache.lucene.store.MergeInfo;
import org.apache.lucene.store.NIOFSDirectory;
import org.apache.lucene.tests.mockfile.FilterPath;
import org.apache.lucene.tests.store.BaseDirectoryTestCase;

/** Lucene's own tests of a directory, with every file read and written by our code. */
@ThreadLeakFilters(filters = LuceneContractTest.LibraryThreads.class)
public class LuceneContractTest extends BaseDirectoryTestCase {
  /** They last as long as the JVM. */
  public static final class LibraryThreads implements ThreadFilter {
    @Override
    public boolean reject(Thread thread) {
      return thread.getName().startsWith("ringbridge-") || thread.getName().startsWith("Cleaner-");
    }
  }

  @Override
  protected Directory getDirectory(Path path) throws IOException {
    Directory ring =
        RingDirectory.builder(new NIOFSDirectory(FilterPath.unwrap(path)))
            .files((name, context) -> true)
            .directMerges(0)
            .cacheBytes(random().nextBoolean() ? 64 << 10 : 4 << 20)
            .build();
    return new FilterDirectory(ring) {
      @Override
      public IndexOutput createOutput(String name, IOContext context) throws IOException {
        return in.createOutput(name, IOContext.merge(new MergeInfo(1, 1, false, 1)));
      }
    };
  }
}
