package dev.ringbridge.lucene;

import static java.nio.file.StandardOpenOption.CREATE_NEW;

import dev.ringbridge.RingOption;
import dev.ringbridge.channel.RingOutputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import org.apache.lucene.store.IndexOutput;
import org.apache.lucene.store.OutputStreamIndexOutput;

/** The stream under a merge's output, which writes behind it and past the page cache. */
final class MergeOutput extends FilterOutputStream {
  private static final int BUFFER_BYTES = 16 << 10;

  private MergeOutput(OutputStream out) {
    super(out);
  }

  static IndexOutput create(Path path) throws IOException {
    return new OutputStreamIndexOutput(
        "RingIndexOutput(path=\"" + path + "\")",
        path.getFileName().toString(),
        new MergeOutput(RingOutputStream.open(path, CREATE_NEW, RingOption.BACKGROUND)),
        BUFFER_BYTES);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    out.write(bytes, offset, length);
  }

  /** Lucene flushes only to empty its own buffer, and reads no file before it is closed. */
  @Override
  public void flush() {}
}
