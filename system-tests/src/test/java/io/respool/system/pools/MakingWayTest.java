package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** When the budget is full, a connection that can be done without makes way for one that is needed. */
class MakingWayTest {
    private static void demote(Rig rig) {
        rig.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());
    }

    /** The proxy connects anew to see whether the address leads to a primary. It looks again only after it has stayed. */
    private static void assertSubscriberStays(Rig rig, RespClient subscriber) {
        RespClient writer = rig.connect();
        long connections = rig.redis().stat("total_connections_received");
        eventually(() -> {
            assertThat(writer.call("SET", "k", "v").text()).startsWith("READONLY");
            assertThat(rig.redis().stat("total_connections_received")).isGreaterThan(connections + 1);
        });
        rig.admin().ok("PUBLISH", "news", "still here");
        assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
        rig.admin().ok("REPLICAOF", "NO", "ONE");
    }

    @Test
    void anOptionalDataConnectionDoesSoThatADemotionClosesNoSubscriber() {
        try (Rig rig = Rig.start("budget=8", "workers=1", "headroom=0")) {
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            rig.connect("MONITOR");
            try (Crowd readers = Crowd.repeat(6, db -> {
                RespClient client = rig.connect("SELECT " + db);
                return () -> {
                    client.ok("GET", "k");
                    Pause.millis(5);
                };
            })) {
                eventually(() -> assertThat(rig.proxy().snapshot().upstream().connections())
                        .isEqualTo(8));

                demote(rig);

                assertSubscriberStays(rig, subscriber);
                readers.awaitRounds(1);
            }
        }
    }

    /** A connection that has not been answered shows nothing about where the address leads. */
    @Test
    void aLookThatGetsNoAnswerIsNoReasonToMove() {
        try (RedisServer redis = RedisServer.start();
                RedisServer silent = RedisServer.startLocal();
                FaultyLink balancer = FaultyLink.to(redis.port());
                Front front = Front.start(balancer.url(), "timeout=1m")) {
            RespClient subscriber = front.connect("SUBSCRIBE news");
            RespClient writer = front.connect();
            int accepted = balancer.accepted();
            silent.freeze();
            balancer.redirect(silent.port());
            redis.admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());

            writer.call("SET", "k", "v");
            eventually(() -> assertThat(balancer.accepted()).isGreaterThan(accepted + 1));

            redis.admin().ok("PUBLISH", "news", "still here");
            assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
            redis.admin().ok("REPLICAOF", "NO", "ONE");
            balancer.redirect(redis.port());
            silent.kill();
        }
    }

    @Test
    void soDoesAnIdleSpareConnectionAtTheLeastBudget() {
        try (Rig rig = Rig.start("budget=4", "workers=1", "headroom=0")) {
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            rig.connect("MONITOR").close();
            eventually(() -> assertThat(rig.admin().ok("CLIENT", "LIST").text())
                    .contains("respool-spare")
                    .doesNotContain("flags=O"));

            demote(rig);

            assertSubscriberStays(rig, subscriber);
        }
    }
}
