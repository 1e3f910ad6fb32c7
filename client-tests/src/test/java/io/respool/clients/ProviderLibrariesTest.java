package io.respool.clients;

import static io.respool.clients.LibraryTest.HOST;
import static io.respool.clients.LibraryTest.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.lettuce.core.RedisClient;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import io.lettuce.core.pubsub.StatefulRedisPubSubConnection;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.testkit.Imitation;
import io.respool.testkit.Provider;
import io.respool.testkit.RedisServer;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Transaction;

/** Libraries on their default settings connect and do their everyday work under each provider's restrictions. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ProviderLibrariesTest {
    private static final int BUDGET = 4;

    @ParameterizedTest
    @EnumSource
    void librariesWorkWithinTheBudget(Provider provider) throws Exception {
        try (RedisServer redis = RedisServer.start();
                Imitation server = Imitation.before(redis, provider)) {
            redis.leaveRoomFor(BUDGET);
            try (Proxy proxy = TestedProxy.start(Settings.defaults()
                    .with("upstream", server.url())
                    .with("listen", HOST + ":0")
                    .with("budget", "" + BUDGET))) {
                assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
                jedis(proxy);
                lettuce(proxy);
                redisson(proxy);
            }
            assertThat(redis.stat("rejected_connections")).isZero();
        }
    }

    private static String url(Proxy proxy) {
        return "redis://" + proxy.addresses().get(0);
    }

    private static void awaitBlocked(Proxy proxy) {
        eventually(() -> assertThat(proxy.snapshot().clients().byState()).containsEntry("blocked", 1));
    }

    private static void jedis(Proxy proxy) {
        int port = proxy.addresses().get(0).port();
        try (Jedis buyer = new Jedis(HOST, port);
                Jedis rival = new Jedis(HOST, port)) {
            for (boolean conflict : new boolean[] {true, false}) {
                buyer.watch("stock");
                if (conflict) {
                    rival.set("stock", "10");
                }
                Transaction sale = buyer.multi();
                sale.decr("stock");
                assertThat(sale.exec() == null).isEqualTo(conflict);
            }
            assertThat(rival.get("stock")).isEqualTo("9");
        }
    }

    /** It asks for RESP3, and falls back to RESP2 by the error that it gets. */
    private static void lettuce(Proxy proxy) throws Exception {
        try (RedisClient client = RedisClient.create(url(proxy) + "/2");
                StatefulRedisConnection<String, String> producer = client.connect();
                StatefulRedisConnection<String, String> worker = client.connect();
                StatefulRedisPubSubConnection<String, String> subscriber = client.connectPubSub()) {
            producer.sync().hset("user", Map.of("name", "n"));
            assertThat(producer.sync().hgetall("user")).isEqualTo(Map.of("name", "n"));

            var job = worker.async().blpop(0, "jobs");
            awaitBlocked(proxy);
            producer.sync().rpush("jobs", "one");
            assertThat(job.get().getValue()).isEqualTo("one");

            BlockingQueue<String> messages = new LinkedBlockingQueue<>();
            subscriber.addListener(new RedisPubSubAdapter<>() {
                @Override
                public void message(String channel, String message) {
                    messages.add(message);
                }
            });
            subscriber.sync().subscribe("news");
            assertThat(producer.sync().publish("news", "hello")).isOne();
            assertThat(messages.take()).isEqualTo("hello");
        }
    }

    private static void redisson(Proxy proxy) throws Exception {
        Config config = new Config();
        config.useSingleServer().setAddress(url(proxy));
        RedissonClient app = Redisson.create(config);
        try {
            RLock lock = app.getLock("account");
            assertThat(lock.tryLock()).isTrue();
            var contender = lock.tryLockAsync(20, 30, TimeUnit.SECONDS, -1);
            eventually(
                    () -> assertThat(proxy.snapshot().clients().subscriptions()).isPositive());
            lock.unlock();
            assertThat(contender.toCompletableFuture().get()).isTrue();

            var job = app.<Integer>getBlockingQueue("queue").takeAsync();
            awaitBlocked(proxy);
            app.getBlockingQueue("queue").add(7);
            assertThat(job.toCompletableFuture().get()).isEqualTo(7);
        } finally {
            app.shutdown(0, 2, TimeUnit.SECONDS);
        }
    }
}
