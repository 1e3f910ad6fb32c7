package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A client may take its time over a reply that is larger than buffer-limit, as it may directly. */
class SlowReaderTest {
    private static final int BYTES = 30_000_000;
    private static final int LIMIT = 8 << 20;

    private static RespClient readerThatIsBehind(Rig rig) {
        RespClient reader = rig.connect("SETRANGE big " + (BYTES - 1) + " v").send("GET", "big");
        eventually(() -> assertThat(rig.proxy().snapshot().bufferBytes()).isGreaterThan(LIMIT / 4));
        return reader;
    }

    /** Others wait only a second for one to open, which a busy machine may not manage. Two watches need one each. */
    private static void openSecondDataConnection(Rig rig) {
        RespClient one = rig.connect();
        RespClient two = rig.connect();
        eventually(() -> {
            one.pipeline("UNWATCH", "WATCH a");
            two.pipeline("UNWATCH", "WATCH b");
            assertThat(rig.admin().ok("CLIENT", "LIST").text().lines())
                    .filteredOn(line -> line.matches(".* name=\\S*data.* cmd=(un)?watch .*"))
                    .hasSizeGreaterThan(1);
        });
        one.ok("UNWATCH");
        two.ok("UNWATCH");
    }

    @Test
    void whileNobodyElseNeedsItsConnection() {
        try (Rig rig = Rig.start("buffer-limit=" + LIMIT + "b", "workers=1", "budget=4")) {
            RespClient reader = readerThatIsBehind(rig);
            Pause.millis(1200);

            assertThat(rig.proxy().snapshot().health().problems()).isEmpty();
            assertThat(reader.read().text().length()).isEqualTo(BYTES);
        }
    }

    @Test
    void whileTheOthersAreServedOverAnother() {
        try (Rig rig = Rig.start("buffer-limit=" + LIMIT + "b", "workers=1", "budget=8", "headroom=0")) {
            RespClient other = rig.connect("PING").timeout(Duration.ofSeconds(20));
            openSecondDataConnection(rig);
            RespClient reader = readerThatIsBehind(rig);

            for (int i = 1; i <= 100; i++) {
                assertThat(other.ok("INCR", "n").integer()).isEqualTo(i);
            }

            assertThat(reader.read().text().length()).isEqualTo(BYTES);
        }
    }

    /** The budget has one optional place, and the first reader's loop has taken it. */
    @Test
    void theOthersGetThePlaceThatAnotherLoopCanDoWithout() {
        try (Rig rig = Rig.start("buffer-limit=" + LIMIT + "b", "workers=2", "budget=6", "headroom=0", "timeout=2m")) {
            RespClient first = rig.connect("SETRANGE big " + (BYTES - 1) + " v");
            RespClient second = rig.connect("PING");
            for (RespClient reader : List.of(first, second)) {
                long newest = newestDataConnection(rig);
                reader.send("GET", "big");

                // An idle connection would close by itself after twice as long.
                await().atMost(Duration.ofSeconds(10)).until(() -> newestDataConnection(rig) > newest);

                assertThat(reader.read().text().length()).isEqualTo(BYTES);
            }
        }
    }

    @Test
    void clientsThatDoNotReadGetNobodysRequestsRefused() {
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port());
                Front front = Front.start(link.url(), "buffer-limit=" + LIMIT + "b", "workers=1")) {
            List<RespClient> writers =
                    Stream.generate(() -> front.connect("PING")).limit(8).toList();
            RespClient hoarder = front.connect("SETRANGE part 199999 v");
            while (!front.snapshot().health().toString().contains("buffer_limit")) {
                long before = front.snapshot().clients().bytesOut();
                hoarder.send("GET", "part");
                eventually(
                        () -> assertThat(front.snapshot().clients().bytesOut()).isGreaterThan(before + 200_000));
            }
            link.delay(Duration.ofMillis(50));

            writers.forEach(writer -> writer.send("SET", "k", "v".repeat(50_000)));

            assertThat(writers).map(writer -> writer.read().text()).containsOnly("OK");
            link.delay(Duration.ZERO);
        }
    }

    private static long newestDataConnection(Rig rig) {
        return rig.admin()
                .ok("CLIENT", "LIST")
                .text()
                .lines()
                .filter(line -> line.matches(".* name=\\S*data.*"))
                .mapToLong(line -> Long.parseLong(line.substring("id=".length(), line.indexOf(' '))))
                .max()
                .orElseThrow();
    }
}
