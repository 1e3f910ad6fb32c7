package io.respool.system.pubsub;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What befalls one channel leaves the subscribers of the others alone. */
class PubSubIsolationTest {
    private static final String BURST =
            "local m = ARGV[1] for i = 1, 40000 do redis.call('publish', KEYS[1], m) end return 1";
    private static final String KILOBYTE = "x".repeat(1024);

    private static List<RespClient> quietSubscribers(Rig rig) {
        return IntStream.range(0, 50)
                .mapToObj(i -> rig.connect("SUBSCRIBE quiet own" + i))
                .peek(RespClient::read)
                .toList();
    }

    private static void assertStillListening(Rig rig, List<RespClient> quiet) {
        assertThat(rig.connect().ok("PUBLISH", "quiet", "hello").integer()).isEqualTo(quiet.size());
        quiet.forEach(client -> assertThat(client.read().texts()).containsExactly("message", "quiet", "hello"));
    }

    private static void awaitPubSubLinks(Rig rig, int count) {
        eventually(() -> assertThat(rig.admin()
                        .ok("CLIENT", "LIST", "TYPE", "pubsub")
                        .text()
                        .lines())
                .hasSize(count));
    }

    @ParameterizedTest
    @ValueSource(strings = {"message", "transaction", "script", "loaded script", "pattern"})
    void aBurstThroughTheProxyTakesOnlyItsOwnSubscribers(String way) {
        try (Rig rig = Rig.start("budget=8")) {
            RespClient publisher = rig.connect();
            String sha = publisher.ok("SCRIPT", "LOAD", BURST).text();
            List<RespClient> quiet = quietSubscribers(rig);
            RespClient own = rig.connect(way.equals("pattern") ? "PSUBSCRIBE hea*" : "SUBSCRIBE heavy");
            switch (way) {
                case "message" -> publisher.ok("PUBLISH", "heavy", KILOBYTE.repeat(33 * 1024));
                case "transaction" -> {
                    String publish = RespClient.encode("PUBLISH", "heavy", KILOBYTE.repeat(512));
                    publisher.sendRaw(Twins.encode("MULTI") + publish.repeat(120) + Twins.encode("EXEC"));
                    assertThat(publisher.read(122).get(121).items()).hasSize(120);
                }
                case "loaded script" -> publisher.ok("EVALSHA", sha, 1, "heavy", KILOBYTE);
                default -> publisher.ok("EVAL", BURST, 1, "heavy", KILOBYTE);
            }
            // Redis's limit closes a direct subscriber too.
            own.readUntilClosed();
            assertStillListening(rig, quiet);
        }
    }

    @Test
    void aChannelThatHasBeenHeavyStaysApartFromThen() {
        try (Rig rig = Rig.start("budget=8")) {
            List<RespClient> quiet = quietSubscribers(rig);
            RespClient own = rig.connect("SUBSCRIBE heavy");
            rig.admin().ok("PUBLISH", "heavy", KILOBYTE.repeat(2048));
            own.read();
            for (int round = 0; round < 2; round++) {
                // The channel alone has a link, and has left the shared one.
                eventually(() -> {
                    assertThat(rig.admin()
                                    .ok("CLIENT", "LIST", "TYPE", "pubsub")
                                    .text())
                            .contains(" sub=1 ");
                    assertThat(rig.admin()
                                    .ok("PUBSUB", "NUMSUB", "heavy")
                                    .get(1)
                                    .integer())
                            .isEqualTo(1);
                });
                // The answer to a PING waits for the move to end.
                own.call("PING");
                rig.admin().ok("EVAL", BURST, 1, "heavy", KILOBYTE);
                own.readUntilClosed();
                assertStillListening(rig, quiet);
                own = rig.connect("SUBSCRIBE heavy");
            }
            own.close();
            awaitPubSubLinks(rig, 1);
        }
    }

    /** Messages alternate between two channels. With like payloads only their number and their channels can show a fault. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aMoveLosesRepeatsAndReordersNothing(boolean numbered) {
        AtomicLong published = new AtomicLong();
        try (Rig rig = Rig.start("budget=12", "workers=2")) {
            rig.expectConnections(100);
            RespClient direct = rig.direct();
            RespClient announcer = rig.connect();
            RespClient staying = rig.connect("SUBSCRIBE a", "SUBSCRIBE b");
            List<RespClient> moving = IntStream.range(0, 6)
                    .mapToObj(i -> rig.connect("SUBSCRIBE a", "SUBSCRIBE b", "SUBSCRIBE heavy" + i))
                    .toList();
            try (Crowd stream = Crowd.repeat(1, index -> () -> {
                StringBuilder batch = new StringBuilder();
                for (int i = 0; i < 6; i++) {
                    long n = published.getAndIncrement();
                    batch.append(RespClient.encode("PUBLISH", n % 2 == 0 ? "a" : "b", numbered ? n : 0));
                }
                direct.sendRaw(batch.toString()).read(6);
                LockSupport.parkNanos(100_000);
            })) {
                for (int i = 0; i < moving.size(); i++) {
                    stream.awaitRounds(20);
                    announcer.ok("EVAL", "for i = 1, 0 do redis.call('publish', KEYS[1], i) end", 1, "heavy" + i);
                }
                awaitPubSubLinks(rig, 4);
                rig.reload("budget=5");
                awaitPubSubLinks(rig, 1);
                stream.awaitRounds(20);
            }
            rig.admin().ok("PUBLISH", "a", "end");
            assertWholeStream(staying, published.get(), numbered);
            moving.forEach(client -> assertWholeStream(client, published.get(), numbered));
            assertThat(announcer.ok("PUBSUB", "NUMSUB", "a").get(1).integer()).isEqualTo(7);
        }
    }

    private static void assertWholeStream(RespClient client, long count, boolean numbered) {
        for (long n = 0; n < count; n++) {
            List<String> expected = List.of("message", n % 2 == 0 ? "a" : "b", "" + (numbered ? n : 0));
            List<String> actual = client.read().texts();
            if (!actual.equals(expected)) {
                assertThat(actual).as("message %d", n).isEqualTo(expected);
            }
        }
        assertThat(client.read().texts()).containsExactly("message", "a", "end");
    }

    @Test
    void aMessageTooLargeForTheLedgerClosesOnlyItsSubscribers() {
        try (Rig rig = Rig.start("buffer-limit=4mb")) {
            List<RespClient> quiet = quietSubscribers(rig);
            RespClient own = rig.connect("SUBSCRIBE heavy");
            rig.admin().ok("PUBLISH", "heavy", KILOBYTE.repeat(6 * 1024));
            assertThat(own.readUntilClosed()).isEmpty();
            assertStillListening(rig, quiet);
        }
    }

    @Test
    void subscribersOutliveAScriptThatRunsPastTheTimeout() {
        String script = "local t = redis.call('time') local stop = t[1] * 1e6 + t[2] + 1.5e6"
                + " repeat t = redis.call('time') until t[1] * 1e6 + t[2] > stop";
        try (Rig rig = Rig.start("timeout=400ms")) {
            List<RespClient> quiet = quietSubscribers(rig);
            RespClient direct = rig.direct().send("EVAL", script, 0);
            while (!direct.hasInput(Duration.ofMillis(50))) {
                assertThat(quiet.get(0).call("PING").texts()).containsExactly("pong", "");
            }
            assertStillListening(rig, quiet);
        }
    }

    @Test
    void dropsWhatABusyServerWouldNotLetItUnsubscribeFrom() {
        try (Rig rig = Rig.before(RedisServer.start("--lua-time-limit", "20"))) {
            RespClient staying = rig.connect("SUBSCRIBE kept");
            RespClient leaving = rig.connect("SUBSCRIBE kept", "SUBSCRIBE gone");
            RespClient script = rig.direct().send("EVAL", "while true do end", 0);
            eventually(() -> assertThat(rig.admin().call("PING").text()).startsWith("BUSY"));
            leaving.send("UNSUBSCRIBE").read(2);
            rig.admin().ok("SCRIPT", "KILL");
            assertThat(script.read()).matches(Reply::isError);
            eventually(() ->
                    assertThat(rig.admin().ok("PUBSUB", "CHANNELS").texts()).containsExactly("kept"));
            rig.admin().ok("PUBLISH", "kept", "m");
            assertThat(staying.read().texts()).containsExactly("message", "kept", "m");
        }
    }
}
