package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Pause;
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
