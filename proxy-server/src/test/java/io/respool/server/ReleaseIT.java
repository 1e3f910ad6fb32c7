package io.respool.server;

import static io.respool.server.Program.FREE_PORTS;
import static io.respool.server.Program.ROOT;
import static io.respool.server.Program.eventually;
import static io.respool.server.Program.succeed;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import io.respool.config.Settings;
import io.respool.server.settings.Sources;
import io.respool.testkit.Certificates;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The release archive, its launcher, and the deployment files that lead to it. */
class ReleaseIT {
    @TempDir
    static Path folder;

    private static Path home;
    private static List<String> launcher;

    @BeforeAll
    static void unpack() throws IOException {
        String name = "respool-" + System.getProperty("respool.version");
        succeed("tar", "-xzf", Program.JAR.resolveSibling(name + ".tar.gz"), "-C", folder);
        home = folder.resolve(name);
        launcher = List.of(Files.createSymbolicLink(folder.resolve("respool"), home.resolve("bin/respool"))
                .toString());
    }

    private static List<MatchResult> find(String file, String regex) throws IOException {
        List<MatchResult> found = Pattern.compile(regex, Pattern.MULTILINE)
                .matcher(Files.readString(ROOT.resolve(file)))
                .results()
                .toList();
        assertThat(found).as(regex).isNotEmpty();
        return found;
    }

    @Test
    void theLauncherBecomesTheJvmAndGetsItsSignals() {
        List<String> withoutHangups = List.of("nohup", launcher.get(0));
        try (RedisServer redis = redisThatEarnsNoWarning();
                Program proxy = Program.start(Map.of(), withoutHangups, FREE_PORTS + " --upstream " + redis.url())
                        .awaitReady();
                RespClient client = proxy.connect()) {
            client.ok("SET", "k", "v");
            assertThat(redis.admin().ok("GET", "k").text()).isEqualTo("v");
            assertThat(proxy.handle().info().command().orElseThrow()).endsWith("/java");
            proxy.signal("HUP");
            proxy.awaitOutput("reloaded");
            proxy.signal("TERM");
            assertThat(proxy.exitCode()).isZero();
            assertThat(proxy.output().lines()).allMatch(line -> line.matches("\\S+ INFO .*"));
        }
    }

    private static RedisServer redisThatEarnsNoWarning() {
        return RedisServer.startLocal("--client-output-buffer-limit", "pubsub", "0", "0", "0");
    }

    private static String classSourceOfMain() {
        try (Program version = Program.start(Map.of("RESPOOL_JAVA_OPTS", "-Xmx1g -verbose:class"), launcher, "-V")) {
            assertThat(version.exitCode()).isZero();
            return version.awaitOutput("cli\\.Main source: (.*)").group(1);
        }
    }

    @Test
    void theClassArchiveIsUsedRemadeForANewJarAndHarmlessWhenBroken() throws IOException {
        assertThat(classSourceOfMain()).isEqualTo("shared objects file");
        succeed(
                "sh",
                "-c",
                "cd \"$0\" && for f in *.jsa; do rm -f $f; echo broken >$f; touch -r respool.jar $f; done",
                home.resolve("lib"));
        assertThat(succeed(launcher.get(0), "-V")).matches("respool \\S+\n");
        assertThat(classSourceOfMain()).endsWith("respool.jar");
        succeed("touch", "-t", "200001010000", home.resolve("lib/respool.jar"));
        assertThat(classSourceOfMain()).isEqualTo("shared objects file");
    }

    @Test
    void inACheckoutTheLauncherBuildsOnlyWhenASourceIsNewerThanTheJar() throws IOException {
        Path checkout = Files.createDirectory(folder.resolve("a checkout"));
        succeed(
                "sh",
                "-c",
                "cd \"$0\" && tar -cf - .mvn pom.xml */pom.xml */src/main bin conf | tar -xf - -C \"$1\"",
                ROOT,
                checkout);
        Path script = checkout.resolve("bin/respool");
        assertThat(succeed(script, "-V")).contains("building").containsPattern("respool \\d");
        assertThat(succeed(script, "-V")).doesNotContain("building");

        Files.writeString(checkout.resolve("proxy-core/src/main/java/Broken.java"), "not Java");
        try (Program stale = new Program(Map.of(), List.of(script.toString(), "-V"))) {
            assertThat(stale.exitCode()).isEqualTo(1);
            assertThat(stale.output()).contains("Broken.java").endsWith("respool: the build failed\n");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"INT", "KILL"})
    void theDemoServesAndLeavesNoRedisBehind(String signal) {
        try (Program demo = Program.start(Map.of(), launcher, "demo --budget 4 " + FREE_PORTS)) {
            int redisPort = Integer.parseInt(
                    demo.awaitOutput("Redis +127.0.0.1:(\\d+) \\(private").group(1));
            try (RespClient client = demo.connect();
                    RespClient direct = RespClient.connect(redisPort)) {
                client.ok("SET", "k", "v");
                assertThat(direct.ok("GET", "k").text()).isEqualTo("v");
                Path redisFolder =
                        Path.of(direct.ok("CONFIG", "GET", "dir").get(1).text());
                assertThat(demo.stat("/upstream/budget")).isEqualTo(4);
                demo.signal(signal);
                assertThat(demo.exitCode()).isEqualTo(signal.equals("INT") ? 0 : 137);
                direct.expectClosed();
                eventually(() -> !Files.exists(redisFolder));
            }
        }
    }

    @Test
    void theDemoRefusesAnUpstream() throws IOException {
        Path pools = Files.writeString(folder.resolve("pools.yml"), "pools: {a: {upstream: 'redis://127.0.0.1:1'}}");
        for (String flags : List.of("--upstream redis://127.0.0.1:1", "--config " + pools)) {
            try (Program demo = Program.start(Map.of(), launcher, "demo " + flags)) {
                assertThat(demo.exitCode()).isEqualTo(1);
                assertThat(demo.output()).contains("leave out demo");
            }
        }
    }

    /** Runs the Dockerfile's own runtime, variables and health check, outside a container and on free ports. */
    @Test
    void theImagesEntryCommandServesWithItsTrimmedRuntime() throws IOException {
        Path runtime = folder.resolve("runtime");
        String modules = find("Dockerfile", "--add-modules (\\S+)").get(0).group(1);
        succeed(System.getProperty("java.home") + "/bin/jlink", "--add-modules", modules, "--output", runtime);
        int clientPort = RedisServer.freePort();
        Map<String, String> environment = new HashMap<>(Map.of("JAVA_HOME", runtime.toString()));
        for (MatchResult line : find("Dockerfile", "^ENV (RESPOOL_\\w+)=(\\S+)")) {
            environment.put(
                    line.group(1),
                    line.group(2).replace(":6380", ":" + clientPort).replace(":9380", ":" + RedisServer.freePort()));
        }
        List<String> healthCheck = List.of(new ObjectMapper()
                .readValue(find("Dockerfile", "CMD (\\[.*])").get(0).group(1), String[].class));
        Certificates certificates = new Certificates(Files.createDirectory(folder.resolve("tls")));
        Certificates.Identity identity = certificates.server();
        Path config = Files.writeString(
                folder.resolve("image.yml"),
                "admin-token: t\ntls-cert: %s\ntls-key: %s\n".formatted(identity.cert(), identity.key()));

        try (RedisServer redis = redisThatEarnsNoWarning();
                Program proxy = Program.start(
                                environment,
                                launcher,
                                "--config " + config + " --upstream redis://localhost:" + redis.port())
                        .awaitReady();
                RespClient client = RespClient.connectTls("127.0.0.1", clientPort, certificates.context());
                Program healthy = new Program(environment, healthCheck)) {
            assertThat(client.ok("INCR", "n").integer()).isEqualTo(1);
            for (String path : List.of("/", "/stats", "/views", "/metrics")) {
                assertThat(Http.get(proxy.admin(), path, "Authorization: Bearer t")
                                .status())
                        .isEqualTo(200);
            }
            assertThat(healthy.exitCode()).isZero();
            proxy.signal("TERM");
            assertThat(proxy.exitCode()).isZero();
            assertThat(proxy.output().lines()).allMatch(line -> line.matches("\\S+ INFO .*"));
        }
        try (Program unhealthy = new Program(environment, healthCheck)) {
            assertThat(unhealthy.exitCode()).isEqualTo(1);
        }
    }

    @Test
    void composeAcceptsItsFileAndRespoolItsVariables() throws IOException {
        String resolved = succeed(
                "sh", "-c", "cd \"$0\" && docker-compose --profile load --profile monitoring config 2>/dev/null", ROOT);
        Map<String, String> variables = new HashMap<>();
        new YAMLMapper()
                .readTree(resolved)
                .at("/services/respool/environment")
                .forEachEntry((name, value) -> variables.put(name, value.asText()));
        assertThat(Sources.of(variables, List.of()).load().settings().get(Settings.ADMIN_TOKEN))
                .isPresent();
        find("docker-compose.yml", "- \\./([^:]+):")
                .forEach(mount -> assertThat(ROOT.resolve(mount.group(1))).exists());
    }

    @Test
    void systemdAcceptsTheUnit() throws IOException {
        String unit = Files.readString(home.resolve("conf/systemd/respool.service"))
                .replace("/opt/respool/bin/respool", launcher.get(0));
        Path file = Files.writeString(folder.resolve("respool.service"), unit);
        // It only warns of a misspelt key, naming the unit.
        assertThat(succeed("systemd-analyze", "verify", file)).doesNotContain("respool.service");
    }

    @Test
    void underTheUnitsUmaskTheGroupMayUseAUnixSocket() throws IOException {
        String umask =
                find("conf/systemd/respool.service", "^UMask=(\\d+)").get(0).group(1);
        Path socket = folder.resolve("redis.sock");
        List<String> command = List.of("sh", "-c", "umask " + umask + " && exec \"$0\" \"$@\"", launcher.get(0));
        try (RedisServer redis = RedisServer.startLocal();
                Program proxy = Program.start(
                        Map.of(),
                        command,
                        "--admin 127.0.0.1:0 --listen unix:" + socket + " --upstream " + redis.url())) {
            proxy.awaitReady();
            assertThat(Files.getPosixFilePermissions(socket))
                    .contains(PosixFilePermission.GROUP_WRITE)
                    .doesNotContain(PosixFilePermission.OTHERS_WRITE);
        }
    }

    @Test
    void shellcheckAcceptsTheScripts() {
        assertThat(succeed("sh", "-c", "cd \"$0\" && shellcheck -x bin/respool bin/lib/redis.sh", home))
                .isEmpty();
    }
}
