package io.respool.system.tracking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.stats.Snapshot;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.system.faults.Pause;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The read cache gives only answers that a direct read could have given. */
class CacheTest {
    @AutoClose
    private final Rig rig = Rig.start("cache-keys=c:*");

    private Snapshot.Cache cache() {
        return rig.proxy().snapshot().cache();
    }

    /** Repeats the read until it is a hit, and returns its reply. */
    private Reply warm(RespClient client, String read) {
        Reply[] reply = new Reply[1];
        eventually(() -> {
            long before = cache().hits();
            for (int i = 0; i < 50; i++) {
                reply[0] = client.ok(Twins.words(read));
            }
            assertThat(cache().hits() - before).isEqualTo(50);
        });
        return reply[0];
    }

    @Test
    void aFewHotReadsAmongManyColdOnesGoToRedis() {
        rig.admin().ok("SET", "c:hot", "v");
        RespClient client = rig.connect();
        warm(client, "GET c:hot");
        long hits = 0;
        for (int i = 0; i < 2000; i++) {
            hits = i == 1000 ? cache().hits() : hits;
            client.ok("GET", i % 20 == 0 ? "c:hot" : "c:cold" + i);
        }
        assertThat(cache().hits()).isEqualTo(hits);
        warm(client, "GET c:hot");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SET c:k v|GET c:k|APPEND c:k w",
                "SET c:k v|MGET c:k c:none c:k|SET c:none x",
                "HSET c:k f v|HGETALL c:k|HSET c:k g w",
                "RPUSH c:k a b|LRANGE c:k 0 -1|LPOP c:k",
                "SADD c:k a|SMEMBERS c:k|SMOVE c:k c:other a",
                "ZADD c:k 1 a|ZRANGE c:k 0 -1 WITHSCORES|ZINCRBY c:k 1 a",
                "XADD c:k 1-1 f v|XRANGE c:k - +|XADD c:k 2-1 f v",
                "SET c:k v|GET c:k|RENAME c:k other",
                "SET c:k v|GET c:k|MOVE c:k 1",
                "SET c:k v|GET c:k|FLUSHDB",
                "SET c:k v|GET c:k|FLUSHALL ASYNC",
                "SET c:k v|GET c:k|SWAPDB 0 1",
                "SET c:k v|GET c:k|EVAL redis.call('del','c:k') 0"
            })
    void aHitIsRedissOwnAnswerAndTheNextReadSeesADirectWrite(String steps) {
        String[] step = steps.split("\\|", -1);
        rig.admin().ok((Object[]) step[0].split(" ", -1));
        RespClient two = rig.connect();
        RespClient three = rig.connect("HELLO 3");
        RespClient directTwo = rig.direct();
        RespClient directThree = rig.direct("HELLO 3");
        Reply before = warm(two, step[1]);
        assertThat(before).isEqualTo(directTwo.ok(Twins.words(step[1])));
        assertThat(warm(three, step[1])).isEqualTo(directThree.ok(Twins.words(step[1])));
        String name = step[1].split(" ", 2)[0].toLowerCase(Locale.ROOT);
        long calls = rig.redis().calls(name);
        two.ok(Twins.words(step[1]));
        assertThat(rig.redis().calls(name)).isEqualTo(calls);

        rig.admin().ok((Object[]) step[2].split(" ", -1));

        assertThat(two.ok(Twins.words(step[1])))
                .isEqualTo(directTwo.ok(Twins.words(step[1])))
                .isNotEqualTo(before);
        assertThat(three.ok(Twins.words(step[1]))).isEqualTo(directThree.ok(Twins.words(step[1])));
    }

    @Test
    void aSwapIsSeenThoughTheStatisticsAreResetAndTheWatchWasEndedByAnother() {
        rig.admin().ok("ACL", "SETUSER", "app", "on", ">p", "~*", "+@all", "-keys");
        RespClient client = rig.connect("SET c:k zero", "SELECT 1", "SET c:k one", "SELECT 0");
        assertThat(warm(client, "GET c:k").text()).isEqualTo("zero");
        rig.admin().pipeline("SWAPDB 0 1", "CONFIG RESETSTAT");
        rig.connect("AUTH app p", "MULTI").call("GET", "too", "many");
        assertThat(client.ok("GET", "c:k").text()).isEqualTo("one");
    }

    @Test
    void aFieldPastItsTimeIsNotServed() {
        Assumptions.assumeFalse(
                rig.admin().ok("COMMAND", "INFO", "hpexpire").get(0).isNull(), "fields cannot expire here");
        rig.admin().ok("DEBUG", "SET-ACTIVE-EXPIRE", 0);
        RespClient client = rig.connect("HSET c:k stays v goes v", "HPEXPIRE c:k 2000 FIELDS 1 goes");
        assertThat(warm(client, "HGETALL c:k").texts()).hasSize(4);
        Pause.millis(2005);
        assertThat(client.ok("HGETALL", "c:k").texts()).containsExactly("stays", "v");
    }

    @Test
    void aHitNeedsTheUsersRightsAndKeepsToItsDatabase() {
        rig.admin().ok("ACL", "SETUSER", "app", "on", ">p", "~c:open", "+@read");
        RespClient owner = rig.connect("MSET c:open a c:secret b");
        warm(owner, "GET c:secret");
        RespClient app = rig.connect("AUTH app p");
        assertThat(warm(app, "GET c:open").text()).isEqualTo("a");
        for (int i = 0; i < 10; i++) {
            assertThat(app.call("GET", "c:secret").text()).startsWith("NOPERM");
            assertThat(app.pipeline("GET c:open", "GET c:secret").get(1).text()).startsWith("NOPERM");
        }
        assertThat(rig.connect("SELECT 1").ok("GET", "c:secret").isNull()).isTrue();
        owner.ok("ACL", "SETUSER", "app", "resetkeys");
        assertThat(app.call("GET", "c:open").text()).startsWith("NOPERM");
    }

    @Test
    void aRightEndsWithTheReplyThatTookItAway() {
        rig.admin().ok("ACL", "SETUSER", "app", "on", ">p", "+@read");
        rig.reload("cache-staleness=1s");
        RespClient owner = rig.connect("SET c:k v");
        RespClient app = rig.connect("AUTH app p");
        for (int round = 0; round < 30; round++) {
            owner.pipeline("ACL SETUSER app ~c:k", "PING");
            warm(app, "GET c:k");
            // The pause keeps the proxy from reading the new rights before the next read comes.
            owner.pipeline("MULTI", "ACL SETUSER app resetkeys", "CLIENT PAUSE 20 ALL", "EXEC");
            assertThat(app.call("GET", "c:k").text()).startsWith("NOPERM");
        }
    }

    @Test
    void aWriteMadeWhileTheLinkWasDownIsSeen() {
        RespClient client = rig.connect("SET c:k old");
        warm(client, "GET c:k");
        rig.admin().pipeline("CLIENT KILL TYPE normal", "SET c:k new");
        rig.dropUpstream();
        assertThat(client.ok("GET", "c:k").text()).isEqualTo("new");
        assertThat(warm(client, "GET c:k").text()).isEqualTo("new");
    }

    @ParameterizedTest
    @ValueSource(strings = {"0s", "1m"})
    void seededPipelinesOfReadsAndOwnWritesMatchADirectConnection(String staleness) {
        try (Twins twins = new Twins("cache-keys=c:*", "cache-staleness=" + staleness)) {
            twins.onBothServers("SET c:6 v", "COPY c:6 c:6 DB 1");
            Twins.Pair pair = twins.connect();
            Random random = new Random(1);
            for (int round = 0; round < 1000; round++) {
                pair.samePipelined(random.ints(1 + random.nextInt(20), 0, 1000)
                        .mapToObj(dice -> {
                            String key = "c:" + dice % 7;
                            return dice < 8
                                    ? "INCR " + key
                                    : dice < 9
                                            ? "DEL " + key
                                            : dice < 13
                                                    ? "MULTI"
                                                    : dice < 60
                                                            ? "EXEC"
                                                            : dice < 63
                                                                    ? "SELECT " + dice % 2
                                                                    : dice < 80
                                                                            ? "GET other"
                                                                            : dice < 200
                                                                                    ? "MGET " + key + " c:" + dice % 5
                                                                                    : dice < 202
                                                                                            ? "HGETALL " + key
                                                                                            : "GET " + key;
                        })
                        .toArray(String[]::new));
            }
            assertThat(twins.rig.proxy().snapshot().cache().hits()).isGreaterThan(300);
        }
    }

    /** The writer raises one key and then the other, so a reader that asks for them the other way round never finds the first ahead. */
    @Test
    void readsInOnePipelineNeverGoBackInTime() {
        RespClient writer = rig.direct("MSET c:first 0 c:second 0");
        AtomicLong acknowledged = new AtomicLong();
        try (Crowd writing = Crowd.repeat(1, unused -> () -> {
                    writer.ok("INCR", "c:first");
                    acknowledged.set(writer.ok("INCR", "c:second").integer());
                    Pause.millis(2);
                });
                Crowd reading = Crowd.repeat(8, unused -> {
                    RespClient reader = rig.connect();
                    return () -> {
                        long least = acknowledged.get();
                        List<Long> seen = reader.pipeline("GET c:second", "GET c:first").stream()
                                .map(reply -> Long.valueOf(reply.text()))
                                .toList();
                        assertThat(seen.get(0)).isBetween(least, seen.get(1));
                    };
                })) {
            reading.awaitRounds(1500);
        }
        assertThat(cache().hits()).isPositive();
    }

    @ParameterizedTest
    @ValueSource(strings = {"SET other %d", "GET c:cold%d"})
    void aPipelineThatMixesHitsWithOtherCommandsTakesFewRoundTrips(String other) {
        RespClient client = rig.connect("SET c:k v");
        for (int i = 0; i < 15; i++) {
            warm(client, "GET c:k");
        }
        String[] commands = IntStream.range(0, 120)
                .mapToObj(i -> i % 5 == 4 ? other.formatted(i) : "GET c:k")
                .toArray(String[]::new);
        rig.admin().ok("CONFIG", "RESETSTAT");
        List<Reply> replies = client.pipeline(commands);
        // Each barrier has one EXISTS.
        assertThat(rig.redis().calls("exists")).isBetween(1L, 6L);
        assertThat(replies).isEqualTo(rig.direct().pipeline(commands));
    }

    @Test
    void aReplicaThatRefusesToServeStaleDataGivesNoHits() {
        RespClient client = rig.connect("SET c:k v");
        warm(client, "GET c:k");
        try (FaultyLink primary = FaultyLink.to(rig.redis().port())) {
            primary.refuse();
            rig.admin().ok("CONFIG", "SET", "replica-serve-stale-data", "no");
            rig.admin().ok("REPLICAOF", "127.0.0.1", primary.port());
            for (int i = 0; i < 3; i++) {
                assertThat(client.call("GET", "c:k").text()).startsWith("MASTERDOWN");
            }
            rig.admin().ok("REPLICAOF", "NO", "ONE");
        }
    }

    @Test
    void withSomeStalenessAHitNeedsNoRoundTrip() {
        rig.reload("cache-staleness=1m");
        RespClient client = rig.connect("SET c:k v");
        warm(client, "GET c:k");
        rig.whileFrozen(() -> assertThat(
                        client.timeout(Duration.ofSeconds(2)).ok("GET", "c:k").text())
                .isEqualTo("v"));
    }

    @Test
    void simultaneousMissesMakeOneRead() {
        RespClient first = rig.connect("MSET c:k old c:steady v");
        warm(first, "GET c:steady");
        warm(first, "GET c:k");
        List<RespClient> clients =
                Stream.generate(() -> rig.connect("PING")).limit(50).toList();
        long invalidations = cache().invalidations();
        rig.admin().ok("SET", "c:k", "new");
        eventually(() -> assertThat(cache().invalidations()).isGreaterThan(invalidations));
        long reads = rig.redis().calls("get");
        long commands = rig.proxy().snapshot().commands().total();
        rig.whileFrozen(() -> {
            clients.forEach(client -> client.send("GET", "c:k"));
            eventually(
                    () -> assertThat(rig.proxy().snapshot().commands().total()).isEqualTo(commands + 50));
        });
        assertThat(clients).allMatch(client -> client.read().text().equals("new"));
        assertThat(rig.redis().calls("get")).isEqualTo(reads + 1);
    }

    @Test
    void aKeyThatIsWrittenAsOftenAsReadStaysOut() {
        RespClient client = rig.connect();
        for (int i = 0; i < 1000; i++) {
            client.ok("SET", "c:k", i);
            assertThat(client.ok("GET", "c:k").text()).isEqualTo("" + i);
        }
        assertThat(rig.redis().calls("pttl")).isBetween(1L, 20L);
    }

    @Test
    void itKeepsWithinItsSizeAndItsShareOfRedissMemory() {
        rig.reload("cache-size=1mb");
        RespClient client = rig.connect("CONFIG SET maxmemory 10mb");
        for (int i = 0; i < 1500; i++) {
            client.ok("SET", "c:" + i, "v".repeat(2000));
            for (int read = 0; read < 4; read++) {
                client.ok("GET", "c:" + i);
            }
        }
        // Entries make room for newly armed keys at the next tick.
        Rig.eventually(() -> assertThat(cache().bytes()).isBetween(500_000L, 1L << 20));
        assertThat(rig.redis().stat("tracking_total_keys") * 160).isLessThan((10 << 20) / 100);
    }

    @Test
    void aHotKeyDoesNotLookIdleToRedis() {
        RespClient client = rig.connect("SET c:k v");
        warm(client, "GET c:k");
        long reads = rig.redis().calls("get");
        for (int i = 0; i < 35; i++) {
            Pause.millis(100);
            client.ok("GET", "c:k");
        }
        assertThat(rig.redis().calls("get")).isEqualTo(reads);
        assertThat(rig.admin().ok("OBJECT", "IDLETIME", "c:k").integer()).isLessThanOrEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"pttl", "watch", "client|tracking"})
    void withoutARightThatItNeedsItIsRefusedAndReadsGoToRedis(String denied) {
        RedisServer redis = RedisServer.start();
        Assumptions.assumeTrue(redis.isAtLeast(7, 0) || !denied.contains("|"));
        redis.admin().ok("ACL", "SETUSER", "proxy", "on", ">p", "~*", "&*", "+@all", "-" + denied);
        try (Rig limited = Rig.before(redis, "upstream=" + redis.url("proxy", "p"), "cache-keys=*")) {
            RespClient client = limited.connect("SET k v");
            eventually(() -> {
                assertThat(client.ok("GET", "k").text()).isEqualTo("v");
                assertThat(limited.proxy().snapshot().cache().problem()).contains(denied);
            });
            assertThat(limited.proxy().snapshot().cache().hits()).isZero();
        }
    }
}
