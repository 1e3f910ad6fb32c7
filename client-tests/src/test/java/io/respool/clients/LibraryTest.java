package io.respool.clients;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Gives each test a proxy on the smallest budget, before a Redis that has room for that and no more. With
 * {@code -Dclients.direct} the libraries get a plain Redis instead, which tells a wrong test from a wrong proxy.
 */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
abstract class LibraryTest {
    static final String HOST = "127.0.0.1";
    private static final int BUDGET = 4;

    final ExecutorService threads = Executors.newCachedThreadPool();
    RedisServer redis;
    int port;
    private Proxy proxy;

    @TempDir
    private Path folder;

    /** One thread's part of a test. */
    interface Task {
        void run(int thread) throws Exception;
    }

    @BeforeEach
    void startServers() {
        redis = RedisServer.start();
        if (Boolean.getBoolean("clients.direct")) {
            port = redis.port();
            return;
        }
        redis.leaveRoomFor(BUDGET);
        proxy = TestedProxy.start(Settings.defaults()
                .with("upstream", redis.url())
                .with("listen", HOST + ":0")
                .with("budget", "" + BUDGET));
        assertThat(proxy.awaitReady(Duration.ofSeconds(20))).as("ready").isTrue();
        port = proxy.addresses().get(0).port();
    }

    @AfterEach
    void noConnectionWasRejected() {
        threads.shutdownNow();
        try (RedisServer server = redis;
                Proxy started = proxy) {
            assertThat(server.stat("rejected_connections"))
                    .as("rejected_connections")
                    .isZero();
        }
    }

    String url() {
        return "redis://" + HOST + ":" + port;
    }

    /** Runs a task on that many threads at once, and waits for them all. */
    void inParallel(int count, Task task) throws InterruptedException, ExecutionException {
        for (Future<?> running : inBackground(count, task)) {
            running.get();
        }
    }

    List<Future<?>> inBackground(int count, Task task) {
        List<Future<?>> running = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            int thread = i;
            running.add(threads.submit(() -> {
                task.run(thread);
                return thread;
            }));
        }
        return running;
    }

    void awaitBlockedClients(int count) {
        try (RespClient client = RespClient.connect(port)) {
            eventually(() -> assertThat(client.info("clients")).containsEntry("blocked_clients", "" + count));
        }
    }

    static void eventually(ThrowingRunnable assertion) {
        Awaitility.await()
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(10))
                .atMost(Duration.ofSeconds(20))
                .untilAsserted(assertion);
    }

    /** Runs a program in a folder under src/test, with REDIS_PORT set. It must succeed; returns its output. */
    String run(String directory, String... command) throws IOException, InterruptedException {
        Path log = Files.createTempFile(folder, "output", ".log");
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(Path.of("src/test", directory).toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile());
        builder.environment().put("REDIS_PORT", "" + port);
        Process process = builder.start();
        try {
            boolean succeeded = process.waitFor(100, TimeUnit.SECONDS) && process.exitValue() == 0;
            String output = Files.readString(log);
            assertThat(succeeded)
                    .as("%s printed:%n%s", String.join(" ", command), output)
                    .isTrue();
            return output;
        } finally {
            process.destroyForcibly();
        }
    }
}
