package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.faults.LogTap;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What clients are shown of the deployment. */
class PresentTest {
    private static final List<String> REVEALING = List.of(
            "INFO",
            "INFO everything",
            "INFO replication",
            "ROLE",
            "HELLO",
            "CLUSTER SLOTS",
            "CLUSTER SHARDS",
            "CLUSTER NODES",
            "CLUSTER LINKS",
            "SENTINEL MASTERS",
            "GET a",
            "GET b",
            "SSUBSCRIBE a",
            "SUNSUBSCRIBE",
            "SSUBSCRIBE b",
            "SUNSUBSCRIBE");

    /** A frame with every value left out but the names of fields, so that those of two servers can be compared. */
    private static String shape(Reply reply) {
        if ("*%".indexOf(reply.type()) >= 0 && !reply.isNull()) {
            return reply.items().stream()
                    .map(PresentTest::shape)
                    .collect(Collectors.joining(" ", reply.type() + "[", "]"));
        }
        return reply.type() + (reply.text().matches("[a-z-]{2,30}") ? reply.text() : "");
    }

    @Test
    void showsAClusterOfOneNodeInTheFormOfARealOne() {
        try (RedisCluster real = RedisCluster.start(1, 0);
                RespClient oracle = real.nodes().get(0).connect();
                Rig rig = Rig.start("present-as=cluster")) {
            RespClient client = rig.connect();
            String id = client.ok("CLUSTER", "MYID").text();
            for (int protocol : List.of(2, 3)) {
                oracle.ok("HELLO", protocol);
                assertThat(client.ok("HELLO", protocol).map().get("mode").text())
                        .isEqualTo("cluster");
                if (rig.redis().isAtLeast(7, 0) && !rig.redis().isValkey()) {
                    for (String subcommand : List.of("SLOTS", "SHARDS", "NODES", "INFO", "MYID")) {
                        assertThat(shape(client.ok("CLUSTER", subcommand)))
                                .isEqualTo(shape(oracle.ok("CLUSTER", subcommand)));
                    }
                }
                for (String command :
                        List.of("CLUSTER KEYSLOT a{b}c", "CLUSTER KEYSLOT ''", "READONLY", "READWRITE", "ASKING")) {
                    assertThat(client.call(Twins.words(command))).isEqualTo(oracle.call(Twins.words(command)));
                }
            }
            List<Reply> range = client.ok("CLUSTER", "SLOTS").get(0).items();
            assertThat(List.of(range.get(0).integer(), range.get(1).integer())).containsExactly(0L, 16383L);
            assertThat(range.get(2).items().subList(0, 3))
                    .extracting(Reply::text)
                    .containsExactly("127.0.0.1", "" + rig.port(), id);
            assertThat(client.ok("CLUSTER", "NODES").text())
                    .contains(id + " 127.0.0.1:" + rig.port() + "@0 myself,master - 0 0 1 connected 0-16383\n");
            assertThat(client.info("all"))
                    .containsEntry("cluster_enabled", "1")
                    .containsEntry("tcp_port", "" + rig.port());
            assertThat(client.ok("INFO", "server").text()).contains("_mode:cluster\r\n");
            assertThat(client.call("CLUSTER", "FAILOVER").text())
                    .startsWith("ERR respool: 'cluster failover' is about the real nodes");

            rig.reload("advertise=cache.example:7000");
            assertThat(client.ok("CLUSTER", "NODES").text()).contains(" cache.example:7000@");
            rig.reload("present-as=standalone");
            assertThat(client.call("CLUSTER", "NODES")).isEqualTo(rig.admin().call("CLUSTER", "NODES"));
        }
    }

    @Test
    void everyListenerNamesTheSamePrimary() {
        int first = RedisServer.freePort();
        int second = RedisServer.freePort();
        try (Rig rig = Rig.start("present-as=sentinel", "listen=127.0.0.1:" + first + ",127.0.0.1:" + second)) {
            for (int port : List.of(first, second)) {
                try (RespClient client = RespClient.connect(port)) {
                    assertThat(client.ok("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster")
                                    .texts())
                            .containsExactly("127.0.0.1", "" + rig.port());
                    assertThat(client.ok("SENTINEL", "SENTINELS", "mymaster").items())
                            .map(other -> other.map().get("port").text())
                            .containsExactly("" + (port == first ? second : first));
                }
            }
        }
    }

    @Test
    void showsASentinelInTheFormOfARealOne() {
        try (Rig rig = Rig.start("present-as=sentinel", "primary-name=main");
                RedisServer watched = RedisServer.start();
                RedisServer real =
                        RedisServer.startSentinel("sentinel monitor main 127.0.0.1 " + watched.port() + " 1\n");
                RespClient oracle = real.connect()) {
            RespClient client = rig.connect();
            for (int protocol : List.of(2, 3)) {
                oracle.ok("HELLO", protocol);
                client.ok("HELLO", protocol);
                for (String words : List.of(
                        "REPLICAS main",
                        "SLAVES main",
                        "SENTINELS main",
                        "MASTER other",
                        "GET-MASTER-ADDR-BY-NAME other")) {
                    Object[] command = Twins.words("SENTINEL " + words);
                    assertThat(client.call(command)).as(words).isEqualTo(oracle.call(command));
                }
                Reply primary = client.ok("SENTINEL", "MASTER", "main");
                Reply expected = oracle.ok("SENTINEL", "MASTER", "main");
                assertThat(primary.type()).isEqualTo(expected.type());
                assertThat(primary.map().keySet())
                        .containsExactlyInAnyOrderElementsOf(expected.map().keySet());
                assertThat(client.ok("SENTINEL", "MASTERS").items()).containsExactly(primary);
                assertThat(client.ok("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
                                .texts())
                        .containsExactly("127.0.0.1", "" + rig.port());
            }
            assertThat(client.call("SENTINEL", "FAILOVER", "main").text()).contains("is about the real sentinels");

            // Events never come, so their subscriber does not depend on Redis.
            RespClient events = rig.connect("SUBSCRIBE +switch-master");
            RespClient phone = rig.connect("SUBSCRIBE +15550100");
            assertThat(rig.admin().ok("PUBSUB", "CHANNELS").texts()).containsExactly("+15550100");
            rig.admin().ok("CLIENT", "KILL", "TYPE", "pubsub");
            phone.expectClosed();
            assertThat(events.call("UNSUBSCRIBE").texts()).containsExactly("unsubscribe", "+switch-master", "0");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"PING", "AUTH theirs", "HELLO 3 AUTH default theirs"})
    void aSentinelClientNeedsNoPasswordOfThePrimaryAndGetsNothingOfIt(String greeting) {
        RedisServer redis = RedisServer.start();
        redis.admin().ok("CONFIG", "SET", "requirepass", "secret");
        try (Rig rig = Rig.before(
                redis,
                "upstream=" + redis.url("default", "secret"),
                "present-as=sentinel",
                "sentinel-password=theirs")) {
            RespClient stranger = rig.connect(greeting, "CLIENT SETNAME watcher", "SENTINEL MASTERS");
            assertThat(stranger.ok("HELLO", 3).map().get("mode").text()).isEqualTo("sentinel");
            assertThat(stranger.call("AUTH", "guess").text()).startsWith("WRONGPASS");
            for (String command : List.of(
                    "GET k",
                    "INFO",
                    "CLIENT LIST",
                    "SUBSCRIBE news",
                    "SUBSCRIBE +sdown news",
                    "PSUBSCRIBE n*",
                    "MONITOR")) {
                assertThat(stranger.call(Twins.words(command)).text())
                        .as(command)
                        .startsWith("NOAUTH");
            }
            stranger.ok("PSUBSCRIBE", "*");
            assertThat(rig.connect("AUTH secret")
                            .ok("PUBLISH", "news", "private")
                            .integer())
                    .isZero();
            assertThat(stranger.call("PING").text()).isEqualTo("PONG");
        }
    }

    @Test
    void aStandalonePoolAnswersAsRedisAndLogsOneHint() {
        try (LogTap log = new LogTap();
                Twins twins = new Twins()) {
            for (int i = 0; i < 3; i++) {
                twins.sameTranscript(
                        "CLUSTER SLOTS",
                        "SENTINEL get-master-addr-by-name m",
                        "MULTI",
                        "CLUSTER NODES",
                        "ROLE",
                        "EXEC",
                        "MULTI",
                        "SENTINEL masters",
                        "EXEC");
            }
            assertThat(log.lines())
                    .filteredOn(line -> line.contains("set present-as to cluster"))
                    .hasSize(1);
            assertThat(log.lines())
                    .filteredOn(line -> line.contains("set present-as to sentinel"))
                    .hasSize(1);
        }
    }

    @Test
    void noReplyNamesARealNode() {
        try (RedisCluster cluster = RedisCluster.start(2, 1)) {
            RedisServer primary = cluster.primaries().get(0);
            eventually(() -> assertThat(primary.admin().info("replication")).containsKey("slave0"));
            String ports =
                    cluster.nodes().stream().map(node -> "" + node.port()).collect(Collectors.joining("|"));
            Pattern leak = Pattern.compile("(port[:=]|\\d:|^:?)(" + ports + ")\\b|(MOVED|ASK) \\d");
            for (String upstream : List.of(
                    cluster.url(),
                    primary.url(),
                    cluster.replicasOf(primary).get(0).url())) {
                for (String mode : List.of("standalone", "cluster", "sentinel")) {
                    List<String> lines = transcript(upstream, mode).lines().toList();
                    assertThat(lines).anyMatch(line -> line.startsWith("connected_slaves:"));
                    assertThat(lines.stream().filter(leak.asPredicate()))
                            .as("%s as %s", upstream, mode)
                            .isEmpty();
                }
            }
        }
    }

    /** Sends each command alone and in a transaction. The two keys are on different nodes. */
    private static String transcript(String upstream, String mode) {
        try (Proxy proxy = TestedProxy.start(Rig.settings(upstream, "present-as=" + mode))) {
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            try (RespClient client = RespClient.connect(proxy.addresses().get(0).port())) {
                StringBuilder all = new StringBuilder();
                for (String command : REVEALING) {
                    all.append(client.call(Twins.words(command)).raw());
                    if (!command.contains("SUBSCRIBE")) {
                        client.pipeline("MULTI", command, "EXEC").forEach(reply -> all.append(reply.raw()));
                        client.pipeline("MULTI", command);
                        all.append(client.call("EXEC").raw());
                    }
                }
                return all.toString();
            }
        }
    }
}
