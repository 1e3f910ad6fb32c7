package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisSentinels;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** The read cache follows its keys to other nodes. */
class CacheTopologyTest {
    private static void warm(Front front, RespClient client, Object... read) {
        eventually(() -> {
            long before = front.snapshot().cache().hits();
            for (int i = 0; i < 50; i++) {
                client.ok(read);
            }
            assertThat(front.snapshot().cache().hits() - before).isEqualTo(50);
        });
    }

    @Test
    void onAClusterAReadSeesWritesOnEveryNodeAndThroughASlotMove() {
        try (RedisCluster cluster = RedisCluster.start(3, 0);
                Front front = Front.start(cluster.url(), "cache-keys=*", "workers=2", "budget=6")) {
            RespClient client = front.connect("MSET a 1 b 1 c 1");
            warm(front, client, "MGET", "a", "b", "c");
            warm(front, client, "GET", "a");
            cluster.owner("b").admin().ok("INCR", "b");
            assertThat(client.ok("MGET", "a", "b", "c").texts()).containsExactly("1", "2", "1");

            RedisServer target = cluster.owner("b");
            RedisCluster.Move move = cluster.beginMove(cluster.slot("a"), target);
            for (int i = 0; i < 20; i++) {
                assertThat(client.ok("GET", "{a}new").isNull()).isTrue();
            }
            target.admin().pipeline("ASKING", "SET {a}new made");
            assertThat(client.ok("GET", "{a}new").text()).isEqualTo("made");
            move.finish();
            target.admin().ok("INCR", "a");
            assertThat(client.ok("GET", "a").text()).isEqualTo("2");
            warm(front, client, "GET", "a");
        }
    }

    @Test
    void afterAClusterFailoverTheOldPrimaryVouchesForNothing() {
        try (RedisCluster cluster = RedisCluster.start(3, 1);
                Front front = Front.start(cluster.url(), "cache-keys=*")) {
            RespClient client = front.connect("SET a old");
            warm(front, client, "GET", "a");
            RedisServer replica = cluster.replicasOf(cluster.owner("a")).get(0);
            cluster.failOverTo(replica);
            replica.admin().ok("SET", "a", "new");
            assertThat(client.ok("GET", "a").text()).isEqualTo("new");
        }
    }

    @Test
    void afterASentinelFailoverItCachesTheNewPrimary() {
        try (RedisSentinels sentinels = RedisSentinels.start(1, 1);
                Front front = Front.start(sentinels.url(), "cache-keys=*")) {
            RespClient client = front.connect("SET a old");
            warm(front, client, "GET", "a");
            RedisServer primary = sentinels.failOver();
            eventually(() -> assertThat(front.snapshot().upstream().nodes())
                    .anyMatch(node -> node.up() && node.address().equals(primary.address())));
            primary.admin().ok("SET", "a", "new");
            assertThat(front.connect().ok("GET", "a").text()).isEqualTo("new");
            warm(front, front.connect(), "GET", "a");
        }
    }
}
