package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;

import io.lettuce.core.Consumer;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisFuture;
import io.lettuce.core.ScoredValue;
import io.lettuce.core.StreamMessage;
import io.lettuce.core.TrackingArgs;
import io.lettuce.core.TransactionResult;
import io.lettuce.core.XGroupCreateArgs;
import io.lettuce.core.XReadArgs;
import io.lettuce.core.XReadArgs.StreamOffset;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.api.async.RedisAsyncCommands;
import io.lettuce.core.api.push.PushListener;
import io.lettuce.core.api.sync.RedisCommands;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import io.lettuce.core.pubsub.StatefulRedisPubSubConnection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LettuceTest extends LibraryTest {
    private RedisClient client;
    private RedisCommands<String, String> commands;

    @BeforeEach
    void connect() {
        client = RedisClient.create(url());
        commands = client.connect().sync();
    }

    @AfterEach
    void disconnect() {
        client.shutdown();
    }

    @Test
    void readsTheTypesOfResp3() {
        commands.hset("user", Map.of("name", "n", "plan", "p"));
        commands.zadd("scores", 1.5, "a");
        commands.sadd("tags", "t");
        assertThat(commands.hgetall("user")).isEqualTo(Map.of("name", "n", "plan", "p"));
        assertThat(commands.zrangeWithScores("scores", 0, -1)).containsExactly(ScoredValue.just(1.5, "a"));
        assertThat(commands.smembers("tags")).containsExactly("t");
        assertThat(commands.get("missing")).isNull();
        assertThat(commands.clientInfo()).contains(" db=0 ");
    }

    @Test
    void asyncCommandsOnManyConnectionsKeepTheirOrderAndDatabase() throws Exception {
        inParallel(16, database -> {
            RedisAsyncCommands<String, String> async = client.connect().async();
            async.select(database);
            List<RedisFuture<Long>> counts =
                    IntStream.range(0, 1_000).mapToObj(i -> async.incr("count")).toList();
            for (int i = 0; i < counts.size(); i++) {
                assertThat(counts.get(i).get()).isEqualTo(i + 1);
            }
        });
    }

    @Test
    void watchedTransactionCommitsOnlyWithoutAConflict() {
        commands.set("seat", "free");
        commands.watch("seat");
        client.connect().sync().set("seat", "theirs");
        assertThat(book().wasDiscarded()).isTrue();
        assertThat(commands.get("seat")).isEqualTo("theirs");

        commands.watch("other seat");
        assertThat(book()).containsExactly("OK");
        assertThat(commands.get("seat")).isEqualTo("ours");
    }

    private TransactionResult book() {
        commands.multi();
        commands.set("seat", "ours");
        return commands.exec();
    }

    @Test
    void everySubscriberGetsTheMessage() throws Exception {
        BlockingQueue<String> received = new LinkedBlockingQueue<>();
        for (int i = 0; i < 10; i++) {
            StatefulRedisPubSubConnection<String, String> subscriber = client.connectPubSub();
            subscriber.addListener(new RedisPubSubAdapter<>() {
                @Override
                public void message(String pattern, String channel, String message) {
                    received.add(channel + ": " + message);
                }
            });
            subscriber.sync().psubscribe("orders.*");
        }
        assertThat(commands.publish("orders.new", "42")).isEqualTo(10);
        for (int i = 0; i < 10; i++) {
            assertThat(received.take()).isEqualTo("orders.new: 42");
        }
    }

    @Test
    @SuppressWarnings("unchecked") // Lettuce takes its stream offsets as generic varargs.
    void blockedConsumersOfAGroupShareAStream() throws Exception {
        commands.xgroupCreate(StreamOffset.latest("events"), "group", XGroupCreateArgs.Builder.mkstream());
        List<RedisFuture<List<StreamMessage<String, String>>>> reads = IntStream.range(0, 10)
                .mapToObj(i -> client.connect()
                        .async()
                        .xreadgroup(
                                Consumer.from("group", "consumer" + i),
                                XReadArgs.Builder.block(0).count(1),
                                StreamOffset.lastConsumed("events")))
                .toList();
        awaitBlockedClients(10);
        for (int i = 0; i < 10; i++) {
            commands.xadd("events", Map.of("number", "" + i));
        }
        for (RedisFuture<List<StreamMessage<String, String>>> read : reads) {
            assertThat(read.get()).hasSize(1);
            assertThat(commands.xack("events", "group", read.get().get(0).getId()))
                    .isEqualTo(1);
        }
        assertThat(commands.xpending("events", "group").getCount()).isZero();
    }

    @Test
    void clientSideCacheSeesAWriteMadeDirectlyOnRedis() {
        commands.set("price", "10");
        Map<String, String> local = new ConcurrentHashMap<>();
        StatefulRedisConnection<String, String> cached = client.connect();
        cached.addListener((PushListener) push -> {
            if (push.getContent(StringCodec.UTF8::decodeKey).get(1) instanceof List<?> keys) {
                keys.forEach(local::remove);
            }
        });
        cached.sync().clientTracking(TrackingArgs.Builder.enabled());
        local.put("price", cached.sync().get("price"));
        assertThat(local).containsEntry("price", "10");

        redis.admin().ok("SET", "price", "12");
        eventually(() -> assertThat(local).isEmpty());
        assertThat(cached.sync().get("price")).isEqualTo("12");
    }
}
