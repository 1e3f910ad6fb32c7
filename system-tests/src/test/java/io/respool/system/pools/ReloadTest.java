package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Settings change under load without a failed request. */
class ReloadTest {
    @Test
    void takesTheBudgetFromSixteenToFourToTwelve() {
        try (Rig rig = Rig.start("budget=16");
                Crowd load = Crowd.counting(20, rig::connect)) {
            RespClient subscriber = rig.connect("SUBSCRIBE c");
            RespClient consumer = rig.connect().send("BLPOP", "q", 0);
            RespClient watcher = rig.connect("WATCH w");
            for (int budget : List.of(4, 12)) {
                load.awaitRounds(20);
                rig.reload("budget=" + budget);
                assertThat(rig.proxy().snapshot().upstream().budget()).isEqualTo(rig.budget());
                // One more is the admin's.
                eventually(
                        () -> assertThat(rig.redis().stat("connected_clients")).isLessThanOrEqualTo(rig.budget() + 1));
            }
            load.awaitRounds(20);
            rig.admin().pipeline("PUBLISH c m", "RPUSH q job");
            assertThat(subscriber.read().texts()).containsExactly("message", "c", "m");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
            assertThat(watcher.pipeline("MULTI", "INCR w", "EXEC").get(2).texts())
                    .containsExactly("1");
        }
    }

    @Test
    void rotatesItsOwnPassword() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >old ~* &* +@all");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "old"), "lend-credentials=true")) {
            try (Crowd load = Crowd.counting(8, rig::connect)) {
                load.awaitRounds(20);
                assertThatThrownBy(() -> rig.reload("upstream=" + redis.url("proxy", "new")))
                        .isInstanceOf(ConfigException.class)
                        .hasMessage("upstream: Redis refuses this password for the user 'proxy'; add it there first");
                load.awaitRounds(20);
                rig.admin().pipeline("ACL SETUSER proxy >new");
                rig.reload("upstream=" + redis.url("proxy", "new"));
                load.awaitRounds(20);
                rig.admin().pipeline("ACL SETUSER proxy <old");
                // Lasts past the next check of the logins.
                assertThat(rig.connect().call("BLPOP", "none", "2.2").isNull()).isTrue();
                load.awaitRounds(20);
            }
            rig.dropUpstream();
            assertThat(rig.connect().ok("ACL", "WHOAMI").text()).isEqualTo("proxy");
        }
    }

    @Test
    void aDrainThatEndsDuringAReloadStillStops() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "timeout=2s", "drain-timeout=500ms")) {
            RespClient client = rig.connect("PING");
            Settings next = Rig.settings(rig.redis().url("proxy", "new"));
            rig.whileFrozen(() -> {
                client.send("GET", "k");
                rig.awaitInFlight(1);
                CompletableFuture<Void> stopped = rig.proxy().drain();
                // The reload waits for the silent Redis to judge the password.
                assertThat(CompletableFuture.runAsync(() -> rig.proxy().reload(next)))
                        .succeedsWithin(Duration.ofSeconds(20));
                assertThat(stopped).succeedsWithin(Duration.ofSeconds(20));
            });
        }
    }

    @Test
    void movesToAnotherServer() {
        try (RedisServer next = RedisServer.start();
                Rig rig = Rig.start()) {
            next.admin().ok("SET", "name", "next");
            RespClient client = rig.connect("SET name first");
            RespClient consumer = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            try (Crowd load = Crowd.repeat(8, index -> {
                RespClient reader = rig.connect();
                return () -> assertThat(reader.call("GET", "name").text()).isIn("first", "next");
            })) {
                load.awaitRounds(20);
                rig.reload("upstream=" + next.url());
                eventually(() -> assertThat(client.call("GET", "name").text()).isEqualTo("next"));
                load.awaitRounds(20);
            }
            next.admin().ok("RPUSH", "q", "job");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
            eventually(() -> assertThat(rig.redis().stat("connected_clients")).isEqualTo(1));
        }
    }

    @Test
    void refusesBadSettingsWholeAndKeepsTheOld() {
        try (Rig rig = Rig.start();
                Crowd load = Crowd.counting(2, rig::connect)) {
            Settings before = rig.proxy().settings();
            assertThatThrownBy(() -> rig.reload("allow=debug", "transport=nio"))
                    .isInstanceOf(ConfigException.class)
                    .hasMessageContaining("needs a restart");
            assertThat(rig.proxy().settings()).isSameAs(before);
            assertThat(rig.connect().call("DEBUG", "SLEEP", 0).isError()).isTrue();
            load.awaitRounds(10);
        }
    }
}
