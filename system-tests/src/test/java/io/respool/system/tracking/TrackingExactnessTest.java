package io.respool.system.tracking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.system.faults.Front;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Caches get the invalidations that Redis would have sent, and their neighbours do not pay for them. */
class TrackingExactnessTest {
    private static final String FLOOD = "for i = 1, ARGV[2] do redis.call('set', ARGV[1] .. i, 1) end";

    /** Both servers must have sent the same pushes, and no others, when a later change is reported. */
    private static void assertSamePushes(Twins twins, Twins.Pair pair, int count, String what) {
        pair.sameFrames(count, what);
        pair.same("CLIENT TRACKING off", "CLIENT TRACKING on", "GET last");
        twins.onBothServers("INCR last");
        assertThat(pair.sameFrames(1, what).get(0).get(1).texts()).containsExactly("last");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void trackingCommandsTakeEffectAtTheirPlaceInATransaction(boolean pipelined) {
        try (Twins twins = new Twins()) {
            for (String script : List.of(
                    "CLIENT TRACKING on OPTIN;MULTI;GET j;CLIENT CACHING yes;GET k;EXEC;GET j",
                    "CLIENT TRACKING on OPTOUT;MULTI;GET k;CLIENT CACHING no;GET j;EXEC",
                    "MULTI;GET j;CLIENT TRACKING on;GET k;EXEC",
                    "WATCH w;MULTI;CLIENT TRACKING on;GET k;EXEC",
                    "MULTI;CLIENT TRACKING on BCAST PREFIX k;GET k;EXEC",
                    "CLIENT TRACKING on;MULTI;CLIENT TRACKING off;GET j;CLIENT TRACKING on;GET k;EXEC",
                    "CLIENT TRACKING on;GET k;WATCH w;INCR w;MULTI;CLIENT TRACKING off;EXEC")) {
                try (Twins.Pair pair = twins.connect()) {
                    String[] commands = ("HELLO 3;" + script).split(";", -1);
                    if (pipelined) {
                        pair.samePipelined(commands);
                    } else {
                        pair.same(commands);
                    }
                    twins.onBothServers("INCR j", "INCR k");
                    assertSamePushes(twins, pair, 1, script);
                }
            }
        }
    }

    @Test
    void anInvalidationThatComesDuringATransactionFollowsItsReply() {
        try (Rig rig = Rig.start()) {
            RespClient client =
                    rig.connect("HELLO 3", "CLIENT TRACKING on", "GET k", "MULTI", "CLIENT SETNAME a", "GET j");
            rig.proxy().pause().join();
            assertThat(client.send("EXEC").hasInput(Duration.ofMillis(50))).isFalse();
            rig.admin().ok("SET", "k", "v");
            rig.proxy().resume();
            assertThat(client.read(2).stream()
                            .filter(Reply::isPush)
                            .map(push -> push.get(1).texts()))
                    .containsExactly(List.of("k"));
        }
    }

    @Test
    void aScriptsClientHearsOnlyOfWhatTheScriptRead() {
        try (Twins twins = new Twins()) {
            twins.connect().same("HELLO 3", "CLIENT TRACKING on", "GET declared", "GET theirs");
            Twins.Pair pair = twins.connect();
            pair.same(
                    "HELLO 3",
                    "CLIENT TRACKING on",
                    "GET k",
                    "EVAL 'return 1' 1 declared",
                    "EVAL 'return redis.call(\"get\", KEYS[1])' 1 k");
            twins.onBothServers("MSET declared 1 theirs 1 k 1");
            assertSamePushes(twins, pair, 1, "MSET");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {4, 8})
    void keysOutsideThePrefixesAreNotAskedFor(int budget) {
        try (Rig rig = Rig.start("budget=" + budget)) {
            rig.admin().ok("CONFIG", "SET", "client-output-buffer-limit", "pubsub 256kb 0 0");
            RespClient subscriber = rig.connect("SUBSCRIBE c");
            RespClient cache = rig.connect("HELLO 3", "CLIENT TRACKING on BCAST PREFIX config:");
            rig.admin().ok("EVAL", FLOOD, 0, "other:", 50_000);
            rig.admin().pipeline("SET config:a 1", "PUBLISH c m");
            assertThat(subscriber.read().get(2).text()).isEqualTo("m");
            assertThat(cache.read().get(1).texts()).containsExactly("config:a");
        }
    }

    @Test
    void onAClusterAScriptsReadsAreTrackedThoughItsSlotMoves() {
        try (RedisCluster cluster = RedisCluster.start(3, 0);
                Front front = Front.start(cluster.url())) {
            RedisServer owner = cluster.owner("k");
            // Redis tracks the keys that a script reads from 7.2, and before that the keys that it declares.
            String read = owner.isAtLeast(7, 2) ? "{k}undeclared" : "k";
            RespClient client = front.connect("HELLO 3", "CLIENT TRACKING on");
            Object[] script = {"EVAL", "return redis.call('get', ARGV[1])", 1, "k", read};
            assertThat(client.ok(script).isNull()).isTrue();
            owner.admin().ok("SET", read, "first");
            assertThat(client.read().get(1).texts()).containsExactly(read);

            owner.admin().ok("MSET", "k", "moved", read, "moved");
            RedisServer heir = cluster.primaries().stream()
                    .filter(node -> node != owner)
                    .findFirst()
                    .orElseThrow();
            cluster.beginMove(cluster.slot("k"), heir).keys(Set.of("k", "{k}undeclared"));
            assertThat(client.ok(script).text()).isEqualTo("moved");
            assertThat(client.read().isPush())
                    .as("what was read behind ASKING is invalidated at once")
                    .isTrue();
        }
    }

    @Test
    void aFloodUnderAPrefixSparesTheSubscribers() {
        try (Rig rig = Rig.start("budget=8")) {
            rig.admin().ok("CONFIG", "SET", "client-output-buffer-limit", "pubsub 256kb 0 0");
            RespClient subscriber = rig.connect("SUBSCRIBE c");
            RespClient cache = rig.connect("HELLO 3", "CLIENT TRACKING on BCAST PREFIX config:");
            rig.admin().ok("EVAL", FLOOD, 0, "config:", 50_000);
            rig.admin().ok("PUBLISH", "c", "m");
            assertThat(subscriber.read().get(2).text()).isEqualTo("m");
            for (Set<String> keys = new HashSet<>(); keys.size() < 50_000; ) {
                assertThat(keys.addAll(cache.read().get(1).texts())).isTrue();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {4, 8})
    void prefixesOfDifferentClientsMayOverlapAndLeaveWithThem(int budget) {
        try (Rig rig = Rig.start("budget=" + budget)) {
            List<RespClient> caches = Stream.of("a:1", "b", "a:", "a:12")
                    .map(prefix -> rig.connect("HELLO 3", "CLIENT TRACKING on BCAST PREFIX " + prefix))
                    .toList();
            rig.admin().ok("MSET", "a:123", 1, "b", 1);
            for (RespClient cache : caches) {
                Reply push = cache.read();
                // Those who were there are flushed when a shorter prefix replaces theirs.
                assertThat((push.get(1).isNull() ? cache.read() : push).get(1).texts())
                        .containsExactly(cache == caches.get(1) ? "b" : "a:123");
            }
            assertThat(rig.redis().stat("tracking_total_prefixes")).isEqualTo(2);
            caches.forEach(RespClient::close);
            eventually(() ->
                    assertThat(rig.redis().stat("tracking_total_prefixes")).isZero());
        }
    }

    @Test
    void aTableOfKeysThatOutgrowsTheMemoryIsFlushedAndNobodyIsClosed() {
        try (Rig rig = Rig.start("buffer-limit=4mb")) {
            RespClient client = rig.connect("HELLO 3", "CLIENT TRACKING on");
            boolean flushed = false;
            for (int round = 0; !flushed; round++) {
                assertThat(round).isLessThan(200);
                client.send(Stream.concat(
                                Stream.of("EXISTS"),
                                IntStream.range(200 * round, 200 * round + 200).mapToObj(i -> "k" + i))
                        .toArray());
                for (Reply frame = client.read(); frame.isPush(); frame = client.read()) {
                    flushed |= frame.get(1).isNull();
                }
            }
            assertThat(rig.proxy().snapshot().clients().trackedKeys()).isLessThan(1000);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"on", "on BCAST"})
    void isRefusedWhereTheProxyCannotTrack(String options) {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all -client");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"))) {
            RespClient client = rig.connect("HELLO 3");
            assertThat(client.call(Twins.words("CLIENT TRACKING " + options)).text())
                    .startsWith("ERR respool: tracking needs")
                    .contains("NOPERM");
            assertThat(client.ok("CLIENT", "GETREDIR").integer()).isEqualTo(-1);
        }
    }
}
