package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The memory and descriptors of a proxy in its own JVM, as the kernel counts them. */
@EnabledOnOs(OS.LINUX)
class FootprintTest {
    private static final int MB = 1 << 20;

    @AutoClose
    private final RedisServer redis = RedisServer.startLocal();

    @Test
    void aBulkLoadAtAStoppedRedisStaysUnder300Mb() {
        int writers = 4;
        int batches = 384;
        int perBatch = 64;
        byte[] batch = RespClient.encode("SET", "k", "v".repeat(MB / perBatch))
                .repeat(perBatch)
                .getBytes(ISO_8859_1);
        try (ProxyProcess proxy = new ProxyProcess(redis.url(), "budget=8")) {
            List<RespClient> clients =
                    IntStream.range(0, writers).mapToObj(i -> proxy.connect()).toList();
            clients.forEach(client -> client.ok("GET", "k"));
            redis.freeze();
            try (Crew crew = new Crew()) {
                crew.start(
                        writers,
                        i -> IntStream.range(0, batches)
                                .forEach(sent -> clients.get(i).sendRaw(batch)));
                crew.start(
                        writers,
                        i -> assertThat(clients.get(i).read(batches * perBatch))
                                .allMatch(reply -> reply.raw().equals("+OK\r\n")));
                Pause.millis(2000);
                redis.thaw();
            } finally {
                clients.forEach(RespClient::close);
            }

            long peak = proxy.footprint().peakResidentMb();
            System.out.printf(
                    "%d MB of SETs, Redis stopped for 2 s: %d MB resident at most%n", writers * batches, peak);
            assertThat(redis.calls("set")).isEqualTo((long) writers * batches * perBatch);
            assertThat(peak).isLessThan(300);
        }
    }

    @Test
    void aDeclaredLengthReservesNothing() {
        try (ProxyProcess proxy = new ProxyProcess(List.of(), List.of("-XX:MaxDirectMemorySize=128m"), redis.url());
                RespClient neighbour = proxy.connect()) {
            neighbour.ok("SET", "k", "v");
            long before = proxy.footprint().residentMb();
            List<RespClient> clients = new ArrayList<>();
            for (int i = 0; i < 100; i++) {
                clients.add(proxy.connect().sendRaw("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$536870912\r\nv"));
                clients.add(proxy.connect().sendRaw("*1000000\r\n$4\r\nMGET\r\n"));
            }

            assertThat(clients.get(199).hasInput(Duration.ofMillis(300))).isFalse();
            assertThat(neighbour.ok("GET", "k").text()).isEqualTo("v");
            assertThat(clients).noneMatch(client -> client.hasInput(Duration.ofMillis(1)));
            assertThat(proxy.footprint().peakResidentMb()).isLessThan(before + 50);
            clients.forEach(RespClient::close);
        }
    }

    @Test
    void memoryGoesBackAfterABurstOfLargeValues() {
        String value = "v".repeat(10 * MB);
        try (ProxyProcess proxy = new ProxyProcess(redis.url())) {
            List<RespClient> clients =
                    IntStream.range(0, 20).mapToObj(i -> proxy.connect()).toList();
            clients.forEach(client -> client.ok("SET", "k", "v"));
            long before = proxy.footprint().residentMb();

            try (Crew crew = new Crew()) {
                crew.start(clients.size(), i -> {
                    clients.get(i).ok("SET", "k", value);
                    assertThat(clients.get(i).ok("GET", "k").text().equals(value))
                            .isTrue();
                });
            }

            try {
                eventually(() -> assertThat(proxy.footprint().residentMb()).isLessThan(before + 80));
            } finally {
                System.out.printf(
                        "20 clients with 10 MB values: %d MB resident before, %d at most, %d after%n",
                        before,
                        proxy.footprint().peakResidentMb(),
                        proxy.footprint().residentMb());
                clients.forEach(RespClient::close);
            }
            assertThat(proxy.footprint().peakResidentMb()).isLessThan(before + 3 * 200);
        }
    }

    @Test
    void theLargestValueThatRedisTakesPassesBothWays() {
        byte[] megabyte = new byte[MB];
        IntStream.range(0, MB).forEach(i -> megabyte[i] = (byte) (i % 251));
        try (ProxyProcess proxy = new ProxyProcess(redis.url());
                BulkSocket client = new BulkSocket(proxy.port())) {
            client.set("big", megabyte, 512);
            assertThat(redis.admin().ok("STRLEN", "big").integer()).isEqualTo(512L * MB);

            client.expect("big", megabyte, 512);

            System.out.printf(
                    "A 512 MB value: %d MB resident at most%n",
                    proxy.footprint().peakResidentMb());
        }
    }

    @Test
    void runningOutOfDescriptorsNeitherSpinsNorKills() {
        List<String> limited = List.of("sh", "-c", "ulimit -n 256 && exec \"$@\"", "sh");
        try (ProxyProcess proxy = new ProxyProcess(limited, List.of(), redis.url(), "workers=1");
                RespClient first = proxy.connect()) {
            first.ok("SET", "k", "v");
            List<RespClient> crowd = IntStream.range(0, 400)
                    .mapToObj(i -> proxy.connect().send("GET", "k"))
                    .toList();

            assertThat(crowd)
                    .extracting(client -> client.read().text())
                    .containsOnly("v", "ERR max number of clients reached");
            Duration before = proxy.footprint().cpu();
            Pause.millis(1000);
            assertThat(proxy.footprint().cpu().minus(before)).isLessThan(Duration.ofMillis(500));

            // Descriptors are kept back for Redis: a full proxy still reconnects, and opens its pub/sub connection.
            redis.admin().ok("CLIENT", "KILL", "TYPE", "normal");
            eventually(() -> assertThat(redis.stat("connected_clients")).isEqualTo(3));
            assertThat(first.ok("GET", "k").text()).isEqualTo("v");
            first.ok("SUBSCRIBE", "channel");
            assertThat(proxy.log().lines().count()).as(proxy::log).isLessThan(30);

            crowd.forEach(RespClient::close);
            eventually(() -> {
                try (RespClient late = proxy.connect()) {
                    late.ok("PING");
                }
            });
        }
    }
}
