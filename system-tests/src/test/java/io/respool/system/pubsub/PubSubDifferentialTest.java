package io.respool.system.pubsub;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Dice;
import io.respool.system.Twins;
import io.respool.testkit.Reply;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Random subscriptions and messages give the same frames as on a second Redis. */
class PubSubDifferentialTest {
    private static final int SUBSCRIBERS = 4;

    // No channel matches two patterns, as their order depends on a server's hash seed.
    private static final List<String> SUBSCRIBING = List.of(
            "<SUBSCRIBE|subscribe|SSUBSCRIBE> <a1|a2|b1|a1 a2|a1 a1|a2 b1 c>",
            "SUBSCRIBE <a1|b1|c>",
            "PSUBSCRIBE <a*|b?|a* b?>",
            "<UNSUBSCRIBE|SUNSUBSCRIBE> <|a1|a2|b1 c|none>",
            "PUNSUBSCRIBE <|a*|b?|none>",
            "<PING|PING hi|GET k|INCR k|SELECT 0|NOSUCH|SUBSCRIBE|GET|CLIENT GETNAME>",
            "<HELLO 2|HELLO 3|HELLO 3|RESET>");
    private static final List<String> PUBLISHING = List.of(
            "<PUBLISH|PUBLISH|SPUBLISH> <a1|a2|b1|c|none> <hello|''|'\r\n'>",
            "PUBSUB <NUMSUB a1 a2 none|SHARDNUMSUB a1 b1|CHANNELS a1|NUMPAT>");

    @ParameterizedTest
    @MethodSource("io.respool.system.Dice#seeds")
    void deliversTheSameFrames(long seed) {
        try (Twins twins = seed % 2 == 0 ? new Twins("workers=3") : new Twins()) {
            twins.onBothServers("ACL SETUSER narrow on >pw ~* resetchannels &a* +@all");
            Twins.Pair publisher = twins.connect();
            List<Twins.Pair> subscribers =
                    Stream.generate(twins::connect).limit(SUBSCRIBERS).toList();
            subscribers.get(0).same("AUTH narrow pw");
            Dice.play(seed, dice -> {
                for (int step = 0; step < 500; step++) {
                    int who = dice.below(2 * SUBSCRIBERS);
                    String command = dice.command(who < SUBSCRIBERS ? SUBSCRIBING : PUBLISHING);
                    dice.note(Math.min(who, SUBSCRIBERS), command);
                    if (who < SUBSCRIBERS) {
                        subscribers.get(who).send(command);
                        compareFrames(subscribers.get(who), command.strip().endsWith("UNSUBSCRIBE"));
                    } else {
                        publisher.same(command);
                        subscribers.forEach(subscriber -> compareFrames(subscriber, false));
                    }
                }
            });
        }
    }

    /** Expects what the oracle has sent so far, and then nothing more. */
    private static void compareFrames(Twins.Pair pair, boolean namesInAnyOrder) {
        List<Reply> expected = new ArrayList<>();
        Reply fence = pair.direct().call("PING", "fence");
        while (!fence.raw().contains("fence")) {
            expected.add(fence);
            fence = pair.direct().read();
        }
        List<Reply> actual = pair.proxied().read(expected.size());
        if (namesInAnyOrder) {
            assertThat(lines(actual)).containsExactlyInAnyOrderElementsOf(lines(expected));
        } else {
            assertThat(Twins.comparable(actual)).isEqualTo(Twins.comparable(expected));
        }
        assertThat(pair.proxied().call("PING", "fence")).isEqualTo(fence);
    }

    private static List<String> lines(List<Reply> frames) {
        return frames.stream().flatMap(frame -> frame.raw().lines()).toList();
    }
}
