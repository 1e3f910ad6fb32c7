package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Each limit among the settings stops the client that passes it, names itself, and spares the others. */
class LimitsTest {
    private static final String MEGABYTE = "v".repeat(1 << 20);
    private static final String[] APP_USER = {"--user", "app", "on", ">secret", "~*", "&*", "+@all"};

    @AutoClose
    private final LogTap log = new LogTap();

    @Test
    void maxClients() {
        try (Rig rig = Rig.start("max-clients=2", "workers=2")) {
            RespClient leaving = rig.connect("PING");
            RespClient staying = rig.connect("PING");

            assertThat(rig.connect().readUntilClosed()).isEqualTo("-ERR max number of clients reached\r\n");
            rig.awaitClosed("max_clients", 1);

            leaving.close();
            eventually(() ->
                    assertThat(rig.proxy().snapshot().clients().connected()).isEqualTo(1));
            rig.connect("PING");
            staying.ok("PING");
        }
    }

    @Test
    void userMaxRateHoldsWithinOneLongPipeline() {
        try (Rig rig = Rig.before(RedisServer.start(APP_USER), "user-max-rate=app=1000")) {
            RespClient limited = rig.connect("AUTH app secret");
            long start = System.nanoTime();

            limited.sendRaw(RespClient.encode("INCR", "n").repeat(3000));
            RespClient free =
                    rig.connect().sendRaw(RespClient.encode("INCR", "m").repeat(30_000));

            assertThat(free.read(30_000)).noneMatch(Reply::isError);
            assertThat(limited.read(3000).get(2999).integer()).isEqualTo(3000);
            limited.ok("GET", "n");
            // Three seconds are due. Waits counted from the pipeline's arrival would add up to 45.
            assertThat(Duration.ofNanos(System.nanoTime() - start))
                    .isBetween(Duration.ofMillis(1500), Duration.ofSeconds(30));
        }
    }

    @Test
    void clientInputLimitOnOneCommand() {
        try (Rig rig = Rig.start("client-input-limit=2mb")) {
            RespClient client = rig.connect();
            client.ok("SET", "fits", MEGABYTE);

            sendUntilClosed(client, RespClient.encode("SET", "large", MEGABYTE.repeat(8)));

            assertClosedBy(rig, "input_limit", "client-input-limit");
            assertThat(rig.connect().ok("KEYS", "*").texts()).containsExactly("fits");
        }
    }

    @Test
    void clientInputLimitLeavesTheCommandBeforeItItsReply() {
        try (Rig rig = Rig.start("client-input-limit=1kb")) {
            RespClient client = rig.connect();

            client.sendRaw(RespClient.encode("WATCH", "k") + RespClient.encode("SET", "k", "v".repeat(2000)));

            assertThat(client.readUntilClosed()).matches("\\+OK\r\n-ERR respool: .*client-input-limit\r\n");
        }
    }

    @Test
    void clientInputLimitEndsABlock() {
        try (Rig rig = Rig.start("client-input-limit=1kb")) {
            RespClient client = rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);

            client.send("SET", "k", "v".repeat(2000));

            assertThat(client.readUntilClosed()).matches("(-ERR respool: .*client-input-limit\r\n)+");
        }
    }

    @Test
    void clientInputLimitOnATransaction() {
        try (Rig rig = Rig.start("client-input-limit=2mb")) {
            String queued = RespClient.encode("APPEND", "k", "v".repeat(1000)).repeat(8000);

            sendUntilClosed(rig.connect("MULTI"), queued + RespClient.encode("EXEC"));

            assertClosedBy(rig, "input_limit", "client-input-limit");
            assertThat(rig.connect().ok("DBSIZE").integer()).isZero();
        }
    }

    @Test
    void clientOutputLimitDoesNotCountTheLargestReply() {
        try (Rig rig = Rig.start("client-output-limit=1mb")) {
            RespClient client = rig.connect("SETRANGE big 29999999 v").send("GET", "big");
            Pause.millis(300);
            assertThat(client.read().text().length()).isEqualTo(30_000_000);

            client.send("GET", "big").send("GET", "big").send("GET", "big");

            assertClosedBy(rig, "output_limit", "client-output-limit");
        }
    }

    @Test
    void subscriberOutputLimit() {
        try (Rig rig = Rig.start("subscriber-output-limit=4mb")) {
            rig.connect("SUBSCRIBE news");
            RespClient reader = rig.connect("SUBSCRIBE news");
            RespClient publisher = rig.connect();

            for (int i = 0; i < 30; i++) {
                publisher.ok("PUBLISH", "news", i + MEGABYTE);
                assertThat(reader.read().get(2).text().equals(i + MEGABYTE)).isTrue();
            }

            assertClosedBy(rig, "output_limit", "subscriber-output-limit");
        }
    }

    @Test
    void bufferLimitClosesThoseThatHoldMost() {
        try (Rig rig = Rig.start("buffer-limit=32mb")) {
            RespClient modest = rig.connect("SETRANGE big 999999 v").sendRaw("*2\r\n$6\r\nSTRLEN\r\n$3\r\nb");
            for (int i = 0; i < 4; i++) {
                rig.connect().sendRaw(RespClient.encode("GET", "big").repeat(25));
            }

            eventually(() -> {
                assertThat(rig.proxy().snapshot().clients().closed().get("buffer_limit"))
                        .isBetween(2L, 4L);
                assertThat(rig.proxy().snapshot().bufferBytes()).isLessThanOrEqualTo(32L << 20);
            });
            assertThat(modest.sendRaw("ig\r\n").read().integer()).isEqualTo(1_000_000);
            assertThat(log.text()).contains("buffer-limit");
        }
    }

    @Test
    void maxSubscriptions() {
        try (Rig rig = Rig.start("max-subscriptions=2")) {
            RespClient client = rig.connect("SUBSCRIBE a", "PSUBSCRIBE b*");

            assertRefusedBy("max-subscriptions", client.call("SUBSCRIBE", "c"));

            rig.connect("PUBLISH c no", "PUBLISH a yes");
            assertThat(client.read().texts()).containsExactly("message", "a", "yes");
            client.ok("UNSUBSCRIBE", "a");
            client.ok("SUBSCRIBE", "c");
        }
    }

    @Test
    void maxWatchedKeys() {
        try (Rig rig = Rig.start("max-watched-keys=2")) {
            RespClient client = rig.connect("WATCH a b");

            assertRefusedBy("max-watched-keys", client.call("WATCH", "c"));

            assertThat(rig.proxy().snapshot().clients().watchedKeys()).isEqualTo(2);
            client.ok("UNWATCH");
            client.ok("WATCH", "c");
        }
    }

    @Test
    void maxTrackedKeysInvalidatesTheOldest() {
        try (Rig rig = Rig.start("max-tracked-keys=2", "workers=1")) {
            RespClient client = rig.connect("HELLO 3", "CLIENT TRACKING ON", "GET a", "GET b");

            List<Reply> frames = client.send("GET", "c").read(2);

            assertThat(frames)
                    .filteredOn(Reply::isPush)
                    .singleElement()
                    .satisfies(push -> assertThat(push.get(1).texts()).containsExactly("a"));
            assertThat(rig.proxy().snapshot().clients().trackedKeys()).isEqualTo(2);
        }
    }

    @Test
    void idleTimeoutSparesTheBlockedAndTheSubscribed() {
        try (Rig rig = Rig.start()) {
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            RespClient consumer = rig.connect().send("BLPOP", "jobs", 0);
            rig.awaitBlocked(1);
            RespClient idle = rig.connect("PING");

            rig.reload("idle-timeout=500ms");

            idle.expectClosed();
            rig.awaitClosed("idle_timeout", 1);
            rig.connect("PUBLISH news n", "RPUSH jobs j");
            assertThat(subscriber.read().texts()).containsExactly("message", "news", "n");
            assertThat(consumer.read().texts()).containsExactly("jobs", "j");
        }
    }

    @Test
    void idleTimeStartsAtTheLastReply() {
        try (Rig rig = Rig.start("idle-timeout=1s")) {
            RespClient consumer = rig.connect();
            assertThat(consumer.call("BLPOP", "jobs", 1.5).isNull()).isTrue();

            assertThat(consumer.hasInput(Duration.ofMillis(400))).isFalse();
            assertThat(consumer.ok("PING").text()).isEqualTo("PONG");
        }
    }

    @Test
    void inputBeforeAuthenticationIsAsSmallAsOnRedis() {
        try (Rig rig = Rig.before(RedisServer.start("--requirepass", "secret"))) {
            for (String input : List.of("*11\r\n", "*2\r\n$4\r\nAUTH\r\n$16385\r\n")) {
                assertThat(rig.connect().sendRaw(input).readUntilClosed())
                        .contains("unauthenticated")
                        .isEqualTo(rig.direct().sendRaw(input).readUntilClosed());
            }
        }
    }

    @Test
    void theServersOwnLimitsAreEnforcedBeforeTheyCostASharedConnection() {
        RedisServer redis = RedisServer.start("--proto-max-bulk-len", "1mb", "--client-query-buffer-limit", "2mb");
        try (Rig rig = Rig.before(redis)) {
            String header = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1048577\r\n";

            assertThat(rig.connect().sendRaw(header).readUntilClosed())
                    .isEqualTo(rig.direct().sendRaw(header).readUntilClosed());

            assertThat(rig.connect().ok("SET", "k", MEGABYTE).text()).isEqualTo("OK");
            assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
        }
    }

    @Test
    void aFloodOfClosedClientsIsCountedAndNotPrinted() {
        try (Rig rig = Rig.start("client-input-limit=1kb")) {
            // The check of Redis's limits runs beside the first clients, and logs its warning.
            eventually(() -> assertThat(log.text()).contains("subscribers share"));
            int before = log.lines().size();

            IntStream.range(0, 200)
                    .forEach(
                            i -> sendUntilClosed(rig.connect(), "*2\r\n$3\r\nGET\r\n$9999\r\n" + "s3cret".repeat(500)));

            rig.awaitClosed("input_limit", 200);
            assertThat(log.lines().size() - before).isBetween(1, 20);
            assertThat(log.text()).doesNotContain("s3cret");
        }
    }

    private void assertClosedBy(Rig rig, String reason, String setting) {
        rig.awaitClosed(reason, 1);
        eventually(() -> assertThat(log.text()).contains(setting));
        assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
    }

    private static void assertRefusedBy(String setting, Reply reply) {
        assertThat(reply.raw()).startsWith("-ERR respool: ").contains(setting);
    }

    private static void sendUntilClosed(RespClient client, String bytes) {
        try {
            client.sendRaw(bytes).readUntilClosed();
        } catch (UncheckedIOException closedWhileSending) {
            client.readUntilClosed();
        }
    }
}
