package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** The proxy inside an application's own JVM. */
class EmbeddingTest {
    @Test
    void takesFiveLines() {
        try (RedisServer redis = RedisServer.start()) {
            String url = redis.url();

            Settings settings = Settings.defaults().with("upstream", url).with("listen", "127.0.0.1:0");
            try (Proxy proxy = Proxy.start(settings)) {
                proxy.awaitReady(Duration.ofSeconds(10));
                runApplication(proxy.addresses().get(0).port());
            }

            assertThat(redis.admin().ok("GET", "greeting").text()).isEqualTo("hello");
            eventually(() -> assertThat(redis.stat("connected_clients")).isEqualTo(1));
        }
    }

    private static void runApplication(int port) {
        try (RespClient client = RespClient.connect(port)) {
            client.ok("SET", "greeting", "hello");
        }
    }
}
