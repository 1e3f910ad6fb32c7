package io.respool.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

class UpstreamUrlFuzzTest {
    private static final String PASSWORD = "hunter2";
    private static final List<String> SCHEMES = List.of("redis", "redis+unix", "rediss+sentinel", "redis+cluster");

    static Stream<byte[]> seeds() {
        return Stream.of("redis://a:b@host:1/0", "host:6379", "[::1]:1,b/main/0", "/run/a%20b.sock")
                .map(seed -> seed.getBytes(UTF_8));
    }

    @MethodSource("seeds")
    @FuzzTest
    void anyTextIsAUsableUrlOrAClearError(byte[] input) {
        String text = new String(input, UTF_8);
        if (!text.contains(PASSWORD)) {
            check(text);
            SCHEMES.forEach(scheme -> check(scheme + "://app:" + PASSWORD + "@" + text));
        }
    }

    private static void check(String text) {
        UpstreamUrl url;
        try {
            url = UpstreamUrl.parse(text);
        } catch (ConfigException refused) {
            assertThat(refused).hasNoCause().hasMessageNotContaining(PASSWORD).hasMessageNotContaining("\n");
            return;
        }
        assertThat(url.primaryName().isEmpty()).isEqualTo(url.mode() != UpstreamUrl.Mode.SENTINEL);
        assertThat(url.addresses()).isNotEmpty().allSatisfy(address -> {
            assertThat(address.host()).isNotEmpty();
            assertThat(address.isUnix() || (address.port() >= 1 && address.port() <= 65535))
                    .isTrue();
        });
        // Percent escapes can spell the password in a path without leaking it.
        if (!text.contains("%")) {
            assertThat(url.toString()).doesNotContain(PASSWORD);
        }
    }
}
