package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.redisson.Redisson;
import org.redisson.api.RBlockingQueue;
import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Two instances of an app, each of which opens 25 connections. */
class RedissonTest extends LibraryTest {
    private final List<RedissonClient> apps = new ArrayList<>();

    @BeforeEach
    void connect() {
        for (int i = 0; i < 2; i++) {
            Config config = new Config();
            config.useSingleServer().setAddress(url());
            apps.add(Redisson.create(config));
        }
    }

    @AfterEach
    void disconnect() {
        apps.forEach(RedissonClient::shutdown);
    }

    @Test
    void contendedLockGuardsAReadAndAWrite() throws Exception {
        apps.get(0).getBucket("balance").set(0);
        inParallel(12, thread -> {
            RedissonClient app = apps.get(thread % 2);
            RLock lock = app.getLock("account");
            RBucket<Integer> balance = app.getBucket("balance");
            for (int i = 0; i < 20; i++) {
                // Shorter than the lease, so a waiter that misses the message of an unlock fails.
                assertThat(lock.tryLock(20, TimeUnit.SECONDS)).isTrue();
                try {
                    balance.set(balance.get() + 1);
                } finally {
                    lock.unlock();
                }
            }
        });
        assertThat(apps.get(1).<Integer>getBucket("balance").get()).isEqualTo(240);
    }

    @Test
    void blockingQueueDeliversEachJobOnce() throws Exception {
        Queue<Integer> done = new ConcurrentLinkedQueue<>();
        List<Future<?>> workers = inBackground(20, thread -> {
            RBlockingQueue<Integer> jobs = apps.get(thread % 2).getBlockingQueue("jobs");
            for (int i = 0; i < 10; i++) {
                done.add(jobs.take());
            }
        });
        awaitBlockedClients(20);
        List<Integer> jobs = IntStream.range(0, 200).boxed().toList();
        jobs.forEach(apps.get(0).getBlockingQueue("jobs")::add);
        for (Future<?> worker : workers) {
            worker.get();
        }
        assertThat(done).containsExactlyInAnyOrderElementsOf(jobs);
        assertThat(apps.get(1).getBlockingQueue("jobs").poll(1, TimeUnit.SECONDS))
                .isNull();
    }

    @Test
    void topicReachesEveryInstanceInOrder() {
        Queue<String> first = new ConcurrentLinkedQueue<>();
        Queue<String> second = new ConcurrentLinkedQueue<>();
        apps.get(0).getTopic("news").addListener(String.class, (channel, message) -> first.add(message));
        apps.get(1).getTopic("news").addListener(String.class, (channel, message) -> second.add(message));
        assertThat(apps.get(0).getTopic("news").countSubscribers()).isEqualTo(2);

        List<String> messages =
                IntStream.range(0, 50).mapToObj(i -> "message " + i).toList();
        for (String message : messages) {
            assertThat(apps.get(0).getTopic("news").publish(message)).isEqualTo(2);
        }
        eventually(() -> {
            assertThat(first).containsExactlyElementsOf(messages);
            assertThat(second).containsExactlyElementsOf(messages);
        });
    }
}
