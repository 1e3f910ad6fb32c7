package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the operator is told about who does what. */
class ActivityTest {
    /** Runs for as many milliseconds as its first argument says. */
    static final String SPIN = "local function now() local t = redis.call('TIME') return t[1] * 1000 + t[2] / 1000 end"
            + " local stop = now() + ARGV[1] while now() < stop do end";

    private static List<RespClient> crowd(Rig rig, int size, String name) {
        return IntStream.range(0, size)
                .mapToObj(i -> rig.connect("CLIENT SETNAME " + name.formatted(i)))
                .toList();
    }

    private static List<Views.SlowRequest> running(Rig rig) {
        return rig.proxy().views(1000).slow().stream()
                .filter(row -> row.role().equals("running"))
                .toList();
    }

    @Test
    void countsByUserAndByNameOutliveTheClients() {
        try (Rig rig = Rig.start()) {
            rig.admin().ok("ACL", "SETUSER", "alice", "on", ">pw", "~*", "+@all");
            RespClient web = rig.connect("AUTH alice pw", "CLIENT SETNAME web");
            rig.connect("AUTH alice pw", "CLIENT SETNAME cron");
            Snapshot.Use before = rig.proxy().snapshot().names().get("web");
            web.pipeline("SET k v", "GET k", "INCR k");
            web.close();
            rig.awaitClosed("client", 1);

            eventually(
                    () -> assertThat(rig.proxy().snapshot().users().get("alice").connections())
                            .isEqualTo(1));
            Snapshot now = rig.proxy().snapshot();
            Snapshot.Use after = now.names().get("web");
            assertThat(after.connections()).isZero();
            assertThat(after.commands() - before.commands()).isEqualTo(3);
            assertThat(after.errors()).isEqualTo(1);
            assertThat(after.bytesIn() - before.bytesIn()).isEqualTo(27 + 20 + 21);
            assertThat(after.bytesOut() - before.bytesOut())
                    .isEqualTo("+OK\r\n$1\r\nv\r\n-ERR value is not an integer or out of range\r\n".length());
            assertThat(after.micros()).isGreaterThan(before.micros());
            assertThat(now.users().get("alice").errors()).isEqualTo(1);
            assertThat(now.users().values().stream()
                            .mapToLong(Snapshot.Use::commands)
                            .sum())
                    .isEqualTo(now.commands().total());
            assertThat(now.names().values().stream()
                            .mapToLong(Snapshot.Use::commands)
                            .sum())
                    .isEqualTo(now.commands().total());
        }
    }

    @Test
    void clientsAreRankedByTheirPresentRateAndCanBeSearchedAndPaged() {
        try (Rig rig = Rig.start("workers=2")) {
            List<RespClient> clients = crowd(rig, 200, "app-%03d");
            clients.get(0).sendRaw(RespClient.encode("GET", "k").repeat(20_000)).read(20_000);
            eventually(() -> {
                clients.get(199).ok("GET", "k");
                assertThat(rig.proxy().views(1).clients())
                        .extracting(Views.Client::name)
                        .containsExactly("app-199");
            });
            assertThat(rig.proxy().snapshot().names()).hasSizeLessThan(135).containsKey("(other names)");

            Views found = rig.proxy().views(new Views.Query(4, 8, "APP-12"));
            assertThat(found.matchingClients()).isEqualTo(10);
            assertThat(found.clients())
                    .hasSize(2)
                    .allMatch(client -> client.name().startsWith("app-12"));
        }
    }

    @Test
    void theSlowListKeepsTheScriptThatHeldUpManyReaders() {
        try (Rig rig = Rig.start("workers=2", "budget=8", "slow-threshold=300ms")) {
            List<RespClient> readers = crowd(rig, 150, "reader-%d");
            RespClient report = rig.connect("CLIENT SETNAME report");
            // That the proxy has sent the script is not enough: Redis may read the other loop's connection first.
            report.send(
                    "EVAL", "redis.log(redis.LOG_WARNING, 'it has begun') " + SPIN, "1", "orders", "2000", "hunter2");
            eventually(() -> assertThat(rig.redis().log()).contains("it has begun"));
            readers.forEach(reader -> reader.send("GET", "k"));
            readers.forEach(RespClient::read);
            report.read();

            assertThat(running(rig)).singleElement().satisfies(row -> {
                assertThat(List.of(row.command(), row.key(), row.clientName(), row.user()))
                        .containsExactly("eval", "orders", "report", "default");
                assertThat(row.address()).startsWith("127.0.0.1:");
                assertThat(row.runningMicros()).isGreaterThan(1_900_000);
            });
            List<Views.SlowRequest> slow = rig.proxy().views(8).slow();
            assertThat(slow.toString()).contains("report").doesNotContain("hunter2");
            assertThat(slow.stream()
                            .filter(row -> row.command().equals("get"))
                            .mapToLong(row -> 1 + row.others())
                            .sum())
                    .isEqualTo(150);
            eventually(() -> assertThat(
                            rig.proxy().snapshot().users().get("default").stallMicros())
                    .isGreaterThan(1_900_000));
        }
    }

    @Test
    void aPipelineIsNamedAfterItsCostliestCommand() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "slow-threshold=1ms")) {
            RespClient client = rig.connect("HSET h f v");
            String gets = RespClient.encode("GET", "k").repeat(10);
            rig.whileFrozen(() -> {
                client.sendRaw(gets + RespClient.encode("HGETALL", "h") + gets);
                eventually(() -> assertThat(rig.proxy().health().problems()).isNotEmpty());
            });
            client.read(21);
            assertThat(rig.proxy().views(10).slow())
                    .extracting(Views.SlowRequest::command, Views.SlowRequest::key, Views.SlowRequest::commands)
                    .contains(tuple("hgetall", "h", 21));
        }
    }

    @Test
    void aScriptPastTheTimeoutLeavesARow() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("CLIENT SETNAME report");
            rig.expectConnections(2 * rig.budget());
            rig.reload("timeout=500ms");
            client.send("EVAL", SPIN, "1", "orders", "1500").expectClosed();
            assertThat(running(rig))
                    .extracting(Views.SlowRequest::command, Views.SlowRequest::clientName, Views.SlowRequest::outcome)
                    .contains(tuple("eval", "report", "lost"));
        }
    }

    /** The budget decides whether a WATCH can have a connection of its own. */
    @ParameterizedTest
    @ValueSource(ints = {4, 8})
    void aSlowTransactionLeavesARowWithOrWithoutWatch(int budget) {
        try (Rig rig = Rig.start("budget=" + budget, "slow-threshold=100ms")) {
            for (String name : List.of("plain", "watched")) {
                RespClient client =
                        rig.connect("CLIENT SETNAME " + name, name.equals("plain") ? "PING" : "WATCH w", "MULTI");
                client.ok("EVAL", SPIN, "1", "orders", "300");
                client.ok("EXEC");
                assertThat(running(rig)).as(name).anySatisfy(row -> {
                    assertThat(List.of(row.command(), row.key(), row.clientName()))
                            .containsExactly("exec", "orders", name);
                    assertThat(row.runningMicros()).isGreaterThan(250_000);
                });
            }
        }
    }

    @Test
    void aCommandThatWaitsByDesignIsNotSlow() {
        try (Rig rig = Rig.start("budget=8", "slow-threshold=1s")) {
            RespClient consumer = rig.connect().send("BLPOP", "jobs", "1.5");
            RespClient writer = rig.connect("SET k v").send("WAIT", "1", "1500");
            consumer.read();
            writer.read();
            assertThat(rig.proxy().views(10).slow()).isEmpty();
        }
    }

    @Test
    void coalescedReadsCountOnceForEachClient() {
        try (Rig rig = Rig.start()) {
            rig.admin().ok("LPUSH", "list", "a");
            List<RespClient> readers = crowd(rig, 50, "reader");
            rig.proxy().pause().join();
            readers.forEach(reader -> reader.send("GET", "list"));
            eventually(() ->
                    assertThat(rig.proxy().snapshot().upstream().waiting()).isEqualTo(50));
            rig.proxy().resume();
            readers.forEach(reader -> assertThat(reader.read().isError()).isTrue());

            Snapshot now = rig.proxy().snapshot();
            assertThat(now.commands().coalesced()).isPositive();
            assertThat(now.commands().errors()).isEqualTo(50);
            assertThat(now.names().get("reader").errors()).isEqualTo(50);
        }
    }

    @Test
    void hotKeysAndLargeRepliesNameTheirClients() {
        try (Rig rig = Rig.start()) {
            String prefix = "tenant:".repeat(40);
            RespClient cart = rig.connect("CLIENT SETNAME cart");
            RespClient feed = rig.connect("CLIENT SETNAME feed");
            eventually(() -> {
                cart.ok("GET", "用户:购物车:42".getBytes(UTF_8));
                feed.pipeline("GET " + prefix + "a", "GET " + prefix + "b");
                assertThat(rig.proxy().views(10).hotKeys())
                        .extracting(hot -> hot.key().replaceFirst("^tenant:.*:", ""), Views.HotKey::clients)
                        .containsExactlyInAnyOrder(
                                tuple("用户:购物车:42", List.of("cart")),
                                tuple("a", List.of("feed")),
                                tuple("b", List.of("feed")));
            });

            rig.admin().ok("SETRANGE", "blob", 999_999, "x");
            feed.ok("GET", "blob");
            feed.ok("GET", "blob");
            eventually(() -> assertThat(rig.proxy().views(10).largeReplies())
                    .extracting(
                            Views.LargeReply::key,
                            row -> row.client().name(),
                            Views.LargeReply::times,
                            Views.LargeReply::bytes)
                    .containsExactly(tuple("blob", "feed", 2L, 1_000_012L)));
        }
    }
}
