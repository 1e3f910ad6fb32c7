package io.respool.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.config.Settings;
import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.testkit.RedisServer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a check says of a Redis that does not fit. */
class CheckTest {
    private static List<String> problems(String url) {
        return Proxy.check(Settings.defaults().with("upstream", url)).stream()
                .filter(finding -> finding.level() != Finding.Level.OK)
                .map(Finding::message)
                .toList();
    }

    @ParameterizedTest
    @ValueSource(strings = {"PING", "SSUBSCRIBE", "SUNSUBSCRIBE", "MONITOR", "CLIENT NO-EVICT"})
    void namesAMissingRight(String command) {
        try (RedisServer redis = RedisServer.startLocal()) {
            assumeTrue(redis.isAtLeast(7, 0), "ACL DRYRUN");
            redis.admin()
                    .ok("ACL", "SETUSER", "pool", "on", ">p", "~*", "&*", "+@all", "-" + command.replace(' ', '|'));
            assertThat(problems(redis.url("pool", "p")))
                    .singleElement()
                    .asString()
                    .contains("may not run " + command);
        }
    }

    @Test
    void opensOneConnection() {
        try (RedisServer redis = RedisServer.startLocal()) {
            long before = redis.stat("total_connections_received");
            assertThat(problems(redis.url())).isEmpty();
            assertThat(redis.stat("total_connections_received")).isEqualTo(before + 1);
        }
    }

    @Test
    void saysWhatToLookAtWhenTheServerIsSilent() {
        try (RedisServer redis = RedisServer.startLocal()) {
            redis.freeze();
            assertThat(problems(redis.url())).singleElement().asString().contains("no answer", "rediss");
            redis.thaw();
        }
    }

    @Test
    void blamesACommandThatTheServerLacksAndNotTheDryRun() {
        try (RedisServer redis = RedisServer.startLocal("--rename-command", "WAIT", "OTHER")) {
            assumeTrue(redis.isAtLeast(7, 0), "ACL DRYRUN");
            assertThat(problems(redis.url())).singleElement().asString().contains("may not run WAIT");
        }
    }
}
