package dev.ringbridge.messaging;

import static dev.ringbridge.messaging.Network.DEFAULTS;
import static dev.ringbridge.messaging.Network.assertFailure;
import static dev.ringbridge.messaging.Network.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ringbridge.messaging.MessagingException.Reason;
import dev.ringbridge.support.Data;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Sessions with another JVM, which dies or stops. */
class PeerTest {
  @RegisterExtension final Network net = new Network();

  @Test
  void aKilledPeerFailsEachRequestAndThenItsSession() throws Exception {
    try (Peer peer = new Peer(60_000)) {
      Client client = net.established(peer.uri);
      MessagePool pool = net.pool(1 << 20, 20);
      client.session.request(pool.acquire());
      client.session.request(message(pool, Data.bytes(1 << 20)));
      net.until(() -> client.responses.size() == 1);
      peer.signal("STOP");
      IntStream.range(0, 19)
          .forEach(i -> client.session.request(message(pool, Data.bytes(1 << 20))));
      net.settle();
      peer.signal("KILL");
      net.until(() -> client.closed);
      assertEquals(20, client.errors.size());
      assertEquals(22, client.events.indexOf("closed"));
      assertFailure(Reason.LOST, client.closedBy);
      assertEquals(20, pool.available());
    }
  }

  @Test
  void aStoppedPeerMissesDeadlinesAndOnlyAShortKeepAlive() throws Exception {
    try (Peer peer = new Peer(60_000)) {
      Client patient = net.established(peer.uri);
      Client impatient = net.connect(peer.uri, DEFAULTS.withKeepAlive(Duration.ofSeconds(2)), null);
      net.loop.run(Duration.ofMillis(2800));
      assertEquals(List.of("established"), impatient.events);
      peer.signal("STOP");
      MessagePool pool = net.pool(1 << 20, 20);
      IntStream.range(0, 19)
          .forEach(
              i ->
                  patient.session.request(
                      message(pool, Data.bytes(1 << 20)), Duration.ofMillis(200)));
      patient.session.request(message(pool, "last"));
      net.until(() -> impatient.closed && patient.errors.size() == 19);
      assertFailure(Reason.LOST, impatient.closedBy, "has sent nothing for 2s");
      peer.signal("CONT");
      net.until(() -> patient.responses.size() == 1);
      assertEquals(List.of("last"), patient.texts());
    }
  }

  @Test
  void aPauseOfBothEndsIsNotTakenForDeath() throws Exception {
    SessionOptions brief = DEFAULTS.withKeepAlive(Duration.ofMillis(600));
    Client client = net.connect(net.serve(brief, net.pool(1, 1), Network::echo), brief, null);
    net.until(() -> client.events.size() == 1);
    Thread.sleep(1000);
    net.loop.run(Duration.ofMillis(300));
    assertEquals(List.of("established"), client.events);
  }
}
