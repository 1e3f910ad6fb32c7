package io.respool.system.tracking;

import static io.respool.system.Rig.eventually;
import static io.respool.system.transaction.WatchTest.commit;
import static io.respool.system.transaction.WatchTest.takeTheLink;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.stats.Health;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Watches, waiters and the cache share Redis's tracking table, which forgets a key only when it changes. */
class ArmedKeysTest {
    private static final int TABLE_KEYS = 400;

    private static Rig start(String... settings) {
        return Rig.before(RedisServer.start("--tracking-table-max-keys", "" + TABLE_KEYS), settings);
    }

    private static long armed(Rig rig) {
        return rig.redis().stat("tracking_total_keys");
    }

    /** Leaves more keys than there is room for, as replies that never come do. */
    private static void abandonWaits(Rig rig) {
        List<RespClient> waiters = IntStream.range(0, TABLE_KEYS * 5 / 8)
                .mapToObj(i -> rig.connect().send("BLPOP", "reply:" + i, 0))
                .toList();
        rig.awaitBlocked(waiters.size());
        eventually(() -> assertThat(armed(rig)).isGreaterThan(TABLE_KEYS / 4));
        waiters.forEach(RespClient::close);
        rig.awaitBlocked(0);
    }

    /** Reads each of the keys that often, and returns how many of the reads were hits. */
    private static long read(Rig rig, RespClient client, String prefix, int keys, int times) {
        long before = rig.proxy().snapshot().cache().hits();
        for (int i = 0; i < keys * times; i++) {
            client.ok("GET", prefix + i / times);
        }
        return rig.proxy().snapshot().cache().hits() - before;
    }

    private static RespClient warm(Rig rig) {
        RespClient client = rig.connect("SET first0 v");
        eventually(() -> assertThat(read(rig, client, "first", 1, 20)).isEqualTo(20));
        return client;
    }

    private static List<String> problems(Rig rig) {
        return rig.proxy().snapshot().health().problems().stream()
                .map(Health.Problem::reason)
                .toList();
    }

    @Test
    void abandonedWaitsLeaveRoomForWatches() {
        try (Rig rig = start()) {
            abandonWaits(rig);
            List<RespClient> watchers = IntStream.range(0, 16)
                    .mapToObj(i -> rig.connect("WATCH own:" + i))
                    .toList();
            assertThat(watchers).noneMatch(watcher -> commit(watcher).isNull());
            assertThat(armed(rig)).isLessThanOrEqualTo(TABLE_KEYS / 2 + 1);
        }
    }

    @Test
    void aQueueThatBecomesBusyLaterIsArmed() {
        try (Rig rig = start()) {
            abandonWaits(rig);
            long before = armed(rig);
            RespClient consumer = rig.connect().send("BLPOP", "jobs", 0);
            rig.awaitBlocked(1);
            rig.admin().ok("RPUSH", "jobs", "first");
            assertThat(consumer.read().texts()).containsExactly("jobs", "first");
            consumer.send("BLPOP", "jobs", 0);
            eventually(() -> assertThat(armed(rig)).isGreaterThan(before));
        }
    }

    @Test
    void aFullAllowanceIsAHealthProblemWhileKeysAreRefused() {
        try (Rig rig = start()) {
            abandonWaits(rig);
            RespClient waiter = rig.connect().send("BLPOP", "late", 0);
            eventually(() -> assertThat(problems(rig)).containsExactly("tracking_full"));
            rig.admin().ok("FLUSHALL");
            eventually(() -> assertThat(problems(rig)).isEmpty());
            rig.admin().ok("RPUSH", "late", "job");
            assertThat(waiter.read().texts()).containsExactly("late", "job");
        }
    }

    @Test
    void aSlowRetryLoopGetsThroughWhereNoKeyCanBeArmed() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all -exists");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"), "workers=1", "budget=4")) {
            RespClient slow = rig.connect();
            RespClient other = rig.connect();
            boolean committed = false;
            for (int tries = 0; tries < 8 && !committed; tries++) {
                slow.ok("WATCH", "own");
                other.sendRaw(Twins.encode("MULTI", "RPUSH others job", "EXEC"));
                // It thinks for a second, unless the other has taken the link and so made that pointless.
                if (rig.admin().ok("BLPOP", "others", 1).isNull()) {
                    committed = !commit(slow).isNull();
                }
                slow.ok("UNWATCH");
                other.read(3);
                rig.admin().ok("DEL", "others");
            }
            assertThat(committed).isTrue();
        }
    }

    @Test
    void aRetriedWatchFindsRoomThatAbandonedOnesDoNotGet() {
        try (Rig rig = start("workers=1", "budget=4")) {
            RespClient client = rig.connect();
            List<RespClient> idle = IntStream.range(0, TABLE_KEYS / 2 + 5)
                    .mapToObj(i -> rig.connect())
                    .toList();
            for (int i = 0; problems(rig).isEmpty() && i < idle.size(); i++) {
                idle.get(i).ok("WATCH", "abandoned:" + i);
            }
            idle.forEach(RespClient::close);
            for (int tries = 0; tries < 2; tries++) {
                client.ok("WATCH", "own");
                takeTheLink(rig);
                commit(client);
            }
            assertThat(client.ok("GET", "commits").isNull()).isFalse();
        }
    }

    @Test
    void theCachesKeysStillCountAfterTheirLinkIsLost() {
        try (Rig rig = start("cache-keys=*")) {
            for (int round = 0; round < 4; round++) {
                read(rig, warm(rig), "round" + round + ":", TABLE_KEYS / 4, 4);
                rig.dropUpstream();
            }
            assertThat(armed(rig)).isBetween(TABLE_KEYS / 8L, TABLE_KEYS / 4L + 1);
        }
    }

    @Test
    void keysThatBecomeHotLaterAreCachedToo() {
        try (Rig rig = start("cache-keys=*")) {
            RespClient client = warm(rig);
            read(rig, client, "once:", TABLE_KEYS / 2, 4);
            eventually(() -> assertThat(read(rig, client, "later:", 4, 50)).isEqualTo(200));
            assertThat(armed(rig)).isLessThanOrEqualTo(TABLE_KEYS / 4 + 1);
        }
    }

    @Test
    void aHotSetThatIsTooLargeLeavesRoomForTheNext() {
        try (Rig rig = start("cache-keys=*")) {
            RespClient client = warm(rig);
            for (int round = 0; round < 140; round++) {
                read(rig, client, "now:", TABLE_KEYS * 5 / 16, 1);
            }
            eventually(() -> assertThat(read(rig, client, "next:", 2, 50)).isEqualTo(100));
        }
    }
}
