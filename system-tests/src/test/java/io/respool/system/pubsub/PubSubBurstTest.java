package io.respool.system.pubsub;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages that are each within Redis's limit for one subscriber, and together pass it for one link. */
class PubSubBurstTest {
    private static final int SUBSCRIBERS = 100;
    private static final String MESSAGE = "x".repeat(50 * 1024);

    private static Rig start() {
        return Rig.before(RedisServer.start("--client-output-buffer-limit", "pubsub", "4mb", "0", "0"), "budget=12");
    }

    private static List<RespClient> subscribers(Rig rig, String command) {
        return IntStream.range(0, SUBSCRIBERS)
                .mapToObj(i -> rig.connect(command.formatted(i)))
                .toList();
    }

    private static void publishToEachInOneTransaction(RespClient publisher) {
        String publishes = IntStream.range(0, SUBSCRIBERS)
                .mapToObj(i -> RespClient.encode("PUBLISH", "c" + i, MESSAGE))
                .collect(Collectors.joining());
        publisher.sendRaw(Twins.encode("MULTI") + publishes + Twins.encode("EXEC"));
        assertThat(publisher.read(SUBSCRIBERS + 2).get(SUBSCRIBERS + 1).items()).hasSize(SUBSCRIBERS);
    }

    private static void assertEachGetsIt(List<RespClient> subscribers) {
        subscribers.forEach(client -> assertThat(client.read().texts()).endsWith(MESSAGE));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTransactionReachesEverySubscriber(boolean direct) {
        try (Rig rig = start()) {
            List<RespClient> subscribers = IntStream.range(0, 2 * SUBSCRIBERS)
                    .mapToObj(i -> "SUBSCRIBE c" + i / 2)
                    .map(command -> direct ? rig.direct(command) : rig.connect(command))
                    .toList();
            RespClient publisher = direct ? rig.direct() : rig.connect();
            for (int round = 0; round < 2; round++) {
                publishToEachInOneTransaction(publisher);
                assertEachGetsIt(subscribers);
            }
        }
    }

    @Test
    void oneMessageReachesEveryPatternThatItMatches() {
        try (Rig rig = start()) {
            List<RespClient> subscribers = subscribers(rig, "PSUBSCRIBE new[s%d]");
            assertThat(rig.connect().ok("PUBLISH", "news", MESSAGE).integer()).isEqualTo(SUBSCRIBERS);
            assertEachGetsIt(subscribers);
        }
    }

    /** Redis would close that one on a connection of its own too. */
    @Test
    void aSubscriberOfAllTheChannelsIsClosedAlone() {
        try (Rig rig = start()) {
            RespClient quiet = rig.connect("SUBSCRIBE quiet");
            RespClient greedy = rig.connect();
            IntStream.range(0, SUBSCRIBERS).forEach(i -> greedy.ok("SUBSCRIBE", "c" + i));
            List<RespClient> subscribers = subscribers(rig, "SUBSCRIBE c%d");
            publishToEachInOneTransaction(rig.connect());
            greedy.readUntilClosed();
            assertEachGetsIt(subscribers);
            rig.admin().ok("PUBLISH", "quiet", "m");
            assertThat(quiet.read().texts()).containsExactly("message", "quiet", "m");
        }
    }
}
