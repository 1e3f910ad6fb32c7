package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.TestedProxy;
import io.respool.stats.Snapshot;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;

/**
 * A proxy in this JVM before a Redis whose maxclients leaves room for exactly the budget. Closing it closes the
 * clients that it made, and checks that the budget held throughout, and all that {@link TestedProxy} checks.
 *
 * <p>Settings are written {@code name=value}. The budget is the default unless given. RESPOOL_TEST_WORKERS, as a system
 * property or in the environment, sets the workers of tests that do not, and raises their budget only as needed.
 */
public final class Rig implements AutoCloseable {
    /** A budget with no optional connection, whatever the number of workers. */
    public static final String LEAST_BUDGET = "budget=4";

    /** Those that nobody needs any more, and those of the read cache. */
    private static final int MOST_ARMED_KEYS = 20_000;

    private static final String WORKERS = "RESPOOL_TEST_WORKERS";

    private final RedisServer redis;
    private final TestedProxy proxy;
    private final Queue<RespClient> clients = new ConcurrentLinkedQueue<>();
    private long otherConnections;
    private int largestBudget;

    private Rig(RedisServer redis, String... settings) {
        this.redis = redis;
        try {
            Settings all = settings(redis.url(), settings);
            otherConnections = redis.stat("connected_clients");
            largestBudget = all.get(Settings.BUDGET);
            limitRedis();
            proxy = TestedProxy.start(all);
        } catch (RuntimeException e) {
            redis.close();
            throw e;
        }
        if (!proxy.awaitReady(Duration.ofSeconds(20))) {
            Snapshot.Upstream upstream = proxy.snapshot().upstream();
            proxy.closeAmidWork();
            redis.close();
            throw new AssertionError("the proxy did not become ready: " + upstream.nodes());
        }
    }

    public static Rig start(String... settings) {
        return new Rig(RedisServer.start(), settings);
    }

    /** Starts a proxy before that server, and takes the server over. */
    public static Rig before(RedisServer redis, String... settings) {
        return new Rig(redis, settings);
    }

    /** The settings that a rig would use, for tests that start a proxy themselves. */
    public static Settings settings(String upstream, String... settings) {
        String workers = System.getProperty(WORKERS, System.getenv().getOrDefault(WORKERS, "1"));
        Settings base = with(Settings.defaults(), "upstream=" + upstream, "listen=127.0.0.1:0", "workers=1")
                .with("workers", workers);
        return with(base, settings);
    }

    /** Those settings, at the least budget unless they name another. */
    public static String[] least(String... settings) {
        return Stream.concat(Stream.of(LEAST_BUDGET), Stream.of(settings)).toArray(String[]::new);
    }

    private static Settings with(Settings base, String... settings) {
        Settings result = base;
        for (String setting : settings) {
            String[] parts = setting.split("=", 2);
            result = result.with(parts[0], parts[1]);
        }
        int least = result.workers() + Settings.RESERVED_CONNECTIONS;
        return result.with("budget", "" + Math.max(least, result.get(Settings.BUDGET)));
    }

    /** Repeats an assertion on this thread until it holds, for at most 20 seconds. */
    public static void eventually(ThrowingRunnable assertion) {
        Awaitility.await()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5))
                .atMost(Duration.ofSeconds(20))
                .untilAsserted(assertion);
    }

    public RedisServer redis() {
        return redis;
    }

    /** The server's admin connection, which bypasses the proxy. */
    public RespClient admin() {
        return redis.admin();
    }

    public TestedProxy proxy() {
        return proxy;
    }

    public int port() {
        return proxy.addresses().get(0).port();
    }

    public int budget() {
        return proxy.settings().get(Settings.BUDGET);
    }

    /** A new client of the proxy, which has first run these commands without error. */
    public RespClient connect(String... commands) {
        return prepare(RespClient.connect(port()), commands);
    }

    /** Like {@link #connect}, but straight to Redis, which is given room for it. */
    public RespClient direct(String... commands) {
        expectConnections(1);
        return prepare(redis.connect(), commands);
    }

    private RespClient prepare(RespClient client, String... commands) {
        clients.add(client);
        for (String command : commands) {
            client.ok((Object[]) command.split(" ", -1));
        }
        return client;
    }

    /** Gives Redis room for connections that are not the proxy's, such as a replica's. */
    public synchronized void expectConnections(int count) {
        otherConnections += count;
        limitRedis();
    }

    /** Sets maxclients, as is needed again after a restart. */
    public synchronized void limitRedis() {
        redis.admin().ok("CONFIG", "SET", "maxclients", otherConnections + largestBudget);
    }

    public synchronized void reload(String... settings) {
        Settings next = with(proxy.settings(), settings);
        largestBudget = Math.max(largestBudget, next.get(Settings.BUDGET));
        limitRedis();
        proxy.reload(next);
    }

    /** Has Redis close every connection but the admin's, and waits until the proxy has its standing ones back. */
    public void dropUpstream() {
        admin().ok("CLIENT", "KILL", "TYPE", "normal");
        admin().ok("CLIENT", "KILL", "TYPE", "pubsub");
        int standing = proxy.snapshot().workers() + 1;
        eventually(() -> {
            assertThat(redis.stat("connected_clients")).isGreaterThan(standing);
            assertThat(proxy.isReady()).isTrue();
        });
    }

    /** Waits until exactly that many clients are parked. */
    public void awaitBlocked(int count) {
        eventually(() -> assertThat(proxy.snapshot().clients().byState()).containsEntry("blocked", count));
    }

    /** Waits until at least that many commands wait for Redis, sent or not. */
    public void awaitInFlight(int count) {
        eventually(() -> {
            Snapshot.Upstream upstream = proxy.snapshot().upstream();
            assertThat(upstream.inFlight() + upstream.waiting()).isGreaterThanOrEqualTo(count);
        });
    }

    /** Runs the steps while Redis, which must be a local process, answers nothing. */
    public void whileFrozen(Runnable steps) {
        redis.freeze();
        try {
            steps.run();
        } finally {
            redis.thaw();
        }
    }

    /** Waits until that many clients have been closed for a reason, named by its label. */
    public void awaitClosed(String reason, long count) {
        eventually(() -> assertThat(proxy.snapshot().clients().closed()).containsEntry(reason, count));
    }

    @Override
    public void close() {
        try (redis;
                proxy) {
            clients.forEach(RespClient::close);
            if (!proxy.stopped().isDone()) {
                // These are causes that many tests leave standing.
                admin().pipeline("CONFIG SET maxmemory 0", "REPLICAOF NO ONE");
                eventually(() -> assertIdle(proxy.snapshot()));
                assertThat(proxy.snapshot().upstream().peak()).as("peak").isLessThanOrEqualTo(largestBudget);
                assertThat(redis.stat("tracking_total_keys"))
                        .as("keys left armed")
                        .isLessThanOrEqualTo(MOST_ARMED_KEYS);
            }
            assertThat(redis.stat("rejected_connections"))
                    .as("rejected_connections")
                    .isZero();
        }
    }

    /** Asserts that nothing is held for clients, as must be so once all have left. */
    public static void assertIdle(Snapshot now) {
        assertThat(now.clients().connected()).as("clients").isZero();
        assertThat(now.clients().byState().values())
                .as("%s", now.clients().byState())
                .containsOnly(0);
        assertThat(now.clients().watchedKeys()).as("watched keys").isZero();
        assertThat(now.clients().trackedKeys()).as("tracked keys").isZero();
        assertThat(now.clients().subscriptions()).as("subscriptions").isZero();
        assertThat(now.upstream().inFlight()).as("commands in flight").isZero();
        assertThat(now.upstream().waiting()).as("commands waiting").isZero();
        assertThat(now.bufferBytes()).as("buffered bytes").isZero();
    }
}
