package dev.ringbridge.channel;

import dev.ringbridge.internal.Background;
import dev.ringbridge.internal.Dispatcher;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * A channel's file on the JDK's own channel. It serves where there is no native library, and for
 * directories, pipes and character devices.
 */
final class JdkFile extends ChannelFile {
  /** Runs asynchronous reads and writes. Syncs go to the dispatcher, so they take none of these. */
  private static final Executor TRANSFERS = Background.pool("ringbridge-jdk", 64);

  private final FileChannel channel;

  JdkFile(FileChannel channel, Path path, boolean readable, boolean writable) {
    super(path, readable, writable);
    this.channel = channel;
  }

  @Override
  boolean isDirect() {
    return false;
  }

  @Override
  boolean isPlain() {
    return true;
  }

  @Override
  int transfer(boolean write, ByteBuffer buffer, long offset) throws IOException {
    return withBuffers(List.of(buffer), jdk -> move(write, buffer, offset));
  }

  private int move(boolean write, ByteBuffer buffer, long offset) throws IOException {
    if (offset == AT_POSITION) {
      return write ? channel.write(buffer) : channel.read(buffer);
    }
    return write ? channel.write(buffer, offset) : channel.read(buffer, offset);
  }

  @Override
  long transfer(boolean write, ByteBuffer[] buffers, int first, int count) throws IOException {
    return withBuffers(
        Arrays.asList(buffers).subList(first, first + count),
        jdk -> write ? jdk.write(buffers, first, count) : jdk.read(buffers, first, count));
  }

  private <T> T withBuffers(List<ByteBuffer> buffers, JdkCall<T> call) throws IOException {
    boolean confined = needsHelper() && buffers.stream().anyMatch(Confinement::applies);
    return confined ? onCaller(() -> call.call(channel)) : withJdk(call);
  }

  @Override
  int attempt(boolean write, ByteBuffer buffer, long offset, Outcome.Kind kind) {
    if (Confinement.applies(buffer)) {
      throw confined();
    }
    return LATER;
  }

  @Override
  Pending start(boolean write, ByteBuffer buffer, long offset, Outcome<Integer> outcome) {
    ByteBuffer view = buffer.duplicate();
    Task task =
        new Task(() -> move(write, view, offset), () -> buffer.position(view.position()), outcome);
    TRANSFERS.execute(task);
    return task;
  }

  @Override
  void force(boolean metaData) throws IOException {
    withJdk(jdk -> sync(metaData));
  }

  @Override
  Pending startForce(boolean metaData, Outcome<Integer> outcome) {
    Task task = new Task(() -> sync(metaData), () -> {}, outcome);
    Dispatcher.execute(task);
    return task;
  }

  private int sync(boolean metaData) throws IOException {
    channel.force(metaData);
    return 0;
  }

  @Override
  long position() throws IOException {
    return withJdk(FileChannel::position);
  }

  @Override
  void position(long position) throws IOException {
    withJdk(jdk -> jdk.position(position));
  }

  @Override
  long size() throws IOException {
    return withJdk(FileChannel::size);
  }

  @Override
  void truncate(long size) throws IOException {
    withJdk(jdk -> jdk.truncate(size));
  }

  @Override
  FileChannel jdk() {
    return channel;
  }

  @Override
  boolean needsHelper() {
    return closedByInterrupt == null;
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }

  private static final class Task implements Runnable, Pending {
    private final Call<Integer> call;
    private final Runnable advance;
    private final Outcome<Integer> outcome;
    private volatile boolean cancelled;

    Task(Call<Integer> call, Runnable advance, Outcome<Integer> outcome) {
      this.call = call;
      this.advance = advance;
      this.outcome = outcome;
    }

    @Override
    public synchronized void cancel() {
      cancelled = true;
    }

    @Override
    public void run() {
      try {
        int count = cancelled ? 0 : call.call();
        synchronized (this) {
          if (!cancelled) {
            advance.run();
          }
        }
        outcome.end(count, null);
      } catch (ClosedChannelException closedSinceTheCall) {
        outcome.end(null, new AsynchronousCloseException());
      } catch (IOException | RuntimeException | Error e) {
        outcome.end(null, e);
      }
      Dispatcher.wake();
    }
  }
}
