package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The proxy holds writes from before Redis pauses them until it ends that, whatever has happened earlier. */
class WritePauseStateTest {
    private static void awaitWaiting(Rig rig, int commands) {
        eventually(() -> assertThat(rig.proxy().snapshot().upstream().waiting()).isEqualTo(commands));
    }

    @ParameterizedTest
    @ValueSource(strings = {"CLIENT PAUSE 60000 WRITE", "MULTI,CLIENT PAUSE 60000 WRITE,INFO replication,EXEC"})
    void noWriteOfABusyClientOnAnyLoopFollowsThePauseToRedis(String pause) {
        try (Rig rig = Rig.start("workers=4", "budget=7")) {
            List<RespClient> writers =
                    Stream.generate(() -> rig.connect("PING")).limit(8).toList();
            List<RespClient> readers =
                    Stream.generate(() -> rig.connect("PING")).limit(4).toList();
            RespClient operator = rig.connect("PING");
            // Each has writes left to send for as long as the pause takes to arrive.
            int writes = 3000;
            String burst = RespClient.encode("INCR", "n").repeat(writes);
            for (int round = 0; round < 3; round++) {
                writers.forEach(writer -> writer.sendRaw(burst));
                operator.pipeline(pause.split(","));

                readers.forEach(reader -> reader.ok("GET", "n"));
                assertThat(rig.admin().ok("CLIENT", "LIST").text()).doesNotContainPattern("respool-data.* flags=\\w*b");

                operator.ok("CLIENT", "UNPAUSE");
                writers.forEach(writer -> writer.read(writes));
            }
        }
    }

    @Test
    void aPauseThatRedisRefusesHoldsNoWrite() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect();
            assertThat(client.call("CLIENT", "PAUSE", "never", "WRITE").isError())
                    .isTrue();
            assertThat(client.call("FAILOVER").isError()).isTrue();
            rig.connect().send("CLIENT", "PAUSE", "never", "WRITE").close();

            assertThat(client.ok("INCR", "n").integer()).isEqualTo(1);
        }
    }

    @Test
    void aMonitorThatFailedInAnOutageDoesNotHideLaterPauses() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "budget=4", "workers=1", "wait-timeout=2s")) {
            RespClient monitor = rig.connect("PING");
            rig.redis().kill();
            eventually(() -> assertThat(rig.proxy().isReady()).isFalse());
            assertThat(monitor.call("MONITOR").text()).contains("command not sent");
            rig.redis().restart();
            rig.limitRedis();
            eventually(() -> assertThat(rig.proxy().isReady()).isTrue());
            rig.reload("wait-timeout=30s");

            RespClient reader = rig.connect("PING");
            for (int pause = 0; pause < 2; pause++) {
                RespClient leaves = rig.connect("CLIENT PAUSE 60000 WRITE");
                eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isEqualTo(1));
                leaves.send("SET", "left", 1);
                awaitWaiting(rig, 1);
                reader.ok("GET", "left");
                leaves.close();
                awaitWaiting(rig, 0);
                reader.ok("CLIENT", "UNPAUSE");
                reader.ok("SET", "stayed", 1);
            }
            assertThat(rig.admin().ok("KEYS", "*").texts()).containsExactly("stayed");
        }
    }

    @Test
    void aClientWhoseHeldWriteWasRefusedReadsAgainThoughOthersStillWait() {
        try (Rig rig = Rig.start("workers=1", "timeout=1s")) {
            RespClient refused = rig.connect("CLIENT PAUSE 60000 WRITE").send("SET", "k", 1);
            RespClient other = rig.connect();
            do {
                other.send("SET", "other", 1);
            } while (!refused.hasInput(Duration.ofMillis(50)));
            assertThat(refused.read().text()).contains("writes are paused");

            assertThat(refused.pipeline("GET k", "GET k")).allMatch(Reply::isNull);
            rig.admin().ok("CLIENT", "UNPAUSE");
        }
    }
}
