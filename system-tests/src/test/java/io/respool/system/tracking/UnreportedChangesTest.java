package io.respool.system.tracking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.Imitation;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The cache where a reply can change with no invalidation, and where the server lacks something that it needs. */
class UnreportedChangesTest {
    /** Repeats the read, and returns how many of 50 were hits. */
    private static long hits(Front front, RespClient client, Object... read) {
        long before = front.snapshot().cache().hits();
        for (int i = 0; i < 50; i++) {
            client.ok(read);
        }
        return front.snapshot().cache().hits() - before;
    }

    private static void warm(Front front, RespClient client, Object... read) {
        eventually(() -> assertThat(hits(front, client, read)).isEqualTo(50));
    }

    @Test
    void aBarrierVouchesOnlyForTheSlotsThatItNames() {
        try (RedisCluster cluster = RedisCluster.start(1, 0, "--cluster-require-full-coverage", "no");
                Front front = Front.start(cluster.url(), "cache-keys=*", "cache-staleness=100ms")) {
            RedisServer node = cluster.owner("gone");
            RespClient client = front.connect("SET gone v", "SET stays v");
            warm(front, client, "GET", "gone");
            warm(front, client, "GET", "stays");
            // Like an atomic migration, this takes the slot from the node and reports none of its keys.
            node.admin().ok("CLUSTER", "DELSLOTS", cluster.slot("gone"));
            long since = System.nanoTime();
            while (System.nanoTime() - since < 110_000_000) {
                client.ok("GET", "stays");
            }
            assertThat(client.call("GET", "gone").isError())
                    .isEqualTo(node.admin().call("GET", "gone").isError())
                    .isTrue();
        }
    }

    @Test
    void aReplicaThatRefusesReadsVouchesForNothing() {
        try (RedisServer redis = RedisServer.startLocal("--replica-serve-stale-data", "no");
                Front front = Front.start(redis.url(), "cache-keys=*", "cache-staleness=100ms")) {
            RespClient client = front.connect("SET k v");
            warm(front, client, "GET", "k");
            redis.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());
            Pause.millis(110);
            assertThat(client.call("GET", "k")).isEqualTo(redis.admin().call("GET", "k"));
            redis.admin().ok("REPLICAOF", "NO", "ONE");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"GET", "MGET", "STRLEN"})
    void aHyperLogLogIsNotCached(String read) {
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start(redis.url(), "cache-keys=*")) {
            RespClient client = front.connect("SET plain v", "PFADD counter a");
            warm(front, client, read, "plain");
            hits(front, client, read, "counter");
            redis.admin().ok("PFDEBUG", "TODENSE", "counter");
            assertThat(client.ok(read, "counter")).isEqualTo(redis.admin().ok(read, "counter"));
        }
    }

    @Test
    void whereMembersExpireUnreportedTheirKeysAreNotCached() {
        Quirk keyDb = new Quirk() {
            @Override
            public @Nullable String reply(Reply frame) {
                return frame.items().size() > 100
                        ? frame.raw().replace("$7\r\npersist\r\n", "$12\r\nexpiremember\r\n")
                        : null;
            }
        };
        try (RedisServer redis = RedisServer.start();
                Imitation server = Imitation.before(redis, keyDb);
                Front front = Front.start(server.url(), "cache-keys=*")) {
            RespClient client = front.connect("SET plain v", "HSET hash f v", "ZADD ranks 1 m");
            warm(front, client, "GET", "plain");
            assertThat(hits(front, client, "HGETALL", "hash")).isZero();
            assertThat(hits(front, client, "ZCARD", "ranks")).isZero();
        }
    }

    @Test
    void onAServerWithoutClientInfoItIsOffAndCostsNothing() {
        Quirk redis6 = Quirk.refusing(
                command -> String.join(" ", command).equals("CLIENT INFO"), "ERR Unknown subcommand for 'INFO'");
        try (RedisServer redis = RedisServer.start();
                Imitation server = Imitation.before(redis, redis6);
                Front front = Front.start(server.url(), "cache-keys=*")) {
            RespClient client = front.connect("SET k v");
            eventually(() -> {
                assertThat(hits(front, client, "GET", "k")).isZero();
                assertThat(front.snapshot().cache().problem()).contains("Unknown subcommand");
            });
            assertThat(front.snapshot().cache().on()).isFalse();
            long before = redis.calls("exists");
            hits(front, client, "GET", "k");
            assertThat(redis.calls("exists") - before).isLessThan(2);
        }
    }
}
