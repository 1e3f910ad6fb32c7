package io.respool.system.transaction;

import static io.respool.system.Rig.eventually;
import static io.respool.system.transaction.WatchTest.commit;
import static io.respool.system.transaction.WatchTest.takeTheLink;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.system.faults.Front;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A transaction in an accident: nothing runs late, twice or in pieces, and nobody else pays. */
class TransactionAccidentTest {
    private static final String MEGABYTE = "v".repeat(1 << 20);

    @ParameterizedTest
    @ValueSource(strings = {"real", "virtual", "select"})
    void aCommitThatIsHeldForAPauseIsDroppedWhenItsClientLeaves(String kind) {
        try (Rig rig = Rig.start(Rig.LEAST_BUDGET)) {
            RespClient client =
                    kind.equals("select") ? rig.connect("MULTI", "SELECT 0") : rig.connect("WATCH k", "MULTI");
            if (kind.equals("virtual")) {
                takeTheLink(rig);
            }
            client.ok("INCR", "late");
            rig.proxy().pause().join();
            assertThat(client.send("EXEC").hasInput(Duration.ofMillis(100))).isFalse();
            client.close();
            eventually(() ->
                    assertThat(rig.proxy().snapshot().clients().connected()).isZero());
            rig.proxy().resume();
            assertThat(commit(rig.connect("WATCH k")).texts()).containsExactly("1");
            assertThat(rig.admin().call("GET", "late").isNull()).isTrue();
        }
    }

    @Test
    void aCommitThatIsHeldForPausedWritesIsDroppedWhenItsClientLeaves() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("WATCH k", "MULTI", "INCR late");
            RespClient operator = rig.connect("CLIENT PAUSE 20000 WRITE");
            assertThat(client.send("EXEC").hasInput(Duration.ofMillis(100))).isFalse();
            client.close();
            eventually(() ->
                    assertThat(rig.proxy().snapshot().clients().connected()).isOne());
            operator.ok("CLIENT", "UNPAUSE");
            assertThat(commit(rig.connect("WATCH k")).texts()).containsExactly("1");
            assertThat(rig.admin().call("GET", "late").isNull()).isTrue();
        }
    }

    @Test
    void aWatchWaitsOutAnOutageAndThenCommits() {
        try (RedisServer redis = RedisServer.startLocal();
                Front front = Front.start(redis.url(), "timeout=1s", "wait-timeout=30s")) {
            RespClient client = front.connect("PING");
            redis.kill();
            front.awaitUnready();
            assertThat(client.send("WATCH", "k").hasInput(Duration.ofMillis(2200)))
                    .isFalse();
            redis.restart();
            assertThat(client.read().text()).isEqualTo("OK");
            assertThat(commit(client).texts()).containsExactly("1");
        }
    }

    @Test
    void aWatchedExecWhoseClientLeavesAtOnceStillRuns() {
        try (Rig rig = Rig.start()) {
            rig.connect("WATCH k")
                    .sendRaw(Twins.encode("MULTI", "INCR n", "EXEC"))
                    .close();
            eventually(() -> assertThat(rig.admin().call("GET", "n").text()).isEqualTo("1"));
        }
    }

    @ParameterizedTest
    @CsvSource({"PING, +acl", "WATCH k, +acl", "WATCH k, -acl"})
    void nothingRunsOutsideItsTransactionWhenTheRightToMultiHasGone(String first, String proxyRule) {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all " + proxyRule);
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"))) {
            for (String rule : List.of("-multi", "-@transaction")) {
                rig.admin().pipeline("ACL SETUSER " + rule + " on >p ~* &* +@all");
                RespClient client = rig.connect("AUTH " + rule + " p", first, "MULTI", "INCR a", "INCR b");
                rig.admin().ok("ACL", "SETUSER", rule, rule);
                assertThat(client.call("EXEC").text()).startsWith("EXECABORT").contains("NOPERM");
                assertThat(rig.admin().ok("DBSIZE").integer()).isZero();
            }
        }
    }

    @Test
    void noErrorThatAScriptReturnsLeadsToARetryAnAbortOrAClose() {
        try (Twins twins = new Twins()) {
            Twins.Pair watcher = twins.connect();
            watcher.same("WATCH untouched");
            for (String text : List.of(
                    "MOVED 1 127.0.0.1:1",
                    "TRYAGAIN Multiple keys request during rehashing of slot",
                    "ERR EXEC without MULTI",
                    "EXECABORT no",
                    "BUSY no",
                    "OOM no",
                    "READONLY no",
                    "ERR respool: the leased connection was lost; command not sent")) {
                String script = "EVAL 'redis.call(\"incr\", KEYS[1]) return {err=ARGV[1]}' 1 runs '" + text + "'";
                twins.connect()
                        .same("WATCH k", "MULTI", script, "EXEC", "MULTI", "SELECT 0", script, "EXEC", "GET runs");
                twins.connect().same("HELLO 3", "CLIENT TRACKING on OPTIN", "CLIENT CACHING yes", script, "GET runs");
            }
            assertThat(watcher.same("MULTI", "PING", "EXEC").isNull()).isFalse();
        }
    }

    @Test
    void readsQueuedBeforeMemoryRanOutStillRun() {
        try (Twins twins = new Twins()) {
            Twins.Pair pair = twins.connect();
            pair.same("SET k v", "MULTI", "GET k", "PING");
            twins.connect().same("CONFIG SET maxmemory 1");
            assertThat(pair.same("EXEC").texts()).containsExactly("v", "PONG");
        }
    }

    @Test
    void aReplyLargerThanTheLimitStreams() {
        try (Rig rig = Rig.start("buffer-limit=64mb")) {
            rig.admin().ok("SET", "big", MEGABYTE);
            RespClient client = rig.connect("MULTI");
            IntStream.range(0, 24).forEach(i -> client.ok("GET", "big"));
            assertThat(client.ok("EXEC").items()).hasSize(24);
        }
    }

    @Test
    void aWatchedReplyThatCannotBeHeldClosesOnlyItsClient() {
        try (Rig rig = Rig.start("buffer-limit=16mb")) {
            rig.admin().ok("SET", "big", MEGABYTE);
            RespClient bystander = rig.connect("MULTI", "INCR n");
            RespClient client = rig.connect("WATCH k", "MULTI");
            IntStream.range(0, 40).forEach(i -> client.ok("GET", "big"));
            assertThat(client.send("EXEC").readUntilClosed()).doesNotContain("vvv");
            assertThat(bystander.ok("EXEC").texts()).containsExactly("1");
            assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
        }
    }

    @Test
    void aLongReplyThatIsWrittenInSlicesKeepsItsOrder() {
        try (Twins twins = new Twins()) {
            String increments = String.join(";", Collections.nCopies(5000, "INCR n"));
            twins.sameTranscript(
                    ("WATCH k;MULTI;" + increments + ";CLIENT GETNAME;" + increments + ";EXEC;GET n").split(";", -1));
        }
    }

    @Test
    void aCommitStaysChargedWhileItWaits() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("WATCH k", "MULTI");
            IntStream.range(0, 4).forEach(i -> client.ok("SET", "k" + i, MEGABYTE));
            rig.proxy().pause().join();
            client.send("EXEC");
            eventually(() -> assertThat(rig.proxy().snapshot().bufferBytes()).isGreaterThan(8 << 20));
            rig.proxy().resume();
            assertThat(client.read().items()).hasSize(4);
            eventually(() -> assertThat(rig.proxy().snapshot().bufferBytes()).isLessThan(1 << 20));
        }
    }

    @Test
    void aCommandThatIsDeniedAfterItWasQueuedDoesNotRun() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("SET k v", "MULTI", "FLUSHALL");
            rig.reload("deny=flushall");
            assertThat(client.call("EXEC").text()).startsWith("EXECABORT").contains("deny");
            assertThat(client.ok("GET", "k").text()).isEqualTo("v");
        }
    }
}
