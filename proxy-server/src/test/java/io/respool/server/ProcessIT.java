package io.respool.server;

import static io.respool.server.Program.FREE_PORTS;
import static io.respool.server.Program.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The jar as an operator meets it: exit codes, messages and signals. */
class ProcessIT {
    @AutoClose
    final RedisServer redis = RedisServer.startLocal();

    @TempDir
    Path folder;

    private Program serve(String flags) {
        return Program.jar((FREE_PORTS + " --upstream " + redis.url() + " " + flags).strip());
    }

    private Path config(String yaml) throws IOException {
        return Files.writeString(folder.resolve("respool.yml"), yaml);
    }

    private static void assertStopsWith(Program program, String regex) {
        try (program) {
            assertThat(program.exitCode()).isEqualTo(1);
            assertThat(program.output()).matches("respool: " + regex + "\n");
        }
    }

    @Test
    void printsItsVersion() {
        assertThat(Program.succeed(Program.JAVA, "-jar", Program.JAR, "--version"))
                .isEqualTo("respool " + System.getProperty("respool.version") + "\n");
    }

    @Test
    void aMistakeStopsTheStartWithOneLine() throws IOException {
        assertStopsWith(serve("--budgt 4"), "unknown flag --budgt; the nearest is --budget");
        assertStopsWith(
                serve("--config " + config("\nmax_clients: 5\n")),
                ".*respool.yml:2: unknown setting max_clients; the nearest is max-clients");
        assertStopsWith(serve("--tls-cert none.pem --tls-key none.pem"), ".*none.pem.*");
    }

    @ParameterizedTest
    @ValueSource(strings = {"listen", "admin"})
    void aPortInUseIsOneLine(String setting) throws IOException {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            String address = "127.0.0.1:" + taken.getLocalPort();
            String ports = FREE_PORTS.replace(setting + " 127.0.0.1:0", setting + " " + address);
            assertStopsWith(Program.jar(ports + " --upstream " + redis.url()), ".*" + address + ".* in use.*");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"SIGTERM", "POST"})
    void aDrainFinishesWhatIsInFlightAndExitsZero(String how) {
        try (Program proxy = serve("").awaitReady();
                RespClient client = proxy.connect()) {
            client.ok("SET", "n", "0");
            redis.freeze();
            client.send("INCR", "n");
            eventually(() -> proxy.stat("/commands/total") == 2 && proxy.stat("/upstream/waiting") == 0);
            if (how.equals("POST")) {
                assertThat(Http.post(proxy.admin(), "/drain").status()).isEqualTo(200);
            } else {
                proxy.signal("TERM");
            }
            eventually(() -> Http.get(proxy.admin(), "/readyz").status() == 503);
            assertThat(Http.get(proxy.admin(), "/healthz").status()).isEqualTo(200);
            redis.thaw();
            assertThat(client.read().integer()).isEqualTo(1);
            assertThat(proxy.exitCode()).isZero();
            assertThat(proxy.output()).doesNotContain("ERROR", "WARNING:", "Exception");
        }
    }

    @Test
    void aSecondSignalDoesNotWaitForTheDrain() {
        try (Program proxy = serve("--drain-timeout 1h --timeout 1h").awaitReady();
                RespClient client = proxy.connect()) {
            client.ok("SET", "n", "0");
            redis.freeze();
            client.send("INCR", "n");
            eventually(() -> proxy.stat("/commands/total") == 2 && proxy.stat("/upstream/waiting") == 0);
            proxy.signal("TERM");
            eventually(() -> Http.get(proxy.admin(), "/readyz").status() == 503);
            proxy.signal("TERM");
            assertThat(proxy.exitCode()).isZero();
        }
    }

    @Test
    void aBadFileIsRefusedWholeAndTheOldSettingsStay() throws IOException {
        try (Program proxy =
                serve("--timeout 9s --config " + config("budget: 6")).awaitReady()) {
            config("budget: 12\nslow-threshold: soon");
            Http refused = Http.post(proxy.admin(), "/reload");
            assertThat(refused.status()).isEqualTo(400);
            assertThat(refused.body()).contains("respool.yml:2: slow-threshold: expected a duration");

            config("budget: 12\ntransport: nio");
            assertThat(Http.post(proxy.admin(), "/reload").body()).contains("transport: changing it needs a restart");
            config("budget: 12\nlog-level: debug");
            assertThat(Http.post(proxy.admin(), "/reload").body()).contains("log-level: changing it needs a restart");
            assertThat(proxy.stat("/upstream/budget")).isEqualTo(6);

            config("budget: 12\ntimeout: 1s");
            assertThat(Http.post(proxy.admin(), "/reload").body())
                    .matches("reloaded; changed: budget; timeout from .*:2 is overridden by --timeout\n");
            assertThat(proxy.stat("/upstream/budget")).isEqualTo(12);
        }
    }

    @Test
    void aFileThatWasEmptiedDoesNotResetTheSettings() throws IOException {
        try (Program proxy = serve("--config " + config("# none yet\n")).awaitReady()) {
            assertThat(Http.post(proxy.admin(), "/reload").status()).isEqualTo(200);
            config("budget: 6");
            assertThat(Http.post(proxy.admin(), "/reload").status()).isEqualTo(200);
            config("");
            assertThat(Http.post(proxy.admin(), "/reload").body()).contains("refused", "has no settings");
            assertThat(proxy.stat("/upstream/budget")).isEqualTo(6);
        }
    }

    @Test
    void underLoadNoRequestFailsAcrossReloadsARotationAndARestartOfRedis() throws IOException {
        redis.admin().ok("ACL", "SETUSER", "pool", "on", ">hunter1", "~*", "&*", "+@all");
        String template = "workers: 1\nbudget: %d\nupstream: %s\n";
        Path file = config(template.formatted(16, redis.url("pool", "hunter1")));
        AtomicBoolean running = new AtomicBoolean(true);
        // The launcher makes SIGHUP arrive even if the tests run under nohup.
        List<String> launcher = List.of(Program.ROOT.resolve("bin/respool").toString());
        try (Program proxy = Program.start(Map.of(), launcher, FREE_PORTS + " --config " + file)
                        .awaitReady();
                RespClient client = proxy.connect()) {
            CompletableFuture<Long> load = CompletableFuture.supplyAsync(() -> {
                long sent = 0;
                while (running.get()) {
                    assertThat(client.ok("INCR", "n").integer()).isEqualTo(++sent);
                }
                return sent;
            });
            config(template.formatted(4, redis.url("pool", "hunter1")));
            proxy.signal("HUP");
            eventually(() -> proxy.stat("/upstream/budget") == 4 && proxy.stat("/upstream/connections") <= 4);

            redis.admin().ok("ACL", "SETUSER", "pool", ">hunter2");
            config(template.formatted(12, redis.url("pool", "hunter2")));
            proxy.signal("HUP");
            proxy.awaitOutput("changed: upstream, budget");
            redis.admin().ok("ACL", "SETUSER", "pool", "<hunter1");

            assertThat(Http.post(proxy.admin(), "/pause").body()).isEqualTo("paused\n");
            redis.admin().ok("SAVE");
            redis.restart();
            redis.admin().ok("ACL", "SETUSER", "pool", "on", ">hunter2", "~*", "&*", "+@all");
            assertThat(Http.post(proxy.admin(), "/resume").body()).isEqualTo("serving\n");
            eventually(() -> load.isDone() || redis.calls("incr") > 100);

            running.set(false);
            long sent = load.join();
            assertThat(redis.admin().ok("GET", "n").text()).isEqualTo(Long.toString(sent));
            assertThat(proxy.output() + Http.get(proxy.admin(), "/stats").body())
                    .doesNotContain("hunter");
        }
    }

    @Test
    void aFileWithPoolsIsServedReloadedAndLoggedAsJson() throws IOException {
        String pool = "  %s: {listen: \"127.0.0.1:0\", upstream: \"" + redis.url() + "/%d\"}\n";
        String first = "log-format: json\npools:\n" + pool.formatted("cache", 1);
        try (Program proxy =
                Program.jar("--admin 127.0.0.1:0 --config " + config(first)).awaitReady()) {
            config(first + pool.formatted("jobs", 2));
            assertThat(Http.post(proxy.admin(), "/reload").body()).isEqualTo("reloaded; changed: added pool jobs\n");
            String port = proxy.awaitOutput("clients on \\S+:(\\d+),.*\"pool\":\"jobs\"")
                    .group(1);
            try (RespClient client = RespClient.connect(Integer.parseInt(port))) {
                client.ok("SET", "k", "v");
            }
            assertThat(redis.admin().info("keyspace")).containsOnlyKeys("db2");
            Http.post(proxy.admin(), "/pause?pool=jobs");
            Http.post(proxy.admin(), "/resume?pool=jobs");
            proxy.signal("TERM");
            assertThat(proxy.exitCode()).isZero();

            ObjectMapper json = new ObjectMapper();
            assertThat(proxy.output().lines().map(line -> Io.get(() -> json.readTree(line))))
                    .map(line -> line.path("pool").asText() + ":"
                            + line.required("message").asText().split("[ ;]", 2)[0])
                    .containsSubsequence(":reloaded", "jobs:paused", "jobs:resumed", "jobs:draining", "jobs:stopped");
        }
    }

    @Test
    void aPoolThatIsFloodedWithClientsLeavesDescriptorsForTheOther() throws IOException {
        Path file = config("pools: {flooded: {budget: 4}, calm: {budget: 4}}");
        List<String> limited = List.of(
                "sh", "-c", "ulimit -n 300 && exec \"$0\" \"$@\"", Program.JAVA, "-jar", Program.JAR.toString());
        List<RespClient> clients = new ArrayList<>();
        try (Program proxy =
                Program.start(Map.of(), limited, FREE_PORTS + " --upstream " + redis.url() + " --config " + file)) {
            for (String pool : List.of("flooded", "calm")) {
                int port = Integer.parseInt(proxy.awaitOutput("clients on \\S+:(\\d+),.* pool=" + pool)
                        .group(1));
                int served = 0;
                do {
                    clients.add(RespClient.connect(port));
                } while (!clients.get(clients.size() - 1).call("PING").isError() && ++served < 300);

                assertThat(served).as(pool).isBetween(30, 299);
            }
        } finally {
            clients.forEach(RespClient::close);
        }
    }

    @Test
    void aSecondProcessSharesThePortsAndOutlivesTheFirst() {
        int port = RedisServer.freePort();
        String flags = "--reuse-port --listen 127.0.0.1:%d --admin 127.0.0.1:%d --upstream %s"
                .formatted(port, RedisServer.freePort(), redis.url());
        try (Program old = Program.jar(flags).awaitReady();
                Program next = Program.jar(flags).awaitReady()) {
            old.signal("TERM");
            assertThat(old.exitCode()).isZero();
            try (RespClient client = next.connect()) {
                assertThat(client.ok("INCR", "n").integer()).isEqualTo(1);
            }
        }
    }

    /** The jar leaves out parts of the library that reads keys. */
    @ParameterizedTest
    @ValueSource(
            strings = {"genrsa -traditional 2048", "ecparam -name prime256v1 -genkey", "genpkey -algorithm ed25519"})
    void theJarReadsEachFormOfKey(String generate) {
        Program.succeed(
                "sh",
                "-c",
                "cd \"$0\" && openssl " + generate
                        + " >key.pem && openssl req -x509 -subj /CN=a -key key.pem >cert.pem",
                folder);
        try (Program check = Program.jar(
                "check --upstream %s --tls-cert %s/cert.pem --tls-key %2$s/key.pem".formatted(redis.url(), folder))) {
            assertThat(check.exitCode()).as(check::output).isZero();
        }
    }

    @Test
    void checkExitsOneOnlyWhenTheProxyCouldNotServe() {
        try (Program good = Program.jar("check --upstream " + redis.url())) {
            assertThat(good.exitCode()).as(good::output).isZero();
            assertThat(good.output()).contains(redis.address(), redis.version());
        }
        try (Program badLogin = Program.jar("check --upstream " + redis.url("nobody", "hunter2"))) {
            assertThat(badLogin.exitCode()).isEqualTo(1);
            assertThat(badLogin.output()).containsPattern("(?m)^error ").doesNotContain("hunter2");
        }
        redis.kill();
        try (Program down = Program.jar("check --upstream " + redis.url())) {
            assertThat(down.exitCode()).isEqualTo(1);
            assertThat(down.output()).containsPattern("(?m)^error .*" + redis.address());
        }
    }

    @Test
    void startsWithoutLoadingWhatOnlyTheAdminPagesNeed() {
        try (Program proxy = Program.start(
                        Map.of(),
                        List.of(Program.JAVA, "-verbose:class", "-jar", Program.JAR.toString()),
                        FREE_PORTS + " --upstream " + redis.url())
                .awaitReady()) {
            assertThat(proxy.output()
                            .lines()
                            .filter(line -> line.matches(".*(picocli|jackson|micrometer|snakeyaml).*")))
                    .isNotEmpty()
                    .allMatch(line -> line.contains("picocli"));
        }
    }
}
