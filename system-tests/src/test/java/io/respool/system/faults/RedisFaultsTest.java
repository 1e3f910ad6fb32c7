package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Redis itself misbehaves, and the proxy recovers alone and within its budget. */
class RedisFaultsTest {
    @Test
    void aProxyStartedBeforeRedisHoldsRequestsUntilItIsUp() {
        try (RedisServer redis = RedisServer.startLocal()) {
            redis.kill();
            try (Front front = Front.startUnready(redis.url())) {
                RespClient client = front.connect().send("INCR", "n");
                assertThat(client.hasInput(Duration.ofMillis(200))).isFalse();
                assertThat(front.proxy().isReady()).isFalse();

                redis.restart();

                assertThat(client.read().integer()).isEqualTo(1);
            }
        }
    }

    @Test
    void whileRedisIsDownRequestsFailAsNotSentAndNeverRunLater() {
        try (RedisServer redis = RedisServer.startLocal();
                Front front = Front.start(redis.url(), "timeout=300ms")) {
            RespClient client = front.connect("SELECT 2", "SET k v");
            redis.kill();
            front.awaitUnready();

            assertThat(client.pipeline("INCR n", "INCR n"))
                    .allSatisfy(reply ->
                            assertThat(reply.text()).startsWith("ERR respool: ").contains("command not sent"));
            assertThat(client.pipeline("MULTI", "INCR n", "EXEC").get(2).text()).contains("command not sent");
            assertThat(front.snapshot().upstream().nodes().get(0).problem()).isNotEmpty();

            redis.restart();
            front.awaitService("SET", "up", 1);
            assertThat(client.ok("INCR", "n").integer()).isEqualTo(1);
            assertThat(redis.admin().info("keyspace")).containsKey("db2");
        }
    }

    @Test
    void aRestartClosesSubscribersAbortsWatchesFlushesCachesAndKeepsTheRest() {
        try (RedisServer redis = RedisServer.startLocal();
                Front front = Front.start(redis.url())) {
            Bystanders bystanders = new Bystanders(front, "key");

            redis.restart();

            bystanders.assertCarriedOver();
            bystanders.assertSubscriberClosed();
        }
    }

    @Test
    void soDoesRedisKillingEveryConnection() {
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start(redis.url())) {
            redis.admin().ok("CONFIG", "SET", "maxclients", 1 + front.budget());
            Bystanders bystanders = new Bystanders(front, "key");

            redis.admin().pipeline("CLIENT KILL TYPE pubsub", "CLIENT KILL TYPE normal");

            bystanders.assertCarriedOver();
            bystanders.assertSubscriberClosed();
            assertThat(redis.stat("rejected_connections")).isZero();
        }
    }

    @Test
    void aRedisThatIsLoadingFailsNoClientForGood() {
        // Redis answers LOADING once per 2 MB read, so the file must be large as well as slow.
        String[] slowLoad = {"--key-load-delay", "1000", "--rdbcompression", "no"};
        try (RedisServer redis = RedisServer.startLocal(slowLoad);
                Front front = Front.start(redis.url())) {
            redis.admin().ok("DEBUG", "POPULATE", 1500, "key", 20_000);
            redis.admin().ok("SAVE");
            RespClient client = front.connect("SELECT 1");
            redis.kill();
            front.awaitUnready();

            int[] acknowledged = {0};
            try (Crew crew = new Crew()) {
                crew.repeat(1, number -> {
                    String reply = client.call("INCR", "n").raw();
                    if (!reply.startsWith("-LOADING")) {
                        assertThat(reply).isEqualTo(":" + ++acknowledged[0] + "\r\n");
                    }
                    Pause.millis(5);
                });
                redis.restart();
                front.awaitService("GET", "key:1");
            }

            assertThat(client.ok("INCR", "n").integer()).isEqualTo(acknowledged[0] + 1L);
            assertThat(redis.admin().ok("EXISTS", "n").integer()).isZero();
        }
    }

    @Test
    void aBusyScriptGivesBusyAndCanBeKilledThroughTheProxy() {
        try (Rig rig = Rig.before(RedisServer.start("--lua-time-limit", "50"), "timeout=10s")) {
            RespClient killer = rig.connect("PING");
            RespClient looping = rig.connect().send("EVAL", "while true do end", 0);
            eventually(() -> assertThat(rig.admin().call("PING").text()).startsWith("BUSY"));
            Pause.millis(1200); // A heartbeat meets the script too.

            assertThat(killer.ok("SCRIPT", "KILL").text()).isEqualTo("OK");

            assertThat(looping.read().text()).containsIgnoringCase("killed");
            assertThat(looping.ok("INCR", "n").integer()).isEqualTo(1);
            assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
        }
    }

    @Test
    void aSelectThatMeetsABusyScriptNeverLetsAWriteIntoTheWrongDatabase() {
        String script = "local t = redis.call('TIME') repeat local n = redis.call('TIME')"
                + " until (n[1] - t[1]) * 1000000 + n[2] - t[2] > 15000";
        try (Rig rig = Rig.before(RedisServer.start("--lua-time-limit", "1"))) {
            RespClient direct = rig.direct();
            List<RespClient> clients = List.of(rig.connect("SELECT 1"), rig.connect("SELECT 2"));
            long[] acknowledged = new long[2];
            try (Crew crew = new Crew()) {
                crew.repeat(2, i -> {
                    for (var reply : clients.get(i).pipeline("INCR n" + i, "INCR n" + i)) {
                        assertThat(reply.raw()).matches("(?s):.*|-BUSY.*");
                        acknowledged[i] += reply.isError() ? 0 : 1;
                    }
                });
                for (int i = 0; i < 30; i++) {
                    direct.ok("EVAL", script, 0);
                    Pause.millis(10);
                }
            }

            for (int i = 0; i < 2; i++) {
                direct.ok("SELECT", i + 1);
                assertThat(direct.ok("KEYS", "*").texts()).containsExactly("n" + i);
                assertThat(direct.ok("GET", "n" + i).text()).isEqualTo("" + acknowledged[i]);
            }
        }
    }

    @Test
    void writesWaitOutAPauseThatAnotherClientLifts() {
        try (Rig rig = Rig.start()) {
            RespClient operator = rig.connect("CLIENT PAUSE 60000 WRITE");
            RespClient writer = rig.connect().send("INCR", "n");
            assertThat(writer.hasInput(Duration.ofMillis(300))).isFalse();

            operator.ok("CLIENT", "UNPAUSE");

            assertThat(writer.read().integer()).isEqualTo(1);
        }
    }

    @Test
    void aRedisStoppedPastTheTimeoutClosesOnlyWhoseCommandMayHaveRun() {
        try (RedisServer redis = RedisServer.startLocal();
                Front front = Front.start(redis.url(), "timeout=400ms")) {
            RespClient idle = front.connect("SET k v");
            RespClient writer = front.connect("SET n 0");
            redis.freeze();

            writer.send("INCR", "n").expectClosed();
            redis.thaw();

            front.awaitService("SET", "up", 1);
            assertThat(idle.ok("GET", "n").text()).isIn("0", "1");
            eventually(() -> assertThat(redis.stat("connected_clients")).isLessThanOrEqualTo(1L + front.budget()));
        }
    }

    @Test
    void aFullRedisIsNamedAndUsedOnceItHasRoom() {
        try (RedisServer redis = RedisServer.start()) {
            redis.leaveRoomFor(0);
            try (Front front = Front.startUnready(redis.url(), "timeout=300ms")) {
                RespClient client = front.connect();

                assertThat(client.call("INCR", "n").text()).contains("command not sent");
                assertThat(front.snapshot().upstream().nodes().get(0).problem()).contains("max number of clients");

                redis.leaveRoomFor(front.budget());
                front.awaitService("SET", "up", 1);
                assertThat(client.ok("INCR", "n").integer()).isEqualTo(1);
            }
        }
    }

    @Test
    void theServersIdleTimeoutNeverReachesTheProxysConnections() {
        try (RedisServer redis = RedisServer.start("--timeout", "2");
                Front front = Front.start(redis.url(), "budget=6")) {
            RespClient watcher = front.connect("WATCH k");

            try (RespClient witness = redis.connect()) {
                witness.expectClosed();
            }
            Pause.millis(500);

            assertThat(watcher.pipeline("MULTI", "INCR k", "EXEC").get(2).texts())
                    .containsExactly("1");
            assertThat(front.snapshot().upstream().reconnects()).isZero();
        }
    }
}
