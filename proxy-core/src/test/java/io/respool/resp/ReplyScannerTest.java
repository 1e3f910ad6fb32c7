package io.respool.resp;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReplyScannerTest {
    static final List<String> FRAMES = List.of(
            "+OK\r\n",
            "-ERR -1 $5 *2\r\n",
            ":-12\r\n",
            "$0\r\n\r\n",
            "$-1\r\n",
            "$9\r\n\r\n*3\r\n\0\377-\r\n",
            "*-1\r\n",
            "*0\r\n",
            "*3\r\n*1\r\n*0\r\n$-1\r\n+x\r\n",
            "_\r\n",
            ",-1.5e+300\r\n",
            "#t\r\n",
            "(-123456789012345678901234567890123456789\r\n",
            "=7\r\ntxt:a\r\n\r\n",
            "!5\r\nERR x\r\n",
            "%0\r\n",
            "%2\r\n+a\r\n~1\r\n:1\r\n+b\r\n%1\r\n_\r\n_\r\n",
            ">2\r\n$10\r\ninvalidate\r\n$-1\r\n",
            "|1\r\n+ttl\r\n:3\r\n$1\r\nv\r\n",
            "*2\r\n|1\r\n+a\r\n:1\r\n:2\r\n|0\r\n:3\r\n");

    @Test
    void findsEveryKindOfFrameWhereverTheStreamIsSplit() {
        String stream = String.join("", FRAMES);

        assertThat(Chunks.replies(stream, Chunks.every(1))).isEqualTo(FRAMES);
        for (int i = 1; i <= stream.length(); i++) {
            assertThat(Chunks.replies(stream, Chunks.onceAt(i)))
                    .as("split at %d", i)
                    .isEqualTo(FRAMES);
        }
    }

    @Test
    void aFrameMayLieAnywhereAcrossTheWindowsEdge() {
        for (int size = 1850; size < 2100; size++) {
            List<String> frames = List.of(
                    "$" + size + "\r\n" + "\n".repeat(size) + "\r\n", "-" + "e".repeat(size) + "\r\n", "*1\r\n:7\r\n");

            assertThat(Chunks.replies(String.join("", frames), Chunks.whole())).isEqualTo(frames);
            assertThat(Chunks.replies(String.join("", frames), Chunks.every(2047)))
                    .isEqualTo(frames);
        }
    }

    @Test
    void depthCostsNoStack() {
        String deep = "*1\r\n".repeat(200_000) + ":1\r\n";

        assertThat(Chunks.replies(deep + "+OK\r\n", Chunks.every(65_536))).containsExactly(deep, "+OK\r\n");
    }

    @ParameterizedTest
    @ValueSource(strings = {"HTTP/1.1 400 Bad Request\r\n", "\0", "\r\n", "*1\r\n?\r\n"})
    void refusesWhatIsNotResp(String stream) {
        assertThat(Chunks.replies("+OK\r\n" + stream, Chunks.every(1)))
                .containsExactly("+OK\r\n", "unknown reply type");
    }

    @ParameterizedTest
    @ValueSource(strings = {"$9999999999999999\r\n", "*9223372036854775807\r\n", "%9223372036854775808\r\n"})
    void refusesLengthsThatNoServerSends(String stream) {
        assertThat(Chunks.replies(stream, Chunks.whole())).containsExactly("impossible length in a reply");
    }
}
