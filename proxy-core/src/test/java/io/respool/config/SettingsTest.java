package io.respool.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SettingsTest {
    @Test
    void theDefaultsAreValidAndSafe() {
        Settings settings = Settings.defaults().validate();

        assertThat(settings.get(Settings.UPSTREAM)).hasToString("redis://127.0.0.1:6379");
        assertThat(settings.get(Settings.LISTEN)).containsExactly(new Address("127.0.0.1", 6380));
        assertThat(settings.get(Settings.ADMIN)).isEqualTo(new Address("127.0.0.1", 9380));
        assertThat(settings.get(Settings.BUDGET)).isEqualTo(8);
        assertThat(settings.get(Settings.TIMEOUT)).isEqualTo(Duration.ofSeconds(30));
        assertThat(settings.get(Settings.CLIENT_OUTPUT_LIMIT)).isEqualTo(256L << 20);
        assertThat(settings.get(Settings.PROTECTED_MODE)).isTrue();
        assertThat(settings.get(Settings.LEND_CREDENTIALS)).isFalse();
        assertThat(settings.get(Settings.REPLICA_READS)).isFalse();
        assertThat(settings.get(Settings.ALLOW)).isEmpty();
    }

    @Test
    void namesAreUniqueAndFitAFlag() {
        assertThat(Settings.declared())
                .extracting(Setting::name)
                .doesNotHaveDuplicates()
                .allMatch(name -> name.matches("[a-z]+(-[a-z]+)*"));
    }

    @Test
    void withLeavesTheOriginalAlone() {
        Settings original = Settings.defaults();

        assertThat(original.with("budget", " 12 ").dataConnections()).isEqualTo(9);
        assertThat(original.dataConnections()).isEqualTo(5);
    }

    @ParameterizedTest
    @CsvSource({"500ms, 500", "2s, 2000", "1.5 M, 90000", "1h, 3600000", "off, 0", "0, 0", "0s, 0"})
    void durationsCarryUnits(String text, long millis) {
        assertThat(of("idle-timeout=" + text).get(Settings.IDLE_TIMEOUT)).isEqualTo(Duration.ofMillis(millis));
    }

    @ParameterizedTest
    @CsvSource({"1b, 1", "64kb, 65536", "0.5MB, 524288", "8gb, 8589934592"})
    void sizesCarryUnits(String text, long bytes) {
        assertThat(of("buffer-limit=" + text).get(Settings.BUFFER_LIMIT)).isEqualTo(bytes);
    }

    @Test
    void listsAndPairsAreSplitAtCommas() {
        Settings settings = of("allow=DEBUG, module,;user-max-rate=a=b=5, * = 7;listen=[::1]:1,unix:/s");

        assertThat(settings.get(Settings.ALLOW)).isEqualTo(List.of("debug", "module"));
        assertThat(settings.get(Settings.USER_MAX_RATE)).isEqualTo(Map.of("a=b", 5, "*", 7));
        assertThat(settings.get(Settings.LISTEN)).containsExactly(new Address("::1", 1), Address.unix("/s"));
    }

    @Test
    void automaticWorkersNeverOutnumberDataConnections() {
        assertThat(of("budget=4").workers()).isEqualTo(1);
        assertThat(of("budget=100").workers()).isBetween(1, 4);
        assertThat(of("workers=5").workers()).isEqualTo(5);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            budgte=8                            | unknown setting budgte
            budget=3                            | budget: expected a whole number from 4
            budget=99999999999                  | budget: expected a whole number
            workers=0                           | workers: expected a whole number from 1
            timeout=30                          | timeout: expected a duration with a unit
            timeout=0s                          | timeout: expected more than zero
            timeout=999999999999h               | timeout: expected a duration of at most a year
            buffer-limit=-1mb                   | buffer-limit: expected a size with a unit
            client-input-limit=2gb              | client-input-limit: expected a size of at most 1gb
            protected-mode=maybe                | protected-mode: expected true or false
            transport=kqueue                    | transport: expected one of auto, epoll, io_uring, nio
            user-max-clients=app                | user-max-clients: expected user=number
            user-max-clients=a=1,a=2            | user-max-clients: a user is named twice
            listen=                             | listen: expected at least one address
            admin=unix:/run/admin.sock          | admin: expected host:port; the admin endpoint does not listen
            budget=4;workers=2                  | budget: 2 workers need a budget of at least 5
            tls-cert=c                          | tls-cert: needs tls-key
            tls-key=k                           | tls-key: needs tls-cert
            tls-client-ca=a                     | tls-client-ca: needs tls-cert
            upstream-cert=c                     | upstream-cert: needs upstream-key
            upstream-key=k                      | upstream-key: needs upstream-cert
            upstream-ca=a                       | upstream: TLS settings are given
            upstream-server-name=n              | upstream: TLS settings are given
            lend-credentials=true               | lend-credentials: the upstream URL has no credentials
            replica-reads=on                    | replica-reads: needs a Sentinel or Cluster
            """)
    void aMistakeNamesItsSetting(String changes, String message) {
        assertThatThrownBy(() -> of(changes).validate())
                .isInstanceOf(ConfigException.class)
                .hasMessageStartingWith(message);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            listen=127.0.0.1:1                  | listen: changing it needs a restart
            transport=nio                       | transport: changing it needs a restart
            tls-cert=c;tls-key=k                | tls-cert: turning TLS on or off needs a restart
            upstream=redis+cluster://a          | upstream: changing between
            budget=4                            | budget: 2 workers need a budget of at least 5; raise it or restart
            tls-key=k                           | tls-key: needs tls-cert
            """)
    void aReloadRefusesWhatNeedsARestart(String changes, String message) {
        assertThatThrownBy(() -> Settings.defaults().validateReload(of(changes), 2))
                .isInstanceOf(ConfigException.class)
                .hasMessageStartingWith(message);
    }

    @Test
    void aReloadTakesANewBudgetServerAndPassword() {
        assertThatCode(() -> Settings.defaults().validateReload(of("budget=5;upstream=rediss://:new@other"), 2))
                .doesNotThrowAnyException();
    }

    @Test
    void secretsDoNotPrint() {
        Settings settings = of("admin-token=hunter2;sentinel-password=hunter2;upstream=redis://app:hunter2@host");

        assertThat(settings.get(Settings.ADMIN_TOKEN)).contains(new Secret("hunter2"));
        assertThat(Settings.declared())
                .allSatisfy(
                        setting -> assertThat(settings.get(setting).toString()).doesNotContain("hunter2"));
    }

    @Test
    void aSecretGivenToTheWrongSettingIsNotQuoted() {
        for (String name : List.of("upstream", "listen", "budget", "timeout", "buffer-limit", "user-max-rate")) {
            assertThatThrownBy(() -> Settings.defaults().with(name, "hunter2"))
                    .isInstanceOf(ConfigException.class)
                    .satisfies(error -> assertThat(error + " " + error.getCause())
                            .contains(name)
                            .doesNotContain("hunter2"));
        }
    }

    private static Settings of(String changes) {
        Settings settings = Settings.defaults();
        for (String change : changes.split(";", -1)) {
            String[] parts = change.split("=", 2);
            settings = settings.with(parts[0], parts[1]);
        }
        return settings;
    }
}
