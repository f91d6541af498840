package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.ANY_PORT;
import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.messaging.Network.message;
import static dev.ringbridge.support.Checks.skipUnless;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Command;
import dev.ringbridge.support.Mounts;
import java.io.Closeable;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** TCP sessions at the system's limits, and on a network that fails. */
class SystemTest {
  @RegisterExtension final Network net = new Network();

  @Test
  void fiveThousandSessionsShareOneSmallPool() throws Exception {
    var system =
        (com.sun.management.UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    skipUnless(system.getMaxFileDescriptorCount() > 5500, "it needs 5,500 descriptors");
    try (Peer peer = new Peer(60_000)) {
      SessionOptions options = DEFAULTS.withHandshakeTimeout(Duration.ofMinutes(1));
      List<Client> clients =
          Stream.generate(() -> net.connect(peer.uri, options, null)).limit(5000).toList();
      MessagePool pool = net.pool(8, 5000);
      for (int round = 0; round < 2; round++) {
        IntStream.range(0, 5000)
            .forEach(i -> clients.get(i).session.request(message(pool, "" + i)));
        net.until(() -> pool.available() == 5000);
      }
      clients.forEach(client -> client.session.close());
      net.until(() -> clients.stream().allMatch(client -> client.closed));
      for (int i = 0; i < 5000; i++) {
        assertNull(clients.get(i).closedBy);
        assertEquals(List.of("" + i, "" + i), clients.get(i).texts());
      }
    }
  }

  @Test
  void aDroppedLinkIsNoticedAtBothEnds() throws Exception {
    Mounts.skipUnlessRoot();
    Command.of("unshare", "--net").andJava().andMain(DroppedLink.class).run();
  }

  static final class DroppedLink {
    public static void main(String[] args) throws Exception {
      Command.of("ip", "link", "set", "lo", "up").run();
      Network net = new Network();
      net.beforeEach(null);
      SessionOptions brief =
          DEFAULTS
              .withKeepAlive(Duration.ofMillis(400))
              .withHandshakeTimeout(Duration.ofSeconds(1));
      Server server = new Server();
      URI uri = net.serve(brief, net.pool(8, 1), server);
      Client client = net.connect(uri, brief, null);
      client.session.request(net.pool(8, 1).acquire());
      net.until(() -> server.requests.size() == 1);

      Command.of("ip", "link", "set", "lo", "down").run();
      Client later = net.connect(uri, brief, null);
      net.until(() -> client.closed && later.closed && server.closed.size() == 1);
      assertFailure(Reason.LOST, client.errors.get(0), "has sent nothing");
      assertFailure(Reason.LOST, server.closed.get(0), "has sent nothing");
      assertFailure(Reason.UNREACHABLE, later.closedBy, uri.getAuthority());
      net.afterEach(null);
    }
  }

  @Test
  void aLookupThatHangsStallsNothingElseAndEachAddressIsTried(@TempDir Path directory)
      throws Exception {
    Path hosts = directory.resolve("hosts");
    Files.writeString(hosts, "127.0.0.2 my_db\n127.0.0.1 my_db\n");
    Command.java("-Djdk.net.hosts.file=" + hosts).andMain(Lookup.class, hosts).run();
  }

  static final class Lookup {
    public static void main(String[] args) throws Exception {
      Network net = new Network();
      net.beforeEach(null);
      URI uri = net.serve(net.pool(8, 1), Network::echo);
      assertEquals(
          uri.getHost(),
          net.established(URI.create("tcp://my_db:" + uri.getPort()))
              .session
              .peer()
              .getHostString());
      Client unknown = net.connect(URI.create("tcp://unknown:1"));
      net.until(() -> unknown.closed);
      assertFailure(Reason.UNREACHABLE, unknown.closedBy, "cannot look up", "unknown");

      // Opening a pipe that nobody writes to never returns.
      Files.delete(Path.of(args[0]));
      Command.of("mkfifo", args[0]).run();
      Client stuck =
          net.connect(
              URI.create("tcp://slow:1"),
              DEFAULTS.withHandshakeTimeout(Duration.ofSeconds(1)),
              null);
      net.established(uri);
      net.until(() -> stuck.closed);
      assertFailure(Reason.UNREACHABLE, stuck.closedBy, "not looked up within 1s");
      net.afterEach(null);
    }
  }

  @Test
  void aPortalOutlastsRunningOutOfDescriptors() throws Exception {
    Command.of("prlimit", "--nofile=256")
        .andJava("-Dringbridge.jmx=false", "-XX:-UseContainerSupport")
        .andMain(NoDescriptors.class)
        .run();
  }

  static final class NoDescriptors {
    public static void main(String[] args) throws Exception {
      Network net = new Network();
      net.beforeEach(null);
      List<MessagingException> failures = new ArrayList<>();
      MessagePool pool = net.pool(8, 1);
      URI uri =
          ServerPortal.listen(
                  net.loop,
                  ANY_PORT,
                  new ServerPortal.Handler() {
                    @Override
                    public void onOffer(SessionOffer offer) {
                      offer.accept(pool, Network::echo);
                    }

                    @Override
                    public void onFailure(InetSocketAddress peer, MessagingException failure) {
                      failures.add(failure);
                    }
                  })
              .uri();
      net.established(uri);
      Deque<Closeable> hoard = new ArrayDeque<>();
      assertThrows(
          IOException.class,
          () -> {
            while (true) {
              hoard.push(new RandomAccessFile("/dev/null", "r"));
            }
          });
      hoard.pop().close();
      Client client = net.connect(uri);
      net.until(() -> failures.size() == 1);
      net.loop.run(Duration.ofMillis(300));
      while (!hoard.isEmpty()) {
        hoard.pop().close();
      }
      net.until(() -> client.events.contains("established"));
      assertEquals(1, failures.size());
      assertFailure(Reason.UNREACHABLE, failures.get(0), "EMFILE");
      net.afterEach(null);
    }
  }
}
