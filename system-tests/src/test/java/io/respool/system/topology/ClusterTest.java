package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.faults.Front;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A steady cluster looks like one standalone Redis, which is the oracle. */
class ClusterTest {
    /** One key on each of three even primaries. */
    private static final List<String> KEYS = List.of("b", "c", "a");

    @AutoClose
    private static final RedisCluster CLUSTER = RedisCluster.start(3, 0);

    @AutoClose
    private static final RedisServer ORACLE = RedisServer.start();

    private Front front;
    private RespClient client;

    @BeforeAll
    static void leaveRoomForTheBudgetAlone() {
        assertThat(KEYS).map(CLUSTER::owner).isEqualTo(CLUSTER.nodes());
        CLUSTER.nodes().forEach(node -> node.leaveRoomFor(4));
    }

    @BeforeEach
    void start() {
        ORACLE.admin().ok("FLUSHALL");
        for (RedisServer node : CLUSTER.nodes()) {
            node.admin().pipeline("FLUSHALL", "SCRIPT FLUSH", "CONFIG SET notify-keyspace-events ");
            eventually(() -> assertThat(node.stat("connected_clients")).isEqualTo(1));
            node.admin().ok("CONFIG", "RESETSTAT");
        }
        front = Front.start(CLUSTER.url(), "budget=4", "workers=1");
        client = front.connect();
    }

    @AfterEach
    void theBudgetHeldOnEveryNode() {
        front.close();
        assertThat(CLUSTER.nodes()).allMatch(node -> node.stat("rejected_connections") == 0);
    }

    private void assertSameAsStandalone(String... commands) {
        assertThat(client.pipeline(commands)).isEqualTo(ORACLE.admin().pipeline(commands));
    }

    @Test
    void itCallsItselfStandalone() {
        assertThat(client.ok("HELLO", 2).map().get("mode").text()).isEqualTo("standalone");
        assertThat(client.info("cluster")).containsEntry("cluster_enabled", "0");
        assertThat(client.ok("SELECT", 0).text()).isEqualTo("OK");
        assertThat(client.call("SELECT", 1).isError()).isTrue();
        assertSameAsStandalone("CLUSTER SLOTS");
    }

    @Test
    void everyKeyGoesStraightToItsSlot() {
        Random random = new Random(1);
        for (int i = 0; i < 2000; i++) {
            String key = random.ints(random.nextInt(8), 0, 8)
                    .mapToObj(index -> "" + "{{}}ab\0\377".charAt(index))
                    .collect(Collectors.joining());

            client.ok("SET", key, i);

            assertThat(CLUSTER.owner(key).admin().ok("GET", key).text()).isEqualTo("" + i);
        }
        assertThat(front.snapshot().upstream().redirects()).isZero();
    }

    @Test
    void keysAreFoundWhereverACommandHasThem() {
        for (String key : KEYS) {
            assertSameAsStandalone(
                    "ZADD {%s}z 1 m".formatted(key),
                    "ZUNIONSTORE {%s}u 1 {%<s}z".formatted(key),
                    "XADD {%s}s 1-1 f v".formatted(key),
                    "XREAD COUNT 1 STREAMS {%s}s 0".formatted(key),
                    "XGROUP CREATE {%s}s g 0".formatted(key),
                    "OBJECT REFCOUNT {%s}z".formatted(key),
                    "EVAL return(redis.call('INCR',KEYS[1])) 1 " + key,
                    "BITOP NOT {%s}not %<s".formatted(key));
        }
        assertThat(front.snapshot().upstream().redirects()).isZero();
    }

    @Test
    void aPipelineOverAllNodesIsAnsweredInOrder() {
        Random random = new Random(1);

        assertSameAsStandalone(IntStream.range(0, 5000)
                .mapToObj(i -> i % 50 == 0 ? "ECHO " + i : "INCRBY k" + random.nextInt(40) + " " + i)
                .toArray(String[]::new));
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3})
    void commandsOfManyKeysAreSplit(int protocol) {
        client.ok("HELLO", protocol);
        ORACLE.admin().ok("HELLO", protocol);
        try {
            assertSameAsStandalone(
                    "MSET a 1 b 2 c 3 {a}x 4 a 5",
                    "RPUSH list x",
                    "MGET c missing a list {a}x b a",
                    "EXISTS a a b missing c",
                    "TOUCH a b c missing",
                    "DEL a a b missing",
                    "UNLINK c {a}x list",
                    "MGET a b c",
                    "MSET a 1 b",
                    "MGET",
                    "DBSIZE");
        } finally {
            ORACLE.admin().ok("HELLO", 2);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"MSETNX a 1 b 2", "RENAME a b", "SUNION a b", "BLPOP a b 0", "EVAL return(1) 2 a b"})
    void anyOtherCommandOverSeveralSlotsGetsCrossslot(String command) {
        assertThat(client.pipeline(command).get(0))
                .isEqualTo(CLUSTER.owner("a").admin().pipeline(command).get(0))
                .matches(reply -> reply.text().startsWith("CROSSSLOT"));
    }

    @Test
    void aTransactionOverSeveralSlotsFailsWhole() {
        List<Reply> replies = client.pipeline("MULTI", "SET a 1", "SET b 2", "EXEC");

        assertThat(replies.get(3).isError()).isTrue();
        assertThat(replies).anyMatch(reply -> reply.text().contains("CROSSSLOT"));
        assertThat(client.ok("DBSIZE").integer()).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"FLUSHDB", "FLUSHALL ASYNC"})
    void keyspaceCommandsCoverEveryPrimary(String flush) {
        List<String> keys = IntStream.range(0, 500).mapToObj(i -> "k" + i).toList();
        keys.forEach(key -> client.ok("SET", key, "v"));

        List<String> scanned = new ArrayList<>();
        String cursor = "0";
        do {
            Reply page = client.ok("SCAN", cursor, "COUNT", 20);
            cursor = Long.toUnsignedString(Long.parseUnsignedLong(page.get(0).text()));
            scanned.addAll(page.get(1).texts());
        } while (!cursor.equals("0"));

        assertThat(scanned).hasSameElementsAs(keys);
        assertThat(client.ok("KEYS", "k*").texts()).containsExactlyInAnyOrderElementsOf(keys);
        assertThat(client.ok("DBSIZE").integer()).isEqualTo(500);
        assertSameAsStandalone(flush, "DBSIZE", "RANDOMKEY", "KEYS *", "SCAN nonsense");
        assertThat(CLUSTER.nodes()).allMatch(node -> node.admin().ok("DBSIZE").integer() == 0);
    }

    @Test
    void randomkeyFindsALoneKeyOnAnyNode() {
        for (String key : KEYS) {
            assertSameAsStandalone("SET " + key + " v", "RANDOMKEY", "RANDOMKEY", "RANDOMKEY", "DEL " + key);
        }
    }

    @Test
    void scriptsAreLoadedAndFlushedEverywhere() {
        String sha = client.ok("SCRIPT", "LOAD", "return KEYS[1]").text();
        assertThat(KEYS)
                .allMatch(key -> client.ok("EVALSHA", sha, 1, key).text().equals(key));
        assertThat(client.ok("SCRIPT", "EXISTS", sha).texts()).containsExactly("1");

        CLUSTER.nodes().get(1).admin().ok("SCRIPT", "FLUSH");
        assertThat(client.ok("SCRIPT", "EXISTS", sha).texts()).containsExactly("0");

        client.ok("SCRIPT", "FLUSH");
        assertThat(KEYS)
                .allMatch(key -> client.call("EVALSHA", sha, 1, key).text().startsWith("NOSCRIPT"));
    }

    @Test
    void functionsAreLoadedAndDeletedEverywhere() {
        assumeTrue(ORACLE.isAtLeast(7, 0), "functions came in 7.0");
        String library = "#!lua name=lib\nredis.register_function('first', function(keys) return keys[1] end)";

        assertThat(client.ok("FUNCTION", "LOAD", library).text()).isEqualTo("lib");
        assertThat(KEYS)
                .allMatch(key -> client.ok("FCALL", "first", 1, key).text().equals(key));

        client.ok("FUNCTION", "DELETE", "lib");
        assertThat(KEYS).allMatch(key -> client.call("FCALL", "first", 1, key).isError());
    }

    @Test
    void noCommandSilentlyAnswersForOneNode() {
        client.ok("MSET", "a", 1, "b", 2, "c", 3);

        Reply inTransaction = client.pipeline("MULTI", "DBSIZE", "EXEC").get(2);
        Reply keyspace = client.call("INFO", "keyspace");
        Reply configured = client.call("CONFIG", "SET", "notify-keyspace-events", "E$");

        assertThat(inTransaction.raw()).matches("(?s)-.*|\\*1\r\n(-.*|:3\r\n)");
        assertThat(keyspace.raw()).matches("(?s)-.*|.*db0:keys=3,.*");
        assertThat(CLUSTER.nodes())
                .extracting(node -> node.admin()
                        .ok("CONFIG", "GET", "notify-keyspace-events")
                        .get(1)
                        .text()
                        .isEmpty())
                .containsOnly(configured.isError());
    }

    @Test
    void keyspaceNotificationsComeFromEveryPrimaryOnce() {
        CLUSTER.nodes().forEach(node -> node.admin().ok("CONFIG", "SET", "notify-keyspace-events", "KE$"));
        RespClient byChannel = front.connect("SUBSCRIBE __keyevent@0__:set");
        RespClient byPattern = front.connect("PSUBSCRIBE __keyspace@0__:*");

        for (String key : KEYS) {
            client.ok("SET", key, "v");

            assertThat(byChannel.read().texts()).endsWith(key);
            assertThat(byPattern.read().texts()).endsWith("__keyspace@0__:" + key, "set");
        }
        assertThat(byChannel.call("PING").texts()).startsWith("pong");
    }

    @Test
    void aMessagePublishedOnAnyNodeArrivesOnce() {
        RespClient byChannel = front.connect("SUBSCRIBE news");
        RespClient byPattern = front.connect("PSUBSCRIBE *");
        List<RespClient> publishers = new ArrayList<>(List.of(client));
        CLUSTER.nodes().forEach(node -> publishers.add(node.admin()));
        publishers.add(client);

        for (int i = 0; i < publishers.size(); i++) {
            publishers.get(i).ok("PUBLISH", "news", i);

            assertThat(byChannel.read().texts()).containsExactly("message", "news", "" + i);
            assertThat(byPattern.read().texts()).containsExactly("pmessage", "*", "news", "" + i);
        }
        assertThat(client.ok("PUBLISH", "news", "counted").integer()).isEqualTo(2);
        assertThat(client.ok("PUBSUB", "NUMSUB", "news").texts()).containsExactly("news", "1");
    }

    @Test
    void shardChannelsWorkOnEveryNode() {
        assumeTrue(ORACLE.isAtLeast(7, 0), "shard channels came in 7.0");
        RespClient subscriber = front.connect();

        for (String channel : KEYS) {
            assertThat(subscriber.ok("SSUBSCRIBE", channel).get(2).integer()).isEqualTo(KEYS.indexOf(channel) + 1L);
            assertThat(client.ok("SPUBLISH", channel, "m").integer()).isEqualTo(1);
            assertThat(subscriber.read().texts()).containsExactly("smessage", channel, "m");
        }
        assertThat(client.ok("PUBSUB", "SHARDCHANNELS").texts()).containsExactlyInAnyOrderElementsOf(KEYS);
    }

    @Test
    void transactionsWatchesWaitersAndCachesWorkOnEveryNode() {
        RespClient cacher = front.connect("HELLO 3", "CLIENT TRACKING ON");
        for (String key : KEYS) {
            RespClient owner = CLUSTER.owner(key).admin();
            String other = "{" + key + "}other";
            assertSameAsStandalone("WATCH " + key, "MULTI", "PING", "INCR " + key, "INCR " + other, "EXEC");

            client.ok("WATCH", key);
            cacher.ok("GET", key);
            owner.ok("INCR", key);
            assertThat(client.pipeline("MULTI", "INCR " + other, "EXEC").get(2).isNull())
                    .isTrue();
            assertThat(cacher.read().get(1).texts()).containsExactly(key);

            client.send("BLMOVE", "{" + key + "}jobs", "{" + key + "}taken", "LEFT", "LEFT", 0);
            front.awaitBlocked(1);
            owner.ok("RPUSH", "{" + key + "}jobs", "job");
            assertThat(client.read().text()).isEqualTo("job");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"return redis.call('dbsize')", "return redis.pcall(\"KEYS\", '*')"})
    void aScriptThatWouldSeeOneNodesKeysIsRefused(String script) {
        assertThat(client.call("EVAL", script, 0).raw())
                .startsWith("-ERR respool: ")
                .contains("one node");
    }
}
