package io.respool.resp;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RespTest {
    @AutoClose
    private static final RedisServer REDIS = RedisServer.start();

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "0",
                "-0",
                "00",
                "07",
                "-07",
                "7",
                "-7",
                "+7",
                "-",
                "10",
                "-100",
                " 1",
                "1 ",
                "1.0",
                "1e3",
                "9223372036854775807",
                "9223372036854775808",
                "-9223372036854775808",
                "-9223372036854775809"
            })
    void readsAndWritesIntegersAsRedisDoes(String text) {
        RespClient redis = REDIS.admin();
        redis.sendRaw(Resp.command("SET", "n", text)).read();
        assertThat(new String(Resp.bulk(text), Resp.BYTES))
                .isEqualTo(redis.ok("GET", "n").raw());

        Long value = Resp.integerOrNull(text);
        assertThat(
                        value == null
                                ? "-ERR value is not an integer or out of range\r\n"
                                : new String(Resp.integer(value), Resp.BYTES))
                .isEqualTo(redis.call("INCRBY", "n", 0).raw());
    }
}
