package io.respool.server.settings;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Secret;
import io.respool.config.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class SourcesTest {
    @TempDir
    Path folder;

    private String write(byte[] content) throws IOException {
        return Files.write(folder.resolve("r.yml"), content).toString();
    }

    private Settings load(byte[] content) throws IOException {
        return load(Map.of("RESPOOL_CONFIG", write(content)));
    }

    private Settings load(String yaml) throws IOException {
        return load(yaml.getBytes(UTF_8));
    }

    private static Settings load(Map<String, String> environment) {
        return Sources.of(environment, List.of()).load().settings();
    }

    @Test
    void flagsWinOverVariablesAndVariablesOverTheFile() throws IOException {
        String file = write("budget: 5\ntimeout: 5s\nmax-clients: 5\n".getBytes(UTF_8));
        Sources.Loaded loaded = Sources.of(
                        Map.of("RESPOOL_BUDGET", "6", "RESPOOL_MAX_CLIENTS", "6", "RESPOOL_TIMEOUT", ""),
                        List.of(new Assignment("config", file, "--config"), new Assignment("budget", "7", "--budget")))
                .load();
        assertThat(loaded.settings().get(Settings.BUDGET)).isEqualTo(7);
        assertThat(loaded.settings().get(Settings.MAX_CLIENTS)).isEqualTo(6);
        assertThat(loaded.settings().get(Settings.TIMEOUT)).isEqualTo(Duration.ofSeconds(5));
        assertThat(loaded.shadowed()).contains("budget from " + file + ":1 is overridden by --budget");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "budget: 12",
                "\ufeffbudget: 12\r\ntimeout: 1s\r\n",
                "timeout: 1s\rbudget: 12\r",
                "---\n# é\n\n  budget:   '12'  # twelve\n...\n",
                "budget: 12\n---\n",
                "{\"budget\": 12}",
                "budget: >\n  12\n"
            })
    void readsTheFileHoweverItWasSaved(String yaml) throws IOException {
        assertThat(load(yaml).get(Settings.BUDGET)).isEqualTo(12);
    }

    @Test
    void readsUtf16AndRefusesOtherEncodings() throws IOException {
        assertThat(load("\ufeffbudget: 12\r\n".getBytes(UTF_16LE)).get(Settings.BUDGET))
                .isEqualTo(12);
        assertThatThrownBy(() -> load("admin-token: café\n".getBytes(ISO_8859_1)))
                .hasMessageContaining("save it as UTF-8");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"", "\n", "# budget: 12\n", "---\n", "{}", "allow:\ntls-cert: ~\n", "allow: []", "allow: \"\""})
    void anEmptyFileLeavesTheDefaults(String yaml) throws IOException {
        Settings settings = load(yaml);
        Settings.declared()
                .forEach(setting -> assertThat(settings.get(setting))
                        .isEqualTo(Settings.defaults().get(setting)));
    }

    @Test
    void readsListsAndMaps() throws IOException {
        Settings settings = load("""
                listen:
                  - 127.0.0.1:1
                  - "[::1]:2"
                  - unix:/run/r.sock
                allow: [DEBUG, module]
                user-max-clients:
                  reports: 5
                  "*": 100
                user-max-rate:
                  - reports: 7
                  - web=9
                """);
        assertThat(settings.get(Settings.LISTEN))
                .containsExactly(new Address("127.0.0.1", 1), new Address("::1", 2), Address.unix("/run/r.sock"));
        assertThat(settings.get(Settings.ALLOW)).containsExactly("debug", "module");
        assertThat(settings.get(Settings.USER_MAX_CLIENTS)).isEqualTo(Map.of("reports", 5, "*", 100));
        assertThat(settings.get(Settings.USER_MAX_RATE)).isEqualTo(Map.of("reports", 7, "web", 9));
    }

    @ParameterizedTest
    @ValueSource(strings = {"007", "1e3", "0x1F", "no", "1_000", "2024-01-02", "a#b", "${HOME}"})
    void keepsTheSpellingOfASecret(String token) throws IOException {
        assertThat(load("admin-token: " + token).get(Settings.ADMIN_TOKEN)).contains(new Secret(token));
    }

    static Stream<Arguments> mistakes() {
        return Stream.of(
                arguments("budgte: 5", ":2: unknown setting budgte; the nearest is budget"),
                arguments("max_clients: 5", "the nearest is max-clients"),
                arguments("tlsCert: a", "the nearest is tls-cert"),
                arguments("admin-token:hunter2: x", ":2: unknown setting; the nearest is admin-token"),
                arguments("budget: 3", ":2: budget: expected a whole number from 4"),
                arguments("budget:", ":2: budget: expected a whole number"),
                arguments("idle-timeout: 30", ":2: idle-timeout: expected a duration with a unit"),
                arguments("log-level: loud", ":2: log-level: expected one of"),
                arguments("timeout: 2s", ":2: timeout is already set at "),
                arguments("user-max-rate: {a: 1, a: 2}", ":2: user-max-rate: a user is named twice"),
                arguments("user-max-rate: {a: {b: 1}}", ":2: user-max-rate: expected a list of USER=N"),
                arguments("listen: {port: 1}", ":2: listen: expected a list of ADDRESS"),
                arguments("upstream:\n  password: hunter2", "upstream: expected one value"),
                arguments("upstream: http://:hunter2@host", ":2: upstream: expected a URL"),
                arguments("tls-cert: a.pem", ":2: tls-cert: needs tls-key too"),
                arguments("admin-token: \"hunter2\nbudget: 5\n", ":2: not valid YAML"),
                arguments("admin-token hunter2\nbudget: 5\n", ":2: not valid YAML"),
                arguments("admin-token: @hunter2", ":2: not valid YAML"),
                arguments("allow:\n\t- debug", ":3: not valid YAML"),
                arguments("admin-token: *hunter2", ":2: aliases and tags are not supported"),
                arguments("admin-token: &hunter2", ":2: aliases and tags are not supported"),
                arguments("admin-token: !hunter2", ":2: aliases and tags are not supported"),
                arguments("admin-token: #hunter2", ":2: admin-token: the value is empty"),
                arguments("sentinel-password: ''", ":2: sentinel-password: the value is empty"),
                arguments("pool:\n  a: {budget: 5}", ":2: unknown setting pool; the nearest is pools"),
                arguments("pools:", ":2: pools: expected a name for each pool"),
                arguments("pools:\n- name: a", ":2: pools: expected a name for each pool"),
                arguments("pools:\n  a:\n  budget: 5", ":3: pool a: expected its settings"),
                arguments("pools:\n  ':hunter2@': {budget: 5}", ":3: pools: expected a name of"),
                arguments("pools:\n  a: {budget: 5}\n  a: {budget: 6}", ":4: pool a is already set at "),
                arguments("pools:\n  a:\n    budget: 5\n    budget: 6", ":5: pool a: budget is already set at "),
                arguments("pools:\n  a:\n    budgte: 5", ":4: pool a: unknown setting budgte; the nearest is budget"),
                arguments("pools:\n  a:\n    budget: 3", ":4: pool a: budget: expected a whole number from 4"),
                arguments("pools:\n  a:\n    tls-key: k", ":4: pool a: tls-key: needs tls-cert too"),
                arguments("tls-key: k\npools:\n  a: {budget: 5}", ":2: pool a: tls-key: needs tls-cert too"),
                arguments("pools:\n  a:\n    log-level: warn", ":4: pool a: log-level: the process has one"),
                arguments(
                        "pools:\n  a: {budget: 5}\n  b: {listen: '127.0.0.1:6380'}",
                        ":4: pool b: listen: 127.0.0.1:6380 is the address of pool a"),
                arguments(
                        "pools:\n  a: {budget: 5}\n  b: {listen: 'localhost:6380'}",
                        ":4: pool b: listen: localhost:6380 is the address of pool a"),
                arguments(
                        "pools:\n  a: {listen: '[::]:6380'}\n  b: {listen: '10.0.0.1:6380'}",
                        ":4: pool b: listen: 10.0.0.1:6380 is the address of pool a"),
                arguments("advertise: 0.0.0.0:6380", ":2: advertise: expected a host that clients can dial"),
                arguments("---\nbudget: 5", ":3: a second document"));
    }

    @ParameterizedTest
    @MethodSource("mistakes")
    void aMistakeIsOneLineWithItsPlaceAndNoSecret(String secondLine, String message) {
        assertThatThrownBy(() -> load("timeout: 1s\n" + secondLine))
                .isInstanceOf(ConfigException.class)
                .hasMessageStartingWith(folder.resolve("r.yml") + ":")
                .hasMessageContaining(message)
                .hasMessageNotContainingAny("hunter2", "\n");
    }

    @ParameterizedTest
    @ValueSource(strings = {"block", "servers", "hash", "x", "preconnect", "daemonize"})
    void givesNoHintForANameThatIsNearNone(String name) {
        assertThatThrownBy(() -> load(name + ": 1")).hasMessageEndingWith(":1: unknown setting " + name);
    }

    @Test
    void aPoolTakesWhatItDoesNotSetFromTheTopLevelWhereverThatIsWritten() throws IOException {
        String file = write("""
                pools:
                  sessions: {listen: "127.0.0.1:1", budget: 4, timeout: 1s}
                  cache:
                    listen: 127.0.0.1:2
                budget: 6
                """.getBytes(UTF_8));
        Map<String, Settings> pools =
                load(Map.of("RESPOOL_CONFIG", file, "RESPOOL_TIMEOUT", "9s")).pools();

        assertThat(pools.values())
                .map(pool -> pool.poolName() + " " + pool.get(Settings.BUDGET) + " " + pool.get(Settings.TIMEOUT))
                .containsExactly("sessions 4 PT1S", "cache 6 PT9S");
    }

    @Test
    void refusesWhatIsNotAFileOfSettings() {
        assertThatThrownBy(() -> load("budget=5")).hasMessageContaining(":1: expected lines of name: value");
        assertThatThrownBy(() -> load("- budget: 5")).hasMessageContaining(":1: expected lines of name: value");
        assertThatThrownBy(() -> load(Map.of("RESPOOL_CONFIG", folder + "/none.yml")))
                .hasMessageStartingWith("cannot read " + folder + "/none.yml");
    }

    @Test
    void contentGivenInPlaceOfAPathIsNotQuoted() {
        List<String> contents = List.of(
                "-----BEGIN PRIVATE KEY----- hunter2 -----END PRIVATE KEY-----",
                "budget: 5\nadmin-token: hunter2",
                "upstream: redis://:hunter2@host");
        for (String variable : List.of("RESPOOL_CONFIG", "RESPOOL_TLS_KEY", "RESPOOL_UPSTREAM_KEY")) {
            for (String content : contents) {
                assertThatThrownBy(() -> load(Map.of(variable, content)))
                        .hasMessage(variable + ": expected the path of a file, not its content or a URL");
            }
        }
    }

    @Test
    void refusesUnknownVariablesAndBadValues() {
        assertThatThrownBy(() -> load(Map.of("RESPOOL_BUDGTE", "5")))
                .hasMessage("unknown variable RESPOOL_BUDGTE; the nearest is RESPOOL_BUDGET");
        assertThatThrownBy(() -> load(Map.of("RESPOOL_PORT", "6380"))).hasMessageStartingWith("unknown variable");
        assertThatThrownBy(() -> load(Map.of("RESPOOL_BUDGET", "x")))
                .hasMessageStartingWith("RESPOOL_BUDGET: expected a whole number");
    }

    @Test
    void ignoresTheVariablesThatKubernetesInjects() {
        Settings settings = load(Map.of(
                "RESPOOL_PORT", "tcp://10.0.0.1:6380",
                "RESPOOL_SERVICE_HOST", "10.0.0.1",
                "RESPOOL_SERVICE_PORT", "6380",
                "RESPOOL_SERVICE_PORT_REDIS", "6380",
                "RESPOOL_PORT_6380_TCP", "tcp://10.0.0.1:6380",
                "RESPOOL_PORT_6380_TCP_ADDR", "10.0.0.1",
                "RESPOOL_ADMIN_PORT", "tcp://10.0.0.2:9380",
                "RESPOOL_ADMIN_SERVICE_HOST", "10.0.0.2",
                "RESPOOL_JAVA_OPTS", "-Xmx1g",
                "RESPOOL_BUDGET", "9"));
        assertThat(settings.get(Settings.BUDGET)).isEqualTo(9);
    }
}
