package io.respool.system;

import static io.respool.system.Rig.eventually;
import static io.respool.system.blocking.BlockingFaultsTest.awaitBlockedOnRedis;
import static io.respool.system.blocking.BlockingFaultsTest.untracked;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A reply that is larger than buffer-limit reaches a client that reads it, as it would directly. */
class HugeReplyTest {
    private static final String LIMIT = "buffer-limit=4mb";
    private static final String JOB = "0123456789\r\n*$".repeat(1 << 20);

    static Stream<Arguments> waits() {
        return Stream.of(
                Arguments.of(2, "RPUSH q", "BLPOP q 0"),
                Arguments.of(3, "RPUSH q", "BRPOP other q 0"),
                Arguments.of(2, "RPUSH q", "BRPOPLPUSH q done 0"),
                Arguments.of(2, "ZADD q 1.5", "BZPOPMIN other q 0"),
                Arguments.of(3, "ZADD q 1.5", "BZPOPMAX q 0"),
                Arguments.of(2, "XADD s 1-1 f", "XREAD BLOCK 0 STREAMS s 0"),
                Arguments.of(3, "XADD s 1-1 f", "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"));
    }

    @ParameterizedTest
    @MethodSource("waits")
    void aConsumerGetsIt(int protocol, String push, String wait) {
        try (Rig rig = Rig.before(RedisServer.startLocal(), LIMIT, "workers=2")) {
            String expected = serve(rig, rig.direct("HELLO " + protocol), push, wait, () -> {});
            RespClient consumer = rig.connect("HELLO " + protocol);
            assertSame(serve(rig, consumer, push, wait, () -> rig.awaitBlocked(1)), expected);

            reset(rig);
            push(rig, push);
            assertSame(consumer.sendRaw(Twins.encode(wait)).read().raw(), expected);
        }
    }

    @ParameterizedTest
    @MethodSource("waits")
    void aConsumerThatBlocksOnRedisItselfGetsIt(int protocol, String push, String wait) {
        try (Rig rig = untracked(LIMIT, "workers=2")) {
            String expected = serve(rig, rig.direct("HELLO " + protocol), push, wait, () -> {});
            RespClient consumer = rig.connect("HELLO " + protocol);
            assertSame(serve(rig, consumer, push, wait, () -> awaitBlockedOnRedis(rig, 1)), expected);
        }
    }

    private static String serve(Rig rig, RespClient consumer, String push, String wait, Runnable awaitBlocked) {
        reset(rig);
        consumer.sendRaw(Twins.encode(wait)).send("ECHO", "next");
        awaitBlocked.run();
        push(rig, push);
        String reply = consumer.read().raw();
        assertThat(consumer.read().text()).isEqualTo("next");
        return reply;
    }

    private static void reset(Rig rig) {
        rig.admin().pipeline("FLUSHALL", "XGROUP CREATE s g $ MKSTREAM");
    }

    private static void push(Rig rig, String command) {
        List<Object> arguments = new ArrayList<>(List.of(command.split(" ", -1)));
        arguments.add(JOB);
        rig.admin().ok(arguments.toArray());
    }

    /** A failure of isEqualTo would print both. */
    private static void assertSame(String actual, String expected) {
        assertThat(actual.length()).isGreaterThan(JOB.length());
        assertThat(actual.equals(expected)).isTrue();
    }

    @ParameterizedTest
    @ValueSource(strings = {"LPOP q", "BLPOP q 0"})
    void aClientThatIsSlowToStartReadingGetsIt(String pop) {
        try (Rig rig = Rig.start(LIMIT)) {
            push(rig, "RPUSH q");
            RespClient consumer = rig.connect("PING").sendRaw(Twins.encode(pop));
            eventually(() -> assertThat(rig.admin().ok("LLEN", "q").integer()).isZero());
            Io.run(() -> Thread.sleep(200));
            assertThat(consumer.read().raw().endsWith(JOB + "\r\n")).isTrue();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"LINDEX q 0", "BLPOP q 0"})
    void aClientThatDoesNotReadIsClosedAlone(String command) {
        try (Rig rig = Rig.start(LIMIT, "workers=1", "budget=4")) {
            RespClient bystander = rig.connect("SET k v");
            RespClient waiter = rig.connect().send("BLPOP", "small", 0);
            rig.awaitBlocked(1);
            push(rig, "RPUSH q");
            RespClient stuck = rig.connect("PING").sendRaw(Twins.encode(command));
            assertThat(stuck.hasInput(Duration.ofSeconds(5))).isTrue();
            assertThat(bystander.ok("GET", "k").text()).isEqualTo("v");
            rig.awaitClosed("buffer_limit", 1);
            assertThat(stuck.readUntilClosed().length()).isLessThan(JOB.length());
            bystander.ok("RPUSH", "small", "job");
            assertThat(waiter.read().texts()).containsExactly("small", "job");
        }
    }

    @Test
    void consumersThatAreSlowTogetherAllGetTheirs() {
        String job = JOB.substring(0, 7 << 20);
        try (Rig rig = Rig.start("buffer-limit=32mb", "workers=1")) {
            List<RespClient> consumers = Stream.generate(() -> rig.connect().send("BLPOP", "q", 0))
                    .limit(16)
                    .toList();
            rig.awaitBlocked(consumers.size());
            List<CompletableFuture<Boolean>> served = consumers.stream()
                    .map(consumer -> CompletableFuture.supplyAsync(
                            () -> {
                                assertThat(consumer.hasInput(Duration.ofSeconds(20)))
                                        .isTrue();
                                Io.run(() -> Thread.sleep(700));
                                return consumer.read().raw().endsWith(job + "\r\n");
                            },
                            task -> new Thread(task).start()))
                    .toList();
            rig.admin().ok("EVAL", "for i = 1, 16 do redis.call('RPUSH', KEYS[1], ARGV[1]) end", 1, "q", job);
            assertThat(served).allMatch(CompletableFuture::join);
        }
    }

    @Test
    void itGoesToTheNextConsumerIfTheOneThatBlockedOnRedisHasLeft() {
        try (Rig rig = untracked(LIMIT)) {
            RespClient first = rig.connect().send("BLPOP", "q", 0);
            awaitBlockedOnRedis(rig, 1);
            RespClient next = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(2);
            first.close();
            // Far less than the block's own timeout.
            Io.run(() -> Thread.sleep(300));
            push(rig, "RPUSH q");
            assertThat(next.read().raw().endsWith(JOB + "\r\n")).isTrue();
        }
    }

    @Test
    void aConsumerThatIsGettingItCannotBeUnblocked() {
        try (Rig rig = Rig.start("buffer-limit=16mb", "workers=1")) {
            RespClient other = rig.connect("PING");
            RespClient consumer = rig.connect();
            long id = consumer.ok("CLIENT", "ID").integer();
            consumer.send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            push(rig, "RPUSH q");
            assertThat(consumer.hasInput(Duration.ofSeconds(5))).isTrue();
            assertThat(other.ok("CLIENT", "UNBLOCK", id).integer()).isZero();
            assertThat(consumer.read().raw().endsWith(JOB + "\r\n")).isTrue();
        }
    }

    @Test
    void aReaderWhoseReplyBreaksOffIsClosedAndGetsNoSecondOne() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), LIMIT)) {
            for (int id = 1; id <= 4; id++) {
                push(rig, "XADD s " + id + "-1 f");
            }
            RespClient reader = rig.connect("PING").send("XREAD", "BLOCK", 0, "STREAMS", "s", 0);
            assertThat(reader.hasInput(Duration.ofSeconds(5))).isTrue();
            rig.dropUpstream();
            assertThat(reader.readUntilClosed().length()).isLessThan(4 * JOB.length());
            assertThat(rig.redis().calls("xread")).isEqualTo(1);
        }
    }
}
