package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Limits that keep one client or user from crowding out the rest. */
class ClientLimitTest {
    @Test
    void turnsAwayClientsPastMaxClientsInRedisWords() {
        try (Rig rig = Rig.start("max-clients=3", "workers=2")) {
            List<RespClient> admitted =
                    Stream.generate(() -> rig.connect("PING")).limit(3).toList();
            assertThat(rig.connect().readUntilClosed()).isEqualTo("-ERR max number of clients reached\r\n");
            admitted.get(0).close();
            rig.awaitClosed("client", 1);
            assertThat(rig.connect().call("PING").text()).isEqualTo("PONG");
        }
    }

    @Test
    void limitsEachUsersClients() {
        try (Rig rig = Rig.start("user-max-clients=small=2", "workers=2")) {
            rig.admin().pipeline("ACL SETUSER small on >p ~* +@all", "ACL SETUSER large on >p ~* +@all");
            RespClient first = rig.connect("AUTH small p", "AUTH small p");
            rig.connect("HELLO 3 AUTH small p");
            assertThat(rig.connect().call("AUTH", "small", "p").raw())
                    .startsWith("-ERR")
                    .contains("user-max-clients");
            IntStream.range(0, 5).forEach(i -> rig.connect("AUTH large p"));
            first.ok("AUTH", "large", "p");
            assertThat(rig.connect("AUTH small p").ok("ACL", "WHOAMI").text()).isEqualTo("small");
        }
    }

    /** Asserts a lower bound on time alone, which no slow machine can break. */
    @Test
    void slowsAUserToItsRateWithoutAnError() {
        try (Rig rig = Rig.start("user-max-rate=slow=500", "workers=2")) {
            rig.admin().pipeline("ACL SETUSER slow on >p ~* +@all");
            long start = System.nanoTime();
            Crowd.run(3, index -> {
                RespClient client = rig.connect(index == 0 ? "PING" : "AUTH slow p");
                for (int i = 0; i < (index == 0 ? 1000 : 60); i++) {
                    assertThat(client.sendRaw(Twins.encode("INCR n").repeat(10)).read(10))
                            .noneMatch(Reply::isError);
                }
            });
            // 1,200 commands, of which a second's worth may go in one burst.
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofSeconds(1));
            assertThat(rig.admin().ok("GET", "n").text()).isEqualTo("11200");
        }
    }

    @Test
    void closesIdleClientsButNotBlockedOrSubscribedOnes() {
        try (Rig rig = Rig.start()) {
            RespClient subscriber = rig.connect("SUBSCRIBE c");
            RespClient worker = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            RespClient idle = rig.connect("PING");
            rig.reload("idle-timeout=500ms");
            idle.expectClosed();
            rig.awaitClosed("idle_timeout", 1);
            rig.admin().pipeline("PUBLISH c m", "RPUSH q job");
            assertThat(subscriber.read().texts()).containsExactly("message", "c", "m");
            assertThat(worker.read().texts()).containsExactly("q", "job");
        }
    }

    @Test
    void capsAnOpenTransactionAndAppliesNoneOfIt() {
        try (Rig rig = Rig.start("client-input-limit=64kb")) {
            RespClient client = rig.connect("MULTI");
            assertThatThrownBy(() ->
                            IntStream.range(0, 100).forEach(i -> client.call("SET", "k" + i, "v".repeat(1000))))
                    .isInstanceOf(UncheckedIOException.class);
            rig.awaitClosed("input_limit", 1);
            assertThat(rig.connect().ok("DBSIZE").integer()).isZero();
        }
    }

    @Test
    void capsAClientsSubscriptions() {
        try (Rig rig = Rig.start("max-subscriptions=2")) {
            RespClient client = rig.connect("SUBSCRIBE a", "PSUBSCRIBE b*");
            assertThat(client.call("SUBSCRIBE", "c").raw())
                    .startsWith("-ERR respool: ")
                    .contains("max-subscriptions");
            rig.admin().ok("PUBLISH", "a", "m");
            assertThat(client.read().texts()).containsExactly("message", "a", "m");
        }
    }
}
