package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Imitation;
import io.respool.testkit.Io;
import io.respool.testkit.Provider;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Waiting costs Redis little, whatever it can or cannot track. */
class BlockingCostTest {
    /** A slow machine can only lower this. */
    private static double perSecond(LongSupplier commands, int millis) {
        long start = System.nanoTime();
        long before = commands.getAsLong();
        Io.run(() -> Thread.sleep(millis));
        return (commands.getAsLong() - before) * 1e9 / (System.nanoTime() - start);
    }

    private static List<RespClient> park(Rig rig, int queues) {
        List<RespClient> waiters = IntStream.range(0, queues)
                .mapToObj(i -> rig.connect().send("BLPOP", "q" + i, 0))
                .toList();
        rig.awaitBlocked(queues);
        return waiters;
    }

    private static void assertAllAreServed(Rig rig, List<RespClient> waiters) {
        rig.admin()
                .pipeline(IntStream.range(0, waiters.size())
                        .mapToObj(i -> "RPUSH q" + i + " job")
                        .toArray(String[]::new));
        waiters.forEach(waiter -> assertThat(waiter.read().get(1).text()).isEqualTo("job"));
    }

    /** What the event loops have allocated: a measure of their work that a busy machine does not change. */
    private static long allocatedByLoops() {
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        return Arrays.stream(threads.dumpAllThreads(false, false, 0))
                .filter(thread -> thread.getThreadName().startsWith("respool-loop"))
                .mapToLong(thread -> threads.getThreadAllocatedBytes(thread.getThreadId()))
                .sum();
    }

    @Test
    void aTransactionDoesNotCostItsPushesTimesTheGroupsThatWait() {
        try (Rig rig = Rig.start()) {
            RespClient producer = rig.connect();
            String[] transaction = Stream.of(
                            List.of("MULTI"), Collections.nCopies(10_000, "XADD s * f v"), List.of("EXEC"))
                    .flatMap(List::stream)
                    .toArray(String[]::new);
            long start = allocatedByLoops();
            producer.pipeline(transaction);
            long alone = allocatedByLoops() - start;

            List<RespClient> readers = IntStream.range(0, 300)
                    .mapToObj(i -> rig.connect("XGROUP CREATE s g" + i + " $")
                            .send("XREADGROUP", "GROUP", "g" + i, "c", "COUNT", 1, "BLOCK", 0, "STREAMS", "s", ">"))
                    .toList();
            rig.awaitBlocked(readers.size());
            start = allocatedByLoops();
            producer.pipeline(transaction);
            readers.forEach(
                    reader -> assertThat(reader.read().get(0).get(0).text()).isEqualTo("s"));
            assertThat(allocatedByLoops() - start).isLessThan(2 * alone);
        }
    }

    @Test
    void aSmallTrackingTableCausesNoStorm() {
        try (Rig rig = Rig.start()) {
            List<RespClient> waiters = park(rig, 200);
            rig.admin().ok("CONFIG", "SET", "tracking-table-max-keys", 100);
            assertThat(perSecond(() -> rig.redis().stat("total_commands_processed"), 1500))
                    .isLessThan(3000);
            assertAllAreServed(rig, waiters);
        }
    }

    @Test
    void pollingEndsWhenTheProxyHasItsRightsBack() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all -type");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"), Rig.LEAST_BUDGET)) {
            List<RespClient> waiters = park(rig, 300);
            BlockingFaultsTest.awaitBlockedOnRedis(rig, 1);
            redis.admin().pipeline("ACL SETUSER proxy +type");
            eventually(() -> assertThat(redis.stat("tracking_total_keys")).isGreaterThanOrEqualTo(300));
            BlockingFaultsTest.awaitBlockedOnRedis(rig, 0);
            assertThat(perSecond(() -> redis.stat("total_commands_processed"), 1200))
                    .isLessThan(30);
            assertAllAreServed(rig, waiters);

            long polls = redis.calls("exists");
            assertThat(perSecond(() -> redis.calls("exists") - polls, 1200)).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource({"ELASTICACHE", "BAREST"})
    void aBlockedClientCostsAtMostTwoCommandsASecond(Provider provider) {
        try (RedisServer redis = RedisServer.start();
                Imitation server = Imitation.before(redis, provider);
                Proxy proxy = TestedProxy.start(Rig.settings(server.url(), "budget=8"))) {
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            redis.admin().pipeline("SELECT 3", "XGROUP CREATE s g $ MKSTREAM");
            int port = proxy.addresses().get(0).port();
            try (RespClient popper = RespClient.connect(port);
                    RespClient reader = RespClient.connect(port)) {
                popper.sendRaw(Twins.encode("SELECT 3", "BLPOP q 0")).read();
                reader.sendRaw(Twins.encode("SELECT 3", "XREADGROUP GROUP g c BLOCK 0 STREAMS s >"))
                        .read();
                // The proxy itself may send one a second. Connections that are still opening send more.
                eventually(() -> assertThat(perSecond(server::commands, 2500)).isLessThanOrEqualTo(1 + 2 * 2));
                redis.admin().pipeline("RPUSH q job", "XADD s 1-1 f v");
                assertThat(popper.read().raw()).contains("job");
                assertThat(reader.read().raw()).contains("1-1");
            }
        }
    }

    @Test
    void withoutTrackingMoreQueuesThanConnectionsAreServed() {
        try (Rig rig = BlockingFaultsTest.untracked()) {
            List<RespClient> waiters = park(rig, 100);
            assertThat(perSecond(() -> rig.redis().stat("total_commands_processed"), 1000))
                    .isLessThan(2 * 100);
            assertAllAreServed(rig, waiters);
        }
    }
}
