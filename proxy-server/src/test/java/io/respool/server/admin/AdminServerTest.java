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
                            "respool_commands_total{pool=\"default\"} 7.0",
                            "respool_command_calls_total{command=\"get\",pool=\"default\"} 2.0",
                            "respool_command_calls_total{command=\"unknown\",pool=\"default\"} 2.0",
                            "respool_command_errors_total{command=\"incr\",pool=\"default\"} 1.0",
                            "respool_client_name_connections{name=\"web\",pool=\"default\"} 1.0",
                            "respool_user_commands_total{pool=\"default\",user=\"default\"} 7.0",
                            "respool_user_errors_total{pool=\"default\",user=\"default\"} 3.0",
                            "respool_upstream_budget{pool=\"default\"} 5.0")
                    .allMatch(line -> line.matches("(# (HELP|TYPE) )?respool_.*"));
            assertThat(stats.body() + views.body() + metrics).doesNotContain("hunter2");
            assertThat(metrics).doesNotContainIgnoringCase("nosuch");
        }
    }

    @Test
    void closesTheClientsOfOneUserNameAddressOrId() {
        site.redis.admin().ok("ACL", "SETUSER", "alice", "on", ">pw", "~*", "+@all");
        try (RespClient alice = site.connect();
                RespClient cron = site.connect();
                RespClient byAddress = site.connect();
                RespClient byId = site.connect();
                RespClient last = site.connect()) {
            alice.ok("AUTH", "alice", "pw");
            cron.ok("CLIENT", "SETNAME", "cron+1");
            cron.send("BLPOP", "jobs", "0");
            String address = byAddress.ok("CLIENT", "INFO").text().replaceAll("(?s).*? addr=(\\S+).*", "$1");
            long id = byId.ok("CLIENT", "ID").integer();

            assertThat(site.post("/clients/close?user=alice&name=cron%2B1").body())
                    .isEqualTo("closed 0 clients\n");
            for (String which : List.of("user=alice", "name=cron%2B1", "address=" + address, "id=" + id)) {
                assertThat(site.post("/clients/close?" + which).body())
                        .as(which)
                        .isEqualTo("closed 1 client\n");
            }
            List.of(alice, cron, byAddress, byId).forEach(RespClient::expectClosed);
            last.ok("PING");
            assertThat(site.post("/clients/close?address=127.0.0.1").body()).isEqualTo("closed 1 client\n");
            last.expectClosed();
            assertThat(site.proxy.snapshot().clients().closed()).containsEntry("admin", 5L);
        }
    }

    @Test
    void aSlipInAQueryIsRefusedRatherThanActingOnEveryone() {
        try (RespClient client = site.connect()) {
            client.ok("PING");
            for (String query :
                    List.of("", "?name=", "?pool=default", "?user=default&nmae=x", "?id=x", "?id=1&id=2", "?name=%z")) {
                assertThat(site.post("/clients/close" + query).status())
                        .as(query)
                        .isEqualTo(400);
            }
            assertThat(site.get("/clients/close?user=default").status()).isEqualTo(405);
            assertThat(site.post("/clients/close?user=default", "Origin: http://elsewhere.test")
                            .status())
                    .isEqualTo(403);
            assertThat(site.post("/pause?pol=default").status()).isEqualTo(400);
            assertThat(site.post("/pause?pool=other").status()).isEqualTo(404);
            assertThat(site.post("/drain?pool=default").status()).isEqualTo(400);
            client.ok("GET", "k");
        }
    }

    @Test
    void aNodeThatWasLeftLeavesTheMetrics() {
        try (RedisServer next = RedisServer.startLocal()) {
            assertThat(site.get("/metrics").body()).contains(site.redis.address());
            site.proxy.reload(site.proxy.settings().with("upstream", next.url()));
            eventually(() -> !site.get("/metrics").body().contains(site.redis.address()));
            assertThat(site.get("/metrics").body()).contains(next.address());
            site.proxy.close();
        }
    }

    @Test
    void readinessFollowsRedisAndHealthDoesNot() {
        assertThat(site.get("/readyz").status()).isEqualTo(200);
        site.redis.kill();
        eventually(() -> site.get("/readyz").status() == 503);
        assertThat(site.get("/readyz").body()).contains("unreachable").doesNotContain(site.redis.address());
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
            assertThat(site.get("/metrics").body()).contains("respool_state{pool=\"default\",state=\"paused\"} 1.0");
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
    void withReusePortASecondProxyTakesTheSameAdminAddress() {
        try (Site old = new Site("reuse-port=true");
                Site next = new Site("reuse-port=true", "admin=127.0.0.1:" + old.port)) {
            assertThat(next.port).isEqualTo(old.port);
            assertThat(next.get("/readyz").status()).isEqualTo(200);
        }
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
