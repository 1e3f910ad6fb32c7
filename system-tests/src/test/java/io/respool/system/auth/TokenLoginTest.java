package io.respool.system.auth;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Hosted;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Quirk;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** With token-logins a login outlives its password. A password that is removed from the ACL stands for a token that has aged. */
class TokenLoginTest {
    private static Hosted start(boolean rulesAreReadable, String... settings) {
        RedisServer redis = RedisServer.start();
        redis.admin().ok(Twins.words("ACL SETUSER app on >first ~* +@all"));
        return Hosted.with(redis, Quirk.without(rulesAreReadable ? "none" : "acl"), settings);
    }

    /** Makes the data connection another user's, so that the next command of app's has to log in again. */
    private static void switchUsers(Hosted hosted) {
        hosted.connect("PING");
    }

    /** Returns once the proxy has checked its logins since the call: a login of another user is gone by then. */
    private static void awaitChecks(Hosted hosted) {
        hosted.admin().ok(Twins.words("ACL SETUSER witness on >pw ~* +@all"));
        RespClient witness = hosted.connect("AUTH witness pw");
        hosted.admin().ok("ACL", "DELUSER", "witness");
        witness.expectClosed();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aClientOutlivesItsTokenByTheUsersNewest(boolean rulesAreReadable) {
        try (Hosted hosted = start(rulesAreReadable, "token-logins=true")) {
            RespClient old = hosted.connect("AUTH app first", "INCR n");
            hosted.admin().ok("ACL", "SETUSER", "app", ">second");
            hosted.connect("AUTH app second").close();
            hosted.connect("AUTH app first").close();
            hosted.admin().ok("ACL", "SETUSER", "app", "<first");

            assertThat(hosted.connect().call("AUTH", "app", "first").text()).startsWith("WRONGPASS");
            awaitChecks(hosted);
            switchUsers(hosted);
            assertThat(old.pipeline("ACL WHOAMI", "INCR n", "SELECT 2").get(1).integer())
                    .isEqualTo(2);
        }
    }

    @Test
    void aClientWhoseTokensHaveAllAgedStaysUntilOneIsNeeded() {
        try (Hosted hosted = start(true, "token-logins=true")) {
            RespClient client = hosted.connect("AUTH app first", "INCR n");
            hosted.admin().ok("ACL", "SETUSER", "app", ">second", "<first");
            awaitChecks(hosted);
            assertThat(client.ok("INCR", "n").integer()).isEqualTo(2);

            hosted.rig().dropUpstream();
            assertThat(client.send("INCR", "n").readUntilClosed()).doesNotContain(":3");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"ACL DELUSER app", "ACL SETUSER app off"})
    void deletingOrDisablingTheUserClosesItsClients(String change) {
        try (Hosted hosted = start(true, "token-logins=true")) {
            RespClient client = hosted.connect("AUTH app first", "PING");
            hosted.admin().ok(Twins.words(change));
            client.expectClosed();
        }
    }

    @Test
    void soDoesClientKill() {
        try (Hosted hosted = start(true, "token-logins=true")) {
            RespClient client = hosted.connect("AUTH app first");
            assertThat(hosted.connect().ok("CLIENT", "KILL", "USER", "app").integer())
                    .isOne();
            client.expectClosed();
        }
    }

    @Test
    void theProxysOwnTokenComesFromItsFile(@TempDir Path folder) throws IOException {
        RedisServer redis = RedisServer.start();
        redis.admin().ok(Twins.words("ACL SETUSER app on >pw ~* +@all"));
        redis.admin().ok(Twins.words("ACL SETUSER pool on >first ~* +@all"));
        Path file = Files.writeString(folder.resolve("token"), "first\n");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("pool", ""), "upstream-password-file=" + file)) {
            RespClient client = rig.connect("AUTH app pw", "INCR n");
            rig.admin().ok("ACL", "SETUSER", "pool", ">second", "<first");
            Files.writeString(file, "second\n");
            eventually(() ->
                    assertThat(rig.connect().call("AUTH", "app", "pw").text()).isEqualTo("OK"));
            rig.dropUpstream();
            assertThat(client.ok("INCR", "n").integer()).isEqualTo(2);
        }
    }

    @Test
    void byDefaultAClientEndsWithItsPassword() {
        try (Hosted hosted = start(true)) {
            RespClient old = hosted.connect("AUTH app first");
            hosted.admin().ok("ACL", "SETUSER", "app", ">second");
            RespClient fresh = hosted.connect("AUTH app second");
            hosted.admin().ok("ACL", "SETUSER", "app", "<first");
            old.expectClosed();
            fresh.ok("PING");
        }
    }

    @Test
    void aPasswordThatIsSetWhileNobodyIsConnectedKeepsTheNextClientOut() {
        try (Rig rig = Rig.start()) {
            rig.connect("SET k v").close();
            eventually(() ->
                    assertThat(rig.proxy().snapshot().clients().connected()).isZero());
            rig.admin().ok("CONFIG", "SET", "requirepass", "pw");
            // The promise is two seconds, and no client may be there meanwhile to have the login checked.
            rig.proxy().skip(Duration.ofMillis(2_200));
            assertThat(rig.connect().call("GET", "k").text()).startsWith("NOAUTH");
        }
    }
}
