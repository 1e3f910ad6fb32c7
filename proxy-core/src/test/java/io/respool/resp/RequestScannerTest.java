package io.respool.resp;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class RequestScannerTest {
    @AutoClose
    private static final RedisServer REDIS = RedisServer.start();

    /** Streams of ECHO commands, whose replies show how Redis read them. */
    static Stream<String> streams() {
        return Stream.of(
                "*2\r\n$4\r\nECHO\r\n$0\r\n\r\n*2\r\n$4\r\nECHO\r\n$8\r\n\r\n*1\r\n\0\377\r\n",
                "*0\r\n*-1\r\n*-77\r\n\r\n\n  \r\nECHO after\r\n",
                "*2\r\n$4\r\nECHOxx$1\r\nayy*2\r\n$4\r\nECHO\r\n$1\r\nb\r\n",
                "*2\rx$4\ryECHO\r\n$1\rza\r\n",
                "ECHO a\nECHO \t b \r\n  ECHO \"\"\n",
                "ECHO \"\\x41\\xzz\\n\\r\\t\\b\\a\\q\\\"\"\r\nECHO 'it\\'s \\n'\r\nECHO a\"b c\"\r\n",
                "ECHO a\r\nECHO \"open\r\n",
                "ECHO 'a'b\r\n",
                "ECHO a\0b\r\nECHO hidden\r\n",
                "ECHO a\r\n*x\r\n",
                "*+2\r\n",
                "*02\r\n",
                "*\r\n",
                "*-0\r\n",
                "*2147483648\r\n",
                "*99999999999999999999\r\n",
                "*1\r\n:4\r\n",
                "*1\r\n$-1\r\n",
                "*1\r\n$04\r\n",
                "*1\r\n$\r\n",
                "*1\r\n$536870913\r\n",
                "*1\r\n$18446744073709551620\r\n",
                "*2\r\n$4\r\nECHO\r\n$536870912\r\nunfinished");
    }

    @ParameterizedTest(name = "stream {index}")
    @MethodSource("streams")
    void readsAsRedisDoesWhereverTheStreamIsSplit(String stream) {
        RequestScanner.Limits limits = new RequestScanner.Limits(
                Chunks.LIMITS.arguments(), Chunks.LIMITS.bulkBytes(), Dialect.ofValkey(REDIS.valkeyVersion()));
        List<Object> whole = Chunks.requests(stream, Chunks.whole(), true, limits);

        assertThat(repliesTo(whole)).isEqualTo(direct(stream));
        assertThat(Chunks.requests(stream, Chunks.every(1), true, limits)).isEqualTo(whole);
        for (int i = 1; i < stream.length(); i++) {
            assertThat(Chunks.requests(stream, Chunks.onceAt(i), true, limits))
                    .as("split at %d", i)
                    .isEqualTo(whole);
        }
    }

    @Test
    void aCommandMayLieAnywhereAcrossTheWindowsEdge() {
        List<String> second = List.of("n".repeat(64), "x".repeat(10), "");
        for (int size = 1850; size < 2100; size++) {
            List<String> first = List.of("ECHO", "v".repeat(size));
            String stream = RespClient.encode(first.toArray()) + RespClient.encode(second.toArray());

            assertThat(Chunks.requests(stream, Chunks.whole(), true)).containsExactly(first, second);
            assertThat(Chunks.requests(stream, Chunks.every(2047), true)).containsExactly(first, second);
        }
    }

    @Test
    void aLineWithNoEndIsRefusedPast64KiB() {
        String digits = "1".repeat(64 * 1024 + 1);

        assertThat(Chunks.requests(digits.substring(1), Chunks.every(4096), true))
                .isEmpty();
        assertThat(Chunks.requests(digits, Chunks.every(4096), true)).containsExactly("too big inline request");
        assertThat(Chunks.requests("*" + digits, Chunks.every(4096), true))
                .containsExactly("too big mbulk count string");
        assertThat(Chunks.requests("*1\r\n$" + digits, Chunks.every(4096), true))
                .containsExactly("too big bulk count string");
    }

    @Test
    void lengthsAreSmallBeforeAuthentication() {
        assertThat(Chunks.requests("*10\r\n$16384\r\n", Chunks.every(1), false)).isEmpty();
        assertThat(Chunks.requests("*11\r\n", Chunks.every(1), false))
                .containsExactly("unauthenticated multibulk length");
        assertThat(Chunks.requests("*1\r\n$16385\r\n", Chunks.every(1), false))
                .containsExactly("unauthenticated bulk length");
    }

    private static String repliesTo(List<Object> scanned) {
        StringBuilder replies = new StringBuilder();
        for (Object item : scanned) {
            replies.append(
                    item instanceof List<?> command
                            ? REDIS.admin().call(command.toArray()).raw()
                            : "-ERR Protocol error: " + item + "\r\n");
        }
        return replies.toString();
    }

    private static String direct(String stream) {
        try (RespClient client = REDIS.connect()) {
            client.sendRaw(stream).shutdownOutput();
            return client.readUntilClosed();
        }
    }
}
