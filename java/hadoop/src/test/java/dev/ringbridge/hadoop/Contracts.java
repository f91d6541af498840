package dev.ringbridge.hadoop;

import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import dev.ringbridge.support.PageCache;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.contract.AbstractFSContract;
import org.apache.hadoop.fs.contract.localfs.LocalFSContract;
import org.apache.hadoop.fs.contract.rawlocal.RawlocalFSContract;

/** Hadoop's contracts for its local file systems, held against ours. */
final class Contracts {
  private Contracts() {}

  /** A file system that is chosen by configuration alone. */
  static LocalFileSystem configured(Configuration conf) throws IOException {
    conf.set("fs.file.impl", "dev.ringbridge.hadoop.RingLocalFileSystem");
    conf.setBoolean("fs.file.impl.disable.cache", true);
    return assertInstanceOf(RingLocalFileSystem.class, FileSystem.getLocal(conf));
  }

  static AbstractFSContract warm(Configuration conf) {
    return new LocalFSContract(conf) {
      @Override
      protected FileSystem getLocalFS() throws IOException {
        return configured(getConf());
      }
    };
  }

  static AbstractFSContract cold(Configuration conf) {
    return new LocalFSContract(conf) {
      @Override
      protected FileSystem getLocalFS() throws IOException {
        LocalFileSystem local = new LocalFileSystem(evicting(getConf()));
        local.setConf(getConf());
        return local;
      }
    };
  }

  static AbstractFSContract coldAndRaw(Configuration conf) {
    return new RawlocalFSContract(conf) {
      @Override
      protected FileSystem getLocalFS() throws IOException {
        return evicting(getConf());
      }
    };
  }

  /** Opens each file cold and under a new name, so that its ranges are first misses. */
  private static FileSystem evicting(Configuration conf) throws IOException {
    FileSystem ours = configured(conf).getRaw();
    FileSystem evicting =
        new RawLocalFileSystem() {
          @Override
          public FSDataInputStream open(Path path, int bufferSize) throws IOException {
            File file = pathToFile(path);
            if (!file.isFile()) {
              return ours.open(path, bufferSize);
            }
            PageCache.evict(file.toPath());
            File link =
                new File(System.getProperty("java.io.tmpdir"), UUID.randomUUID().toString());
            Files.createLink(link.toPath(), file.toPath());
            link.deleteOnExit();
            return ours.open(new Path(link.toURI()), bufferSize);
          }
        };
    evicting.initialize(ours.getUri(), conf);
    return evicting;
  }
}
