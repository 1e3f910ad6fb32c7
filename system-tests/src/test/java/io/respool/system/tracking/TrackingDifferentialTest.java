package io.respool.system.tracking;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Dice;
import io.respool.system.Twins;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Under random reads and writes, a cache behind the proxy never keeps a key that one on a second Redis drops. */
class TrackingDifferentialTest {
    private static final List<String> MODES = List.of("", "", "NOLOOP", "OPTIN", "OPTOUT", "BCAST", "BCAST PREFIX a:");
    private static final List<String> KEYS = List.of("a:1", "a:2", "b:1", "b:2");
    private static final List<String> WRITES = List.of(
            "<INCR|INCR|DEL> <a:1|a:2|b:1|b:2>",
            "MSET <a:1|a:2> 1 <b:1|b:2> 2",
            "EVAL 'return redis.call(\"incr\", KEYS[1])' 1 <a:1|b:2>");

    @ParameterizedTest
    @MethodSource("io.respool.system.Dice#seeds")
    void invalidatesAtLeastAsOften(long seed) {
        try (Twins twins = seed % 2 == 0 ? new Twins("workers=2") : new Twins()) {
            List<Cache> caches =
                    MODES.stream().map(mode -> new Cache(twins.connect(), mode)).toList();
            Dice.play(seed, dice -> {
                for (int step = 0; step < 400; step++) {
                    int who = dice.below(caches.size());
                    int roll = dice.below(100);
                    if (roll < 65) {
                        String key = dice.pick(KEYS);
                        boolean flagged = dice.below(2) == 0;
                        dice.note(
                                who, "GET " + key + (flagged ? " after CLIENT CACHING, where its mode has that" : ""));
                        caches.get(who).read(key, flagged);
                        continue;
                    }
                    String write = roll == 99 ? "FLUSHALL" : dice.command(WRITES);
                    dice.note(roll < 85 ? who : -1, write);
                    if (roll < 85) {
                        caches.get(who).same(write);
                    } else {
                        twins.onBothServers(write);
                    }
                    caches.forEach(Cache::awaitInvalidations);
                }
            });
        }
    }

    private static final class Cache {
        private final Twins.Pair pair;
        private final String mode;
        private final Set<String> direct = new HashSet<>();
        private final Set<String> proxied = new HashSet<>();

        Cache(Twins.Pair pair, String mode) {
            this.pair = pair;
            this.mode = mode;
            pair.same("HELLO 3", "CLIENT TRACKING ON " + mode, "CLIENT TRACKINGINFO");
        }

        void read(String key, boolean flagged) {
            if (flagged && mode.startsWith("OPT")) {
                same("CLIENT CACHING " + (mode.equals("OPTIN") ? "yes" : "no"));
            }
            same("GET " + key);
            if (!mode.startsWith("OPT") || flagged == mode.equals("OPTIN")) {
                direct.add(key);
                proxied.add(key);
            }
        }

        void same(String command) {
            pair.send(command);
            assertThat(reply(pair.proxied(), proxied)).as(command).isEqualTo(reply(pair.direct(), direct));
        }

        /** Redis sends BCAST invalidations at the end of its loop, so the first PING may overtake them. */
        void awaitInvalidations() {
            reply(pair.direct().send("PING"), direct);
            reply(pair.direct().send("PING"), direct);
            while (!direct.containsAll(proxied)) {
                assertThat(pair.proxied().hasInput(Duration.ofSeconds(10)))
                        .as("an invalidation in mode '%s', which keeps %s where direct keeps %s", mode, proxied, direct)
                        .isTrue();
                invalidate(pair.proxied().read(), proxied);
            }
        }

        private static Reply reply(RespClient client, Set<String> cached) {
            Reply frame = client.read();
            while (frame.isPush()) {
                invalidate(frame, cached);
                frame = client.read();
            }
            return frame;
        }

        private static void invalidate(Reply push, Set<String> cached) {
            assertThat(push.raw()).startsWith(">2\r\n$10\r\ninvalidate\r\n");
            if (push.get(1).isNull()) {
                cached.clear();
            }
            push.get(1).texts().forEach(cached::remove);
        }
    }
}
