package io.respool.system.pubsub;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.system.Twins;
import io.respool.system.faults.Front;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * One client begins or ceases to listen and does not wait for the answer, and another's command follows at once. Redis
 * runs them in the order in which it read them, and so must the proxy, though they take different connections.
 */
class ListenerOrderTest {
    private static final Duration ONE_WAY = Duration.ofMillis(15);

    @AutoClose
    private final RedisServer redis = RedisServer.start("--notify-keyspace-events", "KA");

    @AutoClose
    private final FaultyLink link = FaultyLink.to(redis.port());

    private String sha;

    @BeforeEach
    void loadAScriptThatTheProxyNeverSees() {
        sha = redis.admin()
                .ok("SCRIPT", "LOAD", "return redis.call('publish', 'ne' .. 'ws', 'm')")
                .text();
    }

    private String encode(String commands) {
        return Twins.encode(commands.replace("SHA", sha).split(" *; *"));
    }

    /** Returns once the proxy has read the bytes. */
    private static void send(Proxy proxy, RespClient client, String bytes) {
        long before = proxy.snapshot().clients().bytesIn();
        client.sendRaw(bytes);
        eventually(() -> assertThat(proxy.snapshot().clients().bytesIn()).isEqualTo(before + bytes.length()));
    }

    private static int count(String commands) {
        return commands.split(";").length;
    }

    /** The frames up to the answer to a PING, which comes after every earlier message. */
    private static List<Reply> drain(RespClient listener) {
        List<Reply> frames = new ArrayList<>();
        listener.send("PING", "end");
        for (Reply frame = listener.read(); !frame.raw().endsWith("$3\r\nend\r\n"); frame = listener.read()) {
            frames.add(frame);
        }
        return frames;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
                    SUBSCRIBE news                                   | PUBLISH news m
                    SUBSCRIBE a; PING; SUBSCRIBE b; SUBSCRIBE news   | PUBLISH news m
                    SELECT 1; CLIENT SETNAME n; SUBSCRIBE news       | PUBLISH news m
                    MULTI; SUBSCRIBE news; EXEC                      | PUBLISH news m
                    PSUBSCRIBE n*                                    | PUBLISH news m
                    SSUBSCRIBE news                                  | SPUBLISH news m
                    SUBSCRIBE news; PSUBSCRIBE n*                    | MULTI; PUBLISH news m; EXEC
                    SUBSCRIBE a; SUBSCRIBE b; SUBSCRIBE news         | EVALSHA SHA 0
                    SUBSCRIBE a; SUBSCRIBE news                      | PUBSUB NUMSUB news
                    SUBSCRIBE news                                   | PUBSUB CHANNELS
                    PSUBSCRIBE n*                                    | PUBSUB NUMPAT
                    SUBSCRIBE __keyspace@0__:k                       | SET k v
                    SUBSCRIBE news; SUBSCRIBE a; UNSUBSCRIBE news    | PUBLISH news m
                    SUBSCRIBE news; SUBSCRIBE a; RESET               | PUBLISH news m
                    """)
    void aCommandFollowsTheSubscriptionsThatWereReadBeforeIt(String first, String second) {
        List<Reply> heard;
        List<Reply> answered;
        try (RespClient listener = redis.connect();
                RespClient other = redis.connect()) {
            heard = drain(listener.sendRaw(encode(first)));
            answered = other.sendRaw(encode(second)).read(count(second));
            heard.addAll(drain(listener));
        }
        eventually(() -> assertThat(redis.stat("connected_clients")).isEqualTo(1));
        try (Front front = Front.start(link.url())) {
            RespClient listener = front.connect("PING");
            RespClient other = front.connect("PING");
            link.delay(ONE_WAY);
            send(front.proxy(), listener, encode(first));
            assertThat(other.sendRaw(encode(second)).read(count(second))).isEqualTo(answered);
            assertThat(drain(listener)).isEqualTo(heard);
            link.delay(Duration.ZERO);
        }
    }

    @Test
    void soItDoesWhenEachWasReadByItselfAndOnAnotherLoop() {
        try (Front front = Front.start(link.url(), "workers=4")) {
            RespClient listener = front.connect("SUBSCRIBE first");
            RespClient other = front.connect("PING");
            link.delay(ONE_WAY);
            send(front.proxy(), listener, encode("PING"));
            IntStream.range(0, 8).forEach(i -> send(front.proxy(), listener, encode("SUBSCRIBE c" + i)));
            assertThat(other.ok("PUBLISH", "c7", "m").integer()).isEqualTo(1);
            assertThat(listener.read(10).get(9).texts()).containsExactly("message", "c7", "m");
            link.delay(Duration.ZERO);
        }
    }

    /** Nothing here waits for the proxy to read the first command, and either loop may be the first to wake. */
    @Test
    void whatArrivesFirstOnAnotherLoopIsReadFirst() {
        try (Front front = Front.start(redis.url(), "workers=4")) {
            RespClient listener = front.connect("PING");
            RespClient other = front.connect("PING");
            for (int i = 0; i < 100; i++) {
                listener.send("SUBSCRIBE", i);
                assertThat(other.ok("PUBLISH", i, "m").integer()).isEqualTo(1);
                assertThat(listener.read(2).get(1).texts()).containsExactly("message", "" + i, "m");
                listener.send("UNSUBSCRIBE", i);
                assertThat(other.ok("PUBLISH", i, "m").integer()).isZero();
                listener.read();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"UNSUBSCRIBE", "RESET", "a close"})
    void aSubscriberThatHasLeftIsNotCounted(String way) {
        try (Front front = Front.start(link.url())) {
            String channels = IntStream.range(0, 3000).mapToObj(i -> " c" + i).collect(Collectors.joining());
            RespClient listener = front.connect();
            listener.sendRaw(encode("SUBSCRIBE" + channels)).read(3000);
            RespClient other = front.connect("PING");
            link.delay(ONE_WAY);
            if (way.equals("a close")) {
                listener.close();
                eventually(
                        () -> assertThat(front.snapshot().clients().connected()).isEqualTo(1));
            } else {
                send(front.proxy(), listener, encode(way));
            }
            assertThat(other.ok("PUBLISH", "c2999", "m").integer()).isZero();
            link.delay(Duration.ZERO);
        }
    }

    /** It would hold every command of the pool. A paused pool lets no hold run out, so one would still be there. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aScriptThatWaitsForASubscriptionIsStillTracked(boolean inTransaction) {
        try (Front front = Front.start(link.url())) {
            RespClient tracker = front.connect("HELLO 3", "CLIENT TRACKING ON OPTIN", "CLIENT CACHING yes");
            RespClient subscriber = front.connect("PING");
            RespClient writer = front.connect("PING");
            String script = RespClient.encode("EVAL", "return redis.call('GET', KEYS[1])", 1, "opted");
            link.delay(ONE_WAY);

            send(front.proxy(), subscriber, encode("SUBSCRIBE news"));
            tracker.sendRaw(inTransaction ? encode("MULTI") + script + encode("EXEC") : script)
                    .read(inTransaction ? 3 : 1);
            writer.ok("SET", "opted", "v");

            assertThat(tracker.read().get(1).texts()).containsExactly("opted");
        }
    }

    @Test
    void broadcastTrackingReportsTheNextWrite() {
        try (Front front = Front.start(link.url())) {
            RespClient tracker = front.connect("HELLO 3");
            RespClient other = front.connect("PING");
            link.delay(ONE_WAY);
            send(front.proxy(), tracker, encode("CLIENT TRACKING ON BCAST PREFIX k"));
            other.ok("SET", "k1", "v");
            assertThat(tracker.read().text()).isEqualTo("OK");
            other.ok("SET", "k2", "v");
            assertThat(tracker.read().get(1).texts()).contains("k1");
            link.delay(Duration.ZERO);
        }
    }

    @Test
    void theOrderOutlastsAnOutage() {
        try (Front front = Front.start(link.url())) {
            RespClient listener = front.connect("PING");
            RespClient other = front.connect("PING");
            link.acceptAndDrop();
            link.cut();
            front.awaitUnready();
            send(front.proxy(), listener, encode("SUBSCRIBE a; SUBSCRIBE b; SUBSCRIBE c; SUBSCRIBE news"));
            send(front.proxy(), other, encode("PUBLISH news m"));
            link.delay(ONE_WAY).restore();
            assertThat(other.read().integer()).isEqualTo(1);
            assertThat(listener.read(5).get(4).texts()).containsExactly("message", "news", "m");
            link.delay(Duration.ZERO);
        }
    }

    @Test
    void theOrderHoldsOnEveryNodeOfACluster() {
        try (RedisCluster cluster = RedisCluster.startBehindLinks(3);
                Front front = Front.start(cluster.url())) {
            for (RedisServer node : cluster.primaries()) {
                String channel = cluster.keyOn(node, "c");
                RespClient listener = front.connect();
                RespClient other = front.connect("GET " + channel);
                cluster.link(node).delay(ONE_WAY);
                send(front.proxy(), listener, encode("SUBSCRIBE news; SSUBSCRIBE " + channel));
                assertThat(other.ok("SPUBLISH", channel, "m").integer()).isEqualTo(1);
                assertThat(listener.read(3).get(2).texts()).containsExactly("smessage", channel, "m");
                cluster.link(node).delay(Duration.ZERO);
            }
        }
    }

    /** The subscription waits for a connection that cannot be had, for longer than any of these clients would wait. */
    @Test
    void aSubscriptionThatIsStuckDoesNotStopOthers() {
        try (Front front = Front.start(link.url(), "timeout=10m")) {
            RespClient other = front.connect("PING");
            link.acceptAndDrop();
            send(front.proxy(), front.connect(), encode("PSUBSCRIBE *"));
            assertThat(other.ok("PUBLISH", "news", "m").integer()).isZero();
            other.ok("SET", "k", "v");
            link.restore();
        }
    }

    /** The consumer's first look at the key is still on its way when the push comes. */
    @ParameterizedTest
    @ValueSource(strings = {"RPUSH q job; DEL q", "MULTI; RPUSH q job; EXEC; DEL q"})
    void aConsumerThatHasJustComeIsServedBeforeThePushersNextCommand(String push) {
        try (Front front = Front.start(redis.url(), "workers=1")) {
            RespClient consumer = front.connect("PING");
            RespClient pusher = front.connect("PING");
            redis.freeze();
            try {
                send(front.proxy(), consumer, encode("BLPOP q 0"));
                send(front.proxy(), pusher, encode(push));
            } finally {
                redis.thaw();
            }
            List<Reply> replies = pusher.read(count(push));
            assertThat(replies.get(replies.size() - 1).integer()).isZero();
            assertThat(consumer.read().texts()).containsExactly("q", "job");
        }
    }

    @Test
    void aSubscribeBehindABlockedCommandHasNotBegun() {
        try (Front front = Front.start(link.url())) {
            RespClient listener = front.connect();
            send(front.proxy(), listener, encode("BLPOP q 0; SUBSCRIBE news"));
            front.awaitBlocked(1);
            assertThat(front.connect().ok("PUBLISH", "news", "m").integer()).isZero();
        }
    }
}
