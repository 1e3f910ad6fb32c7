package io.respool.system.pubsub;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.testkit.RespClient;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Very many subscriptions: what they cost, and what they do to other clients. */
class PubSubScaleTest {
    private static String subscribe(String prefix, int channels) {
        return RespClient.encode(Stream.concat(
                        Stream.of("SUBSCRIBE"), IntStream.range(0, channels).mapToObj(i -> prefix + i))
                .toArray());
    }

    private static void readAcknowledgements(RespClient client, int count) {
        for (int i = 1; i < count; i++) {
            client.read();
        }
        assertThat(client.read().get(2).integer()).isEqualTo(count);
    }

    private static int subscriptions(RespClient client) {
        return Integer.parseInt(client.info("respool").get("respool_subscriptions"));
    }

    /** The serial collector leaves some garbage in place, except in every fourth full collection. */
    private static long heapInUse() {
        long least = Long.MAX_VALUE;
        for (int i = 0; i < 4; i++) {
            System.gc();
            least = Math.min(
                    least,
                    ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
        }
        return least;
    }

    /** A client that asks again and again, and counts the answers that it gets while the work is only partly done. */
    private static Crowd bystander(Rig rig, String section, String field, int total, AtomicInteger servedMidway) {
        RespClient client = rig.connect();
        return Crowd.repeat(1, index -> () -> {
            int now = Integer.parseInt(client.info(section).get(field));
            servedMidway.addAndGet(now > 0 && now < total ? 1 : 0);
        });
    }

    @Test
    void oneHugeSubscribeGoesInSlicesAndIsChargedWhatItCosts() {
        int channels = 400_000;
        try (Rig rig = Rig.start()) {
            RespClient subscriber = rig.connect();
            AtomicInteger servedMidway = new AtomicInteger();
            long before = heapInUse();
            try (Crowd other = bystander(rig, "respool", "respool_subscriptions", channels, servedMidway)) {
                readAcknowledgements(subscriber.sendRaw(subscribe("channel:", channels)), channels);
            }
            assertThat(servedMidway).hasValueGreaterThan(50);
            assertThat(rig.redis().calls("subscribe")).isLessThanOrEqualTo(channels / 500);
            rig.admin().ok("PUBLISH", "channel:399999", "m");
            assertThat(subscriber.read().texts()).containsExactly("message", "channel:399999", "m");
            long used = heapInUse() - before;
            assertThat(rig.proxy().snapshot().bufferBytes()).isBetween(used * 9 / 10, used * 3 / 2);
        }
    }

    /** Progress is read from Redis's count. The proxy's own falls later, once Redis has answered for the whole crowd. */
    @Test
    void aCrowdLeavesInSlicesAndFewCommands() {
        int clients = Integer.getInteger("subscribers", 1000);
        try (Rig rig = Rig.start()) {
            List<RespClient> crowd = new ArrayList<>();
            for (int i = 0; i < clients; i++) {
                crowd.add(rig.connect().sendRaw(subscribe(i + ":", 200)));
            }
            crowd.forEach(client -> readAcknowledgements(client, 200));
            AtomicInteger servedMidway = new AtomicInteger();
            try (Crowd other = bystander(rig, "stats", "pubsub_channels", 200 * clients, servedMidway)) {
                other.awaitRounds(10);
                crowd.forEach(RespClient::close);
                eventually(() -> assertThat(rig.redis().stat("pubsub_channels")).isZero());
            }
            assertThat(rig.redis().calls("unsubscribe")).isLessThanOrEqualTo(clients);
            assertThat(servedMidway).hasValueGreaterThan(5);
        }
    }

    @Test
    void smallSubscribersTogetherCannotPassTheBufferLimit() {
        long limit = 8 << 20;
        try (Rig rig = Rig.start("buffer-limit=8mb")) {
            RespClient small = rig.connect("SUBSCRIBE small");
            for (int i = 0; i < 400; i++) {
                rig.connect().sendRaw(subscribe(i + ":", 200));
            }
            eventually(() -> {
                assertThat(rig.proxy().snapshot().clients().closed().get("buffer_limit"))
                        .isGreaterThan(200);
                assertThat(rig.proxy().snapshot().clients().subscriptions()).isBetween(20_000, (int) limit / 240);
            });
            rig.admin().ok("PUBLISH", "small", "m");
            assertThat(small.read().texts()).containsExactly("message", "small", "m");
        }
    }

    @Test
    void refusesTooManySubscriptionsWhole() {
        try (Rig rig = Rig.start("max-subscriptions=600")) {
            RespClient client = rig.connect("HELLO 3");
            assertThat(client.sendRaw(subscribe("c", 601)).read().text()).contains("see max-subscriptions");
            assertThat(subscriptions(client)).isZero();
            readAcknowledgements(client.sendRaw(subscribe("c", 600)), 600);
            assertThat(client.call("SUBSCRIBE", "c0").get(2).integer()).isEqualTo(600);
            assertThat(client.send("UNSUBSCRIBE").read(600).get(599).get(2).integer())
                    .isZero();
        }
    }
}
