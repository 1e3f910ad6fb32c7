package io.respool.system.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Clients that each keep within Redis's limits on a connection do not pass them together. */
class SharedLimitsTest {
    private static List<RespClient> clients(Rig rig, int count) {
        return IntStream.range(0, count).mapToObj(i -> rig.connect("PING")).toList();
    }

    private static void assertNoLinkWasLost(Rig rig) {
        assertThat(rig.proxy().snapshot().clients().closed()).containsEntry("upstream_lost", 0L);
    }

    @Test
    void theQueryBufferOfAPausedLink() {
        String value = "v".repeat(200_000);
        try (Rig rig = Rig.before(RedisServer.start("--client-query-buffer-limit", "1mb"), "workers=1")) {
            List<RespClient> writers = clients(rig, 30);
            rig.admin().ok("CLIENT", "PAUSE", 500, "ALL");

            writers.forEach(writer -> writer.send("SET", "k", value));

            assertThat(writers).map(writer -> writer.read().text()).containsOnly("OK");
            assertNoLinkWasLost(rig);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"client-output-buffer-limit", "maxmemory-clients"})
    void theOutputBuffer(String limit) {
        RedisServer redis = RedisServer.start();
        if (!limit.startsWith("client") && !redis.isAtLeast(7, 0)) {
            redis.close();
            abort("the server has no such limit");
        }
        redis.admin().ok("CONFIG", "SET", limit, limit.startsWith("client") ? "normal 4mb 0 0" : "4mb");
        try (Rig rig = Rig.before(redis, "workers=1")) {
            List<RespClient> readers = clients(rig, 40);
            IntStream.range(0, 40).forEach(i -> rig.admin().ok("SETRANGE", "big" + i, 999_999, "v"));
            rig.admin().ok("CLIENT", "PAUSE", 30, "ALL");

            IntStream.range(0, 40).forEach(i -> readers.get(i).send("GET", "big" + i));

            assertThat(readers).map(reader -> reader.read().text().length()).containsOnly(1_000_000);
            assertNoLinkWasLost(rig);
        }
    }

    @Test
    void aReplyOverTheOutputLimitClosesOnlyItsClient() {
        try (Rig rig = Rig.before(RedisServer.start("--client-output-buffer-limit", "normal", "1mb", "0", "0"))) {
            rig.admin().ok("SETRANGE", "huge", 30_000_000, "v");
            List<RespClient> bystanders = clients(rig, 4);
            try (Crew crew = new Crew()) {
                crew.repeat(bystanders.size(), i -> bystanders.get(i).ok("INCR", "n"));
                for (int i = 0; i < 3; i++) {
                    rig.connect().send("GET", "huge").expectClosed();
                }
            }
        }
    }

    @Test
    void aBulkOverTheLimitClosesOnlyItsClient() {
        try (Rig rig = Rig.before(RedisServer.start("--proto-max-bulk-len", "1mb"))) {
            RespClient bystander = rig.connect("PING");
            try (Crew crew = new Crew()) {
                crew.repeat(1, i -> bystander.ok("INCR", "n"));
                assertThat(rig.connect()
                                .sendRaw("*2\r\n$4\r\nECHO\r\n$2000000\r\n")
                                .readUntilClosed())
                        .contains("invalid bulk length");
            }
            assertNoLinkWasLost(rig);
        }
    }
}
