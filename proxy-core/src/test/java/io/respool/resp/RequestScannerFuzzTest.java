package io.respool.resp;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

class RequestScannerFuzzTest {
    static Stream<byte[]> seeds() {
        return Stream.of(
                        "*2\r\n$4\r\nECHO\r\n$1\r\na\r\n*0\r\n*-1\r\n*1\rx$4\r\nPINGxx",
                        "SET \"a\\x41\\n\" 'b\\'' c\r\n\n",
                        "*2\r\n$3\r\nGET\r\n$1900\r\n" + "k".repeat(1900) + "\r\n*1\r\n$4\r\nPING\r\n")
                .map(seed -> seed.getBytes(Resp.BYTES));
    }

    /** {@link Chunks} also checks that every command comes out in canonical form and under its own name. */
    @MethodSource("seeds")
    @FuzzTest
    void anyBytesReadTheSameHoweverTheyArrive(byte[] input) {
        String stream = new String(input, Resp.BYTES);
        boolean authenticated = input.length % 4 > 0;
        List<Object> whole = Chunks.requests(stream, Chunks.whole(), authenticated);

        assertThat(Chunks.requests(stream, at -> at + 1 + (input[at] & 15), authenticated))
                .isEqualTo(whole);
        for (Object item : whole) {
            if (item instanceof List<?> command) {
                List<String> words = command.stream().map(String.class::cast).toList();
                String forwarded = new String(Resp.command(words), Resp.BYTES);
                assertThat(Chunks.requests(forwarded, Chunks.whole(), true)).containsExactly(words);
            }
        }
    }
}
