package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Scripts and functions on shared connections. */
class ScriptTest {
    @Test
    void noscriptArrivesUnchangedSoThatTheFallbackWorks() {
        try (Twins twins = new Twins()) {
            Twins.Pair pair = twins.connect();
            String evalsha = "EVALSHA " + pair.same("SCRIPT LOAD 'return 7'").text() + " 0";
            assertThat(pair.same(evalsha).integer()).isEqualTo(7);
            twins.onBothServers("SCRIPT FLUSH");
            assertThat(pair.same(evalsha).text()).startsWith("NOSCRIPT");
            assertThat(pair.same("EVAL 'return 7' 0", evalsha).integer()).isEqualTo(7);
            pair.same(
                    "FUNCTION LOAD '#!lua name=lib\nredis.register_function(\"f\", function(k, a) return a end)'",
                    "FCALL f 0 a b",
                    "FCALL missing 0");
        }
    }

    @Test
    void selectInsideAScriptChangesNobodysDatabase() {
        try (Twins twins = new Twins()) {
            twins.sameTranscript("SET k zero", "EVAL 'return redis.call(\"select\", 1)' 0", "GET k");
        }
    }

    /** Depending on its version, Redis answers some of these with two frames, or with one and a half. */
    @ParameterizedTest(name = "{index}")
    @ValueSource(
            strings = {
                "EVAL '#!lua flags=\"x\\r\\n+stray\"\nreturn 1' 0",
                "EVAL '#!lua flags=\"x\\r\\n+stray\\r\\n+stray\"\nreturn 1' 0",
                "SCRIPT LOAD '#!lua flags=\"x\\r\\n+stray\"\nreturn 1'",
                "FUNCTION LOAD '#!lua \"x\\r\\n+stray\"\nreturn 1'",
                "EVAL 'return {err=\"x\\r\\n+stray\"}' 0",
                "EVAL 'return {ok=\"x\\r\\n+stray\"}' 0",
                "EVAL 'error(\"x\\r\\n+stray\")' 0",
                "EVAL 'error({err=\"x\\r\\n+stray\"})' 0"
            })
    void aSplitReplyNeverReachesAnotherClient(String command) {
        try (Rig rig = Rig.start();
                Crowd bystanders = Crowd.counting(4, rig::connect)) {
            for (int i = 0; i < 10; i++) {
                String request = i % 2 == 0 ? Twins.encode(command) : Twins.encode("MULTI", command, "EXEC");
                rig.connect().sendRaw(request + Twins.encode("QUIT")).readUntilClosed();
                bystanders.awaitRounds(2);
            }
        }
    }

    /** The link stops a megabyte into the reply, so what the client has got by then was not held for the fence. */
    @Test
    void aLargeReplyStreams() {
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port());
                Front front = Front.start(link.url(), "workers=1")) {
            RespClient client = front.connect();
            assertThat(client.ok("EVAL", "return string.rep('x', 3000000)", 0).text())
                    .isEqualTo("x".repeat(3_000_000));
            link.connections().forEach(each -> each.silenceAfter(FaultyLink.Direction.TO_CLIENT, 1 << 20));

            client.send("EVAL", "return string.rep('x', 3000000)", 0);

            assertThat(client.hasInput(Duration.ofSeconds(20))).isTrue();
            link.cut();
        }
    }

    @Test
    void scriptKillGetsThroughWhileTheDataConnectionIsStuck() {
        try (Rig rig = Rig.before(RedisServer.start("--lua-time-limit", "20"))) {
            RespClient killer = rig.connect("PING");
            RespClient runaway = rig.connect().send("EVAL", "while true do end", 0);
            eventually(() -> assertThat(rig.admin().call("GET", "k").text()).startsWith("BUSY"));
            assertThat(killer.call("SCRIPT", "KILL").text()).isEqualTo("OK");
            assertThat(runaway.read().text()).containsIgnoringCase("killed");
            assertThat(runaway.call("PING").text()).isEqualTo("PONG");
        }
    }
}
