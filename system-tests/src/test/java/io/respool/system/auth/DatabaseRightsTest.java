package io.respool.system.auth;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** From 9.1 on Valkey can limit a user to some databases, so a right holds only where it was given. */
class DatabaseRightsTest {
    @BeforeAll
    static void needsTheFeature() {
        try (RedisServer server = RedisServer.start()) {
            assumeTrue(server.valkeyVersion() >= 90100, "rights by database came with Valkey 9.1");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"~* &* +@all db=1", "~* +@all -lpop db=1 '(~* +get alldbs)'"})
    void aBlockingPopTakesNothingFromAnotherDatabase(String rules) {
        for (String posingAsRedis : List.of("no", "yes")) {
            try (Twins twins = new Twins(List.of("--extended-redis-compatibility", posingAsRedis))) {
                twins.onBothServers("ACL SETUSER u on >p " + rules, "RPUSH q secret", "SELECT 1", "RPUSH q own");
                Twins.Pair inside = twins.connect();
                assertThat(inside.same("AUTH u p", "SELECT 1", "BLPOP q 1").texts())
                        .containsExactly("q", "own");
                Twins.Pair outside = twins.connect();
                assertThat(outside.same("AUTH u p", "BLPOP q 1").text()).startsWith("NOPERM");
                outside.same("WATCH q", "CLIENT SETNAME outside");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"+acl|dryrun", "-acl|dryrun"})
    void aUserKeepsItsRightsWhereverOthersAre(String proxyRule) {
        try (Twins twins = new Twins()) {
            twins.onBothServers("ACL SETUSER u on >p ~* +@all -select db=0", "ACL SETUSER default " + proxyRule);
            Twins.Pair user = twins.connect();
            user.same("AUTH u p");
            twins.connect().same("SELECT 3", "WATCH k");
            assertThat(user.same("WATCH q", "MULTI", "RPUSH q job", "EXEC", "BLPOP q 1")
                            .texts())
                    .containsExactly("q", "job");
        }
    }

    @Test
    void aTransactionIsJudgedInTheDatabaseThatItHasSelected() {
        try (Twins twins = new Twins()) {
            twins.onBothServers("ACL SETUSER u on >p ~* &* +@all db=1");
            Twins.Pair user = twins.connect();
            assertThat(user.same("AUTH u p", "MULTI", "SET k v", "EXEC").text()).startsWith("EXECABORT");
            assertThat(user.same("MULTI", "SELECT 1", "SET k v", "EXEC").texts())
                    .containsExactly("OK", "OK");
        }
    }

    @Test
    void aProxyWithNoLoginLeavesTheDatabaseToRedis() {
        try (Twins twins = new Twins(List.of("--requirepass", "secret"))) {
            twins.onBothServers("ACL SETUSER zero on >p ~* +@all db=0", "ACL SETUSER one on >p ~* +@all db=1");
            twins.onBothServers("RPUSH q first second");
            Twins.Pair one = twins.connect();
            one.same("AUTH one p", "SELECT 1");
            assertThat(twins.connect().same("AUTH zero p", "BLPOP q 1").texts()).containsExactly("q", "first");
            assertThat(twins.connect().same("AUTH one p", "BLPOP q 1").text()).startsWith("NOPERM");
        }
    }

    @Test
    void aProxyWithNoLoginStillJudgesTheCommand() {
        try (Twins twins = new Twins(List.of("--requirepass", "secret"))) {
            twins.onBothServers("ACL SETUSER zero on >p ~* +@all -blpop db=0", "ACL SETUSER one on >p ~* +@all db=1");
            twins.onBothServers("RPUSH q job");
            twins.connect().same("AUTH one p", "SELECT 1");
            assertThat(twins.connect().same("AUTH zero p", "BLPOP q 1").text()).startsWith("NOPERM");
        }
    }

    @Test
    void aSlowScriptLendsNoRights() {
        try (Twins twins = new Twins(List.of("--busy-reply-threshold", "10"))) {
            twins.onBothServers("ACL SETUSER u on >p ~* +@all -blpop");
            Twins.Pair user = twins.connect();
            user.same("AUTH u p");
            RespClient looping = twins.rig.direct().send("EVAL", "while true do end", 0);
            Rig.eventually(
                    () -> assertThat(twins.rig.admin().call("PING").text()).startsWith("BUSY"));
            assertThat(user.proxied().call("BLPOP", "q", 1).text()).startsWith("NOPERM");
            twins.rig.admin().ok("SCRIPT", "KILL");
            looping.read();
            assertThat(user.same("BLPOP q 1").text()).startsWith("NOPERM");
        }
    }

    @Test
    void aWaiterIsReleasedWhenItsDatabaseIsWithdrawn() {
        try (Twins twins = new Twins()) {
            twins.onBothServers("ACL SETUSER u on >p ~* +@all -lpop db=0,1");
            RespClient consumer = twins.rig.connect("AUTH u p").send("BLPOP", "q", 0);
            twins.rig.awaitBlocked(1);
            twins.rig.connect("SELECT 1", "ACL SETUSER u resetdbs db=1");
            assertThat(consumer.read().text()).startsWith("NOPERM");
        }
    }
}
