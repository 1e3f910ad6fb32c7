package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.testkit.Imitation;
import io.respool.testkit.Provider;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** WAIT and WAITAOF tell the truth, and hold up nobody else. */
class WaitTest {
    @Test
    void countsAReplicaOnlyOnceItHasTheClientsWrite() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "workers=2")) {
            rig.expectConnections(1);
            try (RedisServer replica = RedisServer.startLocal(
                    "--replicaof", "127.0.0.1", "" + rig.redis().port())) {
                // A write before any replica has offset 0, for which Redis itself counts one that is still loading.
                eventually(() ->
                        assertThat(replica.admin().info("replication")).containsEntry("master_link_status", "up"));
                RespClient writer = rig.connect("SET k first");
                assertThat(writer.ok("WAIT", 1, 0).integer()).isEqualTo(1);
                assertThat(replica.admin().ok("GET", "k").text()).isEqualTo("first");
                assertThat(writer.ok("WAIT", 2, 50).integer()).isEqualTo(1);

                replica.freeze();
                assertThat(writer.pipeline("SET k second", "WAIT 1 100").get(1).integer())
                        .isZero();
                writer.sendRaw(Twins.encode("WAIT 1 0", "ECHO behind"));
                RespClient other = rig.connect("SET other v");
                assertThat(other.ok("WAIT", 1, 50).integer()).isZero();
                assertThat(other.ok("WAIT", 0, 0).integer()).isZero();
                assertThat(writer.hasInput(Duration.ofMillis(50))).isFalse();

                replica.thaw();
                assertThat(writer.read(2)).extracting(Reply::text).containsExactly("1", "behind");
                assertThat(replica.admin().ok("GET", "k").text()).isEqualTo("second");
            }
        }
    }

    @Test
    void anEndlessWaitEndsWithClientUnblockOrItsClient() {
        try (Rig rig = Rig.start()) {
            RespClient waiter = rig.connect("SET k v");
            long id = waiter.ok("CLIENT", "ID").integer();
            waiter.send("WAIT", 1, 0);
            rig.connect("SET k w").send("WAIT", 1, 0);
            rig.awaitBlocked(2);
            assertThat(rig.connect().ok("CLIENT", "UNBLOCK", id).integer()).isEqualTo(1);
            assertThat(waiter.read().integer()).isZero();
        }
    }

    @Test
    void waitaofAnswersAsRedisDoesWithoutAnAppendOnlyFile() {
        try (Twins twins = new Twins()) {
            twins.sameTranscript(
                    "SET k v", "WAITAOF 1 0 0", "WAITAOF 0 0 0", "WAITAOF 0 1 20", "WAITAOF x 0 0", "WAITAOF 0 0 -1");
            twins.sameTranscript("WAITAOF 1 0 0");
        }
    }

    @Test
    void waitaofCountsTheLocalFileOnlyOnceTheWriteIsSynced() {
        try (Rig rig = Rig.before(RedisServer.start("--appendonly", "yes", "--appendfsync", "always"))) {
            assumeTrue(rig.redis().isAtLeast(7, 2), "WAITAOF came with 7.2");
            RespClient writer = rig.connect("SET k first");
            assertThat(writer.ok("WAITAOF", 1, 0, 0).texts()).containsExactly("1", "0");
            rig.admin().ok("CONFIG", "SET", "appendfsync", "no");
            assertThat(writer.pipeline("SET k second", "WAITAOF 1 0 100").get(1).texts())
                    .containsExactly("0", "0");
            writer.send("WAITAOF", 1, 0, 0);
            rig.connect("SET other v", "CONFIG SET appendfsync always", "SET other w");
            assertThat(writer.read().texts()).containsExactly("1", "0");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS_ENTERPRISE", "DRAGONFLY", "BAREST"})
    void neverCountsAReplicaThatIsNotThere(Provider provider) {
        try (RedisServer redis = RedisServer.start();
                Imitation server = Imitation.before(redis, provider);
                Proxy proxy = TestedProxy.start(Rig.settings(server.url()))) {
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            try (RespClient writer = RespClient.connect(proxy.addresses().get(0).port())) {
                for (int i = 0; i < 2; i++) {
                    assertThat(writer.pipeline("SET k v", "WAIT 1 50").get(1).raw())
                            .startsWith(
                                    provider == Provider.BAREST
                                            ? ":0"
                                            : "-ERR respool: WAIT needs the replication offsets");
                }
            }
        }
    }

    @Test
    void isRefusedOnAReplicaAsItIsDirectly() {
        try (Rig rig = Rig.start()) {
            rig.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());
            assertThat(rig.connect().call("WAIT", 1, 0)).isEqualTo(rig.admin().call("WAIT", 1, 0));
        }
    }

    @Test
    void neverVouchesForAWriteMadeBeforeAChangeOfPrimary() {
        try (RedisServer next = RedisServer.startLocal();
                RedisServer replica = RedisServer.startLocal("--replicaof", "127.0.0.1", "" + next.port());
                Rig rig = Rig.start()) {
            next.admin().ok("SET", "name", "next");
            eventually(
                    () -> assertThat(replica.admin().call("GET", "name").text()).isEqualTo("next"));
            RespClient writer = rig.connect("SET lost v");
            assertThat(writer.ok("WAIT", 1, 10).integer()).isZero();
            rig.reload("upstream=" + next.url());
            eventually(() -> assertThat(writer.call("GET", "name").text()).isEqualTo("next"));
            assertThat(rig.connect("SET other v").ok("WAIT", 1, 0).integer()).isEqualTo(1);

            for (int i = 0; i < 3; i++) {
                assertThat(writer.ok("WAIT", 1, 200).integer()).isZero();
            }
        }
    }
}
