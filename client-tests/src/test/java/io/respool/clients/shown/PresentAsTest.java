package io.respool.clients.shown;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.clients.Programs;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisSentinels;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Every library's cluster client and Sentinel client, on their default settings and all at once, while the real
 * deployment changes. Redis has room for the two proxies' budgets, and for no library that finds a way past them.
 */
@Timeout(value = 240, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class PresentAsTest {
    private static final int BUDGET = 4;

    /** The servers' own further connections: one for MIGRATE, and one for a primary that becomes a replica. */
    private static final int BETWEEN_SERVERS = 2;

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<Proxy> proxies = new ArrayList<>();
    private final List<App> apps = new CopyOnWriteArrayList<>();
    private int round;

    @TempDir
    private Path logs;

    private interface Step {
        void run(App app) throws Exception;
    }

    @BeforeAll
    static void install() throws Exception {
        Programs.installNodePackages();
    }

    @AfterEach
    void stop() {
        apps.stream()
                .map(app -> CompletableFuture.runAsync(app::close, threads))
                .toList()
                .forEach(CompletableFuture::join);
        apps.clear();
        proxies.forEach(Proxy::close);
        proxies.clear();
    }

    @Test
    void throughReshardingAndFailoverOfACluster() throws Exception {
        try (RedisCluster cluster = RedisCluster.start(2, 1)) {
            connect(cluster.url(), cluster.nodes());
            work();
            during(() -> reshard(cluster), this::work);
            for (RedisServer primary : cluster.primaries()) {
                during(() -> cluster.failOverTo(cluster.replicasOf(primary).get(0)), this::work);
            }
            work();
            assertBudgetHeld(cluster.nodes());
        }
    }

    /** Moves the slots of some of the apps' keys, and of those that the job queues use. */
    private static void reshard(RedisCluster cluster) {
        List<RedisServer> primaries = cluster.primaries();
        Stream<String> some =
                primaries.stream().flatMap(primary -> primary.admin().ok("KEYS", "*:1?").texts().stream());
        List<Integer> slots = Stream.concat(Stream.of("{bull}", "{celery}"), some.limit(30))
                .map(cluster::slot)
                .distinct()
                .toList();
        slots.forEach(slot -> cluster.moveSlot(slot, primaries.get(1 - primaries.indexOf(cluster.owner(slot)))));
    }

    @Test
    void throughFailoverUnderSentinel() throws Exception {
        try (RedisSentinels sentinels = RedisSentinels.start(1, 1)) {
            List<RedisServer> servers =
                    List.of(sentinels.primary(), sentinels.replicas().get(0));
            connect(sentinels.url(), servers);
            work();
            // A write made in this kind of failover may be lost, with or without a proxy, so the apps only read
            // meanwhile.
            try (RespClient writer =
                    RespClient.connect(proxies.get(0).addresses().get(0).port())) {
                writer.ok("SET", "last", 1);
                assertThat(writer.ok("WAIT", 1, 10_000).integer()).isEqualTo(1);
            }
            during(() -> awaitFollowed(sentinels.failOver()), () -> everyApp(App::read));
            work();
            assertBudgetHeld(servers);
        }
    }

    private void awaitFollowed(RedisServer primary) {
        for (Proxy proxy : proxies) {
            Awaitility.await("the proxy follows")
                    .pollInSameThread()
                    .atMost(Duration.ofSeconds(30))
                    .until(() -> {
                        try (RespClient client =
                                RespClient.connect(proxy.addresses().get(0).port())) {
                            return client.info("server")
                                    .get("run_id")
                                    .equals(primary.admin().info("server").get("run_id"));
                        }
                    });
        }
    }

    private void connect(String upstream, List<RedisServer> servers) throws Exception {
        servers.forEach(server -> server.leaveRoomFor(2 * BUDGET + BETWEEN_SERVERS));
        List<Callable<Boolean>> starts = new ArrayList<>();
        for (String mode : List.of("cluster", "sentinel")) {
            Proxy proxy = TestedProxy.start(Settings.defaults()
                    .with("upstream", upstream)
                    // Redisson refuses a deployment of one Sentinel, and each listener is shown as one.
                    .with("listen", Target.HOST + ":0," + Target.HOST + ":" + RedisServer.freePort())
                    .with("budget", "" + BUDGET)
                    .with("present-as", mode)
                    .with("primary-name", Target.PRIMARY));
            proxies.add(proxy);
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).as("ready").isTrue();
            Target target = new Target(mode, proxy.addresses().get(0).port());
            starts.add(() -> apps.add(new ChildApp(target, logs, "node", "node", "shown.js")));
            starts.add(() -> apps.add(new ChildApp(target, logs, "python", Programs.PYTHON, "-B", "shown.py")));
            starts.add(() -> apps.add(new JedisApp(target)));
            starts.add(() -> apps.add(new LettuceApp(target)));
            starts.add(() -> apps.add(new RedissonApp(target)));
            starts.add(() -> apps.add(new SpringApp(target)));
        }
        all(starts);
    }

    private boolean work() throws Exception {
        int next = ++round;
        return everyApp(app -> app.work(next));
    }

    private boolean everyApp(Step step) throws Exception {
        return all(apps.stream()
                .<Callable<Boolean>>map(app -> () -> {
                    step.run(app);
                    return true;
                })
                .toList());
    }

    private boolean all(List<Callable<Boolean>> tasks) throws Exception {
        for (Future<Boolean> task : threads.invokeAll(tasks)) {
            task.get();
        }
        return true;
    }

    /** Repeats the rounds from before the change begins until it has ended. */
    private void during(Runnable change, Callable<Boolean> rounds) throws Exception {
        Future<?> changing = threads.submit(change);
        do {
            rounds.call();
        } while (!changing.isDone());
        changing.get();
    }

    private void assertBudgetHeld(List<RedisServer> servers) {
        for (RedisServer server : servers) {
            assertThat(server.stat("rejected_connections"))
                    .as("rejected_connections")
                    .isZero();
        }
        proxies.forEach(proxy -> assertThat(proxy.snapshot().clients().closed()).containsEntry("internal_error", 0L));
        stop();
    }
}
