package io.respool.system.pubsub;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Twins;
import io.respool.system.faults.Front;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Before 7.2, Redis searches all of a connection's patterns for each one that is added or dropped, and serves nobody meanwhile. */
class ManyPatternsTest {
    private static final int CLIENTS = 60;
    private static final int EACH = 100;

    /** Stands once in each pattern, and in nothing else that is sent. */
    private static final char MARK = '~';

    @Test
    void redisIsGivenFewAtATimeWhereEachCostsItMuch() {
        AtomicInteger unanswered = new AtomicInteger();
        AtomicInteger most = new AtomicInteger();
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port());
                Front front = Front.start(link.url())) {
            List<RespClient> crowd =
                    IntStream.range(0, CLIENTS).mapToObj(i -> front.connect()).toList();
            front.connect("SUBSCRIBE first");
            link.rewrite((direction, bytes) -> {
                int patterns = (int) new String(bytes, StandardCharsets.ISO_8859_1)
                        .chars()
                        .filter(c -> c == MARK)
                        .count();
                int change = direction == FaultyLink.Direction.TO_SERVER ? patterns : -patterns;
                most.accumulateAndGet(unanswered.addAndGet(change), Math::max);
                return bytes;
            });
            redis.freeze();
            try {
                for (int i = 0; i < CLIENTS; i++) {
                    String prefix = " p" + i + MARK;
                    crowd.get(i)
                            .sendRaw(Twins.encode("PSUBSCRIBE"
                                    + IntStream.range(0, EACH)
                                            .mapToObj(n -> prefix + n + "*")
                                            .collect(Collectors.joining())));
                }
                eventually(() ->
                        assertThat(front.snapshot().clients().subscriptions()).isEqualTo(CLIENTS * EACH + 1));
            } finally {
                redis.thaw();
            }
            crowd.forEach(client ->
                    assertThat(client.read(EACH).get(EACH - 1).get(2).integer()).isEqualTo(EACH));
            assertThat(redis.stat("pubsub_patterns")).isEqualTo(CLIENTS * EACH);
            crowd.forEach(RespClient::close);
            eventually(() -> assertThat(redis.stat("pubsub_patterns")).isZero());
            if (redis.isAtLeast(7, 2)) {
                assertThat(redis.calls("psubscribe")).isLessThanOrEqualTo(CLIENTS);
            } else {
                assertThat(most).hasValueLessThanOrEqualTo(1000);
            }
        }
    }
}
