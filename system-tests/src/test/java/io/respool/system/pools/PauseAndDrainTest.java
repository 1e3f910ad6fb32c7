package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Holding and ending the service without losing work. */
class PauseAndDrainTest {
    private static void await(CompletableFuture<Void> future) {
        future.copy().orTimeout(20, TimeUnit.SECONDS).join();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void redisRestartsInsideAPauseWithNoFailedRequest(int workers) {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "workers=" + workers);
                Crowd load = Crowd.counting(12, () -> rig.connect("SELECT 1"))) {
            RespClient consumer = rig.connect().send("BLPOP", "q", 0);
            RespClient late = rig.connect();
            rig.awaitBlocked(1);
            load.awaitRounds(20);

            await(rig.proxy().pause());
            assertThat(rig.proxy().snapshot().state()).isEqualTo("paused");
            late.send("RPUSH", "q", "job");
            rig.admin().ok("SAVE");
            rig.redis().restart();
            rig.limitRedis();
            assertThat(late.hasInput(Duration.ofMillis(100))).isFalse();
            rig.proxy().resume();

            load.awaitRounds(20);
            assertThat(late.read().integer()).isEqualTo(1);
            assertThat(consumer.read().texts()).containsExactly("q", "job");
        }
    }

    @Test
    void aDrainTurnsUnreadyAndFinishesWhatIsInFlight() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient busy = rig.connect("PING");
            List<RespClient> idle =
                    List.of(rig.connect("PING"), rig.connect("SUBSCRIBE c"), rig.connect("MULTI", "INCR n"));
            rig.redis().freeze();
            try {
                busy.sendRaw(Twins.encode("INCR n", "INCR n"));
                eventually(() ->
                        assertThat(rig.proxy().snapshot().upstream().inFlight()).isGreaterThanOrEqualTo(2));
                rig.proxy().drain();
                eventually(() -> assertThat(rig.proxy().isReady()).isFalse());
                assertThat(rig.proxy().stopped()).isNotDone();
            } finally {
                rig.redis().thaw();
            }
            assertThat(busy.readUntilClosed()).isEqualTo(":1\r\n:2\r\n");
            idle.forEach(RespClient::expectClosed);
            await(rig.proxy().stopped());
            assertThat(rig.admin().ok("GET", "n").text()).isEqualTo("2");
            eventually(() -> assertThat(rig.redis().stat("connected_clients")).isEqualTo(1));
        }
    }

    @Test
    void aDrainEndsAtItsDeadlineThoughRedisDoesNotAnswer() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "drain-timeout=200ms")) {
            RespClient busy = rig.connect("PING");
            rig.redis().freeze();
            try {
                busy.send("INCR", "n");
                eventually(() ->
                        assertThat(rig.proxy().snapshot().upstream().inFlight()).isPositive());
                await(rig.proxy().drain());
                busy.expectClosed();
            } finally {
                rig.redis().thaw();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 3})
    void aDrainLosesNoPoppedJob(int workers) {
        Queue<String> seen = new ConcurrentLinkedQueue<>();
        AtomicLong pushed = new AtomicLong();
        try (Rig rig = Rig.start("workers=" + workers)) {
            RespClient direct = rig.direct();
            List<RespClient> clients =
                    Stream.generate(() -> rig.connect("PING")).limit(20).toList();
            try (Crowd producer = Crowd.repeat(1, index -> () -> direct.ok("RPUSH", "q", pushed.getAndIncrement()))) {
                Crowd.run(clients.size() + 1, index -> {
                    if (index < clients.size()) {
                        workUntilClosed(clients.get(index), seen);
                    } else {
                        eventually(() -> assertThat(seen).hasSizeGreaterThan(500));
                        await(rig.proxy().drain());
                    }
                });
                producer.awaitRounds(1);
            }
            seen.addAll(direct.ok("LRANGE", "q", 0, -1).texts());
            assertThat(seen.stream().map(Long::valueOf).sorted().toList())
                    .isEqualTo(LongStream.range(0, pushed.get()).boxed().toList());
        }
    }

    private static void workUntilClosed(RespClient consumer, Queue<String> seen) {
        try {
            while (true) {
                consumer.call("BLPOP", "q", 0).texts().stream().skip(1).forEach(seen::add);
            }
        } catch (UncheckedIOException closed) {
            consumer.expectClosed();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"BLPOP q 0", "BRPOPLPUSH q working 0"})
    void aConsumerThatLeavesDuringAPauseTakesNothing(String wait) {
        try (Rig rig = Rig.start()) {
            RespClient consumer = rig.connect("RPUSH q a b");
            String changes = rig.admin().info("persistence").get("rdb_changes_since_last_save");
            await(rig.proxy().pause());
            assertThat(consumer.sendRaw(Twins.encode(wait)).hasInput(Duration.ofMillis(100)))
                    .isFalse();
            consumer.close();
            rig.awaitClosed("client", 1);
            rig.proxy().resume();

            assertThat(rig.connect().ok("LRANGE", "q", 0, -1).texts()).containsExactly("a", "b");
            assertThat(rig.admin().info("persistence")).containsEntry("rdb_changes_since_last_save", changes);
        }
    }

    @Test
    void aPauseWaitsForAWorkerThatReallyBlocksOnRedis() {
        try (Rig rig = Rig.start()) {
            RespClient consumer = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            // Data that comes and goes at once is what a rival on Redis looks like.
            Rig.eventually(() -> {
                rig.admin().pipeline("MULTI", "RPUSH q gone", "LPOP q", "EXEC");
                assertThat(rig.redis().stat("blocked_clients")).isEqualTo(1);
            });

            await(rig.proxy().pause());
            assertThat(rig.redis().stat("blocked_clients")).isZero();
            rig.proxy().resume();

            rig.admin().ok("RPUSH", "q", "job");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"BLPOP q 0.7", "XREADGROUP GROUP g c BLOCK 700 STREAMS s >"})
    void aBlockingTimeoutFiresDuringAPause(String wait) {
        try (Rig rig = Rig.start("timeout=60s")) {
            RespClient consumer = rig.connect("XGROUP CREATE s g $ MKSTREAM").sendRaw(Twins.encode(wait));
            rig.awaitBlocked(1);
            await(rig.proxy().pause());
            assertThat(consumer.read().raw()).isEqualTo("*-1\r\n");
            rig.proxy().resume();
        }
    }
}
