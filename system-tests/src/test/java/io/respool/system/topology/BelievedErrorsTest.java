package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An error is acted on only once the server has confirmed it, since a script can return any. */
class BelievedErrorsTest {
    private static final String COUNT_AND_FAIL = "redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])";

    private static List<String> forgeries(int slot, String endpoint) {
        return List.of(
                "READONLY this account is frozen",
                "MOVED " + slot + " " + endpoint,
                "ASK " + slot + " " + endpoint,
                "TRYAGAIN Multiple keys request during rehashing of slot",
                "LOADING Redis is loading the dataset in memory",
                "ERR max number of clients reached",
                "ERR respool: the node has left the topology; command not sent");
    }

    private static void assertEachRunsOnce(Front front, int slot, String endpoint) {
        RespClient subscriber = front.connect("SUBSCRIBE news");
        RespClient watcher = front.connect("WATCH {k}watched");
        RespClient plain = front.connect();
        int runs = 0;
        for (RespClient client : List.of(plain, front.connect("HELLO 3", "CLIENT TRACKING on"))) {
            for (String error : forgeries(slot, endpoint)) {
                Reply reply = client.call("EVAL", COUNT_AND_FAIL, 1, "k", error);
                while (reply.raw().startsWith(">")) {
                    reply = client.read();
                }
                assertThat(reply.text()).isEqualTo(error);
                assertThat(plain.ok("GET", "k").text()).isEqualTo("" + ++runs);
            }
        }
        Pause.millis(300);

        plain.ok("PUBLISH", "news", "still here");
        assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
        assertThat(watcher.pipeline("MULTI", "INCR {k}n", "EXEC").get(2).texts())
                .containsExactly("1");
        assertThat(front.snapshot().upstream().redirects()).isZero();
    }

    @Test
    void aScriptsErrorCausesNoRetryOrCloseOnOneServer() {
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start("redis://localhost:" + redis.port())) {
            assertEachRunsOnce(front, 1, redis.address());
        }
    }

    @Test
    void norOnAClusterWhereATrueRedirectOfAScriptIsStillFollowed() {
        try (RedisCluster cluster = RedisCluster.start(2, 0);
                Front front = Front.start(cluster.url())) {
            RedisServer other =
                    cluster.nodes().get(cluster.owner("k") == cluster.nodes().get(0) ? 1 : 0);
            assertEachRunsOnce(front, cluster.slot("k"), other.address());

            RespClient client = front.connect();
            RedisCluster.Move move = cluster.beginMove(
                    cluster.slot("moving"),
                    cluster.nodes().stream()
                            .filter(node -> node != cluster.owner("moving"))
                            .findFirst()
                            .orElseThrow());
            assertThat(client.ok("EVAL", "return redis.call('INCR', KEYS[1])", 1, "moving")
                            .integer())
                    .isEqualTo(1);
            move.finish();
            assertThat(client.ok("EVAL", "return redis.call('INCR', KEYS[1])", 1, "moving")
                            .integer())
                    .isEqualTo(2);
        }
    }

    @Test
    void aScriptsErrorIsNotConfirmedByAnotherRedirect() {
        try (RedisCluster cluster = RedisCluster.start(2, 0);
                Front front = Front.start(cluster.url())) {
            String key = cluster.keyOn(cluster.nodes().get(0), "k");
            RespClient client = front.connect("SET " + key + " v");
            RedisCluster.Move move =
                    cluster.beginMove(cluster.slot(key), cluster.nodes().get(1));
            // Once the key is gone, its node answers ASK.
            String script =
                    "if redis.call('DEL', KEYS[1]) == 0 then redis.call('SET', KEYS[1], 'ran twice') end return redis.error_reply(ARGV[1])";
            String error = "TRYAGAIN Multiple keys request during rehashing of slot";
            assertThat(client.call("EVAL", script, 1, key, error).text()).isEqualTo(error);
            move.finish();
            assertThat(client.ok("GET", key).isNull()).isTrue();
        }
    }

    /** A node that has only just been given the slot answers in the same way: first with a redirect, then without. */
    @Test
    void aRedirectThatIsNotRepeatedWhileSlotsMoveNeverReachesTheClient() {
        try (RedisCluster cluster = RedisCluster.start(2, 0);
                Front front = Front.start(cluster.url())) {
            RedisServer old = cluster.nodes().get(0);
            String key = cluster.keyOn(old, "k");
            RespClient client = front.connect("GET " + key);
            cluster.moveSlot(cluster.slot(key), cluster.nodes().get(1));

            client.send("EVAL", COUNT_AND_FAIL, 1, key, "MOVED " + cluster.slot(key) + " " + old.address());

            client.expectClosed();
            assertThat(front.connect().ok("GET", key).text()).isEqualTo("1");
        }
    }

    @Test
    void aScriptsRedirectThatCannotBeCheckedClosesItsClientSinceItMayHaveRun() {
        try (RedisCluster cluster = RedisCluster.start(1, 0);
                Front front = Front.start(cluster.url())) {
            RedisServer node = cluster.nodes().get(0);
            node.admin().ok("CONFIG", "SET", "lua-time-limit", 10);
            RespClient client = front.connect("GET k");

            // The second script keeps Redis busy past the first one's reply, and so past the proxy's question.
            try (RespClient hog = node.connect()) {
                node.admin().ok("CLIENT", "PAUSE", 60000, "WRITE");
                client.send("EVAL", COUNT_AND_FAIL, 1, "k", "MOVED " + cluster.slot("k") + " " + node.address());
                eventually(() -> assertThat(node.stat("blocked_clients")).isPositive());
                long blocked = node.stat("blocked_clients");
                hog.send("EVAL", "while true do end", 0);
                eventually(() -> assertThat(node.stat("blocked_clients")).isGreaterThan(blocked));
                node.admin().send("CLIENT", "UNPAUSE");

                client.expectClosed();
                try (RespClient killer = node.connect()) {
                    killer.ok("SCRIPT", "KILL");
                }
            }
        }
    }

    /** The link stands for a load balancer at an IP address. */
    @ParameterizedTest
    @ValueSource(strings = {"a write", "a script", "nothing"})
    void theProxyLeavesADemotedPrimaryOnceItsAddressLeadsToAnother(String sent) {
        try (RedisServer demoted = RedisServer.start();
                RedisServer promoted = RedisServer.start();
                FaultyLink balancer = FaultyLink.to(demoted.port());
                Front front = Front.start(balancer.url())) {
            RespClient idle = front.connect("SET k old");
            promoted.admin().ok("SET", "k", "new");
            balancer.redirect(promoted.port());
            demoted.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());

            switch (sent) {
                case "a write" -> front.awaitService("SET", "up", 1);
                case "a script" -> front.awaitService("EVAL", "return redis.call('SET', 'up', 1)", 0);
                default ->
                    eventually(
                            () -> assertThat(demoted.stat("connected_clients")).isEqualTo(1));
            }

            assertThat(idle.ok("GET", "k").text()).isEqualTo("new");
        }
    }

    @Test
    void orOnceOnlyItsControlConnectionHasMovedThere() {
        try (RedisServer demoted = RedisServer.start();
                RedisServer promoted = RedisServer.start();
                FaultyLink balancer = FaultyLink.to(demoted.port());
                Front front = Front.start(balancer.url())) {
            front.connect("SET k old");
            balancer.redirect(promoted.port());
            demoted.admin()
                    .ok("CLIENT", "LIST")
                    .text()
                    .lines()
                    .filter(line -> line.matches(".* name=\\S*control.*"))
                    .forEach(line -> demoted.admin().ok("CLIENT", "KILL", "ID", line.split("[= ]", 3)[1]));
            eventually(() -> assertThat(promoted.stat("connected_clients")).isGreaterThan(1));
            demoted.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());

            front.awaitService("SET", "k", "new");

            assertThat(promoted.admin().ok("GET", "k").text()).isEqualTo("new");
        }
    }

    /** Makes it a replica, and writes until the proxy has connected anew to look for a primary. */
    private static void demote(RedisServer redis, RespClient writer) {
        redis.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());
        long connections = redis.stat("total_connections_received");
        eventually(() -> {
            assertThat(writer.call("SET", "k", "v").text()).startsWith("READONLY");
            assertThat(redis.stat("total_connections_received")).isGreaterThan(connections + 1);
        });
    }

    @Test
    void aDemotedServerThatTheAddressStillLeadsToKeepsItsSubscribers() {
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start("redis://localhost:" + redis.port())) {
            redis.leaveRoomFor(front.budget());
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RespClient writer = front.connect();
            demote(redis, writer);

            redis.admin().ok("PUBLISH", "news", "still here");
            assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
            assertThat(redis.stat("rejected_connections")).isZero();
            redis.admin().ok("REPLICAOF", "NO", "ONE");
        }
    }

    @Test
    void aDemotedServerThatIsPromotedAgainKeepsItsSubscribers() {
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start(redis.url())) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RespClient writer = front.connect();
            demote(redis, writer);
            Pause.millis(150);
            writer.call("SET", "k", "v");
            Pause.millis(50);

            redis.admin().ok("REPLICAOF", "NO", "ONE");
            Pause.millis(1500);

            writer.ok("PUBLISH", "news", "still here");
            assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
        }
    }

    @Test
    void aClusterNodeBehindAPlainUrlGivesAwayNoAddress() {
        try (RedisCluster cluster = RedisCluster.start(2, 0);
                Front front = Front.start(cluster.nodes().get(0).url())) {
            String here = cluster.keyOn(cluster.nodes().get(0), "k");
            String there = cluster.keyOn(cluster.nodes().get(1), "k");
            String value = "-MOVED 1 127.0.0.1:1\r\n";
            RespClient client = front.connect();
            client.ok("SET", here, value);

            var replies = client.pipeline(
                    "GET " + there, "GET " + here, "EVAL return 1 " + there, "MULTI", "GET " + there, "EXEC");

            assertThat(replies.get(0).text()).startsWith("ERR respool: ").contains("redis+cluster://");
            assertThat(replies.get(1).text()).isEqualTo(value);
            assertThat(replies)
                    .noneMatch(
                            reply -> reply.raw().contains(cluster.nodes().get(1).address()));
        }
    }
}
