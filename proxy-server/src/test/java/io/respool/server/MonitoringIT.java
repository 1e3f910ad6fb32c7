package io.respool.server;

import static io.respool.server.Program.FREE_PORTS;
import static io.respool.server.Program.ROOT;
import static io.respool.server.Program.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import io.respool.testkit.Certificates;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The shipped Prometheus and Grafana files against a real Prometheus, found on PATH, that scrapes a real proxy. */
class MonitoringIT {
    private static final Path CONFIG = ROOT.resolve("conf/prometheus/prometheus.yml");
    private static final Path ALERTS = ROOT.resolve("conf/prometheus/alerts.yml");

    @TempDir
    Path folder;

    private final int port = RedisServer.freePort();

    /** Runs the shipped configuration, aimed at this proxy and with its waits cut short. */
    private Program prometheus(Program proxy) throws IOException {
        Files.writeString(folder.resolve("alerts.yml"), Files.readString(ALERTS).replaceAll("for: \\w+", "for: 0s"));
        Path config = Files.writeString(
                folder.resolve("prometheus.yml"),
                Files.readString(CONFIG)
                        .replace("respool:9380", "127.0.0.1:" + proxy.admin())
                        .replace("5s", "1s"));
        return new Program(
                Map.of(),
                List.of(
                        "prometheus",
                        "--config.file=" + config,
                        "--storage.tsdb.path=" + folder.resolve("data"),
                        "--web.listen-address=127.0.0.1:" + port));
    }

    private JsonNode query(String expression) {
        Http answer = Http.get(port, "/api/v1/query?query=" + URLEncoder.encode(expression, UTF_8));
        return answer.json().requiredAt("/data/result");
    }

    private boolean fires(String alert) {
        return !query("ALERTS{alertname='" + alert + "',pool='default'}").isEmpty();
    }

    private void awaitAlert(String alert) {
        eventually(() -> fires(alert));
    }

    private static Set<String> metricNames(String text) {
        return new TreeSet<>(Pattern.compile("\\brespool_\\w+")
                .matcher(text)
                .results()
                .map(MatchResult::group)
                .toList());
    }

    @Test
    void everyQueryNamesMetricsThatExistAndAnOutageFiresAnAlert() throws IOException {
        Program.succeed("promtool", "check", "config", CONFIG);
        List<String> panels = new ObjectMapper()
                .readTree(ROOT.resolve("conf/grafana/respool.json").toFile())
                .findValuesAsText("expr");
        List<String> queries = new ArrayList<>(panels);
        queries.addAll(new YAMLMapper().readTree(ALERTS.toFile()).findValuesAsText("expr"));
        assertThat(panels).isNotEmpty().hasSizeLessThan(queries.size());

        assertThat(Files.readString(ROOT.resolve("docs/monitoring.md")))
                .contains(new YAMLMapper().readTree(ALERTS.toFile()).findValuesAsText("alert"));

        Certificates certificates = new Certificates(folder);
        int tlsPort = RedisServer.freePort();
        String flags = "%s --max-clients 2 --upstream rediss://localhost:%d --upstream-ca %s"
                .formatted(FREE_PORTS, tlsPort, certificates.ca());
        try (RedisServer redis = RedisServer.startLocal(certificates
                        .redisArguments(tlsPort, certificates.server(), false)
                        .toArray(String[]::new));
                Program proxy = Program.jar(flags).awaitReady();
                RespClient client = proxy.connect();
                Program prometheus = prometheus(proxy)) {
            client.ok("SET", "k", "v");
            eventually(() -> !query("rate(respool_command_calls_total[1m])").isEmpty());

            for (String name : metricNames(String.join(" ", queries))) {
                assertThat(query(name)).as(name).isNotEmpty();
            }
            for (String panel : panels) {
                assertThat(query(panel.replace("$instance", ".*")
                                .replace("$pool", ".*")
                                .replace("$__rate_interval", "1m")))
                        .as(panel)
                        .isNotEmpty();
            }
            assertThat(query("ALERTS{severity='critical'}")).isEmpty();

            String scrape = Http.get(proxy.admin(), "/metrics").body();
            Path file = Files.writeString(folder.resolve("metrics"), scrape);
            Program.succeed("sh", "-c", "promtool check metrics <\"$0\"", file);
            Set<String> served = metricNames(scrape.replaceAll("(?m)^(?!# TYPE ).*|^.* respool_jvm_.*", ""));
            assertThat(metricNames(
                            Files.readString(ROOT.resolve("docs/monitoring.md")).replace("respool_jvm_*", "")))
                    .as("the metrics in the manual")
                    .isEqualTo(served);

            try (RespClient second = proxy.connect()) {
                second.ok("PING");
                Http.post(proxy.admin(), "/pause");
                awaitAlert("RespoolAtMaxClients");
                awaitAlert("RespoolLeftPaused");
                Http.post(proxy.admin(), "/resume");
            }
            redis.admin().ok("CONFIG", "SET", "maxmemory", "1");
            eventually(() -> client.call("SET", "k", "v").isError() && fires("RespoolRedisRefusing"));
            redis.freeze();
            awaitAlert("RespoolRedisStalled");
            awaitAlert("RespoolRedisStuck");
            redis.kill();
            awaitAlert("RespoolRedisNodeDown");
        }
    }
}
