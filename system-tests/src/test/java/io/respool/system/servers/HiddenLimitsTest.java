package io.respool.system.servers;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.Hosted;
import io.respool.system.faults.Crew;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A server without CONFIG does not tell its limits, and the proxy does not guess them. */
class HiddenLimitsTest {
    private static final String LARGE_SET = RespClient.encode("SET", "k", "x".repeat(2 << 20));

    @Test
    void aConnectionThatIsKilledUnderALargeRequestShowsNoLimit() {
        try (Hosted hosted = Hosted.with(RedisServer.start(), Quirk.without("config"))) {
            assumeTrue(hosted.rig().redis().isAtLeast(6, 2), "CLIENT PAUSE WRITE");
            RespClient writer = hosted.connect("PING");
            hosted.admin().ok("CLIENT", "PAUSE", 60_000, "WRITE");
            writer.sendRaw(LARGE_SET);
            eventually(() -> assertThat(connectionsWith(hosted, " cmd=set ")).hasSize(1));
            hosted.admin()
                    .ok(
                            "CLIENT",
                            "KILL",
                            "ID",
                            connectionsWith(hosted, " cmd=set ").get(0));
            writer.expectClosed();
            hosted.admin().ok("CLIENT", "UNPAUSE");

            for (int i = 0; i < 10; i++) {
                assertThat(hosted.connect().sendRaw(LARGE_SET).read().text()).isEqualTo("OK");
            }
        }
    }

    private static List<String> connectionsWith(Hosted hosted, String field) {
        return hosted.admin()
                .ok("CLIENT", "LIST")
                .text()
                .lines()
                .filter(line -> line.contains(field) && line.contains(" flags=b"))
                .map(line -> line.substring("id=".length(), line.indexOf(' ')))
                .toList();
    }

    @Test
    void aRequestOverTheLimitClosesOnlyItsSenderFromTheFirst() {
        RedisServer redis = RedisServer.start("--client-query-buffer-limit", "1mb");
        try (Hosted hosted = Hosted.with(redis, Quirk.without("config"), "budget=4", "workers=1")) {
            assertCloses(hosted.rig().direct());
            List<RespClient> bystanders =
                    Stream.generate(() -> hosted.connect("PING")).limit(4).toList();
            try (Crew crew = new Crew()) {
                crew.repeat(bystanders.size(), i -> bystanders.get(i).ok("INCR", "n"));
                for (int i = 0; i < 3; i++) {
                    assertCloses(hosted.connect());
                }
            }
            hosted.connect().ok("SET", "k", "x".repeat(900_000));
        }
    }

    @Test
    void anIdleTimeoutCanBeSet() {
        RedisServer redis = RedisServer.start("--timeout", "1");
        try (Hosted hosted = Hosted.with(redis, Quirk.without("config"), "upstream-idle-timeout=1s")) {
            long connections = redis.stat("total_connections_received");
            long since = redis.stat("uptime_in_seconds");
            eventually(() -> assertThat(redis.stat("uptime_in_seconds")).isGreaterThan(since + 3));
            assertThat(redis.stat("total_connections_received")).isEqualTo(connections);
        }
    }

    private static void assertCloses(RespClient client) {
        try {
            client.sendRaw(LARGE_SET);
        } catch (UncheckedIOException closedMeanwhile) {
            return;
        }
        assertThat(client.readUntilClosed()).doesNotContain("+OK");
    }
}
