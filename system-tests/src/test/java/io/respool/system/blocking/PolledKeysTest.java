package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.system.faults.Pause;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Clients that wait on keys whose changes Redis does not report, so that the proxy has to look. */
class PolledKeysTest {
    private static final int KEYS_EACH = 20;

    /** Nothing can be armed, and MONITOR has the only connection on which a client could really block. */
    private static Rig polling() {
        RedisServer redis = RedisServer.start();
        redis.admin()
                .pipeline("ACL SETUSER proxy on >p ~* &* +@all -type", "ACL SETUSER consumer on >p ~* +@all -xread");
        return Rig.before(redis, "upstream=" + redis.url("proxy", "p"), "budget=4");
    }

    private static List<String> keysOf(int client) {
        return IntStream.range(0, KEYS_EACH).mapToObj(k -> client + ":" + k).toList();
    }

    /** The readers all begin at once, so that the poller gets their keys in one burst on any machine. */
    private static List<RespClient> readMany(Rig rig, int clients, boolean group, String... login) {
        for (int i = 0; group && i < clients; i++) {
            rig.admin()
                    .pipeline(keysOf(i).stream()
                            .map(key -> "XGROUP CREATE " + key + " g $ MKSTREAM")
                            .toArray(String[]::new));
        }
        List<RespClient> readers =
                Stream.generate(() -> rig.connect(login)).limit(clients).toList();
        List<String> head = group ? List.of("XREADGROUP", "GROUP", "g", "c") : List.of("XREAD");
        List<String> ids = Collections.nCopies(KEYS_EACH, group ? ">" : "0-0");
        for (int i = 0; i < clients; i++) {
            readers.get(i)
                    .send(Stream.of(head, List.of("BLOCK", "0", "STREAMS"), keysOf(i), ids)
                            .flatMap(List::stream)
                            .toArray());
        }
        rig.awaitBlocked(clients);
        return readers;
    }

    /** Redis serves whoever was still blocked when the data came. Only a slow machine makes the push come later. */
    @ParameterizedTest
    @ValueSource(strings = {"XREAD BLOCK 900 STREAMS %s $;XADD %s * f job", "BLPOP none %s 0.9;RPUSH %s job"})
    void whatComesJustBeforeTheTimeoutIsDelivered(String commands) {
        String[] waitAndPush = commands.split(";", -1);
        try (Rig rig = polling()) {
            rig.connect("MONITOR");
            RespClient client = rig.connect();
            int inTime = 0;
            for (int i = 0; inTime < 2; i++) {
                long deadline = System.nanoTime() + 900_000_000L;
                client.send(Twins.words(waitAndPush[0].formatted("k" + i)));
                eventually(() -> assertThat(System.nanoTime() > deadline
                                || rig.proxy().snapshot().clients().byState().get("blocked") == 1)
                        .isTrue());
                Pause.millis(Math.max(0, (deadline - System.nanoTime()) / 1_000_000 - 50));
                rig.admin().ok(Twins.words(waitAndPush[1].formatted("k" + i)));
                boolean beforeTimeout = System.nanoTime() < deadline;

                Reply reply = client.read();

                if (beforeTimeout) {
                    inTime++;
                    assertThat(reply.raw()).contains("job");
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void manyStreamsAreLookedAtWithFewCommands(boolean group) {
        try (Rig rig = polling()) {
            List<RespClient> readers = readMany(rig, 1500, group);
            long before = rig.redis().calls("xread") + rig.redis().calls("xreadgroup");

            for (int entry = 1; entry <= 20; entry++) {
                rig.admin().ok("XADD", entry + ":7", entry + "-1", "f", "v");
            }

            for (int entry = 1; entry <= 20; entry++) {
                assertThat(readers.get(entry).read().raw()).contains(entry + "-1");
            }
            assertThat(rig.redis().calls("xread") + rig.redis().calls("xreadgroup") - before)
                    .isLessThan(1500 * KEYS_EACH / 3);
        }
    }

    @Test
    void aStreamThatBecomesAnotherTypeHidesNoOther() {
        try (Rig rig = polling()) {
            rig.connect("MONITOR");
            List<RespClient> readers = readMany(rig, 1, false);

            rig.admin().pipeline("SET 0:3 text", "XADD 0:7 1-1 f v");

            assertThat(readers.get(0).read().raw()).containsAnyOf("1-1", "WRONGTYPE");
        }
    }

    /** Without XREAD, each of this user's streams takes a command of its own. */
    @Test
    void aUserWhoseKeysFillThePollerIsAHealthProblemAndDelaysNoOther() {
        try (Rig rig = polling()) {
            List<RespClient> consumers = readMany(rig, 3000, true, "AUTH consumer p");
            eventually(() -> assertThat(rig.proxy().snapshot().health().problems())
                    .anyMatch(problem -> problem.reason().equals("polling_behind")));
            RespClient other = rig.connect().send("XREAD", "BLOCK", 0, "STREAMS", "s", "$");
            rig.awaitBlocked(consumers.size() + 1);
            long before = rig.redis().calls("xreadgroup");

            rig.admin().ok("XADD", "s", "1-1", "f", "v");

            assertThat(other.read().raw()).contains("1-1");
            assertThat(rig.redis().calls("xreadgroup") - before).isLessThan(consumers.size() * KEYS_EACH / 2);
            consumers.forEach(RespClient::close);
            eventually(
                    () -> assertThat(rig.proxy().snapshot().health().problems()).isEmpty());
        }
    }
}
