package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.TestedProxy;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A pool that ends first settles what it owes, and then holds nothing. */
class PoolRemovalTest {
    private static final Duration LIMIT = Duration.ofSeconds(20);
    private static final int BUDGET = 8;

    @AutoClose
    private final RedisServer redis = RedisServer.startLocal();

    /** The server of the pool's other name, so that the first sees only one name's connections. */
    @AutoClose
    private final RedisServer elsewhere = RedisServer.startLocal();

    @AutoClose
    private final FaultyLink link = FaultyLink.to(redis.port());

    private final int port = RedisServer.freePort();
    private final Queue<RespClient> clients = new ConcurrentLinkedQueue<>();
    private Settings named;
    private Settings renamed;
    private TestedProxy proxy;

    private void start(int workers, String upstream) {
        Settings top = Rig.settings(
                upstream, "listen=127.0.0.1:" + port, "budget=" + BUDGET, "workers=" + workers, "cache-keys=hot*");
        named = top.withPool("jobs", Settings.defaults());
        renamed = top.withPool("other", Settings.defaults().with("upstream", elsewhere.url()));
        redis.leaveRoomFor(BUDGET);
        proxy = TestedProxy.start(named);
        assertThat(proxy.awaitReady(LIMIT)).isTrue();
    }

    private RespClient connect(String... commands) {
        RespClient client = RespClient.connect(port);
        clients.add(client);
        Stream.of(commands).forEach(command -> client.ok((Object[]) command.split(" ")));
        return client;
    }

    @AfterEach
    void stop() {
        clients.forEach(RespClient::close);
        proxy.close();
    }

    private List<String> pushJobs(int count) {
        List<String> jobs = IntStream.range(0, count).mapToObj(i -> "job" + i).toList();
        redis.admin().ok(Stream.concat(Stream.of("RPUSH", "q"), jobs.stream()).toArray());
        return jobs;
    }

    private void assertNoJobLost(List<String> jobs, Queue<String> delivered) {
        eventually(() -> assertThat(
                        Stream.concat(delivered.stream(), redis.admin().ok("LRANGE", "q", 0, -1).texts().stream())
                                .sorted())
                .isEqualTo(jobs.stream().sorted().toList()));
    }

    private static void workUntilClosed(RespClient consumer, Queue<String> delivered) {
        try {
            while (true) {
                Reply job = consumer.call("BLPOP", "q", 0);
                delivered.addAll(job.isError() ? List.of() : List.of(job.get(1).text()));
            }
        } catch (UncheckedIOException closed) {
            consumer.expectClosed();
        }
    }

    /** Gives the pool a client of every feature, and so all its connections. */
    private void useEveryFeature() {
        connect("SUBSCRIBE news", "PSUBSCRIBE n*");
        connect("MONITOR");
        connect("HELLO 3", "CLIENT TRACKING on", "GET tracked");
        Stream.of("a", "b", "c").forEach(key -> connect("WATCH " + key));
        connect("PING").send("BLPOP", "empty", 3600);
        connect("SET hot v").send("WAIT", 1, 3_600_000);
        RespClient reader = connect();
        eventually(() -> {
            reader.ok("GET", "hot");
            assertThat(proxy.snapshot().cache().hits()).isPositive();
            assertThat(proxy.snapshot().clients().byState()).containsEntry("blocked", 2);
        });
    }

    @ParameterizedTest
    @CsvSource({"1, put back", "4, put back", "1, close", "4, close"})
    void busyWorkersLoseNoJob(int workers, String end) {
        start(workers, link.url());
        List<String> jobs = pushJobs(5000);
        List<RespClient> busy = Stream.generate(() -> connect("PING")).limit(8).toList();
        link.delay(Duration.ofMillis(10));
        Queue<String> delivered = new ConcurrentLinkedQueue<>();

        Crowd.run(busy.size() + 1, index -> {
            if (index < busy.size()) {
                workUntilClosed(busy.get(index), delivered);
                return;
            }
            eventually(() -> assertThat(delivered).hasSizeGreaterThan(20));
            if (end.equals("close")) {
                proxy.closeAmidWork();
            } else {
                proxy.reload(renamed);
                proxy.reload(named);
            }
        });

        assertNoJobLost(jobs, delivered);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void aPoolThatIsPutBackWhileRedisIsStoppedLosesNoJobAndKeepsOneBudget(int workers) {
        start(workers, redis.url());
        useEveryFeature();
        List<String> jobs = pushJobs(10);
        RespClient consumer = connect("PING");
        RespClient plain = connect("PING");

        redis.freeze();
        consumer.send("BLPOP", "q", 0);
        plain.send("INCR", "n");
        eventually(() -> {
            var upstream = proxy.snapshot().upstream();
            assertThat(upstream.inFlight() + upstream.waiting()).isGreaterThanOrEqualTo(3);
        });
        proxy.reload(renamed);
        proxy.reload(named);
        RespClient next = connect().send("INCR", "later");
        assertThat(next.hasInput(Duration.ofMillis(100))).isFalse();
        redis.thaw();

        assertThat(next.read().integer()).isEqualTo(1);
        // A request that was still kept back from the silent server is refused, and must not have run.
        assertThat(plain.read().isError())
                .isEqualTo(redis.admin().ok("GET", "n").isNull());
        Queue<String> delivered = new ConcurrentLinkedQueue<>(
                consumer.readUntilClosed().lines().filter(jobs::contains).toList());
        assertNoJobLost(jobs, delivered);
        assertThat(redis.stat("rejected_connections")).isZero();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void aPoolThatIsPutBackKillsTheConnectionsThatItsNamesakeCouldNotClose(int workers) {
        start(workers, link.url());
        connect("PING");
        // A client that has sent nothing yet keeps the drain going for a second.
        connect();
        eventually(() -> assertThat(proxy.snapshot().clients().connected()).isEqualTo(2));
        long standing = redis.stat("connected_clients");
        link.connections().forEach(connection -> connection.silence());

        proxy.reload(renamed);
        proxy.reload(named);

        connect("INCR n");
        assertThat(proxy.awaitReady(LIMIT)).isTrue();
        eventually(() -> assertThat(redis.stat("connected_clients")).isEqualTo(standing));
        assertThat(redis.stat("rejected_connections")).isZero();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void aPoolThatIsRemovedWhileRedisIsStoppedClosesEveryConnection(int workers) {
        start(workers, redis.url());
        var pool = proxy.pools().get("jobs");
        redis.freeze();
        try {
            // A request for control is what keeps that connection from closing at once.
            RespClient asking = connect().send("INFO");
            assertThat(asking.hasInput(Duration.ofMillis(100))).isFalse();
            proxy.reload(renamed.with("drain-timeout", "100ms"));

            eventually(() -> assertThat(pool.snapshot().state()).isEqualTo("stopped"));
            eventually(
                    () -> assertThat(pool.snapshot().upstream().connections()).isZero());
        } finally {
            redis.thaw();
        }
        eventually(() -> assertThat(redis.stat("connected_clients")).isEqualTo(1));
    }

    @ParameterizedTest
    @CsvSource({"1, up", "4, up", "1, stopped", "4, stopped", "1, pausing writes", "4, pausing writes"})
    void nothingOfARemovedPoolStaysInRedisOrInTheHeap(int workers, String state) {
        start(workers, redis.url());
        useEveryFeature();
        List<WeakReference<Object>> parts = new ArrayList<>();
        parts.add(new WeakReference<>(proxy.pools().get("jobs")));
        // Every part of a pool leads to its settings.
        parts.add(new WeakReference<>(proxy.pools().get("jobs").settings()));
        RespClient writer = connect("PING");
        if (state.equals("stopped")) {
            redis.freeze();
        } else if (state.equals("pausing writes")) {
            writer.ok("CLIENT", "PAUSE", 60_000, "WRITE");
        }
        try {
            writer.send("INCR", "n");
            proxy.reload(renamed.with("drain-timeout", "200ms"));
            named = renamed;

            eventually(() -> {
                System.gc();
                assertThat(parts).allMatch(part -> part.get() == null);
            });
        } finally {
            redis.thaw();
        }
        eventually(() -> assertThat(redis.stat("connected_clients")).isEqualTo(1));
        assertThat(redis.stat("rejected_connections")).isZero();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 4})
    void aPoolThatIsPutBackOnAnotherServerDoesNotWaitForTheOldOne(int workers) {
        start(workers, redis.url());
        RespClient owed = connect("PING");
        redis.freeze();
        try {
            owed.send("INCR", "n");
            eventually(() -> {
                var upstream = proxy.snapshot().upstream();
                assertThat(upstream.inFlight() + upstream.waiting()).isPositive();
            });
            proxy.reload(renamed.with("drain-timeout", "10m"));
            proxy.reload(
                    Rig.settings(elsewhere.url(), "listen=127.0.0.1:" + port, "workers=" + workers, "drain-timeout=10m")
                            .withPool("jobs", Settings.defaults()));

            connect("INCR later");
        } finally {
            redis.thaw();
        }
        assertThat(owed.read().isError()).isEqualTo(redis.admin().ok("GET", "n").isNull());
    }
}
