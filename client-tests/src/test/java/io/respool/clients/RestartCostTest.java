package io.respool.clients;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lettuce.core.api.StatefulRedisConnection;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import redis.clients.jedis.RedisClient;

/**
 * What restarts of the proxy cost each library on its default settings, while eight threads send INCR every 5 ms. It
 * prints the figures of docs/deployment.md. {@code -Drestarts=N} sets their number, and {@code -Drestarts.gap=MILLIS}
 * stops each proxy that long before the next starts, for comparison.
 */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class RestartCostTest {
    private static final int THREADS = 8;
    private static final int RESTARTS = Integer.getInteger("restarts", 1);
    private static final int GAP_MILLIS = Integer.getInteger("restarts.gap", 0);

    @AutoClose
    private final RedisServer redis = RedisServer.start();

    private final int port = RedisServer.freePort();

    private record Outcome(long succeeded, long failed) {}

    /** An application that is counting. */
    private interface Load {
        Outcome stop() throws Exception;
    }

    @BeforeAll
    static void installNodeLibraries() throws Exception {
        Programs.installNodePackages();
    }

    @ParameterizedTest
    @ValueSource(strings = {"Jedis", "Lettuce", "Redisson", "ioredis", "node-redis", "redis-py"})
    void everyRequestThatRanIsAnsweredAndAtMostOneFailsForEachThread(String library) throws Exception {
        Proxy proxy = startProxy();
        Load load = start(library);
        Outcome outcome;
        try {
            for (int i = 0; i < RESTARTS; i++) {
                awaitProgress();
                proxy = replace(proxy);
            }
            awaitProgress();
        } finally {
            outcome = load.stop();
            proxy.close();
        }

        System.out.printf("%s, %d restarts: %s, ran %d%n", library, RESTARTS, outcome, ran());
        assertThat(ran()).isEqualTo(outcome.succeeded());
        if (GAP_MILLIS == 0) {
            assertThat(outcome.failed()).isLessThanOrEqualTo((long) THREADS * RESTARTS);
        }
    }

    private Proxy startProxy() {
        return TestedProxy.start(Settings.defaults()
                .with("upstream", redis.url())
                .with("listen", "127.0.0.1:" + port)
                .with("reuse-port", "true"));
    }

    private Proxy replace(Proxy old) throws InterruptedException {
        Proxy next = GAP_MILLIS == 0 ? startProxy() : null;
        old.drain().join();
        Thread.sleep(GAP_MILLIS);
        return next == null ? startProxy() : next;
    }

    private long ran() {
        return redis.admin().ok("INCRBY", "n", 0).integer();
    }

    private void awaitProgress() {
        long before = ran();
        LibraryTest.eventually(() -> assertThat(ran()).isGreaterThan(before + 200));
    }

    private Load start(String library) {
        String url = "redis://127.0.0.1:" + port;
        return switch (library) {
            case "Jedis" -> {
                RedisClient jedis = RedisClient.create("127.0.0.1", port);
                yield onThreads(() -> jedis.incr("n"), jedis);
            }
            case "Lettuce" -> {
                io.lettuce.core.RedisClient lettuce = io.lettuce.core.RedisClient.create(url);
                StatefulRedisConnection<String, String> connection = lettuce.connect();
                yield onThreads(() -> connection.sync().incr("n"), lettuce);
            }
            case "Redisson" -> {
                Config config = new Config();
                config.useSingleServer().setAddress(url);
                RedissonClient redisson = Redisson.create(config);
                yield onThreads(
                        () -> redisson.getAtomicLong("n").incrementAndGet(),
                        () -> redisson.shutdown(0, 5, TimeUnit.SECONDS));
            }
            case "redis-py" -> inProcess(Programs.PYTHON, "-B", "src/test/python/count_until_stopped.py", "" + port);
            default -> inProcess("node", "src/test/node/count-until-stopped.js", library, "" + port);
        };
    }

    private static Load onThreads(Runnable increment, AutoCloseable client) {
        AtomicBoolean stopped = new AtomicBoolean();
        AtomicLong succeeded = new AtomicLong();
        AtomicLong failed = new AtomicLong();
        Runnable count = () -> {
            while (!stopped.get()) {
                try {
                    increment.run();
                    succeeded.incrementAndGet();
                } catch (RuntimeException e) {
                    failed.incrementAndGet();
                }
                LockSupport.parkNanos(Duration.ofMillis(5).toNanos());
            }
        };
        List<CompletableFuture<Void>> threads = Stream.generate(
                        () -> CompletableFuture.runAsync(count, task -> new Thread(task).start()))
                .limit(THREADS)
                .toList();
        return () -> {
            stopped.set(true);
            threads.forEach(CompletableFuture::join);
            client.close();
            return new Outcome(succeeded.get(), failed.get());
        };
    }

    private static Load inProcess(String... command) {
        Process process = Io.get(new ProcessBuilder(command).redirectErrorStream(true)::start);
        return () -> {
            try {
                process.getOutputStream().close();
                assertThat(process.waitFor(30, TimeUnit.SECONDS)).isTrue();
                String output = new String(process.getInputStream().readAllBytes(), UTF_8).strip();
                assertThat(output).matches("\\d+ \\d+");
                String[] figures = output.split(" ", 2);
                return new Outcome(Long.parseLong(figures[0]), Long.parseLong(figures[1]));
            } finally {
                process.destroyForcibly();
            }
        };
    }
}
