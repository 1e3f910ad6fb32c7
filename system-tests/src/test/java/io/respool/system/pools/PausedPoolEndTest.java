package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.config.Settings;
import io.respool.proxy.TestedProxy;
import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A paused pool stays paused to its end, since its server may no longer be the one that counts. */
class PausedPoolEndTest {
    private static final Duration LIMIT = Duration.ofSeconds(20);
    private static final String NOT_SENT = "command not sent";

    private static void pause(Rig rig) {
        assertThat(rig.proxy().pause()).succeedsWithin(LIMIT);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void heldWritesDoNotReachTheServerThatARenamingLeaves(int workers) {
        try (RedisServer next = RedisServer.start();
                Rig rig = Rig.start("workers=" + workers)) {
            RespClient plain = rig.connect("PING");
            RespClient multi = rig.connect("MULTI", "INCR queued");
            RespClient watcher = rig.connect("WATCH w", "MULTI", "INCR w");
            RespClient consumer = rig.connect("RPUSH q job");
            pause(rig);
            plain.send("SET", "held", 1);
            multi.send("EXEC");
            watcher.send("EXEC");
            consumer.send("BLPOP", "q", 0);
            rig.awaitInFlight(4);

            rig.proxy()
                    .reload(rig.proxy()
                            .settings()
                            .withPool("new", Settings.defaults().with("upstream", next.url())));

            for (RespClient client : List.of(plain, multi, watcher)) {
                assertThat(client.readUntilClosed()).contains(NOT_SENT);
            }
            assertThat(consumer.readUntilClosed()).doesNotContain("job");
            eventually(() -> assertThat(rig.redis().stat("connected_clients")).isEqualTo(1));
            assertThat(rig.admin().ok("KEYS", "*").texts()).containsExactly("q");
            rig.connect("SET moved 1");
            assertThat(next.admin().ok("KEYS", "*").texts()).containsExactly("moved");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void aDrainRefusesHeldAndLaterRequestsAndNoResumeChangesThat(int workers) {
        try (RedisServer redis = RedisServer.start()) {
            try (TestedProxy proxy =
                            TestedProxy.start(Rig.settings(redis.url(), "workers=" + workers, "drain-delay=1h"));
                    RespClient held =
                            RespClient.connect(proxy.addresses().get(0).port())) {
                held.ok("PING");
                assertThat(proxy.pause()).succeedsWithin(LIMIT);
                held.send("SET", "held", 1);
                eventually(
                        () -> assertThat(proxy.snapshot().upstream().waiting()).isPositive());

                proxy.drain();
                proxy.resume();

                assertThat(held.read().text()).contains("paused", NOT_SENT);
                assertThat(held.call("SET", "later", 1).text()).contains(NOT_SENT);
                try (RespClient next =
                        RespClient.connect(proxy.addresses().get(0).port())) {
                    assertThat(next.call("SET", "new", 1).text()).contains(NOT_SENT);
                }
                held.send("SET", "last", 1);
                proxy.closeAmidWork();
            }
            assertThat(redis.admin().ok("DBSIZE").integer()).isZero();
        }
    }

    @Test
    void aDrainRefusesWhatIsHeldWhileRedisIsAway() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient held = rig.connect("PING");
            pause(rig);
            rig.redis().kill();
            held.send("SET", "held", 1);
            rig.awaitInFlight(1);

            assertThat(rig.proxy().drain()).succeedsWithin(LIMIT);

            assertThat(held.readUntilClosed()).contains(NOT_SENT);
            rig.redis().restart();
        }
    }

    @Test
    void aDrainAnswersAWatchThatWaitsForAConnection() {
        try (RedisServer redis = RedisServer.start()) {
            assumeTrue(redis.isAtLeast(7, 0), "rights to subcommands can be withdrawn from 7.0 on");
            redis.admin().ok("ACL", "SETUSER", "default", "-client|tracking");
            try (TestedProxy proxy = TestedProxy.start(Rig.settings(redis.url(), "drain-delay=1h"));
                    RespClient watcher =
                            RespClient.connect(proxy.addresses().get(0).port())) {
                watcher.pipeline("WATCH w", "UNWATCH");
                assertThat(proxy.pause()).succeedsWithin(LIMIT);

                proxy.drain();

                assertThat(watcher.pipeline("WATCH w", "MULTI", "INCR w", "EXEC")
                                .get(3))
                        .matches(exec -> exec.isNull() || exec.isError());
                proxy.closeAmidWork();
            }
            assertThat(redis.admin().ok("DBSIZE").integer()).isZero();
        }
    }

    @Test
    void aLoginTimesOutInADrainWhileRedisIsAway() {
        try (RedisServer redis = RedisServer.startLocal();
                TestedProxy proxy = TestedProxy.start(Rig.settings(redis.url(), "drain-delay=1h", "timeout=1s"));
                RespClient client = RespClient.connect(proxy.addresses().get(0).port())) {
            client.ok("DBSIZE");
            assertThat(proxy.pause()).succeedsWithin(LIMIT);
            redis.kill();
            eventually(
                    () -> assertThat(proxy.snapshot().upstream().connections()).isZero());

            proxy.drain();

            assertThat(client.call("AUTH", "someone", "secret").text()).contains(NOT_SENT);
            proxy.closeAmidWork();
        }
    }

    @Test
    void aJobThatWasPoppedForAWorkerThatLeftIsStillPutBack() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient consumer = rig.connect("RPUSH q job");
            RespClient held = rig.connect("PING");
            rig.redis().freeze();
            consumer.send("BLPOP", "q", 0);
            eventually(() ->
                    assertThat(rig.proxy().snapshot().upstream().inFlight()).isGreaterThanOrEqualTo(2));
            CompletableFuture<Void> paused = rig.proxy().pause();
            consumer.close();
            rig.awaitClosed("client", 1);
            rig.redis().thaw();
            assertThat(paused).succeedsWithin(LIMIT);
            held.send("SET", "held", 1);
            rig.awaitInFlight(2);

            assertThat(rig.proxy().drain()).succeedsWithin(LIMIT);

            assertThat(rig.admin().ok("KEYS", "*").texts()).containsExactly("q");
        }
    }
}
