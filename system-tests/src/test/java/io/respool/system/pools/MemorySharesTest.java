package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.Scope;
import io.respool.proxy.TestedProxy;
import io.respool.stats.Health;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Who loses what when buffer-limit is reached. */
class MemorySharesTest {
    private static final int MB = 1 << 20;
    private static final String SET = RespClient.encode("SET", "k", "v".repeat(50_000));

    /** So many of those requests are more than the limit. */
    private static final int WRITERS = 200;

    @AutoClose
    private final RedisServer redisA = RedisServer.startLocal();

    @AutoClose
    private final RedisServer redisB = RedisServer.startLocal();

    private final List<RespClient> clients = new ArrayList<>();
    private Proxy proxy;
    private Scope a;
    private Scope b;

    private void start() {
        proxy = TestedProxy.start(Settings.defaults()
                .with("listen", "127.0.0.1:0")
                .with("workers", "2")
                .with("buffer-limit", "8mb")
                .withPool("a", Settings.defaults().with("upstream", redisA.url()))
                .withPool("b", Settings.defaults().with("upstream", redisB.url())));
        a = proxy.pools().get("a");
        b = proxy.pools().get("b");
        eventually(() -> assertThat(a.isReady() && b.isReady()).isTrue());
    }

    @AfterEach
    void stop() {
        clients.forEach(RespClient::close);
        try (Proxy stopping = proxy) {
            eventually(() -> Rig.assertIdle(stopping.snapshot()));
        }
    }

    private RespClient connect(Scope pool) {
        RespClient client = RespClient.connect(pool.addresses().get(0).port());
        clients.add(client);
        client.ok("PING");
        return client;
    }

    private List<RespClient> writers(Scope pool) {
        return Stream.generate(() -> connect(pool)).limit(WRITERS).toList();
    }

    /** Has new clients each send all but the end of a request, which the proxy can only hold. */
    private void fillWithUnfinishedRequests(Scope pool) {
        for (RespClient writer : writers(pool)) {
            try {
                writer.sendRaw(SET.substring(0, SET.length() - 10));
            } catch (UncheckedIOException closed) {
                writer.close();
            }
        }
        eventually(() -> assertThat(closed(pool)).isPositive());
    }

    private static long closed(Scope pool) {
        return pool.snapshot().clients().closed().get("buffer_limit");
    }

    private static List<String> problems(Scope pool) {
        return pool.snapshot().health().problems().stream()
                .map(Health.Problem::reason)
                .toList();
    }

    private void assertConsumersGetTheirJobs(Scope pool, RedisServer redis, int bytes) {
        String job = "j".repeat(bytes);
        for (int i = 0; i < 3; i++) {
            RespClient consumer = connect(pool).send("BLPOP", "jobs", 0);
            eventually(() -> assertThat(pool.snapshot().clients().byState()).containsEntry("blocked", 1));
            redis.admin().ok("RPUSH", "jobs", job);
            assertThat(consumer.read().get(1).text().equals(job)).isTrue();
        }
    }

    @Test
    void aPoolWithinItsShareLosesNothingToOneThatHasFilledTheLimit() {
        start();
        fillWithUnfinishedRequests(a);
        assertThat(problems(a)).contains("buffer_limit");

        assertConsumersGetTheirJobs(b, redisB, MB);
        connect(b).ok("SET", "k", "v".repeat(MB));

        assertThat(closed(b)).isZero();
        assertThat(problems(b)).doesNotContain("buffer_limit");
    }

    @Test
    void withinOnePoolUnsentRequestsGoBeforeAJob() {
        start();
        fillWithUnfinishedRequests(a);

        assertConsumersGetTheirJobs(a, redisA, MB);
    }

    @ParameterizedTest
    @ValueSource(strings = {"LPOP jobs", "BLPOP jobs 0", "EVAL 'return redis.call(\"lpop\", KEYS[1])' 1 jobs"})
    void andBeforeOneThatItsConsumerHasNotReadYet(String pop) {
        start();
        String job = "j".repeat(MB / 2);
        RespClient consumer = connect(a);
        int jobs = 0;
        // The sockets take several megabytes before the proxy has to hold any.
        while (a.snapshot().bufferBytes() < MB) {
            redisA.admin().ok("RPUSH", "jobs", job);
            consumer.sendRaw(Twins.encode(pop));
            int taken = ++jobs;
            eventually(() -> assertThat(a.snapshot().clients().bytesOut()).isGreaterThan((long) taken * job.length()));
        }

        fillWithUnfinishedRequests(a);

        assertThat(consumer.read(jobs)).allMatch(reply -> reply.raw().endsWith(job + "\r\n"));
    }

    private void sendOneEach(List<RespClient> writers) {
        for (RespClient writer : writers) {
            long before = a.snapshot().clients().bytesIn();
            writer.sendRaw(SET);
            eventually(() -> assertThat(a.snapshot().clients().bytesIn()).isEqualTo(before + SET.length()));
        }
    }

    private void assertEachRanOrWasRefused(List<RespClient> writers) {
        List<String> replies = writers.stream()
                .map(writer -> writer.timeout(Duration.ofSeconds(20)).read().text())
                .toList();
        assertThat(replies).allMatch(reply -> reply.equals("OK") || reply.matches(".*buffer-limit.*not sent"));
        assertThat(replies.stream().filter("OK"::equals).count())
                .isEqualTo(redisA.calls("set"))
                .isBetween(WRITERS / 2L, WRITERS - 1L);
    }

    @Test
    void whatQueuesBehindASilentRedisIsRefusedAndNobodyIsClosed() {
        start();
        List<RespClient> writers = writers(a);
        redisA.freeze();
        try {
            sendOneEach(writers);
        } finally {
            redisA.thaw();
        }

        assertEachRanOrWasRefused(writers);
    }

    @Test
    void whatAnOutageLeavesNoRoomForIsRefusedAndNobodyIsClosed() {
        start();
        List<RespClient> writers = writers(a);
        redisA.kill();
        eventually(() -> assertThat(a.isReady()).isFalse());

        sendOneEach(writers);

        assertThat(problems(a)).contains("buffer_limit");
        assertConsumersGetTheirJobs(b, redisB, MB / 8);
        redisA.restart();
        assertEachRanOrWasRefused(writers);
    }
}
