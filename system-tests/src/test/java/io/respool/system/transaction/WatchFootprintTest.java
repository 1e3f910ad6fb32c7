package io.respool.system.transaction;

import static io.respool.system.transaction.WatchTest.commit;
import static io.respool.system.transaction.WatchTest.takeTheLink;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What WATCH costs Redis, and what it leaves there. */
class WatchFootprintTest {
    @Test
    void aLoneWatcherSendsOnlyItsOwnCommands() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("PING");
            rig.admin().ok("CONFIG", "RESETSTAT");
            for (int i = 1; i <= 20; i++) {
                client.ok("WATCH", "commits", "unique:" + i);
                assertThat(commit(client).texts()).containsExactly("" + i);
            }
            assertThat(Stream.of("watch", "multi", "exec", "exists").map(rig.redis()::calls))
                    .containsExactly(20L, 20L, 20L, 0L);
            assertThat(rig.redis().stat("tracking_total_keys")).isZero();
        }
    }

    @Test
    void aLoneWatcherAbortsOnlyWhereRedisDoes() {
        try (Twins twins = new Twins()) {
            for (String change : List.of("FLUSHALL", "FLUSHDB", "SWAPDB 0 1", "SWAPDB 2 3", "COPY other absent DB 1")) {
                Twins.Pair pair = twins.connect();
                pair.same("FLUSHALL", "SET other v", "WATCH absent");
                twins.onBothServers(change);
                assertThat(pair.same("MULTI", "INCR n", "EXEC").isNull())
                        .as(change)
                        .isFalse();
            }
        }
    }

    @Test
    void uniqueKeysEvictNoDataAndAbortNoLaterWatch() {
        try (Rig rig = Rig.before(
                RedisServer.start("--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"), Rig.LEAST_BUDGET)) {
            IntStream.range(0, 2000).forEach(i -> rig.admin().ok("SET", "data:" + i, "v".repeat(1000)));
            Crowd.run(6, index -> {
                RespClient client = rig.connect();
                for (int i = 0; i < 500; i++) {
                    String keys = IntStream.range(20 * i, 20 * i + 20)
                            .mapToObj(n -> " unique:" + index + ":" + n)
                            .collect(Collectors.joining());
                    assertThat(client.pipeline("WATCH" + keys, "UNWATCH")).noneMatch(Reply::isError);
                }
            });
            assertThat(rig.redis().stat("evicted_keys")).isZero();
            assertThat(150 * rig.redis().stat("tracking_total_keys"))
                    .isPositive()
                    .isLessThan((8 << 20) / 100);
            RespClient client = rig.connect();
            for (int i = 1; i <= 100; i++) {
                client.ok("WATCH", "later:" + i);
                assertThat(commit(client).texts()).containsExactly("" + i);
            }
        }
    }

    /** Without CONFIG the proxy cannot read the table's limit, and has to notice the evictions. */
    @ParameterizedTest
    @ValueSource(strings = {"+config", "-config"})
    void keysAreNotArmedAgainAndAgainWhileRedisEvictsThem(String proxyRule) {
        RedisServer redis = RedisServer.start("--tracking-table-max-keys", "100");
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all " + proxyRule);
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"), Rig.LEAST_BUDGET)) {
            List<RespClient> consumers = IntStream.range(0, 200)
                    .mapToObj(i -> rig.connect().send("BLPOP", "queue:" + i, 0))
                    .toList();
            rig.awaitBlocked(consumers.size());
            long before = rig.redis().stat("total_commands_processed");
            assertThat(rig.connect().call("BLPOP", "clock", 1).isNull()).isTrue();
            assertThat(rig.redis().stat("total_commands_processed") - before).isLessThan(5000);
            for (int i = 0; i < consumers.size(); i++) {
                rig.admin().ok("RPUSH", "queue:" + i, "job");
            }
            consumers.forEach(
                    consumer -> assertThat(consumer.read().get(1).text()).isEqualTo("job"));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aResetOfTheStatisticsHidesNoSwap(boolean resetBefore) {
        try (Rig rig = Rig.start(Rig.LEAST_BUDGET)) {
            rig.admin().pipeline("SET k here", "COPY k k DB 1", resetBefore ? "CONFIG RESETSTAT" : "PING");
            RespClient watcher = rig.connect("WATCH k");
            takeTheLink(rig);
            assertThat(rig.redis().stat("tracking_total_keys"))
                    .as("the watch is virtual")
                    .isOne();
            rig.admin().pipeline("SWAPDB 0 1", "CONFIG RESETSTAT");
            assertThat(commit(watcher).isNull()).isTrue();
        }
    }

    @Test
    void aChangeBeforeAWatchBecomesVirtualStillAborts() {
        try (Rig rig = Rig.start(Rig.LEAST_BUDGET)) {
            RespClient changed = rig.connect("WATCH k");
            rig.admin().pipeline("SET k v", "DEL k");
            takeTheLink(rig);
            assertThat(commit(changed).isNull()).isTrue();
            changed.ok("WATCH", "k");
            takeTheLink(rig);
            assertThat(commit(changed).texts()).containsExactly("1");
        }
    }
}
