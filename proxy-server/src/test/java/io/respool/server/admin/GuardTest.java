package io.respool.server.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.server.Http;
import java.util.Base64;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GuardTest {
    private static final List<String> READS = List.of("/", "/dashboard.js", "/stats", "/views");
    private static final List<String> ACTIONS = List.of("/reload", "/pause", "/resume", "/drain");

    private static void assertAllRefused(Site site, int status, String... headers) {
        READS.forEach(
                path -> assertThat(site.get(path, headers).status()).as(path).isEqualTo(status));
        ACTIONS.forEach(
                path -> assertThat(site.post(path, headers).status()).as(path).isEqualTo(status));
        assertThat(site.proxy.snapshot().state()).isEqualTo("serving");
    }

    @Test
    void onLoopbackAnotherSitesPageCanNeitherReadNorPost() {
        try (Site site = new Site()) {
            for (String header : List.of(
                    "Host: rebound.test:" + site.port,
                    "Host: localhost.rebound.test",
                    "Host: 127.0.0.1.rebound.test",
                    "Origin: http://other.test",
                    "Origin: http://127.0.0.1:1",
                    "Origin: null",
                    "Sec-Fetch-Site: cross-site",
                    "Sec-Fetch-Site: same-site")) {
                assertAllRefused(site, 403, header);
                assertThat(site.get("/metrics", header).status()).as(header).isEqualTo(403);
            }
            Http preflight = Http.send(site.port, "OPTIONS", "/pause", "Origin: http://other.test");
            assertThat(preflight.head()).doesNotContainIgnoringCase("Access-Control");
        }
    }

    @Test
    void onLoopbackCurlTheDashboardAndALinkToItGetThrough() {
        try (Site site = new Site()) {
            for (String host : List.of("localhost", "LOCALHOST:1", "127.0.0.1:1", "[::1]:1")) {
                assertThat(site.get("/stats", "Host: " + host).status())
                        .as(host)
                        .isEqualTo(200);
            }
            String own = "Origin: http://127.0.0.1:" + site.port;
            assertThat(site.post("/reload", own, "Sec-Fetch-Site: same-origin").status())
                    .isEqualTo(200);
            Http page = site.get("/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document");
            assertThat(page.status()).isEqualTo(200);
            assertThat(page.head()).contains("default-src 'none'", "frame-ancestors 'none'", "nosniff");
        }
    }

    @Test
    void elsewhereWithoutATokenOnlyHealthAndMetricsAnswer() {
        try (Site site = new Site("admin=0.0.0.0:0")) {
            assertAllRefused(site, 403);
            assertAllRefused(site, 403, "Authorization: Bearer ");
            assertThat(site.get("/stats").body()).contains("set admin-token");
            for (String path : List.of("/healthz", "/readyz", "/metrics")) {
                assertThat(site.get(path, "Host: respool:9380").status()).isEqualTo(200);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"127.0.0.1:0", "0.0.0.0:0"})
    void aTokenIsNeededOnceSetAndCanBeRotated(String address) {
        try (Site site = new Site("admin=" + address, "admin-token=sé:cret")) {
            String bearer = "Authorization: Bearer sé:cret";
            String basic = "Authorization: Basic " + Base64.getEncoder().encodeToString("any:sé:cret".getBytes(UTF_8));
            assertAllRefused(site, 401);
            assertAllRefused(site, 401, "Authorization: Bearer sé:cre");
            assertAllRefused(site, 401, "Authorization: Basic %%%");
            // A browser adds the password that it remembers to other sites' requests too.
            assertAllRefused(site, 403, basic, "Origin: http://other.test");
            assertThat(site.get("/metrics").status()).isEqualTo(200);
            assertThat(site.get("/stats", bearer, "Host: respool.test").status())
                    .isEqualTo(200);
            assertThat(site.get("/", basic).status()).isEqualTo(200);

            site.proxy.reload(site.proxy.settings().with("admin-token", "next"));
            assertAllRefused(site, 401, bearer);
            assertThat(site.get("/stats", "Authorization: Bearer next").status())
                    .isEqualTo(200);
        }
    }
}
