package io.respool.system.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever the proxy forwards as one command, Redis reads as exactly one, and answers with exactly one reply. */
class FramingPropertyTest {
    private static final long SEED = Long.getLong("respool.seed", 1);
    private static final List<String> FRAGMENTS = List.of(
            "\r", "\n", "\r\n", "*", "$", "-", "+", "0", "1", "9", " ", "\t", "\"", "'", "\\", "\\x4", "\0", "\377",
            "*0\r\n", "*-1\r\n", "$0\r\n");

    @Test
    void damagedStreamsGetTheServersRepliesAndEffectsAndNeverShiftANeighbours() {
        Random random = new Random(SEED);
        try (RedisServer oracle = RedisServer.start();
                Rig rig = Rig.start()) {
            RespClient neighbour = rig.connect();
            for (int round = 1; round <= 3000; round++) {
                String stream = damage(commands(random), random);
                String shown = "seed %d: %s"
                        .formatted(SEED, stream.replace("\r", "\\r").replace("\n", "\\n"));

                assertThat(exchange(rig.port(), stream, random.nextInt(stream.length())))
                        .as(shown)
                        .isEqualTo(exchange(oracle.port(), stream, 0));

                assertThat(neighbour.ok("INCR", "turn").integer()).as(shown).isEqualTo(round);
                assertThat(rig.admin().pipeline("LRANGE k 0 -1", "DEL k"))
                        .as(shown)
                        .isEqualTo(oracle.admin().pipeline("LRANGE k 0 -1", "DEL k"));
            }
            assertThat(rig.redis().calls("rpush"))
                    .isEqualTo(oracle.calls("rpush"))
                    .isGreaterThan(1000);
            assertThat(rig.proxy().snapshot().clients().closed().get("protocol_error"))
                    .isGreaterThan(100);
            assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
        }
    }

    /** Some versions of Redis echo a line end in an error, so that one command gets two frames. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "#!lua flags=\"a\\r\\n+INJECTED\"\nreturn 1",
                "error('a\\r\\n+INJECTED')",
                "return redis.error_reply('a\\r\\n+INJECTED')",
                "return {ok='a\\r\\n+INJECTED'}"
            })
    void aScriptCannotSplitItsReplyIntoANeighbours(String script) {
        try (Rig rig = Rig.start()) {
            RespClient neighbour = rig.connect("SET k mine");

            String received = exchange(rig.port(), RespClient.encode("EVAL", script, 0), 0);

            assertThat(received).isIn("", exchange(rig.direct(), RespClient.encode("EVAL", script, 0)));
            assertThat(neighbour.pipeline("GET k", "GET k"))
                    .allMatch(reply -> reply.text().equals("mine"));
        }
    }

    private static String commands(Random random) {
        StringBuilder stream = new StringBuilder();
        for (int i = random.nextInt(4); i >= 0; i--) {
            String value = "v" + FRAGMENTS.get(random.nextInt(FRAGMENTS.size())) + i;
            stream.append(
                    switch (random.nextInt(4)) {
                        case 0 -> "RPUSH k \"a\\n" + i + "\" 'b'\r\n";
                        case 1 -> RespClient.encode("RPUSH", "k", RespClient.encode("RPUSH", "k", "smuggled"));
                        default -> RespClient.encode("RPUSH", "k", value);
                    });
        }
        return stream.toString();
    }

    private static String damage(String commands, Random random) {
        StringBuilder stream = new StringBuilder(commands);
        for (int i = random.nextInt(3); i >= 0; i--) {
            int at = random.nextInt(stream.length());
            String fragment = random.nextInt(4) == 0 ? "" : FRAGMENTS.get(random.nextInt(FRAGMENTS.size()));
            stream.replace(at, at + random.nextInt(2), fragment);
        }
        return stream.toString();
    }

    /** Sends the stream in two writes, and returns all that comes back. */
    private static String exchange(int port, String stream, int split) {
        try (RespClient client = RespClient.connect(port)) {
            try {
                client.sendRaw(stream.substring(0, split));
                return exchange(client, stream.substring(split));
            } catch (UncheckedIOException closedAtAnError) {
                return client.readUntilClosed();
            }
        }
    }

    private static String exchange(RespClient client, String stream) {
        client.sendRaw(stream).shutdownOutput();
        return client.readUntilClosed();
    }
}
