package dev.ringbridge.benchmarks;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.group.ChannelGroup;
import io.netty.channel.group.DefaultChannelGroup;
import io.netty.channel.uring.IoUring;
import io.netty.channel.uring.IoUringBufferRingConfig;
import io.netty.channel.uring.IoUringChannelOption;
import io.netty.channel.uring.IoUringFixedBufferRingAllocator;
import io.netty.channel.uring.IoUringIoHandler;
import io.netty.channel.uring.IoUringIoHandlerConfig;
import io.netty.channel.uring.IoUringServerSocketChannel;
import io.netty.channel.uring.IoUringSocketChannel;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.handler.codec.LengthFieldBasedFrameDecoder;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.GlobalEventExecutor;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Echoes and blocks through Netty: pooled direct buffers, frames with a length and an id, no copy
 * of a frame that is sent back, and one flush for each batch.
 */
final class NettyTraffic extends Traffic {
  private static final int HEADER = 2 * Integer.BYTES;
  private static final short BUFFER_GROUP = 1;

  enum Transport {
    EPOLL("epoll"),
    IO_URING("io_uring"),
    BUFFER_RING("io_uring, buffer ring");

    final String title;

    Transport(String title) {
      this.title = title;
    }

    static List<Transport> available() {
      return IoUring.isAvailable() ? List.of(values()) : List.of(EPOLL);
    }
  }

  /** How it reads. With a composite cumulator, a frame that spans reads is not copied. */
  enum Reads {
    STOCK("", false, 64 << 10),
    COMPOSITE(", composite", true, 64 << 10),
    LARGE(", large reads", true, 512 << 10);

    final String title;
    private final boolean composite;
    private final int maxBytes;

    Reads(String title, boolean composite, int maxBytes) {
      this.title = title;
      this.composite = composite;
      this.maxBytes = maxBytes;
    }
  }

  /** Reads a block, and then runs an action on any thread. */
  interface Disk {
    void read(ByteBuffer block, long offset, Runnable then);
  }

  /** They are kept for good: ending an io_uring loop under traffic has corrupted the C heap. */
  private static final Map<String, EventLoopGroup> LOOPS = new HashMap<>();

  private final ChannelGroup channels = new DefaultChannelGroup(GlobalEventExecutor.INSTANCE);
  private final Transport transport;
  private final Reads reads;
  private final int size;
  private final EventLoopGroup server;
  private final EventLoopGroup client;

  private NettyTraffic(Transport transport, Reads reads, int size) {
    this.transport = transport;
    this.reads = reads;
    this.size = size;
    server = loop("server");
    client = loop("client");
  }

  static NettyTraffic echo(Traffic.Shape shape, Transport transport, Reads reads) {
    NettyTraffic traffic = new NettyTraffic(transport, reads, shape.size());
    traffic.timesRoundTrips = shape.depth() * shape.sessions() == 1;
    Supplier<ChannelHandler> server =
        () ->
            traffic.new Frames() {
              @Override
              void onFrame(ChannelHandlerContext context, ByteBuf frame) {
                write(context, frame);
              }
            };
    Supplier<ChannelHandler> client =
        () ->
            traffic.new Frames() {
              private long expected;

              @Override
              public void channelActive(ChannelHandlerContext context) {
                for (int number = 0; number < shape.depth(); number++) {
                  write(
                      context,
                      frame(context, number, shape.size())
                          .writeLong(number)
                          .writeZero(shape.size() - Long.BYTES));
                }
                context.flush();
              }

              @Override
              void onFrame(ChannelHandlerContext context, ByteBuf frame) {
                traffic.count(frame.getLong(HEADER), expected);
                write(context, frame.setLong(HEADER, expected++ + shape.depth()));
              }
            };
    traffic.start(server, client, shape.sessions());
    return traffic;
  }

  static NettyTraffic blocks(Load load, Transport transport, Disk disk) {
    NettyTraffic traffic = new NettyTraffic(transport, Reads.LARGE, load.size);
    Supplier<ChannelHandler> client =
        () ->
            traffic.new Frames() {
              private final long[] offsets = new long[load.depth];

              @Override
              public void channelActive(ChannelHandlerContext context) {
                IntStream.range(0, load.depth).forEach(id -> ask(context, id));
                context.flush();
              }

              @Override
              void onFrame(ChannelHandlerContext context, ByteBuf frame) {
                int id = frame.getInt(Integer.BYTES);
                traffic.count(frame.getLong(HEADER), DataFiles.wordAt(offsets[id]));
                frame.release();
                ask(context, id);
              }

              private void ask(ChannelHandlerContext context, int id) {
                offsets[id] = load.nextOffset();
                write(context, frame(context, id, Long.BYTES).writeLong(offsets[id]));
              }
            };
    traffic.start(() -> traffic.new Blocks(load, disk), client, 1);
    return traffic;
  }

  @Override
  public void close() {
    channels.close().awaitUninterruptibly();
  }

  private EventLoopGroup loop(String side) {
    return LOOPS.computeIfAbsent(
        side + ", " + transport.title,
        name ->
            new MultiThreadIoEventLoopGroup(1, new DefaultThreadFactory(name, true), handlers()));
  }

  private static ByteBuf frame(ChannelHandlerContext context, int id, int length) {
    return context.alloc().directBuffer(HEADER + length).writeInt(length).writeInt(id);
  }

  private static void write(ChannelHandlerContext context, ByteBuf bytes) {
    var unused = context.write(bytes, context.voidPromise());
  }

  private IoHandlerFactory handlers() {
    if (transport == Transport.EPOLL) {
      return EpollIoHandler.newFactory();
    }
    IoUringIoHandlerConfig config = new IoUringIoHandlerConfig().setRingSize(1024);
    if (transport == Transport.BUFFER_RING) {
      config.setBufferRingConfig(
          IoUringBufferRingConfig.builder()
              .bufferGroupId(BUFFER_GROUP)
              .bufferRingSize((short) 512)
              .batchSize(256)
              .allocator(
                  new IoUringFixedBufferRingAllocator(PooledByteBufAllocator.DEFAULT, 64 << 10))
              .build());
    }
    return IoUringIoHandler.newFactory(config);
  }

  private void start(Supplier<ChannelHandler> serve, Supplier<ChannelHandler> ask, int sessions) {
    boolean epoll = transport == Transport.EPOLL;
    Channel listener =
        new ServerBootstrap()
            .group(server)
            .channel(epoll ? EpollServerSocketChannel.class : IoUringServerSocketChannel.class)
            .childHandler(pipeline(serve))
            .bind(InetAddress.getLoopbackAddress(), 0)
            .syncUninterruptibly()
            .channel();
    channels.add(listener);
    Bootstrap dialler =
        new Bootstrap()
            .group(client)
            .channel(epoll ? EpollSocketChannel.class : IoUringSocketChannel.class)
            .handler(pipeline(ask));
    for (int i = 0; i < sessions; i++) {
      var unused = dialler.connect(listener.localAddress()).syncUninterruptibly();
    }
  }

  private ChannelHandler pipeline(Supplier<ChannelHandler> handler) {
    return new ChannelInitializer<Channel>() {
      @Override
      protected void initChannel(Channel channel) {
        channels.add(channel);
        channel.config().setOption(ChannelOption.TCP_NODELAY, true);
        channel.config().setAllocator(PooledByteBufAllocator.DEFAULT);
        channel
            .config()
            .setRecvByteBufAllocator(new AdaptiveRecvByteBufAllocator(64, 2048, reads.maxBytes));
        if (transport == Transport.BUFFER_RING) {
          channel.config().setOption(IoUringChannelOption.IO_URING_BUFFER_GROUP_ID, BUFFER_GROUP);
        }
        var decoder =
            new LengthFieldBasedFrameDecoder(HEADER + size, 0, Integer.BYTES, Integer.BYTES, 0);
        if (reads.composite) {
          decoder.setCumulator(ByteToMessageDecoder.COMPOSITE_CUMULATOR);
        }
        channel.pipeline().addLast(decoder, handler.get());
      }
    };
  }

  private abstract class Frames extends ChannelInboundHandlerAdapter {
    abstract void onFrame(ChannelHandlerContext context, ByteBuf frame);

    @Override
    public final void channelRead(ChannelHandlerContext context, Object frame) {
      onFrame(context, (ByteBuf) frame);
    }

    @Override
    public final void channelReadComplete(ChannelHandlerContext context) {
      context.flush();
    }

    @Override
    public final void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      fail(cause);
    }
  }

  /**
   * Reads each block into an aligned buffer of its id's, and sends those that are ready together.
   */
  private final class Blocks extends Frames {
    private final Load load;
    private final Disk disk;
    private final ByteBuf[] blocks;
    private final Queue<Integer> ready = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean sendIsDue = new AtomicBoolean();

    Blocks(Load load, Disk disk) {
      this.load = load;
      this.disk = disk;
      blocks =
          Stream.of(load.buffers)
              .map(buffer -> Unpooled.wrappedBuffer(buffer.clear()))
              .toArray(ByteBuf[]::new);
    }

    @Override
    void onFrame(ChannelHandlerContext context, ByteBuf frame) {
      int id = frame.getInt(Integer.BYTES);
      disk.read(
          load.buffers[id].clear(),
          frame.getLong(HEADER),
          () -> {
            ready.add(id);
            if (!sendIsDue.getAndSet(true)) {
              context.executor().execute(() -> send(context));
            }
          });
      frame.release();
    }

    private void send(ChannelHandlerContext context) {
      sendIsDue.set(false);
      for (Integer id = ready.poll(); id != null; id = ready.poll()) {
        write(context, context.alloc().directBuffer(HEADER).writeInt(load.size).writeInt(id));
        write(context, blocks[id].retainedDuplicate());
      }
      context.flush();
    }
  }
}
