package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Setting;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.stats.Snapshot;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.Stream;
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

    /** The packaged jar renames every other package, so an application could not name a type from one. */
    @Test
    void theApiLeadsToNoInternalType() {
        Set<Class<?>> reached = new HashSet<>();
        reach(Proxy.class, reached);

        assertThat(reached)
                .contains(Snapshot.Node.class, Setting.class)
                .allMatch(type -> type.getPackageName().matches("io\\.respool\\.(proxy|config|stats)"));
    }

    private static void reach(Type type, Set<Class<?>> reached) {
        if (type instanceof ParameterizedType generic) {
            reach(generic.getRawType(), reached);
            Stream.of(generic.getActualTypeArguments()).forEach(argument -> reach(argument, reached));
        } else if (type instanceof Class<?> plain
                && !plain.getPackageName().startsWith("java.")
                && reached.add(plain)) {
            for (Method method : plain.getMethods()) {
                reach(method.getGenericReturnType(), reached);
                Stream.of(method.getGenericParameterTypes()).forEach(parameter -> reach(parameter, reached));
            }
        }
    }

    private static void runApplication(int port) {
        try (RespClient client = RespClient.connect(port)) {
            client.ok("SET", "greeting", "hello");
        }
    }
}
