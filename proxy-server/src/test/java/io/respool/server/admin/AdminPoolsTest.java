package io.respool.server.admin;

import static io.respool.server.Program.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The admin endpoint of a process with two pools. */
class AdminPoolsTest {
    @AutoClose
    final RedisServer second = RedisServer.startLocal();

    final Site site = new Site(second);

    /** The proxy comes to rest before its second Redis goes. */
    @AfterEach
    void stop() {
        if (!second.isAlive()) {
            second.restart();
        }
        site.close();
    }

    private RespClient connect(String pool, String name) {
        RespClient client = RespClient.connect(
                site.proxy.pools().get(pool).addresses().get(0).port());
        client.ok("CLIENT", "SETNAME", name);
        return client;
    }

    @Test
    void figuresComeByPoolAndAsTotals() {
        try (RespClient cache = connect("cache", "web");
                RespClient sessions = connect("sessions", "web")) {
            cache.pipeline("GET a", "GET b");
            JsonNode stats = site.get("/stats").json();
            assertThat(stats.at("/commands/total").asInt()).isEqualTo(4);
            assertThat(stats.at("/names/web/connections").asInt()).isEqualTo(2);
            assertThat(stats.at("/pools/cache/commands/total").asInt()).isEqualTo(3);
            assertThat(stats.at("/pools/sessions").fieldNames())
                    .toIterable()
                    .containsExactlyElementsOf(stats::fieldNames);
            assertThat(site.get("/metrics").body().lines())
                    .contains(
                            "respool_commands_total{pool=\"cache\"} 3.0",
                            "respool_commands_total{pool=\"sessions\"} 1.0");

            assertThat(site.get("/views").json().get("clients").findValuesAsText("pool"))
                    .containsExactly("cache", "sessions");
            assertThat(site.get("/views?offset=1").json().get("clients").findValuesAsText("pool"))
                    .containsExactly("sessions");
            assertThat(site.get("/views?pool=cache").json().findValuesAsText("pool"))
                    .containsOnly("cache");

            assertThat(site.post("/clients/close?pool=sessions&name=web").body())
                    .startsWith("closed 1 ");
            sessions.expectClosed();
            cache.ok("PING");
        }
    }

    @Test
    void onePoolIsPausedOrUnreadyAlone() {
        try (RespClient cache = connect("cache", "web")) {
            assertThat(site.post("/pause?pool=sessions").status()).isEqualTo(200);
            cache.ok("GET", "k");
            assertThat(site.post("/resume?pool=cache").status()).isEqualTo(200);
            assertThat(site.get("/stats").json().at("/pools/sessions/state").asText())
                    .isEqualTo("paused");
            assertThat(site.post("/resume").status()).isEqualTo(200);

            second.kill();
            eventually(() -> site.get("/readyz?pool=sessions").status() == 503);
            assertThat(site.get("/readyz?pool=cache").body()).isEqualTo("ready\n");
            assertThat(site.get("/readyz").status()).isEqualTo(200);
            assertThat(site.get("/readyz?pool=other").status()).isEqualTo(404);
        }
    }

    @Test
    void aConnectionThatCannotBeHadShowsEverywhere() {
        try (RespClient subscriber = connect("sessions", "gateway")) {
            subscriber.ok("GET", "k");
            second.admin().ok("CONFIG", "SET", "maxclients", "1");
            subscriber.send("SUBSCRIBE", "news");
            eventually(() -> site.get("/readyz?pool=sessions").body().equals("not ready\nproblems: no_connection\n"));
            assertThat(site.get("/stats").json().at("/health/problems/0/detail").asText())
                    .contains(second.address(), "pubsub");
            assertThat(site.get("/metrics").body())
                    .contains("respool_problem{pool=\"sessions\",reason=\"no_connection\"} 1.0");

            second.admin().ok("CONFIG", "SET", "maxclients", "100");
            eventually(() -> site.get("/readyz?pool=sessions").status() == 200);
        }
    }
}
