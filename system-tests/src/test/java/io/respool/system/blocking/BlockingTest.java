package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Imitation;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Clients parked in the proxy, in place of clients blocked in Redis. */
class BlockingTest {
    @ParameterizedTest
    @ValueSource(ints = {2, 3})
    void timesOutAndFailsAsRedisDoes(int protocol) {
        try (Twins twins = new Twins(List.of("--hz", "500"))) {
            twins.onBothServers("SET text v", "XGROUP CREATE s g $ MKSTREAM", "RPUSH full a b");
            Twins.Pair pair = twins.connect();
            pair.same("HELLO " + protocol);
            for (String timeout : List.of("0.01", "-1", "x", "''", "nan", "1e-2")) {
                for (String command : List.of(
                        "BLPOP a b T",
                        "BRPOP a T",
                        "BLMOVE a b LEFT RIGHT T",
                        "BRPOPLPUSH a b T",
                        "BLMPOP T 1 a LEFT",
                        "BZPOPMIN a T",
                        "BZPOPMAX a T",
                        "BZMPOP T 1 a MIN",
                        "BLPOP text T")) {
                    pair.samePipelined(command.replaceAll("\\bT\\b", timeout), "PING");
                }
            }
            for (String timeout : List.of("10", "-1", "0.5", "x")) {
                pair.same(
                        "XREAD BLOCK " + timeout + " STREAMS s none $ $",
                        "XREADGROUP GROUP g c BLOCK " + timeout + " STREAMS s >");
            }
            pair.same(
                    "BLPOP a text 0",
                    "BZPOPMIN full 0",
                    "BLMOVE full text LEFT LEFT 0",
                    "BLMOVE a b UP DOWN 0",
                    "BLMPOP 0 0 a LEFT",
                    "BLMPOP 0 2 a LEFT",
                    "BLMPOP 0 1 a LEFT COUNT 0",
                    "BZMPOP 0 1 a LEFT",
                    "XREAD BLOCK 0 STREAMS s",
                    "XREAD BLOCK 0 STREAMS s t $",
                    "XREAD BLOCK 0 STREAMS s >",
                    "XREAD BLOCK 0 STREAMS s bad",
                    "XREAD BLOCK 0 STREAMS text $",
                    "XREADGROUP GROUP none c BLOCK 0 STREAMS s >",
                    "XREADGROUP GROUP g c BLOCK 0 STREAMS s 0",
                    "BLPOP a full text 0",
                    "BRPOP full -1");
        }
    }

    @Test
    void releasesAWorkerWhoseServerBecomesAReplica() {
        try (Rig rig = Rig.start()) {
            RespClient direct = rig.direct().send("BLPOP", "q", 0);
            RespClient consumer = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isEqualTo(1));
            rig.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());
            assertThat(consumer.read()).isEqualTo(direct.read());
        }
    }

    @Test
    void neverTimesOutEarly() {
        try (Rig rig = Rig.start("timeout=500ms")) {
            RespClient forever = rig.connect().send("BLPOP", "q", 0);
            RespClient client = rig.connect();
            long start = System.nanoTime();
            assertThat(client.call("BLPOP", "other", "0.8").isNull()).isTrue();
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofMillis(798));
            client.ok("RPUSH", "q", "job");
            assertThat(forever.read().texts()).containsExactly("q", "job");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 3})
    void servesWaitersInOrderWhoeverPushesAndSkipsThoseThatLeft(int workers) {
        try (Rig rig = Rig.start("workers=" + workers)) {
            for (RespClient producer : List.of(rig.connect(), rig.admin())) {
                List<RespClient> waiters = new ArrayList<>();
                for (int i = 1; i <= 20; i++) {
                    waiters.add(rig.connect().send("BLPOP", "q", 0));
                    rig.awaitBlocked(i);
                }
                waiters.remove(0).close();
                waiters.remove(5).abort();
                waiters.remove(9).shutdownOutput();
                rig.awaitBlocked(17);
                producer.ok(Twins.words("RPUSH q "
                        + IntStream.rangeClosed(0, 17).mapToObj(String::valueOf).collect(Collectors.joining(" "))));
                for (int i = 0; i < 17; i++) {
                    assertThat(waiters.get(i).read().texts()).containsExactly("q", "" + i);
                }
                assertThat(producer.ok("LPOP", "q").text()).isEqualTo("17");
            }
        }
    }

    @Test
    void aPusherSeesTheWaiterServedBeforeItsNextCommand() {
        try (Rig rig = Rig.start("workers=2")) {
            RespClient producer = rig.connect();
            for (int i = 0; i < 10; i++) {
                RespClient consumer = rig.connect().send("BLPOP", "q", 0);
                RespClient reader = rig.connect().send("XREAD", "BLOCK", 0, "STREAMS", "s", "$");
                rig.awaitBlocked(2);
                assertThat(producer.pipeline("RPUSH q job", "LLEN q", "XADD s * f v", "XTRIM s MAXLEN 0")
                                .get(1)
                                .integer())
                        .isZero();
                assertThat(consumer.read().texts()).containsExactly("q", "job");
                assertThat(reader.read().get(0).get(1).items()).hasSize(1);
            }
        }
    }

    @Test
    void aPushIsNotMissedBehindAnAttemptThatFindsNothing() {
        try (Rig rig = Rig.start()) {
            RespClient producer = rig.connect("XADD s * f v");
            RespClient reader = rig.connect().send("XREAD", "BLOCK", 0, "STREAMS", "s", "$");
            rig.awaitBlocked(1);
            // The pause holds the attempt that this change causes, so that the push is sure to come behind it.
            rig.proxy().pause().join();
            rig.admin().ok("XTRIM", "s", "MAXLEN", 0);
            eventually(() ->
                    assertThat(rig.proxy().snapshot().upstream().waiting()).isEqualTo(1));
            producer.sendRaw(Twins.encode("XADD s * f v", "XTRIM s MAXLEN 0"));
            eventually(() ->
                    assertThat(rig.proxy().snapshot().upstream().waiting()).isGreaterThan(1));
            rig.proxy().resume();

            assertThat(reader.read().get(0).get(1).items()).hasSize(1);
        }
    }

    @Test
    void holdsCommandsPipelinedBehindAWait() {
        try (Rig rig = Rig.start()) {
            RespClient consumer = rig.connect().sendRaw(Twins.encode("INCR before", "BLPOP q 0", "INCR after"));
            assertThat(consumer.read().integer()).isEqualTo(1);
            rig.awaitBlocked(1);
            RespClient other = rig.connect();
            assertThat(other.call("EXISTS", "after").integer()).isZero();
            assertThat(other.info("clients")).containsEntry("blocked_clients", "1");
            assertThat(rig.redis().stat("blocked_clients")).isZero();
            other.ok("RPUSH", "q", "job");
            assertThat(consumer.read(2)).extracting(Reply::type).containsExactly('*', ':');
        }
    }

    @Test
    void countsWaitersAndTheirKeysInInfo() {
        try (Twins twins = new Twins()) {
            twins.onBothServers("XGROUP CREATE s g $ MKSTREAM", "XGROUP CREATE s h $");
            List<Twins.Pair> waiters = new ArrayList<>();
            for (String command : List.of(
                    "BLPOP a b 0",
                    "BZPOPMIN a 0",
                    "XREAD BLOCK 0 STREAMS s $",
                    "XREADGROUP GROUP g c BLOCK 0 STREAMS s >",
                    "XREADGROUP GROUP h c BLOCK 0 STREAMS s >")) {
                waiters.add(twins.connect());
                waiters.get(waiters.size() - 1).send(command);
            }
            Twins.Pair observer = twins.connect();
            for (int left = waiters.size(); left >= 0; left--) {
                String blocked = "" + left;
                eventually(() -> {
                    Map<String, String> expected =
                            new HashMap<>(observer.direct().info("clients"));
                    expected.keySet().removeIf(field -> !field.contains("block"));
                    assertThat(observer.proxied().info("clients"))
                            .containsAllEntriesOf(expected)
                            .containsEntry("blocked_clients", blocked);
                });
                if (left > 0) {
                    waiters.get(left - 1).close();
                }
            }
        }
    }

    @Test
    void staysParkedOrEndsAsRedisDoesWhenItsKeyChanges() {
        try (Twins twins = new Twins()) {
            Twins.Pair consumer = twins.connect();
            for (String script : List.of(
                    "BLPOP q 0;SET q text;DEL q;FLUSHALL;RPUSH q job",
                    "BLPOP q 0;RPUSH spare job;RENAME spare q",
                    "BLPOP q 0;SELECT 1;RPUSH q job;MOVE q 0;SELECT 0",
                    "BLPOP q 0;SELECT 1;RPUSH q job;SWAPDB 0 1;SELECT 0",
                    "BLPOP q 0;MULTI;RPUSH q gone;DEL q;EXEC;RPUSH q job",
                    "BLMOVE q text LEFT LEFT 0;SET text v;RPUSH q job",
                    "XREAD BLOCK 0 STREAMS s $;DEL s;XADD s 1-1 f v",
                    "XREADGROUP GROUP g c BLOCK 0 STREAMS s >;XGROUP DESTROY s g")) {
                String[] steps = script.split(";", -1);
                twins.onBothServers("FLUSHALL", "XGROUP CREATE s g $ MKSTREAM");
                consumer.send(steps[0]);
                twins.rig.awaitBlocked(1);
                eventually(
                        () -> assertThat(twins.oracle.stat("blocked_clients")).isEqualTo(1));
                twins.onBothServers(Arrays.copyOfRange(steps, 1, steps.length));
                consumer.sameFrames(1, script);
                consumer.same("LRANGE q 0 -1");
            }
        }
    }

    /** Servers before 8.4 have no CLAIM, so a script stands in for it. */
    @Test
    void aReaderThatClaimsIsServedWhenAnEntryHasBeenIdleLongEnough() {
        String claim =
                "local got = redis.call('xautoclaim', 's', 'g', 'claimer', 300, 0)[2] return #got > 0 and {{'s', got}}";
        try (RedisServer redis = RedisServer.start();
                Imitation server = Imitation.before(
                        redis,
                        Quirk.rewriting(
                                command -> command.contains("CLAIM"), command -> RespClient.encode("EVAL", claim, 0)));
                Proxy proxy = TestedProxy.start(Rig.settings(server.url()))) {
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            redis.admin().pipeline("XGROUP CREATE s g $ MKSTREAM", "XADD s 1-1 f v");
            try (RespClient plain = RespClient.connect(proxy.addresses().get(0).port());
                    RespClient claimer =
                            RespClient.connect(proxy.addresses().get(0).port())) {
                String read = "XREADGROUP GROUP g plain BLOCK 0 STREAMS s >";
                plain.sendRaw(Twins.encode(read, read)).read();
                assertThat(claimer.pipeline("XREADGROUP GROUP g claimer BLOCK 0 CLAIM 300 STREAMS s >")
                                .get(0)
                                .raw())
                        .contains("1-1");
            }
        }
    }

    @Test
    void popsWhenRedisIsOutOfMemory() {
        try (Rig rig = Rig.start()) {
            RespClient consumer = rig.connect("RPUSH q job", "CONFIG SET maxmemory 1");
            assertThat(consumer.call("BLPOP", "q", 0).texts()).containsExactly("q", "job");
        }
    }

    @Test
    void servesAUserWhoMayBlockButNotPop() {
        try (Rig rig = Rig.start()) {
            rig.admin().pipeline("ACL SETUSER u on >p ~* +@all -lpop");
            RespClient consumer = rig.connect("AUTH u p").send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            rig.admin().ok("RPUSH", "q", "job");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
        }
    }

    @Test
    void pollsWhereRedisDeniesTracking() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all -client");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"))) {
            RespClient consumer = rig.connect().send("BLPOP", "q", 0);
            RespClient reader = rig.connect().send("XREAD", "BLOCK", 0, "STREAMS", "s", "$");
            rig.awaitBlocked(2);
            rig.admin().pipeline("RPUSH q job", "XADD s 1-1 f v");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
            assertThat(reader.read().raw()).contains("1-1");
            assertThat(rig.connect("HELLO 3").call("CLIENT", "TRACKING", "on").raw())
                    .startsWith("-ERR respool: ");
        }
    }

    @Test
    void aParkedWaiterGetsSomeJobsBesideAWorkerBlockedOnRedis() {
        try (Rig rig = Rig.start()) {
            RespClient parked = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            RespClient direct = rig.direct().send("BLPOP", "q", 0);
            long id = 0;
            eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isPositive());
            // The direct consumer is back in line before each push, so a retry after the push never finds the job.
            for (; id < 500 && !parked.hasInput(Duration.ofMillis(10)); id++) {
                rig.admin().ok("RPUSH", "q", id);
                if (direct.hasInput(Duration.ofMillis(10))) {
                    direct.read();
                    direct.send("BLPOP", "q", 0);
                }
            }
            assertThat(id)
                    .as("jobs that went by before the parked waiter had one")
                    .isLessThan(500);
            assertThat(parked.read().get(0).text()).isEqualTo("q");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"RPUSH a 1 2;RPUSH b 3 4", "RPUSH b 3 4;RPUSH a 1 2", "SET a x;RPUSH b 1 2 3 4"})
    void waitersOnSeveralKeysFedInOneTransactionAreServedAsOnRedis(String pushes) {
        try (Twins twins = new Twins()) {
            List<Twins.Pair> waiters = Stream.generate(twins::connect).limit(3).toList();
            for (int i = 0; i < waiters.size(); i++) {
                int blocked = i + 1;
                waiters.get(i).send("BLPOP a b 0");
                twins.rig.awaitBlocked(blocked);
                eventually(
                        () -> assertThat(twins.oracle.stat("blocked_clients")).isEqualTo(blocked));
            }
            Twins.Pair producer = twins.connect();
            producer.samePipelined(("MULTI;" + pushes + ";EXEC").split(";", -1));
            waiters.forEach(waiter -> waiter.sameFrames(1, pushes));
            producer.same("LRANGE a 0 -1", "LRANGE b 0 -1");
        }
    }
}
