package io.respool.server.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.server.Http;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.function.Function;

/** A real Redis, a proxy and its admin endpoint, the last two in this JVM. */
final class Site implements AutoCloseable {
    final RedisServer redis = RedisServer.startLocal();
    final Proxy proxy;
    final AdminServer admin;
    final int port;

    /** Takes settings written {@code name=value}. */
    Site(String... pairs) {
        this(redis -> {
            Settings settings = pool(redis).with("admin", "127.0.0.1:0");
            for (String pair : pairs) {
                String[] parts = pair.split("=", 2);
                settings = settings.with(parts[0], parts[1]);
            }
            return settings;
        });
    }

    /** Has two pools: cache, before the site's own Redis, and sessions, before that one. */
    Site(RedisServer second) {
        this(first -> Settings.defaults()
                .with("admin", "127.0.0.1:0")
                .withPool("cache", pool(first))
                .withPool("sessions", pool(second)));
    }

    private Site(Function<RedisServer, Settings> settings) {
        proxy = TestedProxy.start(settings.apply(redis));
        admin = new AdminServer(proxy, () -> "reloaded");
        port = admin.address().port();
        assertThat(proxy.awaitReady(Duration.ofSeconds(30))).isTrue();
    }

    private static Settings pool(RedisServer redis) {
        return Settings.defaults().with("upstream", redis.url()).with("listen", "127.0.0.1:0");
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
            // These are causes that many tests leave standing.
            proxy.resume();
            if (!redis.isAlive()) {
                redis.restart();
            }
        }
    }
}
