package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** INFO counts each blocked client once, wherever it waits, and none of the proxy's own connections. */
class InfoBlockedTest {
    private static void awaitCounts(Rig rig, RespClient observer, long onRedis, int shown) {
        eventually(() -> {
            assertThat(rig.redis().stat("blocked_clients")).isEqualTo(onRedis);
            assertThat(observer.info("clients")).containsEntry("blocked_clients", "" + shown);
            assertThat(rig.redis().stat("blocked_clients")).isEqualTo(onRedis);
        });
    }

    @Test
    void aWaiterThatBlocksOnRedisCountsOnce() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >p ~* &* +@all -client");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("proxy", "p"))) {
            rig.connect().send("BLPOP", "q", 0);
            rig.awaitBlocked(1);
            RespClient observer = rig.connect();
            awaitCounts(rig, observer, 1, 1);
            eventually(() -> {
                Map<String, String> direct = rig.admin().info("clients");
                assertThat(direct).containsEntry("blocked_clients", "1");
                assertThat(observer.info("clients").get("total_blocking_keys"))
                        .isEqualTo(direct.get("total_blocking_keys"));
            });
        }
    }

    @Test
    void aSecondPauseAddsNothing() {
        try (Rig rig = Rig.start("budget=8", "headroom=0")) {
            RespClient observer = rig.connect("CLIENT PAUSE 60000 WRITE");
            awaitCounts(rig, observer, 1, 0);
            observer.ok("CLIENT", "PAUSE", 10, "WRITE");
            awaitCounts(rig, observer, 2, 0);
            observer.ok("CLIENT", "UNPAUSE");
        }
    }

    @Test
    void aBlockingPopCountsWhileWritesArePaused() {
        try (Rig rig = Rig.start()) {
            RespClient observer = rig.connect("CLIENT PAUSE 60000 WRITE");
            awaitCounts(rig, observer, 1, 0);
            RespClient consumer = rig.connect().send("BLPOP", "q", 0);
            awaitCounts(rig, observer, 1, 1);
            observer.pipeline("CLIENT UNPAUSE", "RPUSH q job");
            assertThat(consumer.read().texts()).containsExactly("q", "job");
        }
    }

    @Test
    void writersCountWhileWritesArePaused() {
        try (Rig rig = Rig.start()) {
            RespClient observer = rig.connect("CLIENT PAUSE 60000 WRITE");
            awaitCounts(rig, observer, 1, 0);

            List<RespClient> writers = List.of(rig.connect(), rig.connect(), rig.connect());
            writers.forEach(writer -> writer.send("INCR", "n").send("INCR", "n"));
            awaitCounts(rig, observer, 1, 3);

            observer.ok("CLIENT", "UNPAUSE");
            writers.forEach(RespClient::read);
            awaitCounts(rig, observer, 0, 0);
        }
    }
}
