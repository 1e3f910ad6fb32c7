package io.respool.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AddressTest {
    @ParameterizedTest
    @CsvSource({
        "127.0.0.1:6380, 127.0.0.1, 6380",
        "redis_1.internal-zone:65535, redis_1.internal-zone, 65535",
        "localhost:0, localhost, 0",
        "[::1]:6379, ::1, 6379",
        "[fe80::1%eth0]:1, fe80::1%eth0, 1",
        "unix:/run/a:b.sock, /run/a:b.sock, -1"
    })
    void readsAndPrintsTheSameText(String text, String host, int port) {
        Address address = Address.parse(text);

        assertThat(address).isEqualTo(new Address(host, port)).hasToString(text);
        assertThat(address.isUnix()).isEqualTo(text.startsWith("unix:"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "6380", ":6380", "host", "host:", "host:65536", "host:-1", "::1:80", "a b:1", "unix:"})
    void refusesAnythingElseWithAnExample(String text) {
        assertThatThrownBy(() -> Address.parse(text))
                .isInstanceOf(ConfigException.class)
                .hasMessageContaining("127.0.0.1:6380");
    }
}
