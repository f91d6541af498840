package dev.ringbridge.messaging;

import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.refused;
import static dev.ringbridge.support.Checks.skipUnless;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Command;
import dev.ringbridge.support.Data;
import dev.ringbridge.support.Mounts;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Why {@code rdma://} cannot be used. The other tests of this package run over it in a guest. */
class RdmaTest {
  private static final boolean HAS_DEVICE = Network.ANY_PORT.getScheme().equals("rdma");

  @RegisterExtension final Network net = new Network();

  /** Prints why a portal cannot listen at a URI, or else why a session there fails. */
  static final class Attempt {
    public static void main(String[] args) throws IOException {
      Network net = new Network();
      net.beforeEach(null);
      URI uri = URI.create(args[0]);
      try {
        uri = listen(net, uri);
      } catch (IOException e) {
        System.out.println("portal: " + e.getMessage());
      }
      Client client = net.connect(uri);
      client.session.request(Network.message(net.pool(2 << 20, 1), Data.bytes(2 << 20)));
      net.until(() -> client.closed || client.responses.size() == 1);
      System.out.println(
          client.closed
              ? "client: " + client.closedBy.getMessage()
              : "echoed: " + Arrays.equals(Data.bytes(2 << 20), client.responses.get(0)));
      net.afterEach(null);
    }
  }

  private static URI listen(Network net, URI uri) throws IOException {
    MessagePool pool = net.pool(2 << 20, 1);
    return ServerPortal.listen(net.loop, uri, offer -> offer.accept(pool, Network::echo)).uri();
  }

  private static String attempt(Command before, Object uri) throws Exception {
    String output = before.andJava().andMain(Attempt.class, uri).run();
    skipUnless(!output.contains("-Prdma"), "this build has no RDMA");
    return output;
  }

  @Test
  void aMachineWithoutRdmaSaysWhatItLacks() throws Exception {
    skipUnless(!Files.exists(Path.of("/dev/infiniband")), "this machine has an RDMA device");
    String output = Command.java().andMain(Attempt.class, "RDMA://127.0.0.1:1").run();
    String cause = "(has no RDMA; build it|libraries are missing|is no RDMA device)";
    assertTrue(output.matches("(?s).*portal: [^\n]*" + cause + ".*client: [^\n]*\\1.*"), output);
    assertTrue(
        Command.java("-jar", Command.JAR)
            .run()
            .matches("(?s).*rdma +none, because [^\n]*" + cause + ".*"));
  }

  @Test
  void withoutTheLibrariesEverythingElseWorks() throws Exception {
    Mounts.skipUnlessRoot();
    String hide =
        "for it in /usr/lib/*/libibverbs.so.1; do mount --bind /dev/null $it; done; exec \"$@\"";
    assertContains(
        attempt(Command.of("unshare", "--mount", "sh", "-c", hide, "sh"), "rdma://127.0.0.1:1"),
        "portal: the RDMA libraries are missing");
    assertContains(
        attempt(Command.of("unshare", "--mount", "sh", "-c", hide, "sh"), "tcp://127.0.0.1:0"),
        "echoed: true");
  }

  @Test
  void anAddressThatNoDeviceHasIsNamed() throws Exception {
    skipUnless(HAS_DEVICE, "it needs an RDMA device, as guestTest has");
    // The guest has no route to the second.
    for (String host : List.of("127.0.0.1", "198.51.100.1")) {
      URI uri = URI.create("rdma://" + host + ":7000");
      String cause = "no RDMA device has or reaches the address " + host;
      refused(IOException.class, () -> listen(net, uri), cause);
      Client client = net.connect(uri);
      net.until(() -> client.closed);
      Network.assertFailure(Reason.UNREACHABLE, client.closedBy, cause);
    }
    assertContains(Command.java("-jar", Command.JAR).run(), "rxe0");
  }

  @ParameterizedTest
  @CsvSource({
    "64, client: , memlock limit of 64 KiB is too low for another session",
    "1024, echoed: true, are being copied; the memlock limit of 1024 KiB is too low for a message"
        + " pool"
  })
  void aLowMemlockLimitIsNamed(int kibibytes, String outcome, String cause) throws Exception {
    skipUnless(HAS_DEVICE, "it needs an RDMA device, as guestTest has");
    Command limited =
        Command.of(
            "prlimit", "--memlock=" + (kibibytes << 10), "setpriv", "--bounding-set=-ipc_lock");
    assertContains(attempt(limited, Network.ANY_PORT), outcome, cause);
  }
}
