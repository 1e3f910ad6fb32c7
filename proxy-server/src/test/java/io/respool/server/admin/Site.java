package io.respool.server.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.server.Http;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;

/** A real Redis, a proxy and its admin endpoint, the last two in this JVM. */
final class Site implements AutoCloseable {
    final RedisServer redis = RedisServer.startLocal();
    final Proxy proxy;
    final AdminServer admin;
    final int port;

    /** Takes settings written {@code name=value}. */
    Site(String... pairs) {
        Settings settings = Settings.defaults()
                .with("upstream", redis.url())
                .with("listen", "127.0.0.1:0")
                .with("admin", "127.0.0.1:0");
        for (String pair : pairs) {
            String[] parts = pair.split("=", 2);
            settings = settings.with(parts[0], parts[1]);
        }
        proxy = Proxy.start(settings);
        admin = new AdminServer(proxy, () -> "reloaded");
        port = admin.address().port();
        assertThat(proxy.awaitReady(Duration.ofSeconds(30))).isTrue();
    }

    Http get(String path, String... headers) {
        return Http.get(port, path, headers);
    }

    Http post(String path, String... headers) {
        return Http.post(port, path, headers);
    }

    RespClient connect() {
        return RespClient.connect(proxy.addresses().get(0).port());
    }

    @Override
    public void close() {
        try (redis;
                proxy) {
            admin.close();
        }
    }
}
