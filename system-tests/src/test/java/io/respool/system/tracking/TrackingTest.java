package io.respool.system.tracking;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Client-side caching: a cache may be invalidated too often, never too seldom. */
class TrackingTest {
    private static RespClient cache(Rig rig) {
        return rig.connect("HELLO 3", "CLIENT TRACKING on");
    }

    @Test
    void sendsRedisOwnInvalidationsInEachMode() {
        try (Twins twins = new Twins("workers=2")) {
            for (String script : List.of(
                    "CLIENT TRACKING on;GET k",
                    "CLIENT TRACKING on;MGET other k",
                    "CLIENT TRACKING on;SELECT 1;GET k",
                    "CLIENT TRACKING on;MULTI;GET k;EXEC",
                    "CLIENT TRACKING on;EVAL 'return redis.call(\"get\", KEYS[1])' 1 k",
                    "CLIENT TRACKING on NOLOOP;GET k",
                    "CLIENT TRACKING on BCAST",
                    "CLIENT TRACKING on BCAST PREFIX k PREFIX other",
                    "CLIENT TRACKING on OPTIN;CLIENT CACHING yes;GET k",
                    "CLIENT TRACKING on OPTIN;CLIENT CACHING yes;MULTI;PING;GET k;EXEC",
                    "CLIENT TRACKING on OPTOUT;GET k")) {
                try (Twins.Pair pair = twins.connect()) {
                    pair.same(("HELLO 3;" + script).split(";", -1));
                    twins.onBothServers("INCR k");
                    assertThat(pair.sameFrames(1, script).get(0).get(1).texts()).containsExactly("k");
                }
            }
        }
    }

    @Test
    void rejectsOptionsAsRedisDoes() {
        try (Twins twins = new Twins()) {
            for (String script : List.of(
                    "maybe",
                    "on BOGUS",
                    "on PREFIX a",
                    "on OPTIN OPTOUT",
                    "on BCAST OPTIN",
                    "on REDIRECT",
                    "on REDIRECT x",
                    "on REDIRECT 999999",
                    "on BCAST PREFIX a PREFIX ab",
                    "on BCAST PREFIX a;CLIENT TRACKING on BCAST PREFIX ab",
                    "on;CLIENT TRACKING on BCAST",
                    "on OPTIN;CLIENT TRACKING on OPTOUT",
                    "on;CLIENT CACHING yes",
                    "on OPTIN;CLIENT CACHING no",
                    "on OPTOUT;CLIENT CACHING yes",
                    "on OPTIN;CLIENT CACHING yes",
                    "off;CLIENT CACHING yes",
                    "on NOLOOP;CLIENT TRACKING off")) {
                twins.sameTranscript(
                        ("HELLO 3;CLIENT TRACKING " + script + ";CLIENT TRACKINGINFO;CLIENT GETREDIR").split(";", -1));
            }
        }
    }

    @Test
    void redirectsToASubscribedResp2Client() {
        try (Rig rig = Rig.start("workers=2")) {
            RespClient target = rig.connect();
            long id = target.ok("CLIENT", "ID").integer();
            target.ok("SUBSCRIBE", "__redis__:invalidate");
            RespClient reader = rig.connect("CLIENT TRACKING on REDIRECT " + id, "GET k");
            assertThat(reader.ok("CLIENT", "GETREDIR").integer()).isEqualTo(id);
            rig.admin().ok("SET", "k", "v");
            String header = "*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n";
            assertThat(target.read().raw()).isEqualTo(header + "*1\r\n$1\r\nk\r\n");
            rig.admin().ok("FLUSHALL");
            assertThat(target.read().raw()).isEqualTo(header + "$-1\r\n");
        }
    }

    @Test
    void tellsAResp3ClientThatItsRedirectIsBroken() {
        try (Rig rig = Rig.start()) {
            RespClient target = rig.connect();
            RespClient reader = rig.connect(
                    "HELLO 3",
                    "CLIENT TRACKING on REDIRECT " + target.ok("CLIENT", "ID").integer(),
                    "GET k");
            target.close();
            rig.awaitClosed("client", 1);
            rig.admin().ok("SET", "k", "v");
            assertThat(reader.read().get(0).text()).isEqualTo("tracking-redir-broken");
        }
    }

    @Test
    void aWriterHearsOfItsOwnWriteBeforeItsNextReply() {
        try (Rig rig = Rig.start()) {
            RespClient client = cache(rig);
            for (int i = 0; i < 100; i++) {
                client.ok("GET", "k");
                client.sendRaw(Twins.encode("INCR k", "PING"));
                assertThat(client.read(3).get(2).text()).isEqualTo("PONG");
            }
        }
    }

    @Test
    void invalidatesOnExpiryFlushAndALostLinkAndTracksAgain() {
        try (Rig rig = Rig.start()) {
            RespClient client = cache(rig);
            client.pipeline("SET k v PX 300", "GET k");
            assertThat(client.read().get(1).texts()).containsExactly("k");
            client.ok("GET", "k");
            rig.admin().ok("FLUSHALL");
            assertThat(client.read().raw()).isEqualTo(">2\r\n$10\r\ninvalidate\r\n_\r\n");

            client.ok("GET", "k");
            rig.dropUpstream();
            assertThat(client.read().get(1).isNull()).isTrue();
            client.send("GET", "k");
            while (client.read().isPush()) {
                assertThat(client.hasInput(Duration.ofSeconds(20))).isTrue();
            }
            rig.admin().ok("SET", "k", "v");
            assertThat(client.read().isPush()).isTrue();
        }
    }

    @Test
    void invalidatesTheOldestKeysWhenItsTableIsFull() {
        try (Rig rig = Rig.start("max-tracked-keys=10", "workers=1")) {
            RespClient client = cache(rig);
            IntStream.range(0, 15).forEach(i -> client.send("GET", "k" + i));
            assertThat(client.read(20).stream()
                            .filter(Reply::isPush)
                            .map(push -> push.get(1).get(0).text()))
                    .containsExactly("k0", "k1", "k2", "k3", "k4");
            assertThat(rig.proxy().snapshot().clients().trackedKeys()).isEqualTo(10);
        }
    }

    /** An invalidation that overtook its read's reply would leave the cache waiting for ever with an old value. */
    @Test
    void cachesRacingAWriterAllEndWithTheLastValue() {
        int last = 3000;
        try (Rig rig = Rig.start("workers=2")) {
            RespClient writer = rig.direct("SET k 0");
            Crowd.run(7, index -> {
                if (index == 0) {
                    IntStream.range(0, last).forEach(i -> writer.ok("INCR", "k"));
                    return;
                }
                RespClient client = cache(rig).send("GET", "k");
                boolean cached = false;
                for (Reply frame = client.read(); !frame.text().equals("" + last); frame = client.read()) {
                    if (frame.isPush() && cached) {
                        client.send("GET", "k");
                    }
                    cached = !frame.isPush();
                }
            });
            assertThat(writer.call("GET", "k").text()).isEqualTo("" + last);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"NOLOOP", "BCAST NOLOOP"})
    void noloopHidesAClientsOwnSetAndNobodyElses(String mode) {
        try (Twins twins = new Twins()) {
            Twins.Pair pair = twins.connect();
            pair.same("HELLO 3", "CLIENT TRACKING on " + mode, "GET k", "SET k mine", "PING", "GET k");
            twins.onBothServers("SET k theirs");
            assertThat(pair.sameFrames(1, mode).get(0).get(1).texts()).containsExactly("k");
        }
    }

    @Test
    void noloopEndsWithATransactionThatTurnsTrackingOff() {
        try (Twins twins = new Twins()) {
            Twins.Pair pair = twins.connect();
            pair.same("HELLO 3", "CLIENT TRACKING on NOLOOP", "MULTI", "SET k mine", "CLIENT TRACKING off", "EXEC");
            pair.same("CLIENT TRACKING on", "GET k");
            twins.onBothServers("SET k theirs");
            assertThat(pair.sameFrames(1, "k").get(0).get(1).texts()).containsExactly("k");
        }
    }

    @Test
    void noloopReportsAKeyThatExpiresAtOnceOnlyOnce() {
        try (Rig rig = Rig.start("allow=debug")) {
            RespClient client = rig.connect("HELLO 3", "DEBUG SET-ACTIVE-EXPIRE 0", "CLIENT TRACKING on BCAST NOLOOP");
            client.pipeline("MULTI", "SET k v PX 1", "DEBUG SLEEP 0.01", "EXEC");
            assertThat(client.read().get(1).texts()).containsExactly("k");
            rig.admin().ok("SET", "next", "v");
            assertThat(client.read().get(1).texts()).containsExactly("next");
        }
    }

    /** Redis runs both writes in one turn, and so reports them as one. */
    @Test
    void noloopReportsAWriteThatFollowsTheClientsOwnAtOnce() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient other = rig.direct("PING");
            // The order of the two writes is the kernel's choice, so this repeats until it is the right one.
            for (int round = 0; round < 20; round++) {
                String key = "k" + round;
                RespClient client = rig.connect("HELLO 3", "CLIENT TRACKING on BCAST NOLOOP");
                rig.whileFrozen(() -> {
                    assertThat(client.send("SET", key, "mine").hasInput(Duration.ofMillis(50)))
                            .isFalse();
                    other.send("SET", key, "theirs");
                });
                other.read();
                Reply first = client.read();
                if (other.ok("GET", key).text().equals("theirs")) {
                    assertThat((first.isPush() ? first : client.read()).get(1).texts())
                            .containsExactly(key);
                    return;
                }
            }
            throw new AssertionError("the other client never wrote last");
        }
    }

    @Test
    void invalidatesAKeyThatAScriptReadWithoutDeclaringIt() {
        try (Twins twins = new Twins()) {
            assumeTrue(twins.oracle.isAtLeast(7, 2), "Redis tracks a script's own reads from 7.2");
            Twins.Pair pair = twins.connect();
            pair.same("HELLO 3", "CLIENT TRACKING on", "EVAL 'return redis.call(\"get\", \"k\")' 0");
            twins.onBothServers("SET k v");
            assertThat(pair.sameFrames(1, "SET k v").get(0).get(1).texts()).containsExactly("k");
        }
    }
}
