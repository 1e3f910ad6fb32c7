package io.respool.system.servers;

import static io.respool.system.Rig.eventually;
import static io.respool.system.transaction.WatchTest.commit;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.stats.Health;
import io.respool.system.Rig;
import io.respool.system.faults.Front;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.LinkConnection;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** One address that leads to two servers, as a reader endpoint does. The tests play replication by writing to both. */
class SeveralServersTest {
    @AutoClose
    private final RedisServer serving = RedisServer.startLocal("--repl-diskless-sync-delay", "0");

    @AutoClose
    private final RedisServer other = RedisServer.startLocal("--repl-diskless-sync-delay", "0");

    @AutoClose
    private final FaultyLink endpoint = FaultyLink.to(serving.port());

    private Front start(String setting) {
        return Front.start(endpoint.url(), "workers=1", "budget=4", setting);
    }

    private static List<String> connections(RedisServer server, String use) {
        return server.admin()
                .ok("CLIENT", "LIST")
                .text()
                .lines()
                .filter(line -> line.matches(".* name=respool\\S*" + use + ".*"))
                .toList();
    }

    /** From now on, new connections reach the other server. The data connection stays where it is. */
    private void moveControl() {
        endpoint.redirect(other.port());
        String id = connections(serving, "control").get(0).replaceFirst("id=(\\d+) .*", "$1");
        serving.admin().ok("CLIENT", "KILL", "ID", id);
        eventually(() -> assertThat(other.calls("command")).isPositive());
    }

    private static long hits(Front front, RespClient client) {
        long before = front.snapshot().cache().hits();
        for (int i = 0; i < 200; i++) {
            client.ok("GET", "k");
        }
        return front.snapshot().cache().hits() - before;
    }

    @Test
    void theCacheKeepsNothingThatControlCannotVouchForAndReturnsWhenItCan() {
        serving.admin().ok("SET", "k", "old");
        other.admin().ok("SET", "k", "new");
        try (Front front = start("cache-keys=*")) {
            RespClient client = front.connect();
            moveControl();
            for (int i = 0; i < 5; i++) {
                hits(front, client);
            }
            serving.admin().ok("SET", "k", "new");
            assertThat(client.ok("GET", "k").text()).isEqualTo("new");
            eventually(() -> assertThat(front.snapshot().cache().on()).isFalse());
            assertThat(front.snapshot().health().problems())
                    .extracting(Health.Problem::reason)
                    .contains("several_servers");

            endpoint.redirect(serving.port());
            eventually(() -> assertThat(hits(front, client)).isEqualTo(200));
            assertThat(front.snapshot().health().problems()).isEmpty();
        }
    }

    @Test
    void aTrackingClientIsToldToForgetWhatItRead() {
        try (Front front = start("cache-keys=")) {
            moveControl();
            RespClient client = front.connect("HELLO 3", "CLIENT TRACKING on");
            client.send("GET", "k");
            while (client.read().isPush()) {
                // A flush that comes before the reply says nothing of it.
            }
            serving.admin().ok("SET", "k", "new");
            assertThat(client.read().get(0).text()).isEqualTo("invalidate");
            endpoint.redirect(serving.port());
        }
    }

    @Test
    void aFollowerOfPrefixesIsToldOfAChangeOnTheServerThatItReads() {
        try (Front front = start("cache-keys=")) {
            endpoint.redirect(other.port());
            RespClient client = front.connect("HELLO 3", "CLIENT TRACKING on BCAST");
            client.send("GET", "k");
            while (client.read().isPush()) {
                // As above.
            }
            serving.admin().ok("SET", "k", "new");
            assertThat(client.read().get(0).text()).isEqualTo("invalidate");
        }
    }

    @Test
    void aWatchMissesNoChange() {
        try (Front front = start("cache-keys=")) {
            moveControl();
            RespClient watcher = front.connect("WATCH k");
            front.connect().pipeline("MULTI", "PING", "EXEC");
            serving.admin().ok("SET", "k", "changed");
            assertThat(commit(watcher).isNull()).isTrue();
            endpoint.redirect(serving.port());
        }
    }

    @Test
    void aWaiterArmsNoKeyOnTheOtherServer() {
        try (Front front = start("cache-keys=")) {
            moveControl();
            RespClient reader = front.connect().send("XREAD", "BLOCK", 0, "STREAMS", "events", "0");
            front.awaitBlocked(1);
            serving.admin().ok("XADD", "events", "1-1", "f", "v");
            assertThat(reader.read().get(0).get(0).text()).isEqualTo("events");
            assertThat(other.stat("tracking_total_keys")).isZero();
            endpoint.redirect(serving.port());
        }
    }

    @Test
    void waitDoesNotCountTheReplicasOfTheOtherServer() {
        try (RedisServer replica = RedisServer.startLocal("--replicaof", "127.0.0.1", "" + other.port());
                Front front = start("cache-keys=")) {
            eventually(() -> assertThat(replica.admin().info("replication")).containsEntry("master_link_status", "up"));
            other.admin().pipeline("SET k v", "WAIT 1 0");
            moveControl();
            RespClient client = front.connect("SET k v");
            Reply reply = client.call("WAIT", 1, 500);
            assertThat(reply.isError() || reply.integer() == 0).as("%s", reply).isTrue();
            endpoint.redirect(serving.port());
        }
    }

    @Test
    void aDeadConnectionIsKilledOnItsOwnServer() {
        try (Front front = start("timeout=300ms")) {
            moveControl();
            String address = connections(serving, "data").get(0).replaceFirst(".*? addr=(\\S+) .*", "$1");
            LinkConnection dead = endpoint.connections().stream()
                    .filter(connection -> address.endsWith(":" + connection.sourcePort()))
                    .findFirst()
                    .orElseThrow();
            dead.silence();
            front.awaitService("DBSIZE");

            endpoint.redirect(serving.port());
            other.admin().ok("CLIENT", "KILL", "TYPE", "normal");
            eventually(() -> assertThat(endpoint.connections()).doesNotContain(dead));
        }
    }

    @Test
    void checkSaysSo() {
        AtomicInteger greetings = new AtomicInteger();
        endpoint.rewrite((direction, bytes) -> {
            if (new String(bytes, ISO_8859_1).contains("SETNAME")) {
                endpoint.redirect(greetings.incrementAndGet() % 2 == 0 ? serving.port() : other.port());
            }
            return bytes;
        });
        assertThat(Proxy.check(Rig.settings(endpoint.url(), "cache-keys=*")))
                .extracting(Finding::message)
                .filteredOn(message -> message.matches(".*: (cache-keys|client-side caching|WAIT): .*"))
                .hasSize(3)
                .allMatch(message -> message.contains("several servers"));
    }
}
