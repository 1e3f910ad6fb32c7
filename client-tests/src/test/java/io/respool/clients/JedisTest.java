package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.AbstractTransaction;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPubSub;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.Response;
import redis.clients.jedis.Transaction;
import redis.clients.jedis.exceptions.JedisDataException;

class JedisTest extends LibraryTest {
    private RedisClient pooled;

    @BeforeEach
    void connect() {
        pooled = RedisClient.create(HOST, port);
    }

    @AfterEach
    void disconnect() {
        pooled.close();
    }

    @Test
    void poolServesMoreThreadsThanRedisHasConnections() throws Exception {
        inParallel(32, thread -> {
            for (int i = 0; i < 100; i++) {
                Map<String, String> session = Map.of("user", "u" + thread, "visit", "" + i);
                pooled.hset("session:" + thread, session);
                assertThat(pooled.hgetAll("session:" + thread)).isEqualTo(session);
                pooled.incr("visits");
            }
        });
        assertThat(pooled.get("visits")).isEqualTo("3200");
    }

    @Test
    void pipelineWritesTensOfMegabytesBeforeItReads() {
        String padding = "x".repeat(1_000);
        try (Pipeline pipeline = pooled.pipelined()) {
            List<Response<String>> values = IntStream.range(0, 30_000)
                    .mapToObj(i -> {
                        pipeline.set("key:" + i, padding + i);
                        return pipeline.get("key:" + i);
                    })
                    .toList();
            pipeline.sync();
            for (int i = 0; i < values.size(); i++) {
                assertThat(values.get(i).get()).isEqualTo(padding + i);
            }
        }
    }

    @Test
    void errorInPipelineBelongsToItsCommandAlone() {
        try (Pipeline pipeline = pooled.pipelined()) {
            pipeline.set("name", "text");
            Response<Long> wrong = pipeline.lpush("name", "element");
            Response<String> after = pipeline.get("name");
            pipeline.sync();
            assertThatThrownBy(wrong::get)
                    .isInstanceOf(JedisDataException.class)
                    .hasMessageStartingWith("WRONGTYPE");
            assertThat(after.get()).isEqualTo("text");
        }
    }

    @Test
    void transfersInTransactionsAreAtomic() throws Exception {
        inParallel(16, thread -> {
            for (int i = 0; i < 50; i++) {
                try (AbstractTransaction transfer = pooled.multi()) {
                    Response<Long> from = transfer.decrBy("from", 5);
                    Response<Long> to = transfer.incrBy("to", 5);
                    transfer.exec();
                    assertThat(from.get() + to.get()).isZero();
                }
            }
        });
        assertThat(pooled.get("to")).isEqualTo("4000");
    }

    @Test
    void watchLosesNoUpdate() throws Exception {
        pooled.set("stock", "200");
        inParallel(8, thread -> {
            try (Jedis jedis = new Jedis(HOST, port)) {
                int sold = 0;
                while (sold < 25) {
                    jedis.watch("stock");
                    int stock = Integer.parseInt(jedis.get("stock"));
                    Transaction sale = jedis.multi();
                    sale.set("stock", "" + (stock - 1));
                    sold += sale.exec() == null ? 0 : 1;
                }
            }
        });
        assertThat(pooled.get("stock")).isEqualTo("0");
    }

    @Test
    void subscriberGivesBackAUsableConnection() throws Exception {
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        JedisPubSub listener = new JedisPubSub() {
            @Override
            public void onSubscribe(String channel, int count) {
                events.add("subscribed to " + channel);
            }

            @Override
            public void onMessage(String channel, String message) {
                events.add(message);
                unsubscribe();
            }
        };
        Future<?> listening = threads.submit(() -> pooled.subscribe(listener, "news"));
        assertThat(events.take()).isEqualTo("subscribed to news");
        assertThat(pooled.publish("news", "hello")).isEqualTo(1);
        assertThat(events.take()).isEqualTo("hello");
        listening.get();
        assertThat(pooled.publish("news", "to nobody")).isZero();
    }
}
