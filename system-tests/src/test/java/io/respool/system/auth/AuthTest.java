package io.respool.system.auth;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Features;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A client has the rights of the user that it authenticated as, and no others. */
class AuthTest {
    private static final List<String> REQUIREPASS = List.of("--requirepass", "secret");

    private static Rig withPassword(boolean inUrl, String... settings) {
        RedisServer redis = RedisServer.start("--requirepass", "secret");
        String upstream = "upstream=" + (inUrl ? redis.url("", "secret") : redis.url());
        return Rig.before(
                redis, Stream.concat(Stream.of(upstream), Stream.of(settings)).toArray(String[]::new));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void requiresThePasswordWhetherOrNotTheProxyKnowsIt(boolean inUrl) {
        try (Twins twins = new Twins(REQUIREPASS)) {
            if (inUrl) {
                twins.rig.reload("upstream=" + twins.rig.redis().url("", "secret"));
            }
            String[] denied = {
                "SET k v",
                "PING",
                "SELECT 1",
                "MULTI",
                "EXEC",
                "WATCH k",
                "SUBSCRIBE c",
                "BLPOP q 0",
                "CLIENT LIST",
                "CLIENT ID",
                "CLIENT TRACKING on",
                "MONITOR",
                "WAIT 0 0",
                "INFO",
                "HELLO 3",
                "HELLO",
                "GET k"
            };
            if (inUrl) {
                // Without a login of its own, the proxy cannot know the commands until a client has given one.
                twins.sameTranscript("NOSUCH", "GET", "HELLO 3");
            }
            twins.sameTranscript(denied);
            twins.connect()
                    .same("AUTH wrong", "GET k", "AUTH secret", "SET k v", "AUTH wrong", "GET k", "RESET", "GET k");
            twins.sameTranscript("HELLO 3 AUTH default secret", "GET missing");
            twins.sameTranscript("HELLO 2 SETNAME a AUTH default wrong", "AUTH secret", "CLIENT GETNAME");
            twins.sameTranscript("HELLO 2 AUTH default wrong AUTH default secret", "GET missing");
            twins.sameTranscript(denied);
            twins.sameUntilClosed("*11\r\n");
            twins.sameUntilClosed("*1\r\n$16385\r\n");
            twins.sameTranscript("AUTH secret", "SET big " + "x".repeat(20_000), "DEL 1 2 3 4 5 6 7 8 9 10 11");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void servesWatchesQueuesAndSubscriptionsBehindAPassword(boolean inUrl) {
        try (Rig rig = withPassword(inUrl)) {
            Features.exercise(rig, "AUTH secret");
        }
    }

    @Test
    void aSubscriptionThatWasRefusedForWantOfALoginWorksOnceThereIsOne() {
        try (Rig rig = withPassword(false)) {
            rig.admin().pipeline("ACL SETUSER app on >p ~* &* +@all");
            RespClient client = rig.connect("AUTH app p");
            assertThat(client.call("SUBSCRIBE", "c").text()).contains("needs a login for the proxy");
            rig.connect("AUTH secret");
            assertThat(client.call("SUBSCRIBE", "c").raw()).contains("subscribe", ":1");
            rig.admin().ok("PUBLISH", "c", "hello");
            assertThat(client.read().texts()).containsExactly("message", "c", "hello");
        }
    }

    @Test
    void lendsItsCredentialsOnlyWhenToldTo() {
        try (Rig rig = withPassword(true, "lend-credentials=true")) {
            rig.admin().pipeline("ACL SETUSER reader on >r ~* +@read +reset");
            RespClient client = rig.connect("SET k v", "AUTH reader r");
            assertThat(client.call("SET", "k", "w").text()).startsWith("NOPERM");
            client.ok("RESET");
            client.ok("SET", "k", "w");
            rig.reload("lend-credentials=false");
            assertThat(rig.connect().call("GET", "k").text()).startsWith("NOAUTH");
        }
    }

    @Test
    void aClientThatDoesNotAuthenticateIsTheDefaultUserAndNotTheProxys() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all", "ACL SETUSER default -set");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"))) {
            assertThat(rig.connect().call("ACL", "WHOAMI").text()).isEqualTo("default");
            assertThat(rig.connect().call("SET", "k", "v").text()).startsWith("NOPERM");
        }
    }

    @Test
    void judgesKeysChannelsAndSubcommandsForAUserWithoutMulti() {
        try (Twins twins = new Twins()) {
            twins.onBothServers(
                    "ACL SETUSER u on >p resetchannels &news:* ~app:* -@all +@read +@list +@pubsub -brpop +client|id"
                            + " +client|getname");
            for (String command : List.of(
                    "BLPOP app:q 0.01",
                    "BLPOP app:q other 0.01",
                    "BRPOP app:q 0.01",
                    "XREAD STREAMS app:s 0",
                    "XREAD STREAMS other 0",
                    "SUBSCRIBE news:1",
                    "SUBSCRIBE news:1 other",
                    "PSUBSCRIBE news:*",
                    "PSUBSCRIBE news:1*",
                    "client GETNAME",
                    "CLIENT LIST")) {
                twins.sameTranscript("AUTH u p", command);
            }
        }
    }

    @Test
    void appliesAclsToCommandsThatItAnswersItself() {
        try (Twins twins = new Twins()) {
            twins.onBothServers(
                    "ACL SETUSER none on >p resetchannels -@all +get ~k",
                    "ACL SETUSER keyed on >p resetchannels &mine ~mine +@all -@admin -@dangerous");
            Twins.Pair victim = twins.connect();
            twins.sameTranscript(
                    "AUTH none p",
                    "CLIENT LIST",
                    "CLIENT KILL TYPE normal",
                    "CLIENT ID",
                    "CLIENT SETNAME x",
                    "CLIENT INFO",
                    "CLIENT UNBLOCK 1",
                    "CLIENT REPLY OFF",
                    "CLIENT TRACKING on",
                    "CLIENT UNPAUSE",
                    "SCRIPT KILL",
                    "SELECT 1",
                    "PING",
                    "MULTI",
                    "WATCH k",
                    "UNWATCH",
                    "SUBSCRIBE c",
                    "UNSUBSCRIBE",
                    "PUBLISH c m",
                    "PUBSUB NUMSUB c",
                    "BLPOP k 0",
                    "WAIT 0 0",
                    "MONITOR",
                    "INFO",
                    "GET k");
            twins.sameTranscript(
                    "AUTH keyed p",
                    "CLIENT LIST",
                    "CLIENT KILL TYPE normal",
                    "MONITOR",
                    "WATCH mine other",
                    "BLPOP mine other 0",
                    "BRPOPLPUSH mine other 0",
                    "XREAD BLOCK 0 STREAMS other $",
                    "SUBSCRIBE mine other",
                    "PSUBSCRIBE m*",
                    "PUBLISH other m",
                    "MULTI",
                    "SET other v",
                    "SET mine v",
                    "EXEC",
                    "GET mine");
            victim.same("PING");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"ACL DELUSER u", "ACL SETUSER u resetpass >new", "ACL SETUSER u off"})
    void closesTheClientsOfARevokedLoginAndNoOthers(String revoke) {
        try (Rig rig = Rig.start("workers=2")) {
            rig.admin().pipeline("ACL SETUSER u on >p ~* &* +@all");
            List<RespClient> revoked = List.of(
                    rig.connect("AUTH u p", "GET k"),
                    rig.connect("AUTH u p", "SUBSCRIBE c"),
                    rig.connect("AUTH u p").send("BLPOP", "q", 0));
            rig.awaitBlocked(1);
            RespClient other = rig.connect("GET k");
            rig.admin().pipeline(revoke);
            revoked.forEach(RespClient::readUntilClosed);
            assertThat(other.call("INCR", "n").integer()).isEqualTo(1);
            assertThat(rig.connect().call("AUTH", "u", "p").text()).startsWith("WRONGPASS");
        }
    }

    /** From 7.2, Redis leaves a failed login unanswered while it has earlier replies to send on that connection. */
    @Test
    void answersEachFailedLoginInAPipeline() {
        try (Rig rig = Rig.start("workers=1");
                Crowd others = Crowd.counting(4, rig::connect)) {
            RespClient client = rig.connect();
            for (int i = 0; i < 10; i++) {
                assertThat(client.pipeline("GET k", "AUTH nobody " + i, "HELLO 3 AUTH nobody " + i, "GET k"))
                        .extracting(Reply::type)
                        .containsExactly('$', '-', '-', '$');
            }
            others.awaitRounds(10);
        }
    }

    @Test
    void servesAuthenticatedClientsThroughAFloodOfWrongPasswords() {
        try (Rig rig = withPassword(true);
                Crowd honest = Crowd.counting(4, () -> rig.connect("AUTH secret"));
                Crowd mistaken = Crowd.repeat(20, index -> {
                    RespClient client = rig.connect();
                    AtomicLong attempt = new AtomicLong();
                    return () -> assertThat(
                                    client.pipeline("AUTH wrong" + index + "-" + attempt.incrementAndGet(), "GET k"))
                            .extracting(reply -> reply.text().split(" ", 2)[0])
                            .containsExactly("WRONGPASS", "NOAUTH");
                })) {
            mistaken.awaitRounds(3);
            honest.awaitRounds(200);
            rig.connect("AUTH secret", "GET k");
        }
    }
}
