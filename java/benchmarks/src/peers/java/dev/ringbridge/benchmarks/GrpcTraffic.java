package dev.ringbridge.benchmarks;

import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.shaded.io.grpc.netty.InternalNettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.InternalNettyServerBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;

/** Echoes through grpc-java's unary call, with no encoding, no executor and no statistics. */
final class GrpcTraffic extends Traffic {
  private static final MethodDescriptor.Marshaller<byte[]> BYTES =
      new MethodDescriptor.Marshaller<>() {
        @Override
        public InputStream stream(byte[] bytes) {
          return new ByteArrayInputStream(bytes);
        }

        @Override
        public byte[] parse(InputStream stream) {
          try {
            return stream.readNBytes(stream.available());
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        }
      };

  private static final MethodDescriptor<byte[], byte[]> ECHO =
      MethodDescriptor.newBuilder(BYTES, BYTES)
          .setType(MethodDescriptor.MethodType.UNARY)
          .setFullMethodName("Bench/Echo")
          .build();

  private final Server server;
  private final ManagedChannel channel;

  GrpcTraffic(Traffic.Shape shape) throws IOException {
    ServerCalls.UnaryMethod<byte[], byte[]> echo =
        (request, response) -> {
          response.onNext(request);
          response.onCompleted();
        };
    InetAddress loopback = InetAddress.getLoopbackAddress();
    NettyServerBuilder serving = NettyServerBuilder.forAddress(new InetSocketAddress(loopback, 0));
    InternalNettyServerBuilder.setStatsEnabled(serving, false);
    InternalNettyServerBuilder.setTracingEnabled(serving, false);
    server =
        serving
            .directExecutor()
            .addService(
                ServerServiceDefinition.builder("Bench")
                    .addMethod(ECHO, ServerCalls.asyncUnaryCall(echo))
                    .build())
            .build()
            .start();
    NettyChannelBuilder calling =
        NettyChannelBuilder.forAddress(new InetSocketAddress(loopback, server.getPort()));
    InternalNettyChannelBuilder.setStatsEnabled(calling, false);
    InternalNettyChannelBuilder.setTracingEnabled(calling, false);
    channel = calling.usePlaintext().directExecutor().disableRetry().build();
    for (int i = 0; i < shape.depth(); i++) {
      call(new byte[shape.size()], i);
    }
  }

  @Override
  public void close() throws IOException {
    try {
      channel.shutdown().awaitTermination(10, TimeUnit.SECONDS);
      server.shutdown().awaitTermination();
    } catch (InterruptedException e) {
      throw new IOException(e);
    }
  }

  private void call(byte[] request, long number) {
    ByteBuffer.wrap(request).putLong(number);
    ClientCalls.asyncUnaryCall(
        channel.newCall(ECHO, CallOptions.DEFAULT),
        request,
        new StreamObserver<>() {
          private byte[] response = request;

          @Override
          public void onNext(byte[] bytes) {
            response = bytes;
          }

          @Override
          public void onError(Throwable cause) {
            fail(cause);
          }

          @Override
          public void onCompleted() {
            countShared(ByteBuffer.wrap(response).getLong(), number);
            call(response, number + 1);
          }
        });
  }
}
