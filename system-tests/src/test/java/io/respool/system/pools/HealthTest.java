package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.stats.Health;
import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** Each kind of outage shows with its reason, and stops showing when it is over. */
class HealthTest {
    private static void awaitProblem(Proxy proxy, String reason, String... words) {
        eventually(() -> assertThat(proxy.snapshot().health().problems()).anySatisfy(problem -> {
            assertThat(problem.reason()).isEqualTo(reason);
            assertThat(problem.detail()).contains(words);
        }));
    }

    private static void awaitHealthy(Proxy proxy) {
        eventually(() -> assertThat(proxy.health().problems()).isEmpty());
    }

    @Test
    void aStoppedRedisShowsWithNoTraffic() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            awaitHealthy(rig.proxy());
            rig.whileFrozen(
                    () -> awaitProblem(rig.proxy(), "stalled", rig.redis().address(), "has not answered"));
            awaitHealthy(rig.proxy());
        }
    }

    @Test
    void aLongScriptIsNamedWhileItRuns() {
        try (Rig rig = Rig.start("timeout=60s")) {
            rig.admin().ok("CONFIG", "SET", "lua-time-limit", "3000");
            RespClient report = rig.connect("CLIENT SETNAME report");
            report.send("EVAL", "while true do end", "1", "orders");
            try {
                awaitProblem(rig.proxy(), "stalled", "EVAL", "orders", "report");
                awaitProblem(rig.proxy(), "busy", "EVAL", "report");
            } finally {
                rig.admin().ok("SCRIPT", "KILL");
            }
            assertThat(report.read().isError()).isTrue();
            awaitHealthy(rig.proxy());
        }
    }

    @Test
    void aBlockedClientIsNoStall() {
        try (Rig rig = Rig.start("budget=8")) {
            RespClient consumer = rig.connect().send("BLPOP", "jobs", "2.5");
            while (!consumer.hasInput(Duration.ofMillis(100))) {
                // A loaded machine may stall for a moment, but not for as long as the block has lasted.
                assertThat(rig.proxy().health().problems())
                        .noneMatch(problem -> problem.detail().matches(".* for 2\\.\\d s.*"));
            }
        }
    }

    @Test
    void aFullRedisShows() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect();
            rig.admin().ok("CONFIG", "SET", "maxmemory", "1");
            assertThat(client.call("SET", "k", "v").text()).startsWith("OOM");
            awaitProblem(rig.proxy(), "out_of_memory", "maxmemory");
            assertThat(rig.proxy().isReady()).isTrue();
        }
    }

    @Test
    void aFullRedisShowsInSnapshotsWithNoTrafficAndStopsShowing() {
        try (Rig rig = Rig.start()) {
            eventually(() -> assertThat(
                            rig.proxy().snapshot().upstream().nodes().get(0).serverClients())
                    .isPositive());
            rig.admin().ok("CONFIG", "SET", "maxmemory", "1");
            awaitProblem(rig.proxy(), "out_of_memory", "maxmemory");
            rig.admin().ok("CONFIG", "SET", "maxmemory", "0");
            eventually(
                    () -> assertThat(rig.proxy().snapshot().health().problems()).isEmpty());
        }
    }

    @Test
    void aFullProxyShows() {
        try (Rig rig = Rig.start("max-clients=2")) {
            rig.connect("PING");
            awaitHealthy(rig.proxy());
            RespClient second = rig.connect("PING");
            awaitProblem(rig.proxy(), "max_clients", "max-clients");
            second.close();
            awaitHealthy(rig.proxy());
        }
    }

    @Test
    void aWrongPasswordIsNotAnOutage() {
        try (RedisServer redis = RedisServer.start()) {
            redis.admin().ok("ACL", "SETUSER", "respool", "on", ">right", "~*", "&*", "+@all");
            try (Proxy proxy = TestedProxy.start(Rig.settings(redis.url("respool", "hunter2")))) {
                awaitProblem(proxy, "login_refused", "password");
                assertThat(proxy.health().has(Health.Reason.UNREACHABLE)).isFalse();
                assertThat(proxy.snapshot().toString()).doesNotContain("hunter2");
                redis.admin().ok("ACL", "SETUSER", "respool", ">hunter2");
            }
        }
    }
}
