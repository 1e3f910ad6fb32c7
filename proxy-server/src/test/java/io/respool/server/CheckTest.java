package io.respool.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.config.Settings;
import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.testkit.RedisServer;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What a check says of a Redis that does not fit. */
class CheckTest {
    private static List<String> problems(String url) {
        return Proxy.check(Settings.defaults().with("upstream", url)).stream()
                .filter(finding -> finding.level() != Finding.Level.OK)
                .map(Finding::message)
                .toList();
    }

    @Test
    void blamesACommandThatTheServerLacksAndNotTheDryRun() {
        try (RedisServer redis = RedisServer.startLocal("--rename-command", "WAIT", "OTHER")) {
            assumeTrue(redis.isAtLeast(7, 0), "ACL DRYRUN");
            assertThat(problems(redis.url())).singleElement().asString().contains("may not run WAIT");
        }
    }
}
