package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Socket;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** After a demotion the proxy probes its server's address. The server changes its role again meanwhile. */
class RoleChangedInProbeTest {
    @ParameterizedTest
    @ValueSource(ints = {0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50})
    void aServerDemotedAgainIsNotTakenForTwoAndKeepsItsSubscribers(int roundTripsIntoTheProbe) {
        VirtualRig.run(rig -> {
            LockStepRedis redis = rig.startRedis();
            rig.startProxy("redis");
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            RespClient writer = rig.connect("SET k v");
            rig.sleep(500);
            try (RespClient admin = redis.connect()) {
                admin.ok("REPLICAOF", "127.0.0.1", 1);
                for (int i = 0; i < 2; i++) {
                    assertThat(writer.call("SET", "k", "v").text()).startsWith("READONLY");
                    rig.sleep(110);
                }
                admin.ok("REPLICAOF", "NO", "ONE");

                awaitNewerClient(rig, admin, newestClient(admin));
                for (int i = 0; i < roundTripsIntoTheProbe; i++) {
                    admin.ok("PING");
                }
                admin.ok("REPLICAOF", "127.0.0.1", 1);
                rig.sleep(2000);

                admin.ok("REPLICAOF", "NO", "ONE");
                admin.ok("PUBLISH", "news", "still here");
                assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
            }
        });
    }

    @Test
    void aRefusalFromBeforeThePromotionDoesNotCountAgainstIt() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = rig.startRedis();
            rig.startProxy("redis");
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            RespClient writer = rig.connect("SET k v");
            rig.sleep(500);
            Socket control = rig.links(redis, "respool-control").get(0);
            try (RespClient admin = redis.connect()) {
                // The first probe waits for control, while a later refusal calls for a second.
                control.setSilent(true);
                admin.ok("REPLICAOF", "127.0.0.1", 1);
                for (int i = 0; i < 4; i++) {
                    assertThat(writer.call("SET", "k", "v").text()).startsWith("READONLY");
                    rig.sleep(110);
                }
                admin.ok("REPLICAOF", "NO", "ONE");
                long lastId = newestClient(admin);
                control.setSilent(false);
                awaitNewerClient(rig, admin, lastId);

                // The second begins before control has had its last word on the first.
                control.setSilent(true);
                rig.sleep(250);
                control.setSilent(false);
                rig.sleep(2000);

                admin.ok("PUBLISH", "news", "still here");
                assertThat(subscriber.read().texts()).containsExactly("message", "news", "still here");
            }
        });
    }

    private static void awaitNewerClient(VirtualRig rig, RespClient admin, long lastId) {
        long deadline = rig.millis() + 1000;
        while (newestClient(admin) == lastId) {
            assertThat(rig.millis()).isLessThan(deadline);
        }
    }

    private static long newestClient(RespClient admin) {
        return admin.ok("CLIENT", "LIST")
                .text()
                .lines()
                .mapToLong(line -> Long.parseLong(line.substring("id=".length(), line.indexOf(' '))))
                .max()
                .orElseThrow();
    }
}
