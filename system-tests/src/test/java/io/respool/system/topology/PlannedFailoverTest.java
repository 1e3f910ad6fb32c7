package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Crew;
import io.respool.system.faults.Front;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** A CLUSTER FAILOVER closes no direct connection, and so no client of the proxy. */
class PlannedFailoverTest {
    private static final String COUNT = "return(redis.call('INCR',KEYS[1]))";

    /** Waits until the proxy has read a layout in which the replica has taken over. */
    private static void failOver(RedisCluster cluster, Front front, RedisServer replica) {
        cluster.failOverTo(replica);
        eventually(() -> assertThat(front.snapshot().upstream().nodes())
                .filteredOn(node -> node.role().equals("primary"))
                .map(node -> node.address())
                .containsExactlyInAnyOrderElementsOf(
                        cluster.primaries().stream().map(RedisServer::address).toList()));
    }

    private static RedisServer replicaOf(RedisCluster cluster, RedisServer primary) {
        eventually(() -> assertThat(cluster.replicasOf(primary))
                .anyMatch(replica ->
                        "up".equals(replica.admin().info("replication").get("master_link_status"))));
        return cluster.replicasOf(primary).get(0);
    }

    private static RedisServer holderOfSubscriptions(RedisCluster cluster) {
        return cluster.nodes().stream()
                .filter(node -> node.calls("subscribe") > 0)
                .findFirst()
                .orElseThrow();
    }

    private static long proxysConnections(RedisServer node) {
        return node.admin()
                .ok("CLIENT", "LIST")
                .text()
                .lines()
                .filter(line -> line.contains("name=respool-"))
                .count();
    }

    @Test
    void pipelinedScriptsEachRunOnce() {
        try (RedisCluster cluster = RedisCluster.start(1, 1);
                Front front = Front.start(cluster.url())) {
            RedisServer replica = replicaOf(cluster, cluster.owner("k"));
            AtomicLong rounds = new AtomicLong();
            try (Crew crew = new Crew()) {
                for (int i = 0; i < 4; i++) {
                    RespClient client = front.connect();
                    String[] scripts = Collections.nCopies(200, "EVAL " + COUNT + " 1 n" + i)
                            .toArray(String[]::new);
                    AtomicLong count = new AtomicLong();
                    crew.repeat(1, number -> {
                        for (Reply reply : client.pipeline(scripts)) {
                            assertThat(reply.raw()).isEqualTo(":" + count.incrementAndGet() + "\r\n");
                        }
                        rounds.incrementAndGet();
                    });
                }
                eventually(() -> assertThat(rounds).hasValueGreaterThan(20));

                failOver(cluster, front, replica);
            }
        }
    }

    @Test
    void subscribersStayThroughAFailoverAndBackWithinTheBudget() {
        try (RedisCluster cluster = RedisCluster.start(1, 1);
                Front front = Front.start(cluster.url(), "budget=4", "replica-reads=true")) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RespClient publisher = front.connect("SET k v");
            RedisServer first = holderOfSubscriptions(cluster);
            RedisServer second = replicaOf(cluster, first);

            for (RedisServer next : List.of(second, first)) {
                failOver(cluster, front, replicaOf(cluster, next == first ? second : first));

                assertThat(publisher.ok("PUBLISH", "news", "m").integer()).isEqualTo(1);
                assertThat(subscriber.read().texts()).containsExactly("message", "news", "m");
                RedisServer replica = replicaOf(cluster, next);
                long reads = replica.calls("get");
                eventually(() -> {
                    publisher.ok("GET", "k");
                    assertThat(replica.calls("get")).isGreaterThan(reads);
                });
            }

            front.connect("SUBSCRIBE more");
            front.connect("MONITOR");
            RespClient consumer = front.connect().send("BLPOP", "q", 0);
            front.awaitBlocked(1);
            publisher.ok("RPUSH", "q", "job");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
        }
    }

    @Test
    void aDemotedNodeIsLetGoWithItsLastSubscriber() {
        try (RedisCluster cluster = RedisCluster.start(2, 1, "--notify-keyspace-events", "KA");
                Front front = Front.start(cluster.url())) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RedisServer demoted = holderOfSubscriptions(cluster);
            String key = cluster.keyOn(demoted, "k");
            failOver(cluster, front, replicaOf(cluster, demoted));
            eventually(() -> assertThat(proxysConnections(demoted)).isEqualTo(1));

            replicaOf(cluster, cluster.owner(key));

            // A replica repeats its primary's notifications, and only one of the two may be passed on.
            subscriber.ok("SUBSCRIBE", "__keyspace@0__:" + key);
            front.connect("SET " + key + " v");
            eventually(
                    () -> assertThat(demoted.admin().call("DBSIZE").integer()).isEqualTo(1));
            assertThat(subscriber.read().texts()).endsWith("set");
            assertThat(subscriber.call("PING").texts()).startsWith("pong");

            subscriber.close();
            eventually(() -> assertThat(proxysConnections(demoted)).isZero());
        }
    }

    @Test
    void theSubscribersThatStayAreStillCounted() {
        try (RedisCluster cluster = RedisCluster.start(1, 1);
                Front front = Front.start(cluster.url())) {
            front.connect("SUBSCRIBE news");
            front.connect("SUBSCRIBE news", "PSUBSCRIBE n*");
            RedisServer demoted = holderOfSubscriptions(cluster);
            RespClient asker = front.connect();
            String[] questions = {"PUBSUB NUMSUB news", "PUBSUB CHANNELS", "PUBSUB NUMPAT"};
            eventually(
                    () -> assertThat(asker.ok("PUBSUB", "NUMSUB", "news").get(1).integer())
                            .isEqualTo(2));
            List<Reply> before = asker.pipeline(questions);

            failOver(cluster, front, replicaOf(cluster, demoted));

            eventually(() -> assertThat(asker.pipeline(questions)).isEqualTo(before));
        }
    }

    /** A replica calls an expiry a deletion. */
    @Test
    void aSubscriberThatHasStayedHearsOfExpiriesUntilTheNextFailover() {
        try (RedisCluster cluster = RedisCluster.start(1, 1, "--notify-keyspace-events", "KA");
                Front front = Front.start(cluster.url())) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RedisServer demoted = holderOfSubscriptions(cluster);
            failOver(cluster, front, replicaOf(cluster, demoted));
            replicaOf(cluster, cluster.owner("k"));
            eventually(() -> assertThat(proxysConnections(demoted)).isEqualTo(1));

            subscriber.ok("SUBSCRIBE", "__keyspace@0__:k");
            front.connect("SET k v PX 1");

            assertThat(subscriber.read(3))
                    .map(message -> message.get(2).text())
                    .containsExactly("set", "expire", "expired");
            failOver(cluster, front, demoted);
            eventually(() -> assertThat(front.snapshot().clients().connected()).isEqualTo(1));
        }
    }
}
