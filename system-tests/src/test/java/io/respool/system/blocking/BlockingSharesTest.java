package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The waiters of several proxies, and clients that block on Redis itself, share a busy queue. */
class BlockingSharesTest {
    private static final int JOBS = 150;
    private static final int PROXIES = 3;
    private static final int WAITERS_EACH = 2;

    @ParameterizedTest
    @CsvSource({"8, 0", "8, 2", "4, 0"})
    void noProxyGetsUnderHalfOfAnEvenShare(int budget, int direct) {
        List<TestedProxy> proxies = new ArrayList<>();
        try (RedisServer redis = RedisServer.start()) {
            List<Integer> ports = new ArrayList<>();
            for (int i = 0; i < PROXIES; i++) {
                proxies.add(TestedProxy.start(Rig.settings(redis.url(), "budget=" + budget)));
                assertThat(proxies.get(i).awaitReady(Duration.ofSeconds(20))).isTrue();
                ports.add(proxies.get(i).addresses().get(0).port());
            }
            ports.add(redis.port());
            AtomicIntegerArray shares = new AtomicIntegerArray(PROXIES + 1);
            int waiters = PROXIES * WAITERS_EACH + direct;
            Crowd.run(waiters + 1, index -> {
                try (RespClient client = RespClient.connect(ports.get(index == waiters ? 0 : index / WAITERS_EACH))) {
                    if (index == waiters) {
                        proxies.forEach(proxy -> eventually(
                                () -> assertThat(proxy.snapshot().clients().byState())
                                        .containsEntry("blocked", WAITERS_EACH)));
                        produce(client, waiters);
                        return;
                    }
                    while (client.ok("BRPOP", "q", 0).get(1).text().equals("job")) {
                        shares.incrementAndGet(index / WAITERS_EACH);
                    }
                }
            });

            int even = JOBS / (PROXIES + (direct > 0 ? 1 : 0));
            assertThat(IntStream.range(0, PROXIES).map(shares::get))
                    .as("%s", shares)
                    .allMatch(share -> share >= even / 2);
            proxies.forEach(Proxy::close);
        } finally {
            proxies.forEach(TestedProxy::closeAmidWork);
        }
    }

    @Test
    void consumersThatKeepLeavingDoNotCostOneThatStaysItsShare() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "workers=1")) {
            AtomicIntegerArray shares = new AtomicIntegerArray(2);
            List<RespClient> stayers = List.of(rig.connect(), rig.direct());
            Crowd.run(3, index -> {
                if (index < 2) {
                    while (stayers.get(index).ok("BLPOP", "q", 0).get(1).text().equals("job")) {
                        shares.incrementAndGet(index);
                    }
                    return;
                }
                for (int job = 0; job < 40; job++) {
                    RespClient leaver = rig.connect().send("BLPOP", "q", 0);
                    Io.run(() -> Thread.sleep(10));
                    leaver.close();
                    Io.run(() -> Thread.sleep(100));
                    rig.admin().ok("RPUSH", "q", "job");
                }
                rig.admin().ok("RPUSH", "q", "stop", "stop");
            });
            assertThat(shares.get(0)).as("%s", shares).isGreaterThanOrEqualTo(10);
        }
    }

    private static void produce(RespClient producer, int waiters) {
        for (int job = 0; job < JOBS; job++) {
            producer.ok("LPUSH", "q", "job");
            Io.run(() -> Thread.sleep(15));
        }
        producer.ok(Twins.words("LPUSH q" + " stop".repeat(waiters)));
    }
}
