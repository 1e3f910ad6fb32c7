package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.faults.Front;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisSentinels;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ReplicaReadsTest {
    @Test
    void behindSentinel() {
        try (RedisSentinels group = RedisSentinels.start(1, 1)) {
            check(group.url(), "k", group.primary(), group.replicas().get(0));
        }
    }

    @Test
    void inACluster() {
        try (RedisCluster cluster = RedisCluster.start(2, 1)) {
            RedisServer primary = cluster.owner("k");
            check(cluster.url(), "k", primary, cluster.replicasOf(primary).get(0));
        }
    }

    private static void check(String url, String key, RedisServer primary, RedisServer replica) {
        primary.admin().ok("SET", key, "v");
        primary.admin().ok("WAIT", 1, 10_000);

        try (Front front = Front.start(url)) {
            RespClient client = front.connect();
            assertReadsFrom(primary, client, key);

            client.ok("READONLY");
            eventually(() -> assertReadsFrom(replica, client, key));
            assertReadsFrom(primary, front.connect(), key);

            client.ok("READWRITE");
            assertReadsFrom(primary, client, key);
        }

        try (Front front = Front.start(url, "replica-reads=true")) {
            RespClient client = front.connect();
            eventually(() -> assertReadsFrom(replica, client, key));
            assertThat(client.ok("APPEND", key, "").integer()).isEqualTo(1);

            // A check-and-set on a stale read would commit a lost update.
            client.ok("WATCH", key);
            assertReadsFrom(primary, client, key);
            long before = primary.calls("get");
            assertThat(client.pipeline("MULTI", "GET " + key, "EXEC").get(2).texts())
                    .containsExactly("v");
            assertThat(primary.calls("get")).isEqualTo(before + 1);

            replica.kill();
            eventually(() -> assertThat(front.snapshot().upstream().nodes())
                    .noneMatch(node -> node.address().equals(replica.address()) && node.up()));
            assertReadsFrom(primary, client, key);
            assertThat(front.proxy().isReady()).isTrue();
        }
    }

    private static void assertReadsFrom(RedisServer server, RespClient client, String key) {
        long before = server.calls("get");
        for (int i = 0; i < 10; i++) {
            assertThat(client.ok("GET", key).text()).isEqualTo("v");
        }
        assertThat(server.calls("get") - before).isEqualTo(10);
    }

    @Test
    void aCursorMayGoOnThroughAnotherConnection() {
        try (RedisSentinels group = RedisSentinels.start(2, 1)) {
            List<String> members =
                    IntStream.range(0, 1000).mapToObj(i -> "m" + i).toList();
            RespClient primary = group.primary().admin();
            members.forEach(member -> primary.ok("SADD", "set", member));
            primary.ok("WAIT", 2, 10_000);
            try (Front front = Front.start(group.url(), "replica-reads=true")) {
                List<RespClient> pool = List.of(front.connect(), front.connect());
                eventually(() -> {
                    pool.forEach(client -> client.ok("GET", "k"));
                    assertThat(group.replicas()).allMatch(replica -> replica.calls("get") > 0);
                });

                Set<String> seen = new HashSet<>();
                String cursor = "0";
                int turn = 0;
                do {
                    Reply page = pool.get(turn++ % 2).ok("SSCAN", "set", cursor);
                    cursor = page.get(0).text();
                    seen.addAll(page.get(1).texts());
                } while (!cursor.equals("0"));

                assertThat(seen.size()).isEqualTo(members.size());
            }
        }
    }

    @Test
    void aLoadedScriptIsFound() {
        try (RedisSentinels group = RedisSentinels.start(1, 1);
                Front front = Front.start(group.url(), "replica-reads=true")) {
            assumeTrue(group.primary().isAtLeast(7, 0), "EVALSHA_RO came in 7.0");
            RespClient client = front.connect("SET k v");
            group.primary().admin().ok("WAIT", 1, 10_000);
            eventually(() -> assertReadsFrom(group.replicas().get(0), client, "k"));

            String sha = client.ok("SCRIPT", "LOAD", "return redis.call('GET', KEYS[1])")
                    .text();

            assertThat(client.ok("EVALSHA_RO", sha, 1, "k").text()).isEqualTo("v");
        }
    }

    @Test
    void aReplicaIsNotReadUntilItHasTheData() {
        try (RedisCluster cluster = RedisCluster.start(1, 0)) {
            RedisServer primary = cluster.owner("k");
            primary.admin().ok("SET", "k", "v");
            primary.admin().ok("ACL", "SETUSER", "default", "-psync", "-sync");
            RedisServer replica = cluster.addPrimary();
            replica.admin().ok("CLUSTER", "REPLICATE", cluster.id(primary));
            eventually(() ->
                    assertThat(primary.admin().ok("CLUSTER", "NODES").text()).contains("slave"));
            try (Front front = Front.start(cluster.url(), "replica-reads=true")) {
                RespClient client = front.connect();
                eventually(() -> assertThat(front.snapshot().upstream().nodes())
                        .anyMatch(node -> node.role().equals("replica") && node.up()));

                assertReadsFrom(primary, client, "k");

                primary.admin().ok("ACL", "SETUSER", "default", "+@all");
                eventually(() -> assertReadsFrom(replica, client, "k"));
            }
        }
    }
}
