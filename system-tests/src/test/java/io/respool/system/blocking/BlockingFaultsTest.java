package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Hosted;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Imitation;
import io.respool.testkit.Io;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** In an accident, a blocked client fares no worse than a direct one, and Redis comes to no harm. */
public class BlockingFaultsTest {
    /** A proxy whose own user cannot track keys, so that its waiters block on Redis. */
    public static Rig untracked(String... settings) {
        RedisServer redis = RedisServer.startLocal();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all -client");
        return Rig.before(
                redis,
                Stream.concat(Stream.of(settings), Stream.of("upstream=" + redis.url("proxy", "p")))
                        .toArray(String[]::new));
    }

    public static void awaitBlockedOnRedis(Rig rig, int count) {
        eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isEqualTo(count));
    }

    @Test
    void aWaiterThatTimesOutInAWritePauseGetsNilAndRedisLives() {
        try (Rig rig = Rig.start()) {
            RespClient waiter = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            RespClient rival = rig.direct().send("BLPOP", "q", 0);
            eventually(() -> {
                rig.admin().ok("RPUSH", "q", "job");
                if (rival.hasInput(Duration.ofMillis(20))) {
                    rival.read();
                    rival.send("BLPOP", "q", 0);
                }
                assertThat(waiter.hasInput(Duration.ofMillis(20))).isTrue();
            });
            waiter.read();
            rival.close();
            rig.admin().ok("DEL", "q");
            awaitBlockedOnRedis(rig, 0);

            // Its first real block ends after a second, and Redis postpones the next.
            waiter.send("BLPOP", "q", 2);
            rig.awaitBlocked(1);
            rig.admin().ok("CLIENT", "PAUSE", 60_000, "WRITE");
            assertThat(waiter.read().isNull()).isTrue();
            rig.admin().pipeline("CLIENT UNPAUSE", "RPUSH q late");

            assertThat(waiter.ok("BLPOP", "q", 0).texts()).containsExactly("q", "late");
            assertThat(rig.redis().calls("client|unblock")).isZero();
        }
    }

    @Test
    void waitsOnUniqueKeysEvictNothing() {
        try (Rig rig = Rig.before(RedisServer.start("--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"))) {
            String value = "v".repeat(1024);
            rig.admin()
                    .pipeline(IntStream.range(0, 2000)
                            .mapToObj(i -> "SET data:" + i + " " + value)
                            .toArray(String[]::new));
            String prefix = "reply:" + "x".repeat(2000);
            Crowd.run(50, index -> {
                RespClient waiter = rig.connect();
                for (int i = 0; i < 80; i++) {
                    assertThat(waiter.ok("BLPOP", prefix + index + ":" + i, "0.005")
                                    .isNull())
                            .isTrue();
                }
            });
            assertThat(rig.redis().stat("evicted_keys")).isZero();
            assertThat(rig.redis().stat("tracking_total_keys") * prefix.length())
                    .isLessThan((8 << 20) / 100);

            RespClient waiter = rig.connect().send("BLPOP", prefix, 0);
            rig.awaitBlocked(1);
            rig.admin().ok("RPUSH", prefix, "job");
            assertThat(waiter.read().get(1).text()).isEqualTo("job");
        }
    }

    @Test
    void aStallLongerThanTheTimeoutLosesNoJob() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "timeout=300ms")) {
            List<String> jobs =
                    IntStream.range(0, 100).mapToObj(String::valueOf).toList();
            rig.admin().ok(Twins.words("RPUSH q " + String.join(" ", jobs)));
            List<RespClient> waiters =
                    Stream.generate(() -> rig.connect("PING")).limit(50).toList();
            rig.whileFrozen(() -> {
                waiters.forEach(waiter -> waiter.send("BLPOP", "q", 0));
                rig.awaitInFlight(1);
                Io.run(() -> Thread.sleep(1500));
            });
            List<String> found = new ArrayList<>();
            for (RespClient waiter : waiters) {
                Reply reply = waiter.read();
                if (reply.isError()) {
                    assertThat(reply.text()).contains("not sent");
                } else {
                    found.add(reply.get(1).text());
                }
            }
            assertThat(found).isNotEmpty();
            found.addAll(rig.admin().ok("LRANGE", "q", 0, -1).texts());
            assertThat(found).containsExactlyInAnyOrderElementsOf(jobs);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void nothingIsTakenForAClientThatLeftWhileItWasHeld(boolean parked) {
        try (Rig rig = Rig.start("workers=2")) {
            rig.admin().pipeline("XGROUP CREATE s g $ MKSTREAM");
            List<String> waits =
                    List.of("BLPOP a 0", "BRPOPLPUSH b working 0", "XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
            List<RespClient> waiters =
                    waits.stream().map(wait -> rig.connect("PING")).toList();
            Runnable block =
                    () -> IntStream.range(0, 3).forEach(i -> waiters.get(i).sendRaw(Twins.encode(waits.get(i))));
            if (parked) {
                block.run();
                rig.awaitBlocked(3);
            }
            rig.proxy().pause().join();
            rig.admin().pipeline("RPUSH a job", "RPUSH b job", "XADD s 1-1 f v");
            if (!parked) {
                block.run();
            }
            eventually(() ->
                    assertThat(rig.proxy().snapshot().upstream().waiting()).isGreaterThanOrEqualTo(3));
            waiters.forEach(RespClient::close);
            rig.awaitClosed("client", 3);
            rig.proxy().resume();

            eventually(() -> Rig.assertIdle(rig.proxy().snapshot()));
            assertThat(rig.admin().pipeline("LLEN a", "LLEN b", "LLEN working"))
                    .extracting(Reply::integer)
                    .containsExactly(1L, 1L, 0L);
            assertThat(rig.admin().ok("XPENDING", "s", "g").get(0).integer()).isZero();
            assertThat(rig.redis().calls("lpush")).isZero();
        }
    }

    @Test
    void aMoveThatBlocksOnRedisEndsWhenItsClientLeaves() {
        try (Rig rig = untracked()) {
            RespClient waiter = rig.connect().send("BRPOPLPUSH", "q", "working", 0);
            awaitBlockedOnRedis(rig, 1);
            String id = rig.admin()
                    .ok("CLIENT", "LIST")
                    .text()
                    .lines()
                    .filter(line -> line.contains("cmd=brpoplpush"))
                    .findFirst()
                    .orElseThrow()
                    .split(" ", -1)[0];
            waiter.close();
            eventually(() -> assertThat(rig.admin().ok("CLIENT", "LIST").text()).doesNotContain(id + " "));
            assertThat(rig.admin()
                            .pipeline("RPUSH q job", "LLEN working")
                            .get(1)
                            .integer())
                    .isZero();
        }
    }

    @Test
    void aPopThatBlocksOnRedisForAClientThatLeftGoesBack() {
        try (Rig rig = untracked()) {
            RespClient waiter = rig.connect().send("BLPOP", "q", 0);
            awaitBlockedOnRedis(rig, 1);
            waiter.close();
            rig.awaitClosed("client", 1);
            rig.admin().ok("RPUSH", "q", "a", "b");
            eventually(() ->
                    assertThat(rig.admin().ok("LRANGE", "q", 0, -1).texts()).containsExactly("a", "b"));
        }
    }

    @Test
    void aPusherFindsItsElementThoughAPopStillBlocksForAClientThatLeft() {
        try (Rig rig = untracked()) {
            RespClient producer = rig.connect("PING");
            RespClient waiter = rig.connect().send("BLPOP", "q", 0);
            awaitBlockedOnRedis(rig, 1);
            waiter.close();
            rig.awaitClosed("client", 1);
            assertThat(producer.pipeline("RPUSH q job", "EXPIRE q 1000", "LLEN q"))
                    .extracting(Reply::integer)
                    .containsExactly(1L, 1L, 1L);
        }
    }

    @Test
    void blocksThatTimeOutInAPauseDoNotMakeTheOtherLinksLookDead() {
        try (Rig rig = untracked("timeout=400ms", "budget=10", "headroom=0")) {
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            for (int i = 0; i < 3; i++) {
                rig.connect().send("BLPOP", "q" + i, 0);
                awaitBlockedOnRedis(rig, i + 1);
                assertThat(subscriber.hasInput(Duration.ofMillis(300))).isFalse();
            }
            rig.admin().ok("CLIENT", "PAUSE", 1600, "ALL");
            rig.admin().ok("PUBLISH", "news", "still here");
            assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
        }
    }

    @Test
    void aLargeElementForAClientThatLeftGoesBack() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            String job = "j".repeat(2 << 20);
            rig.admin().ok("RPUSH", "q", job);
            takeAndVanish(rig, "BLPOP q 0");
            eventually(() -> assertThat(rig.redis().calls("lpush")).isEqualTo(1));
            assertThat(rig.admin().ok("LPOP", "q").text().equals(job)).isTrue();
        }
    }

    private static void takeAndVanish(Rig rig, String wait) {
        RespClient waiter = rig.connect("PING");
        rig.whileFrozen(() -> {
            waiter.sendRaw(Twins.encode(wait));
            rig.awaitInFlight(1);
            waiter.abort();
            rig.awaitClosed("client", 1);
        });
    }

    @ParameterizedTest
    @CsvSource({
        "RPUSH q job, BLPOP q 0, lpush",
        "RPUSH q job, BRPOP other q 0, rpush",
        "ZADD q 1 job, BZPOPMIN q 0, zadd"
    })
    void aKeyThatWasEmptiedForAClientThatLeftGetsItsTimeToLiveBack(String fill, String wait, String push) {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            rig.admin().pipeline(fill, "EXPIRE q 1000", "CONFIG RESETSTAT");
            takeAndVanish(rig, wait);
            eventually(() -> assertThat(rig.redis().calls(push)).isEqualTo(1));
            eventually(() -> assertThat(rig.admin().ok("TTL", "q").integer()).isBetween(900L, 1001L));
        }
    }

    @Test
    void aListThatAnotherPushHasMadeAnewGetsNoTimeToLive() {
        Quirk pushMeanwhile = Quirk.rewriting(
                Quirk.named("lpush", 3, 3),
                command -> Imitation.unanswered("RPUSH", "q", "other") + RespClient.encode(command.toArray()));
        try (Hosted hosted = Hosted.with(RedisServer.startLocal(), pushMeanwhile)) {
            hosted.admin().pipeline("RPUSH q job", "EXPIRE q 1000");

            takeAndVanish(hosted.rig(), "BLPOP q 0");

            eventually(() -> assertThat(hosted.rig().redis().calls("lpush")).isEqualTo(1));
            assertThat(hosted.rig().proxy().drain()).succeedsWithin(Duration.ofSeconds(20));
            assertThat(hosted.admin().ok("LRANGE", "q", 0, -1).texts()).containsExactly("job", "other");
            assertThat(hosted.admin().ok("TTL", "q").integer()).isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3})
    void entriesReadForAClientThatLeftGoToTheNextReaderOfTheGroup(int protocol) {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            rig.admin()
                    .pipeline(
                            "XGROUP CREATE s g $ MKSTREAM",
                            "XGROUP CREATE s twin $",
                            "XADD s 1-1 f a",
                            "XADD s 1-2 f b");
            takeAndVanish(rig, "XREADGROUP GROUP g gone BLOCK 0 STREAMS s >");
            RespClient next = rig.connect("HELLO " + protocol);
            RespClient direct = rig.direct("HELLO " + protocol);
            for (int i = 0; i < 2; i++) {
                assertThat(next.pipeline("XREADGROUP GROUP g next COUNT 1 BLOCK 0 STREAMS s >"))
                        .isEqualTo(direct.pipeline("XREADGROUP GROUP twin next COUNT 1 BLOCK 0 STREAMS s >"));
            }
            assertThat(direct.ok("XPENDING", "s", "g", "-", "+", 10).items())
                    .extracting(
                            entry -> entry.get(1).text() + " " + entry.get(3).integer())
                    .containsExactly("next 1", "next 1");
        }
    }

    @Test
    void anEntryThatWasRecoveredMeanwhileIsNotDeliveredAgain() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            rig.admin().pipeline("XGROUP CREATE s g $ MKSTREAM", "XADD s 1-1 f a");
            takeAndVanish(rig, "XREADGROUP GROUP g gone BLOCK 0 STREAMS s >");
            RespClient next = rig.connect("PING");
            eventually(() -> assertThat(
                            next.ok("XCLAIM", "s", "g", "reaper", 200, "1-1").items())
                    .hasSize(1));
            assertThat(next.pipeline("XREADGROUP GROUP g next BLOCK 20 STREAMS s >")
                            .get(0)
                            .isNull())
                    .isTrue();
        }
    }

    @Test
    void anElementThatReadsLikeAnErrorIsJustAnElement() {
        try (Rig rig = Rig.start()) {
            RespClient waiter = rig.connect();
            for (String text : List.of("READONLY x", "-MOVED 1 127.0.0.1:1", "NOPERM x", "BUSY x")) {
                waiter.send("BRPOPLPUSH", text, "done", 0);
                rig.awaitBlocked(1);
                rig.admin().ok("RPUSH", text, text, "other");
                assertThat(waiter.read().text()).isEqualTo("other");
                assertThat(waiter.ok("BRPOPLPUSH", text, "done", 0).text()).isEqualTo(text);
            }
            assertThat(rig.admin().ok("LLEN", "done").integer()).isEqualTo(8);
        }
    }

    @Test
    void aWaiterOnManyKeysIsChargedForThemAndClosedAlone() {
        try (Rig rig = Rig.start("buffer-limit=32mb")) {
            RespClient modest = rig.connect().send(waitOnKeys(20_000));
            rig.awaitBlocked(1);
            assertThat(rig.proxy().snapshot().bufferBytes()).isGreaterThan(20_000 * 500);
            rig.connect().send(waitOnKeys(100_000)).readUntilClosed();
            rig.admin().ok("RPUSH", "key:19999", "job");
            assertThat(modest.read().texts()).containsExactly("key:19999", "job");
        }
    }

    @Test
    void aPushAfterAWorkerWasUnblockedFromItsBlockOnRedisKeepsItsTimeToLive() {
        try (Rig rig = untracked()) {
            rig.admin().pipeline("ACL SETUSER operator on >p ~* +@all");
            RespClient operator = rig.connect("AUTH operator p");
            RespClient waiter = rig.connect("AUTH operator p");
            long id = waiter.ok("CLIENT", "ID").integer();
            waiter.send("BLPOP", "q", 0);
            awaitBlockedOnRedis(rig, 1);
            operator.ok("CLIENT", "UNBLOCK", id);
            assertThat(waiter.read().raw()).isEqualTo("*-1\r\n");
            assertALaterPushKeepsItsTimeToLive(rig);
            waiter.ok("PING");
        }
    }

    @Test
    void aPushAfterALoneConsumerHasLeftItsBlockOnRedisKeepsItsTimeToLive() {
        try (Rig rig = untracked()) {
            RespClient waiter = rig.connect().send("BLPOP", "q", 0);
            awaitBlockedOnRedis(rig, 1);
            waiter.close();
            rig.awaitClosed("client", 1);
            assertALaterPushKeepsItsTimeToLive(rig);
        }
    }

    private static void assertALaterPushKeepsItsTimeToLive(Rig rig) {
        // Far less than the block's own timeout.
        Io.run(() -> Thread.sleep(200));
        rig.admin().pipeline("MULTI", "RPUSH q reply", "EXPIRE q 1000", "EXEC");
        awaitBlockedOnRedis(rig, 0);
        assertThat(rig.admin().ok("TTL", "q").integer()).isBetween(900L, 1000L);
        assertThat(rig.admin().ok("LRANGE", "q", 0, -1).texts()).containsExactly("reply");
    }

    private static Object[] waitOnKeys(int count) {
        return IntStream.rangeClosed(-1, count)
                .mapToObj(i -> i < 0 ? "BLPOP" : i == count ? "0" : "key:" + i)
                .toArray();
    }
}
