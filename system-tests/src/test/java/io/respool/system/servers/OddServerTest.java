package io.respool.system.servers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.Hosted;
import io.respool.system.Twins;
import io.respool.testkit.Imitation;
import io.respool.testkit.Provider;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** Servers that log in, switch databases or end transactions in other ways than Redis, or that do not tell their limits. */
class OddServerTest {
    private static RedisServer withUsers() {
        RedisServer redis = RedisServer.start();
        redis.admin().ok(Twins.words("ACL SETUSER all on >pw ~* +@all"));
        redis.admin().ok(Twins.words("ACL SETUSER some on >pw ~a:* +@all"));
        return redis;
    }

    @Test
    void aClientWithoutALoginDoesNotGetTheRightsOfTheProxysCertificate() {
        RedisServer redis = withUsers();
        redis.admin().pipeline("AUTH all pw", "ACL SETUSER default -set");
        try (Hosted hosted = Hosted.with(redis, Quirk.loggedInAs("all", "pw"))) {
            RespClient stranger = hosted.connect();
            assertThat(stranger.ok("ACL", "WHOAMI").text()).isEqualTo("default");
            assertThat(stranger.call("SET", "k", "v").text()).startsWith("NOPERM");
        }
    }

    @Test
    void norDoesItWhenTheDefaultUserIsOff() {
        RedisServer redis = withUsers();
        redis.admin().pipeline("AUTH all pw", "ACL SETUSER default off");
        try (Hosted hosted = Hosted.with(redis, Quirk.loggedInAs("all", "pw"))) {
            assertThat(hosted.connect().call("SET", "k", "v").text()).startsWith("NOAUTH");
            RespClient user = hosted.connect("AUTH some pw");
            assertThat(user.call("GET", "a:none").raw()).isEqualTo("$-1\r\n");
            assertThat(user.call("SET", "k", "v").text()).startsWith("NOPERM");
        }
    }

    @Test
    void whereAuthSelectsDatabaseZeroWritesStillLandInTheClientsDatabase() {
        try (Hosted hosted = Hosted.start(withUsers(), redis -> Imitation.before(redis, Provider.DRAGONFLY), "")) {
            RespClient all = hosted.connect("AUTH all pw", "SELECT 3");
            RespClient some = hosted.connect("AUTH some pw", "SELECT 3");
            RespClient home = hosted.connect("AUTH some pw");
            for (int i = 0; i < 5; i++) {
                all.ok("INCR", "a:n");
                some.ok("INCR", "a:n");
                home.ok("INCR", "a:n");
            }
            assertThat(hosted.admin().pipeline("GET a:n", "SELECT 3", "GET a:n"))
                    .extracting(reply -> reply.text())
                    .containsExactly("5", "OK", "10");
        }
    }

    @Test
    void aCheckOfRightsNeitherRunsTheCommandNorLeavesATransactionOpen() {
        Quirk noDryRun = Quirk.without("acl|dryrun");
        for (Quirk exec : new Quirk[] {
            Quirk.rewriting(Quirk.named("exec", 2, 9), command -> RespClient.encode("EXEC")),
            Quirk.refusing(Quirk.named("exec", 2, 9), "ERR wrong number of arguments")
        }) {
            try (Hosted hosted = Hosted.start(withUsers(), redis -> Imitation.before(redis, exec, noDryRun), "")) {
                RespClient client = hosted.connect("AUTH some pw", "MULTI", "INCR a:n");
                assertThat(client.ok("EXEC").texts()).containsExactly("1");
                assertThat(client.call("WATCH", "other").text()).startsWith("NOPERM");
                assertThat(hosted.connect().call("AUTH", "all", "wrong").text()).startsWith("WRONGPASS");
                assertThat(hosted.admin().ok("GET", "a:n").text()).isEqualTo("1");
            }
        }
    }

    @Test
    void aCheckOfRightsDoesNotStandInTheWayOfEndingAWritePause() {
        try (Hosted hosted = Hosted.with(withUsers(), Quirk.without("acl"))) {
            assumeTrue(hosted.rig().redis().isAtLeast(6, 2), "CLIENT PAUSE WRITE");
            RespClient consumer = hosted.connect("AUTH some pw", "RPUSH a:q job");
            RespClient operator = hosted.connect("CLIENT PAUSE 60000 WRITE");
            assertThat(consumer.send("BLPOP", "a:q", 0).hasInput(Duration.ofMillis(200)))
                    .isFalse();
            hosted.connect("AUTH all pw");
            operator.ok("CLIENT", "UNPAUSE");
            assertThat(consumer.read().texts()).containsExactly("a:q", "job");
        }
    }

    @Test
    void withoutConfigTheLongestArgumentIsFoundBeforeAnyoneExceedsIt() {
        RedisServer redis = RedisServer.start("--proto-max-bulk-len", "1234567");
        try (Hosted hosted = Hosted.with(redis, Quirk.without("config"))) {
            // Redis 6.0 does not show it.
            assumeTrue(redis.isAtLeast(6, 2));
            hosted.connect().ok("SET", "k", "x".repeat(1234567));
            assertRefusedByTheProxy(hosted, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1234568\r\n", "invalid bulk length");
        }
    }

    @Test
    void aLimitThatCannotBeReadCanBeSet() {
        try (Hosted hosted = Hosted.by(Provider.ELASTICACHE, "upstream-max-request=1kb")) {
            hosted.connect().ok("SET", "k", "x".repeat(1024));
            assertRefusedByTheProxy(hosted, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1025\r\n", "invalid bulk length");
        }
    }

    private static String sendUntilClosed(Hosted hosted, String request) {
        RespClient client = hosted.connect();
        try {
            client.sendRaw(request);
        } catch (UncheckedIOException closedMeanwhile) {
            return "";
        }
        return client.readUntilClosed();
    }

    private static void assertRefusedByTheProxy(Hosted hosted, String request, String error) {
        long connections = hosted.rig().redis().stat("total_connections_received");
        assertThat(sendUntilClosed(hosted, request)).contains(error);
        hosted.connect("PING");
        assertThat(hosted.rig().redis().stat("total_connections_received")).isEqualTo(connections);
    }
}
