package io.respool.testkit;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import org.junit.jupiter.api.Test;

class RedisServerTest {
    @Test
    void leavesRoomForExactlyThatManyConnections() {
        try (RedisServer redis = RedisServer.start("--requirepass", "secret")) {
            redis.leaveRoomFor(1);
            try (RespClient fits = redis.connect()) {
                fits.ok("AUTH", "secret");
                try (RespClient extra = redis.connect()) {
                    assertThat(extra.readUntilClosed()).contains("max number of clients");
                }
            }
            assertThat(redis.stat("rejected_connections")).isEqualTo(1);
            assertThat(redis.isAtLeast(6, 2)).isTrue();
        }
    }

    @Test
    void freezesThawsAndRestartsOnTheSamePort() {
        try (RedisServer redis = RedisServer.startLocal("--unixsocket", "redis.sock");
                RespClient client = RespClient.connectUnix(redis.directory().resolve("redis.sock"))) {
            redis.freeze();
            assertThat(client.send("SET", "k", "v").hasInput(Duration.ofMillis(100)))
                    .isFalse();
            redis.thaw();
            assertThat(client.read().raw()).isEqualTo("+OK\r\n");
            redis.restart();
            client.expectClosed();
            assertThat(redis.admin().call("GET", "k").isNull()).isTrue();
        }
    }

    @Test
    void readsAttributesAndDeepNestingAsOneFrame() {
        try (RedisServer redis = RedisServer.start()) {
            RespClient client = redis.admin();
            assertThat(client.ok("HELLO", 3).map().get("proto").integer()).isEqualTo(3);
            assertThat(client.ok("DEBUG", "PROTOCOL", "attrib").raw())
                    .startsWith("|1")
                    .endsWith("attribute\r\n");
            Reply deep = client.ok("EVAL", "local t = {} for i = 1, 1000 do t = {t} end return t", 0);
            assertThat(deep.raw()).isEqualTo("*1\r\n".repeat(1000) + "*0\r\n");
            assertThat(client.ok("ECHO", "\r\n\u00ff").text()).isEqualTo("\r\n\u00ff");
        }
    }
}
