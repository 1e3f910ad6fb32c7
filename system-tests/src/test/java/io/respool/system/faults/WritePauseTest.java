package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** While Redis pauses writes, reads go on, as they do for clients with connections of their own. */
class WritePauseTest {
    private static List<RespClient> clients(Rig rig, int count) {
        return IntStream.range(0, count).mapToObj(i -> rig.connect("PING")).toList();
    }

    private static void awaitWaiting(Rig rig, int commands) {
        eventually(() -> assertThat(rig.proxy().snapshot().upstream().waiting()).isEqualTo(commands));
    }

    /** Waits for the proxy's probe and that many writes to be paused, and for the proxy to have noticed. */
    private static void awaitNoticed(Rig rig, int writes) {
        eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isEqualTo(writes + 1L));
        Pause.millis(300);
    }

    @ParameterizedTest
    @CsvSource({"1, 4", "4, 7", "4, 8"})
    void readersPassWritersWithAnyNumberOfLoops(int workers, int budget) {
        try (Rig rig = Rig.start("workers=" + workers, "budget=" + budget)) {
            List<RespClient> writers = clients(rig, 8);
            List<RespClient> readers = clients(rig, 16);
            rig.connect("SET n 0", "CLIENT PAUSE 60000 WRITE");
            writers.forEach(writer -> writer.send("INCR", "n").send("GET", "n"));

            for (RespClient reader : readers) {
                assertThat(reader.ok("GET", "n").text()).isEqualTo("0");
            }
            assertThat(writers.get(0).hasInput(Duration.ofMillis(100))).isFalse();
            rig.admin().ok("CLIENT", "UNPAUSE");

            for (RespClient writer : writers) {
                long written = writer.read().integer();
                assertThat(Long.parseLong(writer.read().text())).isGreaterThanOrEqualTo(written);
            }
            assertThat(rig.admin().ok("GET", "n").text()).isEqualTo("8");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void aDirectPauseIsFoundFromTheFirstWriteThatItHolds(int workers) {
        try (Rig rig = Rig.start("workers=" + workers, "budget=8", "headroom=0")) {
            List<RespClient> writers = clients(rig, 8);
            List<RespClient> readers = clients(rig, 16);
            rig.admin().pipeline("SET n 0", "CLIENT PAUSE 60000 WRITE");
            writers.get(0).send("INCR", "n");
            awaitNoticed(rig, 1);
            writers.stream().skip(1).forEach(writer -> writer.send("INCR", "n"));

            for (RespClient reader : readers) {
                assertThat(reader.ok("GET", "n").text()).isEqualTo("0");
            }
            rig.admin().ok("CLIENT", "UNPAUSE");

            assertThat(writers).map(writer -> writer.read().integer()).doesNotHaveDuplicates();
        }
    }

    @Test
    void readersPassWritersDuringAFailover() {
        try (RedisServer replica = RedisServer.startLocal();
                Rig rig = Rig.before(RedisServer.start("--repl-diskless-sync-delay", "0"), "budget=8", "headroom=0")) {
            rig.expectConnections(1);
            replica.admin().ok("REPLICAOF", "127.0.0.1", rig.redis().port());
            rig.admin().ok("SET", "n", 0);
            eventually(
                    () -> assertThat(rig.admin().ok("WAIT", 1, 100).integer()).isEqualTo(1));
            RespClient writer = rig.connect("PING");
            RespClient reader = rig.connect("PING");
            replica.freeze();
            rig.admin().pipeline("SET behind 1", "FAILOVER");
            writer.send("INCR", "n");
            awaitNoticed(rig, 1);

            assertThat(reader.ok("GET", "n").text()).isEqualTo("0");

            rig.admin().ok("FAILOVER", "ABORT");
            assertThat(writer.read().integer()).isEqualTo(1);
            replica.thaw();
        }
    }

    @Test
    void aPausedWriteDoesNotRunOnceItsClientHasLeft() {
        try (Rig rig = Rig.start()) {
            RespClient stays = rig.connect("PING");
            RespClient leaves = rig.connect("CLIENT PAUSE 60000 WRITE").send("SET", "left", 1);
            stays.send("SET", "stayed", 1);
            awaitWaiting(rig, 2);

            leaves.close();
            awaitWaiting(rig, 1);
            rig.admin().ok("CLIENT", "UNPAUSE");

            assertThat(stays.read().text()).isEqualTo("OK");
            assertThat(rig.admin().ok("KEYS", "*").texts()).containsExactly("stayed");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"SET left 1", "BLMOVE jobs left LEFT LEFT 0", "BLPOP jobs 0"})
    void norDoesTheWriteByWhichADirectPauseWasFound(String write) {
        try (Rig rig = Rig.start()) {
            RespClient leaves = rig.connect("RPUSH jobs one");
            rig.admin().ok("CLIENT", "PAUSE", 60000, "WRITE");
            leaves.send((Object[]) write.split(" "));
            awaitNoticed(rig, 1);

            leaves.close();
            eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isEqualTo(1));
            rig.admin().ok("CLIENT", "UNPAUSE");

            rig.connect("SET stayed 1");
            assertThat(rig.admin().ok("KEYS", "*").texts()).containsExactlyInAnyOrder("jobs", "stayed");
        }
    }
}
