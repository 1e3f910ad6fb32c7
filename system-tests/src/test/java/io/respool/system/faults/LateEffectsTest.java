package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What is held for an outage or a pause is dropped when its client leaves. */
class LateEffectsTest {
    /** One of each way in which a write can wait. Each line is what one client sends before it gives up. */
    private static final List<String> ABANDONED = List.of(
            "SET k old",
            "SET k old;SET k old;INCR n",
            "MULTI;SET k old;EXEC",
            "WATCH k;MULTI;SET k old;EXEC",
            "SELECT 1;SELECT 0;SET k old",
            "AUTH app secret;SET k old",
            "HELLO 3;CLIENT TRACKING on;GET k;SET k old",
            "EVAL redis.call('SET','k','old') 0",
            "LMOVE jobs taken LEFT LEFT",
            "BLMOVE jobs taken LEFT LEFT 0",
            "BLPOP jobs 0",
            "INFO;SET k old",
            "CLIENT REPLY OFF;SET k old",
            "SET k " + "x".repeat(300_000) + ";SET k " + "y".repeat(300_000),
            "INCR n;".repeat(20_000));

    private static void sendAndLeave(Rig rig, Runnable hold, Runnable release) {
        rig.admin().ok("ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all");
        rig.admin().ok("RPUSH", "jobs", "job");
        List<RespClient> leavers =
                ABANDONED.stream().map(commands -> rig.connect("PING")).toList();
        RespClient stayer = rig.connect("PING");
        hold.run();
        for (int i = 0; i < leavers.size(); i++) {
            leavers.get(i)
                    .sendRaw(Arrays.stream(ABANDONED.get(i).split(";"))
                            .map(command -> RespClient.encode((Object[]) command.split(" ")))
                            .collect(Collectors.joining()));
        }
        stayer.send("SET", "k", "new");
        assertThat(stayer.hasInput(Duration.ofMillis(300))).isFalse();
        leavers.forEach(RespClient::close);
        eventually(
                () -> assertThat(rig.proxy().snapshot().clients().connected()).isEqualTo(1));
        release.run();

        assertThat(stayer.read().text()).isEqualTo("OK");
        eventually(() -> assertThat(rig.proxy().snapshot().upstream().waiting()
                        + rig.proxy().snapshot().upstream().inFlight())
                .isZero());
        assertThat(stayer.ok("GET", "k").text()).isEqualTo("new");
        assertThat(stayer.ok("EXISTS", "n", "taken").integer()).isZero();
        assertThat(stayer.ok("LRANGE", "jobs", 0, -1).texts()).containsExactly("job");
        assertThat(rig.redis().calls("set")).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void nothingRunsForClientsThatLeftDuringAPause(int loops) {
        try (Rig rig = Rig.start("workers=" + loops)) {
            sendAndLeave(rig, () -> rig.proxy().pause().join(), rig.proxy()::resume);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void nothingRunsForClientsThatLeftDuringAnOutage(int loops) {
        RedisServer redis = RedisServer.start();
        try (FaultyLink link = FaultyLink.to(redis.port());
                Rig rig = Rig.before(redis, "upstream=" + link.url(), "workers=" + loops)) {
            sendAndLeave(
                    rig,
                    () -> {
                        link.refuse();
                        link.cut();
                        eventually(() -> assertThat(
                                        rig.proxy().snapshot().upstream().connections())
                                .isZero());
                    },
                    link::restore);
        }
    }

    @Test
    void nothingRunsForAClientThatLeftJustBeforeThePauseEnded() {
        try (Rig rig = Rig.start("workers=1")) {
            RespClient stayer = rig.connect("PING");
            for (int i = 0; i < 10; i++) {
                RespClient leaver = rig.connect("PING");
                rig.proxy().pause().join();
                leaver.send("INCR", "n").close();
                // The proxy answers these itself, so after them its loop has seen the close.
                for (int turn = 0; turn < 3; turn++) {
                    stayer.ok("CLIENT", "ID");
                }
                rig.proxy().resume();
                assertThat(stayer.ok("EXISTS", "n").integer()).isZero();
            }
        }
    }

    @Test
    void aClientThatSendsAndLeavesWhileRedisIsHealthyIsServed() {
        try (Rig rig = Rig.start()) {
            rig.connect("PING");
            for (int i = 0; i < 50; i++) {
                rig.connect()
                        .send("SELECT", 0)
                        .send("MULTI")
                        .send("INCR", "n")
                        .send("EXEC")
                        .send("INCR", "n")
                        .shutdownOutput();
            }
            eventually(() -> assertThat(rig.admin().ok("GET", "n").text()).isEqualTo("100"));
        }
    }
}
