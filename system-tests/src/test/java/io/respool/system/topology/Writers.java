package io.respool.system.topology;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.system.faults.Crew;
import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.NavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.awaitility.Awaitility;

/** Clients that push unique tokens onto one list through a failover, never sending a token twice. */
final class Writers implements AutoCloseable {
    private final Crew crew = new Crew();
    private final String key;
    private final AtomicLong tokens = new AtomicLong();
    private final AtomicInteger failures = new AtomicInteger();
    private final NavigableMap<Long, String> acknowledged = new ConcurrentSkipListMap<>();

    Writers(Front front, String key) {
        this.key = key;
        crew.repeat(8, number -> {
            try (RespClient client = RespClient.connect(front.port())) {
                while (!crew.isStopping()) {
                    write(client);
                }
            } catch (UncheckedIOException closed) {
                failures.incrementAndGet();
            }
        });
        awaitWrites();
    }

    private void write(RespClient client) {
        String token = "t" + tokens.incrementAndGet();
        Reply reply = client.call("RPUSH", key, token);
        if (reply.isError()) {
            failures.incrementAndGet();
        } else {
            acknowledged.put(System.nanoTime(), token);
        }
        Pause.millis(2);
    }

    void awaitWrites() {
        long now = System.nanoTime();
        Rig.eventually(() -> assertThat(acknowledged.tailMap(now).size()).isGreaterThan(100));
    }

    /** Errors and closed connections. */
    int failures() {
        return failures.get();
    }

    /** Waits for a replica of the primary just killed to be promoted, and says how soon after a write succeeded. */
    long millisFromPromotionToService(RedisServer replica) {
        long killed = System.nanoTime();
        Awaitility.await()
                .pollInterval(5, TimeUnit.MILLISECONDS)
                .atMost(1, TimeUnit.MINUTES)
                .ignoreException(UncheckedIOException.class)
                .until(() -> {
                    try (RespClient direct = replica.connect()) {
                        return direct.ok("ROLE").get(0).text().equals("master");
                    }
                });
        long promoted = System.nanoTime();
        awaitWrites();
        // Detecting a death takes a second at least, so anything acknowledged in its first half was the old primary's.
        long served = acknowledged.ceilingKey(killed + TimeUnit.MILLISECONDS.toNanos(500));
        return TimeUnit.NANOSECONDS.toMillis(served - promoted);
    }

    /** Stops, and checks that no token is there twice, and that all acknowledged since that moment are. */
    void assertWrittenOnce(RedisServer primary, long sinceNanos) {
        close();
        try (RespClient direct = primary.connect()) {
            List<String> written = direct.ok("LRANGE", key, 0, -1).texts();
            assertThat(written).doesNotHaveDuplicates();
            assertThat(acknowledged.tailMap(sinceNanos).values()).isNotEmpty().isSubsetOf(written);
        }
    }

    @Override
    public void close() {
        crew.close();
    }
}
