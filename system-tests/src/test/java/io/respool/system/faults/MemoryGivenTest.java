package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** With default settings, no load ends the process or takes it past the memory that it is given. Small clients are served throughout. */
class MemoryGivenTest {
    private static final int MB = 1 << 20;

    @AutoClose
    private final RedisServer redis = RedisServer.startLocal();

    private final List<RespClient> clients = Collections.synchronizedList(new ArrayList<>());

    private interface Load {
        void run(ProxyProcess proxy);
    }

    private void within(int megabytes, String what, Load load, String... settings) {
        try (ProxyProcess proxy =
                        new ProxyProcess(List.of(), List.of("-XX:MaxRAM=" + megabytes + "m"), redis.url(), settings);
                RespClient bystander = proxy.connect()) {
            bystander.ok("SET", "small", "v");
            try {
                load.run(proxy);
                assertThat(bystander.ok("GET", "small").text()).isEqualTo("v");
            } finally {
                clients.forEach(RespClient::close);
            }
            long peak = proxy.footprint().peakResidentMb();
            System.out.printf("%s, given %d MB: %d MB resident at most%n", what, megabytes, peak);
            assertThat(peak).isLessThan(megabytes);
        }
    }

    private RespClient connect(ProxyProcess proxy) {
        RespClient client = proxy.connect().timeout(Duration.ofSeconds(60));
        clients.add(client);
        return client;
    }

    /** Runs steps that the proxy may end by closing their client. */
    private static void unlessClosed(Runnable steps) {
        try {
            steps.run();
        } catch (UncheckedIOException closed) {
            assertThat(closed.getCause()).isNotInstanceOf(SocketTimeoutException.class);
        }
    }

    private static void awaitEviction(ProxyProcess proxy) {
        eventually(() -> assertThat(proxy.log()).contains("buffer-limit"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"PING", "WATCH small"})
    void aSmallTransactionWithAHugeReply(String before) {
        redis.admin().ok("SETRANGE", "big", 10 * MB - 1, "x");
        within(256, "A transaction that reads 400 MB", proxy -> {
            RespClient client = connect(proxy);
            client.ok((Object[]) before.split(" "));
            client.ok("MULTI");
            for (int i = 0; i < 40; i++) {
                client.ok("GET", "big");
            }
            client.send("EXEC");
            awaitEviction(proxy);
        });
    }

    @Test
    void watchedTransactionsThatShareACommitDoNotPayForAHugeReply() {
        redis.admin().ok("SETRANGE", "big", 10 * MB - 1, "x");
        within(256, "Watched transactions, of which three read 400 MB each", proxy -> {
            List<RespClient> all =
                    IntStream.range(0, 30).mapToObj(i -> connect(proxy)).toList();
            for (int i = 0; i < all.size(); i++) {
                all.get(i).ok("WATCH", "own" + i);
            }
            for (int i = 0; i < all.size(); i++) {
                String reads =
                        i % 10 == 5 ? RespClient.encode("GET", "big").repeat(40) : RespClient.encode("GET", "own" + i);
                all.get(i)
                        .sendRaw(RespClient.encode("MULTI")
                                + RespClient.encode("SET", "own" + i, i)
                                + reads
                                + RespClient.encode("EXEC"));
            }
            for (int i = 0; i < all.size(); i++) {
                if (i % 10 != 5) {
                    assertThat(all.get(i).read(4).get(3).texts()).containsExactly("OK", "" + i);
                }
            }
            awaitEviction(proxy);
        });
    }

    @Test
    void aTransactionsReplyStreamsThoughItIsLargerThanTheLimit() {
        redis.admin().ok("SETRANGE", "big", MB - 1, "x");
        try (FaultyLink link = FaultyLink.to(redis.port()).throttle(20 * MB);
                Rig rig = Rig.start("upstream=" + link.url(), "buffer-limit=16mb")) {
            RespClient client = rig.connect("MULTI");
            for (int i = 0; i < 24; i++) {
                client.ok("GET", "big");
            }
            assertThat(client.ok("EXEC").items())
                    .hasSize(24)
                    .allMatch(value -> value.text().length() == MB);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {256, 512})
    void transactionsLargerThanTheMemory(int megabytes) {
        String value = "v".repeat(MB);
        within(megabytes, "Two transactions of 600 MB", proxy -> {
            try (Crew crew = new Crew()) {
                crew.start(
                        2,
                        i -> unlessClosed(() -> {
                            RespClient client = connect(proxy);
                            client.ok("MULTI");
                            for (int set = 0; set < 600; set++) {
                                client.ok("SET", "k", value);
                            }
                            client.call("EXEC");
                        }));
            }
            awaitEviction(proxy);
            assertThat(redis.admin().ok("EXISTS", "k").integer()).isZero();
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {256, 512})
    void clientsThatDoNotRead(int megabytes) {
        redis.admin().ok("SETRANGE", "big", MB - 1, "x");
        within(
                megabytes,
                "24 clients that leave 32 MB unread",
                proxy -> {
                    for (int i = 0; i < 24; i++) {
                        connect(proxy).sendRaw(RespClient.encode("GET", "big").repeat(32));
                    }
                    awaitEviction(proxy);
                    eventually(() -> {
                        long sent = redis.calls("get");
                        Pause.millis(300);
                        assertThat(redis.calls("get")).isEqualTo(sent);
                    });
                },
                "budget=8");
    }

    @Test
    void aHugeLineForAMonitor() {
        within(256, "A line of 80 MB for MONITOR", proxy -> {
            RespClient monitor = connect(proxy);
            monitor.ok("MONITOR");
            redis.admin().ok("SET", "big", "\0".repeat(20 * MB));
            assertThat(monitor.readUntilClosed().length()).isLessThan(MB);
        });
    }

    @Test
    void aHugeEntryForAReaderThatBlocksOnRedis() {
        redis.admin().ok("ACL", "SETUSER", "default", "-client|tracking");
        within(256, "An entry of 70 MB for XREAD", proxy -> {
            RespClient reader = connect(proxy).send("XREAD", "BLOCK", 0, "STREAMS", "s", 0);
            eventually(() -> assertThat(redis.stat("blocked_clients")).isEqualTo(1));
            redis.admin().ok("XADD", "s", "*", "f", "x".repeat(70 * MB));
            assertThat(reader.read().raw().endsWith("x".repeat(70 * MB) + "\r\n"))
                    .isTrue();
        });
    }

    @Test
    void oneRequestOfMillionsOfArguments() {
        within(256, "A request of 3 million arguments", proxy -> {
            unlessClosed(() -> connect(proxy)
                    .sendRaw("*3000001\r\n$5\r\nWATCH\r\n" + "$1\r\nk\r\n".repeat(3_000_000))
                    .read());
            awaitEviction(proxy);
        });
    }

    @Test
    void manyClientsWithALittleStateEach() {
        within(256, "2,000 clients with 200 subscriptions each", proxy -> {
            for (int i = 0; i < 2000; i++) {
                int number = i;
                unlessClosed(() -> connect(proxy)
                        .send(Stream.concat(
                                        Stream.of("SUBSCRIBE"),
                                        IntStream.range(0, 200)
                                                .mapToObj(channel -> "channel:" + number + ":" + channel))
                                .toArray())
                        .read(200));
            }
            awaitEviction(proxy);
        });
    }

    @Test
    void manyWritersOfLargeValuesAreSlowedRatherThanClosed() {
        byte[] block = new byte[MB];
        within(256, "60 clients that each write 2 MB values", proxy -> {
            try (Crew crew = new Crew()) {
                crew.start(60, i -> {
                    try (BulkSocket socket = new BulkSocket(proxy.port())) {
                        for (int round = 0; round < 3; round++) {
                            socket.set("k" + i, block, 2);
                        }
                    }
                });
            }
        });
    }
}
