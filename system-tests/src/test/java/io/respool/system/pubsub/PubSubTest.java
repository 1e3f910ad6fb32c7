package io.respool.system.pubsub;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Hosted;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Provider;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Subscriptions counted by reference on one connection. */
class PubSubTest {
    @Test
    void acknowledgesAsRedisDoesAndResumesNormalCommands() {
        try (Twins twins = new Twins()) {
            String round =
                    "SUBSCRIBE a b c;PSUBSCRIBE a*;PING;GET k;UNSUBSCRIBE c b;UNSUBSCRIBE;PUNSUBSCRIBE;UNSUBSCRIBE;GET k;RPUSH q 1;BLPOP q 0;";
            for (String hello : List.of("HELLO 2;", "HELLO 3;")) {
                twins.sameTranscript((hello + round.repeat(10) + "PING").split(";", -1));
            }
        }
    }

    @Test
    void holdsAChannelUpstreamUntilItsLastSubscriberLeaves() {
        try (Rig rig = Rig.start("workers=2")) {
            RespClient first = rig.connect("SUBSCRIBE c");
            RespClient second = rig.connect("SUBSCRIBE c");
            assertThat(rig.admin().ok("PUBSUB", "NUMSUB", "c").get(1).integer()).isEqualTo(1);
            rig.direct("SUBSCRIBE c");
            RespClient publisher = rig.connect();
            assertThat(publisher.ok("PUBSUB", "NUMSUB", "c").get(1).integer()).isEqualTo(3);
            first.ok("UNSUBSCRIBE", "c");
            assertThat(publisher.ok("PUBLISH", "c", "m").integer()).isEqualTo(2);
            assertThat(second.read().texts()).containsExactly("message", "c", "m");
            assertThat(first.call("PING").text()).isEqualTo("PONG");
            second.close();
            eventually(() -> assertThat(
                            rig.admin().ok("PUBSUB", "NUMSUB", "c").get(1).integer())
                    .isEqualTo(1));
        }
    }

    @Test
    void deliversEveryMessageAfterTheAckAndNoneFromBefore() {
        AtomicLong published = new AtomicLong();
        try (Rig rig = Rig.start("workers=2")) {
            rig.connect("SUBSCRIBE c");
            RespClient direct = rig.direct();
            try (Crowd publisher = Crowd.repeat(1, index -> () -> {
                direct.ok("PUBLISH", "c", published.get() + 1);
                published.incrementAndGet();
            })) {
                for (int i = 0; i < 50; i++) {
                    RespClient subscriber = rig.connect();
                    long before = published.get();
                    assertThat(subscriber.call("SUBSCRIBE", "c").get(0).text()).isEqualTo("subscribe");
                    long after = published.get();
                    List<Long> numbers = subscriber.read(20).stream()
                            .map(frame -> Long.parseLong(frame.get(2).text()))
                            .toList();
                    assertThat(numbers.get(0)).isBetween(before + 1, after + 2);
                    assertThat(numbers)
                            .isEqualTo(LongStream.range(0, 20)
                                    .map(n -> n + numbers.get(0))
                                    .boxed()
                                    .toList());
                    subscriber.close();
                }
                publisher.awaitRounds(1);
            }
        }
    }

    @Test
    void aThousandSubscribersGetEachExpiryAndAreClosedAtAGap() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("CONFIG SET notify-keyspace-events Ex");
            List<RespClient> subscribers = Stream.generate(() -> rig.connect("SUBSCRIBE __keyevent@0__:expired"))
                    .limit(1000)
                    .toList();
            client.pipeline("SET a 1 PX 1", "SET b 1 PX 1", "SET c 1 PX 1");
            for (RespClient subscriber : subscribers) {
                assertThat(subscriber.read(3))
                        .extracting(frame -> frame.get(2).text())
                        .containsExactlyInAnyOrder("a", "b", "c");
            }
            rig.dropUpstream();
            subscribers.forEach(RespClient::expectClosed);
            RespClient again = rig.connect("SUBSCRIBE __keyevent@0__:expired");
            client.ok("SET", "d", 1, "PX", 1);
            assertThat(again.read().get(2).text()).isEqualTo("d");
        }
    }

    @Test
    void closesASubscriberThatDoesNotReadAndServesTheRest() {
        String message = "m".repeat(100_000);
        try (Rig rig = Rig.start("subscriber-output-limit=1mb")) {
            RespClient stalled = rig.connect("SUBSCRIBE c");
            RespClient reader = rig.connect("SUBSCRIBE c");
            for (int i = 0; i < 400; i++) {
                rig.admin().ok("PUBLISH", "c", i + message);
                assertThat(reader.read().get(2).text()).isEqualTo(i + message);
            }
            rig.awaitClosed("output_limit", 1);
            assertThat(stalled.readUntilClosed().length()).isLessThan(400 * message.length());
        }
    }

    @Test
    void closesASubscriberWhoseChannelIsRevoked() {
        try (Rig rig = Rig.start()) {
            rig.admin().pipeline("ACL SETUSER u on >p resetchannels &c +@all");
            RespClient revoked = rig.connect("AUTH u p", "SUBSCRIBE c");
            RespClient other = rig.connect("SUBSCRIBE c");
            rig.admin().pipeline("ACL SETUSER u resetchannels");
            revoked.expectClosed();
            rig.admin().ok("PUBLISH", "c", "m");
            assertThat(other.read().texts()).containsExactly("message", "c", "m");
        }
    }

    @Test
    void subscribingInsideMultiNeverUpsetsTheSharedConnection() {
        try (Rig rig = Rig.start();
                Crowd others = Crowd.counting(2, rig::connect)) {
            rig.connect()
                    .sendRaw(
                            Twins.encode("MULTI", "SUBSCRIBE a b", "PSUBSCRIBE p q", "UNSUBSCRIBE a b", "EXEC", "QUIT"))
                    .readUntilClosed();
            eventually(() ->
                    assertThat(rig.admin().ok("PUBSUB", "NUMPAT").integer()).isZero());
            others.awaitRounds(10);
        }
    }

    @Test
    void aSubscribeInsideMultiTakesEffectAtItsPlace() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("HELLO 3");
            client.pipeline("MULTI", "SUBSCRIBE c", "PUBLISH c after");
            assertThat(client.call("EXEC").get(1).integer()).isEqualTo(1);
            assertThat(client.read().texts()).containsExactly("message", "c", "after");
        }
    }

    @Test
    void aSubscribeInsideAnAbortedTransactionLeavesNothing() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect();
            RespClient direct = rig.direct();
            try (Crowd publisher = Crowd.repeat(1, index -> () -> direct.ok("PUBLISH", "c", "m"))) {
                for (int i = 0; i < 50; i++) {
                    client.pipeline("WATCH k", "INCR k", "MULTI", "SUBSCRIBE c");
                    assertThat(client.call("EXEC").isNull()).isTrue();
                    assertThat(client.call("PING").text()).isEqualTo("PONG");
                }
            }
            assertThat(rig.admin().ok("PUBSUB", "CHANNELS").items()).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"BAREST", "REDIS_ENTERPRISE_6"})
    void worksOverResp2AndWithoutClient(Provider provider) {
        try (Hosted hosted = Hosted.by(provider, "budget=8")) {
            hosted.rig().expectConnections(100);
            RespClient publisher = hosted.connect();
            RespClient quiet = hosted.connect("PSUBSCRIBE q*");
            List<RespClient> loud = List.of(hosted.connect("SUBSCRIBE c"), hosted.connect("SUBSCRIBE c"));
            assertThat(publisher.ok("PUBSUB", "NUMSUB", "c").get(1).integer()).isEqualTo(2);
            for (String message : List.of("small", "m".repeat(2 << 20), "pong")) {
                assertThat(publisher.ok("PUBLISH", "c", message).integer()).isEqualTo(2);
                loud.forEach(client -> assertThat(client.read().texts()).containsExactly("message", "c", message));
            }
            assertThat(hosted.admin()
                            .ok("CLIENT", "LIST", "TYPE", "pubsub")
                            .text()
                            .lines())
                    .hasSize(2);
            publisher.ok("PUBLISH", "quiet", "m");
            assertThat(quiet.read().texts()).containsExactly("pmessage", "q*", "quiet", "m");
            assertThat(quiet.call("PING").texts()).containsExactly("pong", "");
            assertThat(quiet.call("PUNSUBSCRIBE").texts()).containsExactly("punsubscribe", "q*", "0");
            assertThat(quiet.call("UNSUBSCRIBE").get(2).integer()).isZero();
        }
    }

    /** With less room than the headroom, a connection closes as soon as nothing relies on it. */
    @Test
    void itsConnectionsCloseWithTheirLastListenerAndNotBefore() {
        try (Rig rig = Rig.start("headroom=4", Rig.LEAST_BUDGET)) {
            RespClient subscriber = rig.connect("SUBSCRIBE c");
            RespClient monitor = rig.connect("MONITOR");
            assertThat(subscriber.hasInput(Duration.ofSeconds(1))).isFalse();
            assertThat(rig.admin().ok("CLIENT", "LIST").text()).contains("respool-pubsub", "respool-spare");
            subscriber.close();
            monitor.close();
            eventually(() -> assertThat(rig.admin().ok("CLIENT", "LIST").text())
                    .doesNotContain("respool-pubsub", "respool-spare"));
            subscriber = rig.connect("SUBSCRIBE c");
            rig.admin().ok("PUBLISH", "c", "m");
            assertThat(subscriber.read().texts()).containsExactly("message", "c", "m");
        }
    }

    @Test
    void whatWaitedForAnOutageIsDroppedWithItsClient() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            List<RespClient> clients = List.of(rig.connect("PING"), rig.connect("PING"), rig.connect("PING"));
            rig.redis().kill();
            eventually(() -> assertThat(rig.proxy().isReady()).isFalse());
            clients.get(0).send("SUBSCRIBE", "c");
            clients.get(1).send("SCRIPT", "KILL");
            clients.get(2).send("CLIENT", "UNPAUSE");
            clients.forEach(RespClient::close);
            eventually(() ->
                    assertThat(rig.proxy().snapshot().clients().connected()).isZero());
            rig.redis().restart();
            // These go behind whatever still waited for the two connections.
            rig.connect("INFO", "SUBSCRIBE other");
            assertThat(rig.admin().ok("INFO", "commandstats").text()).doesNotContain("script", "unpause");
            eventually(() ->
                    assertThat(rig.admin().ok("PUBSUB", "CHANNELS").texts()).containsExactly("other"));
        }
    }

    @Test
    void aClientKilledInMidUnsubscribeEndsNobodyElsesSubscription() {
        String many = IntStream.range(0, 500).mapToObj(i -> " own" + i).collect(Collectors.joining());
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient staying = rig.connect("SUBSCRIBE shared");
            RespClient killer = rig.connect("CLIENT KILL ID 999999");
            RespClient victim = rig.connect();
            long id = victim.ok("CLIENT", "ID").integer();
            victim.sendRaw(Twins.encode("SUBSCRIBE shared" + many)).read(501);
            rig.whileFrozen(() -> {
                victim.send("UNSUBSCRIBE").hasInput(Duration.ofMillis(100));
                assertThat(killer.ok("CLIENT", "KILL", "ID", id).integer()).isEqualTo(1);
            });
            victim.readUntilClosed();
            eventually(() ->
                    assertThat(rig.admin().ok("PUBSUB", "CHANNELS").texts()).containsExactly("shared"));
            assertThat(killer.ok("PUBLISH", "shared", "m").integer()).isEqualTo(1);
            assertThat(staying.read().texts()).containsExactly("message", "shared", "m");
        }
    }
}
