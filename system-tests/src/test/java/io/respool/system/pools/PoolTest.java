package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.ConfigException;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Many clients on few connections. */
class PoolTest {
    @Test
    void servesOneKindOfTrafficOnTheConnectionsThatItOpensAtStart() {
        try (Rig rig = Rig.start("budget=8")) {
            eventually(() -> assertThat(rig.redis().stat("connected_clients"))
                    .isEqualTo(1 + rig.proxy().settings().workers() + 1L));
            long received = rig.redis().stat("total_connections_received");
            Crowd.run(10, index -> {
                RespClient client = rig.connect();
                for (int i = 0; i < 1000; i++) {
                    client.pipeline("MULTI", "INCR n", "EXEC");
                }
            });
            assertThat(rig.admin().call("GET", "n").text()).isEqualTo("10000");
            assertThat(rig.redis().stat("total_connections_received")).isLessThanOrEqualTo(received + rig.budget());
        }
    }

    @ParameterizedTest
    @CsvSource({"1, 4, auto", "1, 8, nio", "3, 9, auto"})
    void executesAndAnswersEachClientsCommandsInOrder(int workers, int budget, String transport) {
        try (Rig rig = Rig.start("workers=" + workers, "budget=" + budget, "transport=" + transport)) {
            Crowd.run(20, index -> {
                RespClient client = rig.connect();
                Random random = new Random(index);
                for (int sent = 0; sent < 5000; ) {
                    int writes = 1 + random.nextInt(20);
                    for (int i = 0; i < writes; i++) {
                        client.sendRaw(
                                Twins.encode("INCR n" + index, "GET n" + index).repeat(10));
                    }
                    for (int i = 0; i < writes * 10; i++) {
                        sent++;
                        assertThat(client.read().integer()).isEqualTo(sent);
                        assertThat(client.read().text()).isEqualTo("" + sent);
                    }
                }
            });
        }
    }

    @Test
    void clientsThatLeaveBeforeTheirRepliesDisturbNobodyAndLeakNothing() {
        List<String> lastWords = List.of(
                Twins.encode("GET big").repeat(10),
                Twins.encode("PING") + "*3\r\n$3\r\nSET\r\n$9\r\nabandoned\r\n$5\r\nab",
                Twins.encode("HELLO 3", "SELECT 2", "GET k"),
                Twins.encode("WATCH big", "MULTI", "SET abandoned 1"),
                Twins.encode("BLPOP never 0"),
                Twins.encode("SUBSCRIBE a b"),
                Twins.encode("HELLO 3", "CLIENT TRACKING on", "GET big"),
                Twins.encode("EVAL 'return 1' 0"));
        try (Rig rig = Rig.start();
                Crowd steady = Crowd.counting(2, rig::connect)) {
            rig.admin().ok("SET", "big", "x".repeat(10_000));
            Crowd.run(2, index -> {
                for (int i = 0; i < Integer.getInteger("respool.churn", 8000) / 2; i++) {
                    RespClient client = RespClient.connect(rig.port());
                    client.sendRaw(lastWords.get(i % lastWords.size()));
                    if (i % 3 == 0) {
                        client.close();
                    } else {
                        client.abort();
                    }
                }
            });
            steady.awaitRounds(10);
            assertThat(rig.admin().call("EXISTS", "abandoned").integer()).isZero();
        }
    }

    @Test
    void takesAWholePipelineFromAClientThatReadsOnlyAfterwards() {
        String value = "v".repeat(1000);
        try (Rig rig = Rig.start()) {
            RespClient client =
                    rig.connect().sendRaw(RespClient.encode("ECHO", value).repeat(40_000));
            for (int i = 0; i < 40_000; i++) {
                assertThat(client.read().text()).isEqualTo(value);
            }
        }
    }

    @Test
    void startsBeforeRedisIsUp() {
        try (RedisServer redis = RedisServer.start()) {
            redis.kill();
            try (Proxy proxy = TestedProxy.start(Rig.settings(redis.url()));
                    RespClient client =
                            RespClient.connect(proxy.addresses().get(0).port())) {
                client.send("INCR", "n");
                assertThat(proxy.isReady()).isFalse();
                redis.restart();
                assertThat(client.read().integer()).isEqualTo(1);
                assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "nio"})
    void usesUnixSocketsOnBothSides(String transport) {
        RedisServer redis = RedisServer.startLocal("--unixsocket", "redis.sock");
        Path socket = redis.directory().resolve("proxy.sock");
        try (Rig rig = Rig.before(
                        redis,
                        "transport=" + transport,
                        "listen=127.0.0.1:0,unix:" + socket,
                        "upstream=redis+unix://" + redis.directory().resolve("redis.sock"));
                RespClient client = RespClient.connectUnix(socket)) {
            client.ok("SET", "k", "v");
            assertThat(rig.connect().call("GET", "k").text()).isEqualTo("v");
            assertThat(rig.admin().ok("CLIENT", "LIST").text()).contains("redis.sock");
        }
    }

    @Test
    void saysInOneLineThatItsPortIsTaken() {
        try (Rig rig = Rig.start()) {
            // The second proxy connects to Redis while it tries its port.
            rig.expectConnections(rig.budget());
            assertThatThrownBy(
                            () -> TestedProxy.start(Rig.settings(rig.redis().url(), "listen=127.0.0.1:" + rig.port())))
                    .isInstanceOf(ConfigException.class)
                    .hasMessageContaining("" + rig.port())
                    .hasMessageNotContaining("\n");
        }
    }
}
