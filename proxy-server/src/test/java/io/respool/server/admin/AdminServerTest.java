package io.respool.server.admin;

import static io.respool.server.Program.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.respool.server.Http;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class AdminServerTest {
    @AutoClose
    final Site site = new Site("budget=5");

    @Test
    void statsViewsAndMetricsCountWhatClientsDidAndHoldNoValue() {
        try (RespClient client = site.connect()) {
            client.pipeline("CLIENT SETNAME web", "SET k hunter2", "GET k", "GET k", "INCR k", "NOSUCH1", "NOSUCH2");
            Http stats = site.get("/stats");
            JsonNode json = stats.json();
            assertThat(json.at("/clients/connected").asInt()).isEqualTo(1);
            assertThat(json.at("/commands/total").asInt()).isEqualTo(7);
            assertThat(json.at("/upstream/budget").asInt()).isEqualTo(5);
            assertThat(json.at("/upstream/connections").asInt()).isBetween(1, 5);
            assertThat(json.at("/upstream/peak").asInt()).isBetween(1, 5);

            Http views = site.get("/views?rows=1");
            assertThat(views.json().at("/clients/0/name").asText()).isEqualTo("web");

            String metrics = site.get("/metrics").body();
            assertThat(metrics.lines())
                    .contains(
                            "respool_commands_total 7.0",
                            "respool_command_calls_total{command=\"get\"} 2.0",
                            "respool_command_calls_total{command=\"unknown\"} 2.0",
                            "respool_command_errors_total{command=\"incr\"} 1.0",
                            "respool_upstream_budget 5.0")
                    .allMatch(line -> line.matches("(# (HELP|TYPE) )?respool_.*"));
            assertThat(stats.body() + views.body() + metrics).doesNotContain("hunter2");
            assertThat(metrics).doesNotContainIgnoringCase("nosuch");
        }
    }

    @Test
    void aNodeThatWasLeftLeavesTheMetrics() {
        try (RedisServer next = RedisServer.startLocal()) {
            assertThat(site.get("/metrics").body()).contains(site.redis.address());
            site.proxy.reload(site.proxy.settings().with("upstream", next.url()));
            eventually(() -> !site.get("/metrics").body().contains(site.redis.address()));
            assertThat(site.get("/metrics").body()).contains(next.address());
        }
    }

    @Test
    void readinessFollowsRedisAndHealthDoesNot() {
        assertThat(site.get("/readyz").status()).isEqualTo(200);
        site.redis.kill();
        eventually(() -> site.get("/readyz").status() == 503);
        assertThat(site.get("/healthz").status()).isEqualTo(200);
        site.redis.restart();
        eventually(() -> site.get("/readyz").status() == 200);
    }

    private CompletableFuture<Http> pauseBehindAFrozenRequest(RespClient client) {
        client.ok("SET", "n", "0");
        site.redis.freeze();
        client.send("INCR", "n");
        eventually(() -> site.proxy.snapshot().commands().total() == 2
                && site.proxy.snapshot().upstream().waiting() == 0);
        CompletableFuture<Http> pause = CompletableFuture.supplyAsync(() -> site.post("/pause"));
        eventually(() -> site.get("/stats").json().get("state").asText().equals("paused"));
        return pause;
    }

    @Test
    void aSlowPauseBlocksNothingElse() {
        try (RespClient client = site.connect()) {
            CompletableFuture<Http> pause = pauseBehindAFrozenRequest(client);
            assertThat(site.get("/healthz").status()).isEqualTo(200);
            assertThat(site.get("/metrics").body()).contains("respool_state{state=\"paused\"} 1.0");
            assertThat(pause).isNotDone();
            site.redis.thaw();
            assertThat(pause.join().status()).isEqualTo(200);
            assertThat(client.read().integer()).isEqualTo(1);
        }
    }

    @Test
    void aPauseThatAResumeOvertookSaysSo() {
        try (RespClient client = site.connect()) {
            CompletableFuture<Http> pause = pauseBehindAFrozenRequest(client);
            assertThat(site.post("/resume").status()).isEqualTo(200);
            site.redis.thaw();
            assertThat(pause.join().status()).isEqualTo(409);
        }
    }

    @Test
    void aWrongRequestGetsAnAnswerAndChangesNothing() {
        assertThat(site.get("/drain").status()).isEqualTo(405);
        assertThat(site.post("/stats").status()).isEqualTo(405);
        assertThat(site.get("/nothing").status()).isEqualTo(404);
        assertThat(site.get("/../../../../simplelogger.properties").status()).isEqualTo(404);
        assertThat(site.get("/%zz").status()).isEqualTo(404);
        assertThat(site.get("/views?rows=0").status()).isEqualTo(400);
        assertThat(site.get("/views?rows=99999999999").status()).isEqualTo(400);
        assertThat(Http.raw(site.port, RespClient.encode("PING")).body()).contains("speaks HTTP");
        assertThat(Http.send(site.port, "HEAD", "/healthz"))
                .returns(200, Http::status)
                .returns("", Http::body);
        assertThat(site.proxy.isReady()).isTrue();
    }

    @Test
    void idleConnectionsCannotLockOutAHealthCheck() {
        List<RespClient> idle = new ArrayList<>();
        try {
            for (int i = 0; i < 200; i++) {
                idle.add(RespClient.connect(site.port));
            }
            assertThat(site.get("/healthz").status()).isEqualTo(200);
            idle.get(0).timeout(Duration.ofSeconds(5)).expectClosed();
        } finally {
            idle.forEach(RespClient::close);
        }
    }
}
