package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.testkit.RespClient;
import java.util.function.Supplier;

/** One use of each feature that needs no CLIENT, CONFIG, ACL, COMMAND, MONITOR or HELLO from the server. */
public final class Everyday {
    private Everyday() {}

    public static void exercise(Proxy proxy, int db) {
        Supplier<RespClient> connect = () -> {
            RespClient client = RespClient.connect(proxy.addresses().get(0).port());
            client.ok("SELECT", db);
            return client;
        };
        try (RespClient writer = connect.get();
                RespClient watcher = connect.get();
                RespClient consumer = connect.get();
                RespClient reader = connect.get();
                RespClient subscriber = connect.get()) {
            writer.pipeline("SET a 1", "SET b 2");
            assertThat(writer.ok("MGET", "a", "b").texts()).containsExactly("1", "2");
            assertThat(writer.ok("EVAL", "return redis.call('incr', KEYS[1])", 1, "a")
                            .integer())
                    .isEqualTo(2);

            watcher.ok("WATCH", "w");
            assertThat(watcher.pipeline("MULTI", "INCR w", "EXEC").get(2).texts())
                    .containsExactly("1");
            watcher.ok("WATCH", "w");
            writer.ok("INCR", "w");
            assertThat(watcher.pipeline("MULTI", "INCR w", "EXEC").get(2).isNull())
                    .isTrue();

            consumer.send("BLPOP", "q", 0);
            reader.send("XREAD", "BLOCK", 0, "STREAMS", "s", "0");
            eventually(() -> assertThat(proxy.snapshot().clients().byState()).containsEntry("blocked", 2));
            writer.pipeline("RPUSH q job", "XADD s 1-1 f v");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
            assertThat(reader.read().raw()).contains("1-1");

            subscriber.pipeline("SUBSCRIBE news", "PSUBSCRIBE n*");
            writer.ok("PUBLISH", "news", "hello");
            assertThat(subscriber.read(2))
                    .extracting(frame -> frame.get(0).text())
                    .containsExactly("message", "pmessage");
        }
    }
}
