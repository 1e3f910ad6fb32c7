package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.FaultyLink.Direction;
import io.respool.testkit.LinkConnection;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The network between the proxy and Redis misbehaves. */
class LinkFaultsTest {
    @AutoClose
    private final RedisServer redis = RedisServer.start();

    @AutoClose
    private final FaultyLink link = FaultyLink.to(redis.port());

    private int budget;

    private Front start(String... settings) {
        Front front = Front.start(link.url(), Rig.least(settings));
        budget = front.budget();
        redis.admin().ok("CONFIG", "SET", "maxclients", 1 + front.budget());
        return front;
    }

    /** The connection that has just run that command. */
    private LinkConnection carrying(String command) {
        String line = redis.admin()
                .ok("CLIENT", "LIST")
                .text()
                .lines()
                .filter(client -> client.contains(" cmd=" + command + " "))
                .findFirst()
                .orElse("");
        List<LinkConnection> found = link.connections().stream()
                .filter(connection -> line.contains(" addr=127.0.0.1:" + connection.sourcePort() + " "))
                .toList();
        assertThat(found).hasSize(1);
        return found.get(0);
    }

    private LinkConnection dataConnection(RespClient client) {
        LinkConnection[] found = new LinkConnection[1];
        eventually(() -> {
            client.ok("STRLEN", "probe");
            found[0] = carrying("strlen");
        });
        return found[0];
    }

    @Test
    void aPopOnASilentLinkEndsAfterARestartThoughAnotherClientHasTheLinksId() {
        try (Front front = Front.start(link.url(), "workers=1", "timeout=500ms")) {
            RespClient consumer = front.connect("PING").timeout(Duration.ofSeconds(20));
            dataConnection(consumer).silence();
            consumer.send("BLPOP", "q", 0);
            eventually(() -> assertThat(front.snapshot().upstream().inFlight()).isGreaterThan(1));
            link.acceptAndDrop();
            redis.restart();
            List<RespClient> others = Stream.generate(() -> redis.connect().send("BLPOP", "other", 0))
                    .limit(30)
                    .toList();
            try {
                link.restore();
                consumer.expectClosed();
            } finally {
                others.forEach(RespClient::close);
            }
        }
    }

    @Test
    void aServerThatIsPromotedAgainKeepsItsSubscribersHoweverLongItWasDemoted() {
        try (Front front = Front.start(link.url(), "workers=1")) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RespClient writer = front.connect("PING");
            for (int millis : new int[] {100, 500, 1200}) {
                redis.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());
                for (int i = 0; i < millis / 20; i++) {
                    assertThat(writer.call("SET", "k", "v").text()).startsWith("READONLY");
                    Pause.millis(20);
                }
                redis.admin().ok("REPLICAOF", "NO", "ONE");
                assertThat(subscriber.hasInput(Duration.ofMillis(2500))).isFalse();
                writer.ok("PUBLISH", "news", "still here");
                assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
            }
        }
    }

    @Test
    void aWriteWhoseReplyIsLostRunsOnceAndClosesItsClient() {
        try (Front front = start()) {
            RespClient idle = front.connect("PING");
            RespClient writer = front.connect();
            dataConnection(writer).cutAfter(Direction.TO_CLIENT, 0);

            writer.send("INCR", "n").expectClosed();

            assertThat(idle.ok("INCR", "n").integer()).isEqualTo(2);
            eventually(() -> assertThat(front.snapshot().clients().closed()).containsEntry("upstream_lost", 1L));
        }
        assertWithinBudget();
    }

    @Test
    void aTransactionCutAtAnyByteRunsWholeOrNotAtAll() {
        String transaction = RespClient.encode("MULTI")
                + RespClient.encode("INCR", "a")
                + RespClient.encode("INCR", "b")
                + RespClient.encode("EXEC");
        try (Front front = start()) {
            for (int bytes = 0; bytes <= transaction.length(); bytes += 7) {
                RespClient client = front.connect();
                dataConnection(client).cutAfter(Direction.TO_SERVER, bytes);

                assertThat(client.sendRaw(transaction).readUntilClosed()).doesNotContain("*2");

                List<String> counters = front.connect().ok("MGET", "a", "b").texts();
                assertThat(counters.get(0)).isEqualTo(counters.get(1));
            }
        }
        assertWithinBudget();
    }

    @Test
    void aReplyCutHalfwayIsNeverFinishedWithOtherBytes() {
        String value = "v".repeat(1 << 20);
        try (Front front = start()) {
            RespClient client = front.connect();
            client.ok("SET", "big", value);
            dataConnection(client).cutAfter(Direction.TO_CLIENT, 300_000);

            String received = client.send("GET", "big").send("PING").readUntilClosed();

            assertThat(("$" + value.length() + "\r\n" + value).startsWith(received))
                    .isTrue();
        }
    }

    @Test
    void aSilencedConnectionIsKilledBeforeItsSuccessorOpens() {
        try (Front front = start("workers=1", "timeout=400ms")) {
            front.connect("SUBSCRIBE channel");
            front.connect("MONITOR");
            RespClient client = front.connect("SET k v");
            eventually(() -> assertThat(link.connections()).hasSize(4));
            LinkConnection silenced = dataConnection(client);
            silenced.silence();

            client.send("INCR", "n").expectClosed();

            front.awaitService("SET", "up", 1);
            assertThat(link.connections()).doesNotContain(silenced);
            assertThat(link.peak()).isEqualTo(4);
        }
        assertWithinBudget();
    }

    @Test
    void afterAPartitionEveryDeadConnectionIsKilled() {
        try (Front front = Front.start(link.url(), "timeout=400ms")) {
            budget = front.budget();
            Bystanders bystanders = new Bystanders(front, "key");
            link.silence();
            bystanders.assertSubscriberClosed();
            front.awaitUnready();

            link.restore();

            front.awaitService("SET", "up", 1);
            bystanders.assertCarriedOver();
            eventually(() -> assertThat(link.connections()).noneMatch(LinkConnection::isSilenced));
        }
        assertWithinBudget();
    }

    @Test
    void aSlowReplyThatKeepsArrivingIsNoTimeout() {
        try (Front front = start("timeout=500ms")) {
            redis.admin().ok("SETRANGE", "big", (1 << 20) - 1, "v");
            link.throttle(1 << 20);

            assertThat(front.connect().ok("GET", "big").text().length()).isEqualTo(1 << 20);
        }
    }

    @Test
    void anUpstreamThatAcceptsAndDropsGetsFewAttemptsAndFewLogLines() {
        try (LogTap log = new LogTap();
                Front front = start("budget=8", "timeout=500ms")) {
            List<RespClient> clients =
                    IntStream.range(0, 20).mapToObj(i -> front.connect("PING")).toList();
            link.acceptAndDrop();
            link.cut();
            front.awaitUnready();
            // One loop has seen its link go. On another that has not, a command would be lost rather than unsent.
            Pause.millis(300);
            int attemptsBefore = link.accepted();
            int linesBefore = log.lines().size();
            long start = System.nanoTime();

            try (Crew crew = new Crew()) {
                crew.repeat(
                        clients.size(),
                        i -> assertThat(clients.get(i).call("INCR", "n").text()).contains("command not sent"));
                Pause.millis(3000);
            }

            // Each connection may try eight times on the way to its longest wait, which jitter at most halves.
            long quarterSeconds = Duration.ofNanos(System.nanoTime() - start).toMillis() / 250;
            assertThat(link.accepted() - attemptsBefore).isBetween(10, (int) (8 * (8 + quarterSeconds)));
            assertThat(linesBefore).isPositive();
            assertThat(log.lines().size() - linesBefore).isLessThan(10);

            link.restore();
            front.awaitService("SET", "up", 1);
            assertThat(clients.get(0).ok("INCR", "n").integer()).isEqualTo(1);
        }
        assertWithinBudget();
    }

    @Test
    void bytesThatAreNotRespCostTheConnectionAndReachNoClient() {
        try (Front front = start()) {
            RespClient client = front.connect("SET k v");
            link.rewrite((direction, bytes) ->
                    direction == Direction.TO_CLIENT && bytes[0] == ':' ? new byte[] {'?', '\r', '\n'} : bytes);

            client.send("INCR", "n").expectClosed();

            link.rewrite((direction, bytes) -> bytes);
            front.awaitService("SET", "up", 1);
            assertThat(redis.admin().ok("GET", "n").text()).isEqualTo("1");
        }
        assertWithinBudget();
    }

    /** The link stands for the name's record: the resolver itself cannot be pointed at a stub from outside. */
    @Test
    void readonlyFromAHostNameMakesTheProxyConnectAfresh() {
        try (RedisServer promoted = RedisServer.start();
                Front front = Front.start("redis://localhost:" + link.port())) {
            RespClient idle = front.connect("SET k old");
            link.redirect(promoted.port());
            redis.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());

            front.awaitService("SET", "k", "new");

            assertThat(idle.ok("GET", "k").text()).isEqualTo("new");
            assertThat(promoted.admin().ok("GET", "k").text()).isEqualTo("new");

            // Wake-ups come by the control connection, which must have moved too.
            RespClient consumer = front.connect().send("BLPOP", "jobs", 0);
            RespClient watcher = front.connect("WATCH k");
            front.awaitBlocked(1);
            promoted.admin().pipeline("RPUSH jobs job", "SET k newer");
            assertThat(consumer.read().texts()).containsExactly("jobs", "job");
            assertThat(watcher.pipeline("MULTI", "SET k stale", "EXEC").get(2).isNull())
                    .isTrue();
        }
    }

    private void assertWithinBudget() {
        assertThat(link.livePeak()).isLessThanOrEqualTo(budget);
        assertThat(redis.stat("rejected_connections")).isZero();
    }
}
