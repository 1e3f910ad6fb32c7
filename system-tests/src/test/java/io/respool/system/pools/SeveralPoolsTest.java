package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.proxy.Scope;
import io.respool.proxy.TestedProxy;
import io.respool.stats.ClientSelector;
import io.respool.stats.Snapshot;
import io.respool.system.Crowd;
import io.respool.system.faults.LogTap;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Several Redis deployments behind one process. */
class SeveralPoolsTest {
    private static final Settings TOP = of("listen=127.0.0.1:0", "budget=4", "workers=2");

    @AutoClose
    private final RedisServer redisA = RedisServer.startLocal();

    @AutoClose
    private final RedisServer redisB = RedisServer.startLocal();

    private final Settings onlyA = TOP.withPool("a", of("upstream=" + redisA.url()));
    private final List<RespClient> clients = new ArrayList<>();
    private Proxy proxy;

    private static Settings of(String... settings) {
        Settings result = Settings.defaults();
        for (String setting : settings) {
            String[] parts = setting.split("=", 2);
            result = result.with(parts[0], parts[1]);
        }
        return result;
    }

    private Settings withB(String... settings) {
        return onlyA.withPool("b", of(settings).with("upstream", redisB.url()));
    }

    private void start(Settings settings) {
        proxy = TestedProxy.start(settings);
        assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
    }

    private Scope pool(String name) {
        return proxy.pools().get(name);
    }

    private RespClient connect(String pool) {
        RespClient client = RespClient.connect(pool(pool).addresses().get(0).port());
        clients.add(client);
        return client;
    }

    @AfterEach
    void stop() {
        clients.forEach(RespClient::close);
        if (proxy != null) {
            proxy.close();
        }
    }

    @Test
    void eachHasItsOwnServerBudgetLimitsAndFigures() {
        redisA.leaveRoomFor(4);
        redisB.leaveRoomFor(6);
        start(withB("budget=6", "max-clients=3"));
        try (Crowd a = Crowd.counting(5, () -> connect("a"));
                Crowd b = Crowd.counting(3, () -> connect("b"))) {
            a.awaitRounds(20);
            b.awaitRounds(20);
            assertThat(connect("b").read().text()).contains("max number of clients");
        }

        Snapshot all = proxy.snapshot();
        assertThat(all.pools().keySet()).containsExactly("a", "b");
        assertThat(all.pools().values()).map(Snapshot::workers).containsExactly(1, 2);
        assertThat(all.pools().values()).map(pool -> pool.clients().connected()).containsExactly(5, 3);
        assertThat(all.clients().connected()).isEqualTo(8);
        assertThat(List.of(redisA, redisB))
                .map(redis -> redis.admin().ok("DBSIZE").integer() + " " + redis.stat("rejected_connections"))
                .containsExactly("5 0", "3 0");
        assertThat(pool("b").closeClients(new ClientSelector(null, null, "127.0.0.1", null)))
                .isEqualTo(3);
        assertThat(clients.get(0).ok("PING").text()).isEqualTo("PONG");
    }

    @Test
    void oneThatIsStalledPausedOrDownHoldsUpNoOther() {
        start(withB().with("workers", "1"));
        RespClient waiting = connect("b");
        waiting.ok("PING");
        try (Crowd load = Crowd.counting(4, () -> connect("a"))) {
            redisB.freeze();
            waiting.sendRaw(RespClient.encode("INCR", "n").repeat(1000));
            load.awaitRounds(50);
            redisB.thaw();
            assertThat(waiting.read(1000).get(999).integer()).isEqualTo(1000);

            pool("b").pause().join();
            waiting.send("INCR", "n");
            load.awaitRounds(50);
            assertThat(waiting.hasInput(Duration.ofMillis(1))).isFalse();
            pool("b").resume();
            assertThat(waiting.read().integer()).isEqualTo(1001);

            redisB.kill();
            eventually(() -> assertThat(pool("b").isReady()).isFalse());
            load.awaitRounds(50);
            assertThat(proxy.isReady()).isTrue();
        }
        redisB.restart();
    }

    @Test
    void oneThatFillsTheSharedMemoryLosesItsOwnClient() {
        start(withB().with("workers", "1").with("buffer-limit", "4mb"));
        try (Crowd load = Crowd.counting(4, () -> connect("a"))) {
            load.awaitRounds(5);
            RespClient hog = connect("b").send("MULTI");
            String large = RespClient.encode("SET", "k", "v".repeat(1 << 20));
            // In the background, since the write may or may not fail when the client is closed.
            CompletableFuture.runAsync(() -> hog.sendRaw(large.repeat(16)));

            eventually(() -> assertThat(pool("b").snapshot().clients().closed()).containsEntry("buffer_limit", 1L));
            load.awaitRounds(20);
        }
    }

    @Test
    void aReloadAddsChangesAndRemovesOneWithoutTouchingTheOthersClients() {
        start(onlyA);
        RespClient subscriber = connect("a");
        subscriber.ok("SUBSCRIBE", "c");
        try (LogTap log = new LogTap();
                Crowd load = Crowd.counting(4, () -> connect("a"))) {
            proxy.reload(withB());
            RespClient client = connect("b");
            client.ok("SET", "k", "v");
            assertThat(redisB.admin().ok("GET", "k").text()).isEqualTo("v");

            proxy.reload(withB("max-clients=1"));
            assertThat(connect("b").read().text()).contains("max number of clients");
            client.ok("PING");

            int port = pool("b").addresses().get(0).port();
            proxy.reload(onlyA);
            assertThat(proxy.pools()).containsOnlyKeys("a");
            assertThatThrownBy(() -> RespClient.connect(port)).isInstanceOf(UncheckedIOException.class);
            client.expectClosed();
            eventually(() -> assertThat(redisB.stat("connected_clients")).isEqualTo(1));
            load.awaitRounds(20);
            assertThat(log.text())
                    .containsSubsequence("added pool b", "max-clients of pool b", "removed pool b")
                    .containsPattern("pool=b address=127.0.0.1:\\d+ reason=max_clients");
        }
        redisA.admin().ok("PUBLISH", "c", "m");
        assertThat(subscriber.read().texts()).containsExactly("message", "c", "m");
    }

    @Test
    void aRefusedReloadChangesNoPoolAndKeepsNoPort() {
        start(onlyA);
        int free = RedisServer.freePort();
        Settings next =
                onlyA.with("timeout", "7s").withPool("b", of("upstream=" + redisB.url(), "listen=127.0.0.1:" + free));

        assertThatThrownBy(() ->
                        proxy.reload(next.withPool("c", of("upstream=" + redisB.url(), "listen=" + redisB.address()))))
                .isInstanceOf(ConfigException.class)
                .hasMessage("pool c: listen: cannot listen on " + redisB.address() + ": Address already in use");
        assertThatThrownBy(() -> proxy.reload(withB("upstream-password-file=/absent")))
                .hasMessageStartingWith("pool b: upstream-password-file: cannot read /absent");
        assertThatThrownBy(() -> proxy.reload(next.with("proxy-protocol", "true")))
                .hasMessage("pool a: proxy-protocol: changing it needs a restart, or a new name for the pool");

        assertThat(proxy.pools()).containsOnlyKeys("a");
        assertThat(pool("a").settings().get(Settings.TIMEOUT)).hasSeconds(30);
        proxy.reload(next);
        connect("b").ok("PING");
    }

    @Test
    void theOnlyPoolCanBeGivenANameWhileClientsConnect() {
        int port = RedisServer.freePort();
        Settings unnamed = of("listen=127.0.0.1:" + port, "upstream=" + redisA.url());
        start(unnamed);
        assertThat(proxy.snapshot().pools()).containsOnlyKeys("default");
        try (Crowd visitors = Crowd.repeat(2, index -> () -> {
            try (RespClient client = RespClient.connect(port)) {
                client.ok("INCR", "n");
            }
        })) {
            visitors.awaitRounds(5);
            proxy.reload(unnamed.withPool("named", Settings.defaults()));
            visitors.awaitRounds(20);
        }
        assertThat(pool("named").snapshot().clients().accepted()).isPositive();
    }

    @Test
    void aDrainEndsThemAll() {
        start(withB());
        List.of(connect("a"), connect("b")).forEach(client -> client.ok("PING"));

        assertThat(proxy.drain()).succeedsWithin(Duration.ofSeconds(20));

        clients.forEach(RespClient::expectClosed);
        eventually(() -> assertThat(List.of(redisA, redisB)).allMatch(redis -> redis.stat("connected_clients") == 1));
    }

    @Test
    void aCheckNamesThePoolOfEachFinding() {
        redisB.kill();

        List<Finding> findings = Proxy.check(withB("timeout=300ms"));

        assertThat(findings)
                .anyMatch(each ->
                        each.level() == Finding.Level.OK && each.message().startsWith("pool a: "));
        assertThat(findings)
                .filteredOn(each -> each.level() == Finding.Level.ERROR)
                .singleElement()
                .matches(each ->
                        each.message().startsWith("pool b: ") && each.message().contains(redisB.address()));
    }
}
