package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.stats.Snapshot;
import io.respool.system.faults.Bystanders;
import io.respool.system.faults.Front;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** Nodes of a cluster come, go, die and take over. */
class ClusterFailoverTest {
    @Test
    void aPrimaryKilledUnderLoadIsReplacedWithNoWriteRepeated() {
        try (RedisCluster cluster = RedisCluster.start(3, 1, "--cluster-node-timeout", "1500");
                Front front = Front.start(cluster.url());
                Writers writers = new Writers(front, "log")) {
            RedisServer primary = cluster.owner("log");
            RedisServer replica = cluster.replicasOf(primary).get(0);
            Bystanders bystanders = new Bystanders(front, "log");

            cluster.kill(primary);
            long killed = System.nanoTime();
            long millis = writers.millisFromPromotionToService(replica);

            System.out.printf("Cluster: service was back %d ms after the promotion%n", millis);
            assertThat(millis).isLessThan(5000);
            writers.assertWrittenOnce(replica, killed + 500_000_000L);
            bystanders.assertCarriedOver();
        }
    }

    @Test
    void aPlannedFailoverCostsNoErrorAndNoWrite() {
        try (RedisCluster cluster = RedisCluster.start(2, 1);
                Front front = Front.start(cluster.url())) {
            long start = System.nanoTime();
            RedisServer replica = cluster.replicasOf(cluster.owner("log")).get(0);
            Bystanders bystanders = new Bystanders(front, "log");
            try (Writers writers = new Writers(front, "log")) {
                cluster.failOverTo(replica);

                writers.awaitWrites();
                writers.assertWrittenOnce(replica, start);
                assertThat(writers.failures()).isZero();
            }
            bystanders.assertCarriedOver();
        }
    }

    @Test
    void aDeadNodeFailsOnlyItsOwnSlots() {
        try (RedisCluster cluster = RedisCluster.start(3, 0, "--cluster-require-full-coverage", "no");
                Front front = Front.start(cluster.url(), "timeout=500ms")) {
            RedisServer dead = cluster.nodes().get(0);
            String lost = cluster.keyOn(dead, "k");
            String kept = cluster.keyOn(cluster.nodes().get(1), "k");
            String url = cluster.url();
            RespClient client = front.connect("SET " + kept + " v");

            cluster.kill(dead);
            eventually(() -> assertThat(front.snapshot().upstream().nodes()).anyMatch(node -> !node.up()));

            assertThat(client.call("INCR", lost).text()).contains("command not sent");
            assertThat(client.ok("GET", kept).text()).isEqualTo("v");
            assertThat(front.connect("HELLO 3", "PING").ok("GET", kept).text()).isEqualTo("v");
            assertThat(client.pipeline("DBSIZE", "MGET " + kept + " " + lost)).allMatch(reply -> reply.isError());
            assertThat(client.info("keyspace"))
                    .containsEntry("respool_primaries", "3")
                    .containsEntry("respool_primaries_answering", "2");
            try (Front startedMeanwhile = Front.startUnready(url)) {
                startedMeanwhile.awaitService("GET", kept);

                cluster.restart(dead);
                startedMeanwhile.awaitService("GET", lost);
            }
            front.awaitService("GET", lost);
            assertThat(client.ok("INCR", lost).integer()).isEqualTo(1);
        }
    }

    @Test
    void aNewNodeIsUsedAndAForgottenOneIsLetGoEvenIfItWasTheOnlySeed() {
        try (RedisCluster cluster = RedisCluster.start(2, 0, "--cluster-allow-replica-migration", "no")) {
            RedisServer home = cluster.owner("k");
            RedisServer seed = cluster.addPrimary();
            try (Front front = Front.start("redis+cluster://" + seed.address())) {
                RespClient client = front.connect("SET k v");
                String sha = client.ok("SCRIPT", "LOAD", "return 1").text();

                cluster.moveSlot(cluster.slot("k"), seed);
                assertThat(client.ok("APPEND", "k", "w").integer()).isEqualTo(2);
                eventually(() -> assertThat(client.ok("KEYS", "*").texts()).containsExactly("k"));
                assertThat(client.call("EVALSHA", sha, 1, "k").raw()).matches("(?s):1.*|-NOSCRIPT.*");

                cluster.moveSlot(cluster.slot("k"), home);
                cluster.awaitAgreement();
                cluster.remove(seed);

                eventually(() -> assertThat(front.snapshot().upstream().nodes())
                        .map(Snapshot.Node::address)
                        .doesNotContain(seed.address()));
                assertThat(client.ok("GET", "k").text()).isEqualTo("vw");
                assertThat(client.ok("DBSIZE").integer()).isEqualTo(1);
            }
        }
    }

    @Test
    void whatWaitedForADeadPrimaryIsAnsweredByItsHeir() {
        try (RedisCluster cluster = RedisCluster.start(2, 1, "--cluster-require-full-coverage", "no");
                Front front = Front.start(cluster.url())) {
            RedisServer dead = cluster.owner("a");
            RedisServer replica = cluster.replicasOf(dead).get(0);
            RespClient client = front.connect("SET a v", "SET b v");
            for (int i = 0; i < 100; i++) {
                client.ok("SET", "{a}" + i, "v");
            }
            eventually(() -> assertThat(replica.admin().ok("DBSIZE").integer()).isEqualTo(101));
            RespClient scanner = front.connect();
            String cursor = "0";
            for (List<String> page = List.of(); page.isEmpty() || page.contains("b"); ) {
                var reply = scanner.ok("SCAN", cursor);
                cursor = reply.get(0).text();
                page = reply.get(1).texts();
            }
            cluster.kill(dead);
            eventually(() -> assertThat(front.snapshot().upstream().nodes())
                    .anyMatch(node -> node.address().equals(dead.address()) && !node.up()));

            RedisServer other = cluster.owner("b");
            long sizes = other.calls("dbsize");
            scanner.send("SCAN", cursor);
            client.send("DBSIZE");
            RespClient loader = front.connect().send("SCRIPT", "LOAD", "return 7");
            eventually(() -> assertThat(other.calls("dbsize")).isEqualTo(sizes + 1));
            eventually(() -> assertThat(other.admin().info("memory")).containsEntry("number_of_cached_scripts", "1"));
            replica.admin().ok("CLUSTER", "FAILOVER", "TAKEOVER");

            assertThat(client.read().raw()).isEqualTo(":102\r\n");
            assertThat(client.ok("EVALSHA", loader.read().text(), 1, "a").integer())
                    .isEqualTo(7);
            assertThat(other.calls("dbsize")).isEqualTo(sizes + 1);
            Set<String> seen = new HashSet<>();
            for (var page = scanner.read(); ; page = scanner.ok("SCAN", cursor)) {
                seen.addAll(page.get(1).texts());
                cursor = page.get(0).text();
                if (cursor.equals("0")) {
                    break;
                }
            }
            assertThat(seen).hasSize(102);
        }
    }

    @Test
    void aSilentPrimaryThatTheClusterCallsFailedHoldsUpOnlyItsOwnSlots() {
        try (RedisCluster cluster = RedisCluster.start(
                        3, 0, "--cluster-require-full-coverage", "no", "--cluster-node-timeout", "1500");
                Front front = Front.start(cluster.url(), "timeout=10m")) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RedisServer home = cluster.nodes().stream()
                    .filter(node -> node.calls("subscribe") > 0)
                    .findFirst()
                    .orElseThrow();

            home.freeze();

            subscriber.expectClosed();
            RespClient again = front.connect("SUBSCRIBE news");
            front.connect("AUTH default any", "PING", "INFO", "PUBLISH news m");
            assertThat(again.read().texts()).containsExactly("message", "news", "m");
            home.thaw();
        }
    }
}
