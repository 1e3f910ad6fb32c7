package io.respool.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.config.Settings;
import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.Imitation;
import io.respool.testkit.Provider;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a check says of a Redis that does not fit. */
class CheckTest {
    private static List<String> problems(String url) {
        return Proxy.check(Settings.defaults().with("upstream", url)).stream()
                .filter(finding -> finding.level() != Finding.Level.OK)
                .map(Finding::message)
                .toList();
    }

    /** A server with those arguments that is otherwise set as a check advises. */
    private static RedisServer fitting(String... arguments) {
        RedisServer redis = RedisServer.startLocal(arguments);
        redis.admin().ok("CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0");
        return redis;
    }

    @ParameterizedTest
    @ValueSource(strings = {"PING", "SSUBSCRIBE", "SUNSUBSCRIBE", "MONITOR"})
    void namesAMissingRight(String command) {
        try (RedisServer redis = fitting()) {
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
    void blamesTheRightToInfoAndNotTheServerForWait() {
        try (RedisServer redis = fitting()) {
            redis.admin().ok("ACL", "SETUSER", "pool", "on", ">p", "~*", "&*", "+@all", "-info");
            assertThat(report(redis.url("pool", "p")))
                    .contains("WAIT: refused, because the proxy's own user may not run INFO");
        }
    }

    @Test
    void findsMissingRightsThoughItIsDeniedTheDryRun() {
        try (RedisServer redis = fitting()) {
            assumeTrue(redis.isAtLeast(7, 0), "subcommands have rights of their own");
            redis.admin().ok("ACL", "SETUSER", "pool", "on", ">p", "~*", "&*", "+@all", "-@admin");
            assertThat(report(redis.url("pool", "p")))
                    .contains("MONITOR: refused", "may not run CLIENT KILL", "pub/sub: works")
                    .doesNotContain("assumed to have");

            redis.admin().ok("ACL", "SETUSER", "pool", "-multi");
            assertThat(report(redis.url("pool", "p"))).contains("pub/sub: works", "assumed to have");
            assertThat(redis.admin().info("commandstats")).doesNotContainKey("cmdstat_unsubscribe");
        }
    }

    @Test
    void opensOneConnectionAtATime() {
        try (RedisServer redis = fitting();
                FaultyLink link = FaultyLink.to(redis.port())) {
            assertThat(problems(link.url())).isEmpty();
            assertThat(link.peak()).isOne();
        }
    }

    @Test
    void saysWhatToLookAtWhenTheServerIsSilent() {
        try (RedisServer redis = fitting()) {
            redis.freeze();
            assertThat(problems(redis.url())).singleElement().asString().contains("no answer", "rediss");
            redis.thaw();
        }
    }

    @Test
    void blamesACommandThatTheServerLacksAndNotTheDryRun() {
        try (RedisServer redis = fitting("--rename-command", "WAIT", "OTHER")) {
            assumeTrue(redis.isAtLeast(7, 0), "ACL DRYRUN");
            assertThat(problems(redis.url())).singleElement().asString().contains("may not run WAIT");
        }
    }

    @Test
    void namesADatabaseThatDoesNotExist() {
        try (RedisServer redis = fitting()) {
            assertThat(problems(redis.url() + "/15")).isEmpty();
            assertThat(problems(redis.url() + "/16"))
                    .singleElement()
                    .asString()
                    .contains("database 16", "out of range");
        }
    }

    @Test
    void saysWhatSubscribersShareUntilTheLimitIsLifted() {
        try (RedisServer redis = RedisServer.startLocal()) {
            assertThat(report(redis.url())).contains("subscribers share", "'pubsub 0 0 0'");
            redis.admin().ok("CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0");
            assertThat(report(redis.url())).doesNotContain("subscribers share");
        }
    }

    @ParameterizedTest
    @EnumSource
    void passesEveryProviderAndAdvisesNothingThatItForbids(Provider provider) {
        try (RedisServer redis = RedisServer.startLocal();
                Imitation server = Imitation.before(redis, provider);
                RespClient direct = server.connect()) {
            String report = report(server.url());
            assertThat(report)
                    .contains("pub/sub: works", "transactions and WATCH: ", "blocking commands: ")
                    .doesNotContain("ERROR", "docs/operations.md", "allow the proxy");
            if (direct.call("CONFIG", "GET", "timeout").isError()) {
                assertThat(report).doesNotContain("set it to");
            }
            assertThat(report).contains("RESP3: " + (direct.call("HELLO", 3).isError() ? "refused" : "works"));
            if (direct.call("CLIENT", "TRACKING", "on").isError()) {
                assertThat(report).contains("client-side caching: refused", "blocking commands: slower");
            }
        }
    }

    @Test
    void aCacheWithoutTrackingIsAnError() {
        try (RedisServer redis = RedisServer.startLocal();
                Imitation server = Imitation.before(redis, Provider.UPSTASH)) {
            assertThat(Proxy.check(
                            Settings.defaults().with("upstream", server.url()).with("cache-keys", "*")))
                    .filteredOn(finding -> finding.level() == Finding.Level.ERROR)
                    .extracting(Finding::message)
                    .singleElement()
                    .asString()
                    .contains("cache-keys", "CLIENT TRACKING");
        }
    }

    @Test
    void refusesAServerThatIsTooOldOrTakesNoLoginWithoutShowingThePassword() {
        try (RedisServer redis = RedisServer.startLocal();
                Imitation old = Imitation.before(redis, Quirk.version("5.0.14"));
                Imitation noAuth = Imitation.before(redis, Quirk.without("auth"))) {
            CompletableFuture<String> ofOld = CompletableFuture.supplyAsync(() -> report(old.url()));
            assertThat(report(noAuth.url().replace("//", "//pool:hunter2@")))
                    .contains("ERROR", "unknown command")
                    .doesNotContain("hunter2");
            assertThat(ofOld.join()).contains("ERROR", "5.0.14 is older than Redis 6.0");
        }
    }

    private static String report(String url) {
        return Proxy.check(Settings.defaults().with("upstream", url)).stream()
                .map(finding -> finding.level() + " " + finding.message())
                .collect(Collectors.joining("\n"));
    }
}
