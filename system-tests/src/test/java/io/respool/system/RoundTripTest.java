package io.respool.system;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What the proxy sends while Redis is frozen, it has sent without waiting for a reply: that costs one round trip. */
class RoundTripTest {
    private final Queue<String> sent = new ConcurrentLinkedQueue<>();
    private final RedisServer redis = RedisServer.startLocal();

    @AutoClose
    private final FaultyLink link = FaultyLink.to(redis.port()).rewrite((direction, bytes) -> {
        if (direction == FaultyLink.Direction.TO_SERVER) {
            sent.add(new String(bytes, ISO_8859_1));
        }
        return bytes;
    });

    private void whileFrozen(Runnable send, String expected, int times) {
        redis.freeze();
        try {
            sent.clear();
            send.run();
            eventually(() -> assertThat(Pattern.compile(expected)
                            .matcher(String.join("", sent))
                            .results())
                    .hasSize(times));
        } finally {
            redis.thaw();
        }
    }

    @Test
    void twoHundredUnpipelinedClientsDoNotQueueBehindOneAnother() {
        try (Rig rig = Rig.before(redis, "upstream=" + link.url())) {
            List<RespClient> clients =
                    Stream.generate(() -> rig.connect("GET n")).limit(200).toList();
            whileFrozen(() -> clients.forEach(client -> client.send("INCR", "n")), "INCR", 200);
            assertThat(clients.stream().map(client -> client.read().integer())).doesNotHaveDuplicates();
        }
    }

    @Test
    void aTransactionThatArrivesWholeIsSentWhole() {
        try (Rig rig = Rig.before(redis, "upstream=" + link.url())) {
            RespClient client = rig.connect("MULTI", "INCR n", "EXEC");
            whileFrozen(() -> client.sendRaw(Twins.encode("MULTI", "INCR n", "INCR n", "EXEC")), "EXEC", 1);
            assertThat(client.read(4).get(3).texts()).containsExactly("2", "3");
        }
    }

    @Test
    void aBlockingPopIsTriedAtOnce() {
        try (Rig rig = Rig.before(redis, "upstream=" + link.url())) {
            RespClient consumer = rig.connect("RPUSH q a b", "BLPOP q 0");
            whileFrozen(() -> consumer.send("BLPOP", "q", 0), "(?i)LM?POP", 1);
            assertThat(consumer.read().texts()).containsExactly("q", "b");
        }
    }
}
