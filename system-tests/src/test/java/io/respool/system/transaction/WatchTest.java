package io.respool.system.transaction;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.config.Settings;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** WATCH misses no conflict, whether it is real or virtual. */
public class WatchTest {
    public static Reply commit(RespClient client) {
        return client.pipeline("MULTI", "INCR commits", "EXEC").get(2);
    }

    /** Another transaction needs the loop's only data connection, so a real watch becomes virtual. */
    public static void takeTheLink(Rig rig) {
        Settings settings = rig.proxy().settings();
        assertThat(settings.dataConnections()).as("data connections").isEqualTo(settings.workers());
        for (int i = 0; i < settings.workers(); i++) {
            try (RespClient other = rig.connect()) {
                other.pipeline("MULTI", "PING", "EXEC");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void abortsOnEveryKindOfChangeFromEitherSide(boolean virtual) {
        try (Rig rig = Rig.start("workers=2", Rig.LEAST_BUDGET)) {
            for (RespClient writer : List.of(rig.admin(), rig.connect())) {
                for (String change : List.of(
                        "SET k other",
                        "SET k v",
                        "SET k other;SET k v",
                        "DEL k",
                        "SET absent v",
                        "SET absent v;DEL absent",
                        "EXPIRE k 100",
                        "RENAME k elsewhere",
                        "RENAME spare k",
                        "MOVE k 1",
                        "FLUSHDB",
                        "FLUSHALL",
                        "SWAPDB 0 1",
                        "SWAPDB 0 1;SWAPDB 0 1",
                        "MULTI;APPEND k x;EXEC",
                        "EVAL 'return redis.call(\"del\", \"k\")' 0")) {
                    rig.admin().pipeline("FLUSHALL", "MSET k v spare v");
                    RespClient watcher = rig.connect("WATCH k absent");
                    if (virtual) {
                        takeTheLink(rig);
                    }
                    for (String command : change.split(";", -1)) {
                        writer.ok(Twins.words(command));
                    }
                    assertThat(commit(watcher).raw()).as(change).isEqualTo("*-1\r\n");
                    assertThat(watcher.call("GET", "commits").isNull()).isTrue();
                    assertThat(commit(watcher).texts())
                            .as("the next transaction")
                            .containsExactly("1");
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void abortsWhenTheKeyHasExpiredThoughRedisHasNotYetNoticed(boolean virtual) {
        try (Rig rig = Rig.start(Rig.LEAST_BUDGET)) {
            rig.admin().ok("DEBUG", "SET-ACTIVE-EXPIRE", 0);
            RespClient watcher = rig.connect();
            List<Reply> replies = watcher.pipeline("SET k v PX 500", "SET clock v PX 501", "WATCH k", "EXISTS k");
            assumeTrue(replies.get(3).integer() == 1, "the key expired before it was watched");
            if (virtual) {
                takeTheLink(rig);
            }
            eventually(() ->
                    assertThat(rig.admin().call("EXISTS", "clock").integer()).isZero());
            assertThat(commit(watcher).isNull()).isTrue();
        }
    }

    @Test
    void abortsWhenTheKeyChangedWhileTheLinkWasDown() {
        try (Rig rig = Rig.start()) {
            RespClient watcher = rig.connect("SET k v", "WATCH k");
            rig.admin().pipeline("MULTI", "CLIENT KILL TYPE normal", "SET k other", "EXEC");
            eventually(() -> assertThat(rig.redis().stat("connected_clients"))
                    .isGreaterThan(rig.proxy().settings().workers() + 1));
            assertThat(commit(watcher).isNull()).isTrue();
        }
    }

    @Test
    void commitsWhenNobodyTouchesTheKeyHoweverBusyTheRest() {
        try (Rig rig = Rig.start("workers=2");
                Crowd others = Crowd.counting(3, rig::connect)) {
            RespClient watcher = rig.connect("SELECT 2");
            RespClient reader = rig.connect("SELECT 2");
            for (int i = 1; i <= 300; i++) {
                watcher.ok("WATCH", "commits", "absent");
                reader.pipeline("GET commits", "DEL absent", "WATCH commits", "UNWATCH");
                assertThat(commit(watcher).texts()).containsExactly("" + i);
            }
            others.awaitRounds(1);
        }
    }

    @Test
    void keepsAndForgetsWatchesWhenRedisDoes() {
        try (Twins twins = new Twins()) {
            for (String between : List.of(
                    "PING",
                    "UNWATCH",
                    "EXEC",
                    "DISCARD",
                    "MULTI;DISCARD",
                    "MULTI;EXEC",
                    "MULTI;NOSUCH;EXEC",
                    "RESET",
                    "WATCH k",
                    "SELECT 1",
                    "HELLO 3")) {
                String[] script = ("WATCH k;INCR k;" + between + ";MULTI;UNWATCH;INCR n;EXEC;GET n").split(";", -1);
                twins.connect().same(script);
                twins.connect().samePipelined(script);
            }
            twins.sameTranscript("WATCH k", "INCR k", "MULTI", "NOSUCH", "EXEC");
            twins.sameTranscript("INCR k", "WATCH k", "SELECT 1", "WATCH j", "MULTI", "INCR j", "EXEC", "GET j");
        }
    }

    @ParameterizedTest
    @CsvSource({"1, 4", "3, 4", "1, 10"})
    void checkAndSetRacedByADirectWriterLosesNoUpdate(int workers, int budget) {
        AtomicLong commits = new AtomicLong();
        try (Rig rig = Rig.start("workers=" + workers, "budget=" + budget)) {
            rig.admin().ok("SET", "n", 0);
            RespClient direct = rig.direct();
            try (Crowd racers = Crowd.repeat(12, index -> {
                RespClient client = rig.connect();
                return () -> {
                    long seen = Long.parseLong(
                            client.pipeline("WATCH n", "GET n").get(1).text());
                    Reply exec = client.pipeline("MULTI", "SET n " + (seen + 1), "EXEC")
                            .get(2);
                    assertThat(exec.isError()).as("%s", exec).isFalse();
                    commits.addAndGet(exec.isNull() ? 0 : 1);
                };
            })) {
                for (int i = 0; i < 100; i++) {
                    long before = commits.get();
                    direct.ok("INCR", "n");
                    eventually(() -> assertThat(commits).hasValueGreaterThan(before));
                }
                racers.awaitRounds(1);
            }
            assertThat(rig.admin().call("GET", "n").text()).isEqualTo("" + (100 + commits.get()));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"-client", "-info"})
    void checkAndSetWorksWhereNothingCanBeVirtual(String denial) {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all " + denial, "SET n 0");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"), Rig.LEAST_BUDGET)) {
            RespClient idle = rig.connect("WATCH k");
            rig.admin().ok("SWAPDB", 1, 2);
            Crowd.run(8, index -> {
                RespClient client = rig.connect();
                for (int commits = 0; commits < 25; ) {
                    long seen = Long.parseLong(
                            client.pipeline("WATCH n", "GET n").get(1).text());
                    Reply exec = client.pipeline("MULTI", "SET n " + (seen + 1), "EXEC")
                            .get(2);
                    assertThat(exec.isError()).as("%s", exec).isFalse();
                    commits += exec.isNull() ? 0 : 1;
                }
            });
            assertThat(rig.admin().ok("GET", "n").text()).isEqualTo("200");
            assertThat(commit(idle).isNull())
                    .as("the watcher that kept the link")
                    .isTrue();
        }
    }

    /** A client that pipelines has sent its EXEC before it can see that WATCH failed. */
    @Test
    void aClientThatLeavesItsWatchesOpenCannotKeepOthersWaitingLongerAndLonger() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all -client|tracking");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"), "workers=1", Rig.LEAST_BUDGET)) {
            RespClient careless = rig.connect();
            RespClient other = rig.connect("SELECT 1");
            for (int round = 0; round < 12; round++) {
                careless.pipeline("UNWATCH", "WATCH k");
                other.send("INCR", "n");
                rig.awaitInFlight(1);
                rig.proxy().skip(Duration.ofSeconds(2));
                assertThat(other.read().integer()).isEqualTo(round + 1);
            }
        }
    }

    @Test
    void aRefusedWatchNeverLeadsToAnUnguardedCommit() {
        try (Rig rig = Rig.start("max-watched-keys=2")) {
            List<Reply> replies = rig.connect()
                    .pipeline("WATCH a b c", "SET c changed", "MULTI", "INCR commits", "EXEC", "GET commits");
            assertThat(replies.get(0).text()).contains("max-watched-keys");
            assertThat(replies.get(5).isNull()).isTrue();
        }
    }

    @Test
    void steadyCommitsDoNotStarveAnotherDatabase() {
        try (Rig rig = Rig.start(Rig.LEAST_BUDGET);
                Crowd committers = Crowd.repeat(40, index -> {
                    RespClient client = rig.connect();
                    String commits = Twins.encode("WATCH k" + index, "MULTI", "INCR k" + index, "EXEC")
                            .repeat(10);
                    return () -> assertThat(client.sendRaw(commits).read(40)).noneMatch(Reply::isError);
                })) {
            RespClient reader = rig.connect("SELECT 1", "SET k v");
            for (int i = 0; i < 3; i++) {
                committers.awaitRounds(1);
                assertThat(reader.ok("GET", "k").text()).isEqualTo("v");
            }
        }
    }

    @Test
    void aClientKilledWhileItsExecWaitsLeavesNoWatch() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient victim = rig.connect("WATCH a b");
            long id = victim.ok("CLIENT", "ID").integer();
            RespClient killer = rig.connect("CLIENT KILL ID 999999");
            assertThat(rig.proxy().snapshot().clients().watchedKeys()).isEqualTo(2);
            rig.whileFrozen(() -> {
                victim.sendRaw(Twins.encode("GET a", "MULTI", "SET a 1", "EXEC"));
                rig.awaitInFlight(1);
                assertThat(killer.ok("CLIENT", "KILL", "ID", id).integer()).isEqualTo(1);
            });
            victim.readUntilClosed();
            eventually(() ->
                    assertThat(rig.proxy().snapshot().clients().watchedKeys()).isZero());
        }
    }
}
