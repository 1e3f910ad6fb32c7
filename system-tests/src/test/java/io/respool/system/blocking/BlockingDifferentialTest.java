package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Dice;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Random waits, pushes, unblocks and departures wake the same clients with the same bytes as on a second Redis. */
class BlockingDifferentialTest {
    private static final int WORKERS = 6;
    private static final List<String> WAITS = List.of(
            "<BLPOP|BRPOP> <a|b|a b|b a|a a|text> 0",
            "BLMOVE <a|b> done <LEFT|RIGHT> <LEFT|RIGHT> 0",
            "BRPOPLPUSH <a|b> done 0",
            "BLMPOP 0 2 <a b|b a> <LEFT|RIGHT> <|COUNT 2>",
            "<BZPOPMIN|BZPOPMAX> <y|z|y z> 0",
            "BZMPOP 0 2 y z <MIN|MAX> <|COUNT 2>",
            "XREAD <|COUNT 1> BLOCK 0 STREAMS <s $|t $|s t $ $|s 0>",
            "XREADGROUP GROUP g <one|two> <|COUNT 1> BLOCK 0 STREAMS s >",
            "HELLO <2|3>");
    private static final List<String> WRITES = List.of(
            "<LPUSH|RPUSH> <a|b> <1|2|3 4|5 6 7>",
            "<LPUSH|RPUSH> <a|b> 8",
            "ZADD <y|z> <1 p|2.5 q|3 r 4 s>",
            "XADD <s|t> ID f v",
            "EVAL 'return redis.call(\"rpush\", KEYS[1], \"lua\")' 1 <a|b>",
            "DEL <a|b|y|z|done>");
    private static final String[] LOOKS = {"LRANGE a 0 -1", "LRANGE b 0 -1", "LRANGE done 0 -1", "ZCARD y", "ZCARD z"};

    @ParameterizedTest
    @MethodSource("io.respool.system.Dice#seeds")
    void wakesTheSameWaiters(long seed) {
        try (Twins twins = seed % 2 == 0 ? new Twins("workers=2") : new Twins()) {
            twins.onBothServers("SET text v", "XGROUP CREATE s g $ MKSTREAM");
            Dice.play(seed, dice -> play(twins, dice));
        }
    }

    private static void play(Twins twins, Dice dice) {
        Twins.Pair producer = twins.connect();
        List<Worker> consumers = new ArrayList<>(
                Stream.generate(() -> new Worker(twins)).limit(WORKERS).toList());
        for (int step = 1; step <= 250; step++) {
            int who = dice.below(WORKERS);
            Worker consumer = consumers.get(who);
            int roll = dice.below(10);
            if (!consumer.waiting && roll < 7) {
                String wait = dice.command(WAITS);
                dice.note(who, wait, "ECHO behind");
                consumer.pair.send(wait, "ECHO behind");
                consumer.waiting = true;
                eventually(() -> assertThat(
                                consumer.isBlocked() || consumer.pair.direct().hasInput(Duration.ZERO))
                        .isTrue());
            } else if (roll == 0) {
                String how = dice.command(List.of("<TIMEOUT|ERROR>"));
                dice.note(who, "is unblocked with " + how);
                assertThat(producer.proxied().call("CLIENT", "UNBLOCK", consumer.proxiedId, how))
                        .isEqualTo(producer.direct().call("CLIENT", "UNBLOCK", consumer.directId, how));
            } else if (roll == 1) {
                dice.note(who, "reconnects");
                consumer.pair.close();
                eventually(() -> assertThat(consumer.isBlocked()).isFalse());
                consumers.set(who, new Worker(twins));
            } else {
                String write = dice.command(WRITES).replace("ID", step + "-1");
                dice.note(WORKERS, write);
                producer.same(write);
                producer.samePipelined(LOOKS);
            }
            settle(twins, consumers);
        }
    }

    private static void settle(Twins twins, List<Worker> consumers) {
        int waiting = 0;
        for (Worker consumer : consumers) {
            if (consumer.waiting && !consumer.isBlocked()) {
                consumer.pair.sameFrames(2, "the wait of client " + consumers.indexOf(consumer));
                consumer.waiting = false;
            }
            waiting += consumer.waiting ? 1 : 0;
        }
        twins.rig.awaitBlocked(waiting);
    }

    private static final class Worker {
        final RedisServer oracle;
        final Twins.Pair pair;
        final long proxiedId;
        final long directId;
        boolean waiting;

        Worker(Twins twins) {
            oracle = twins.oracle;
            pair = twins.connect();
            proxiedId = pair.proxied().ok("CLIENT", "ID").integer();
            directId = pair.direct().ok("CLIENT", "ID").integer();
        }

        boolean isBlocked() {
            return oracle.admin().ok("CLIENT", "LIST", "ID", directId).text().contains(" flags=b");
        }
    }
}
