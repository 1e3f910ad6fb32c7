package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.RespClient;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** After a demotion the proxy probes its server's address. The server is promoted before the probe, and demoted during it. */
class DemotedTwiceTest {
    @ParameterizedTest
    @ValueSource(ints = {0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50})
    void theServerIsNotTakenForTwoAndKeepsItsSubscribers(int roundTripsIntoTheProbe) {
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

                long lastId = newestClient(admin);
                long deadline = rig.millis() + 1000;
                while (newestClient(admin) == lastId) {
                    assertThat(rig.millis()).isLessThan(deadline);
                }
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

    private static long newestClient(RespClient admin) {
        return admin.ok("CLIENT", "LIST")
                .text()
                .lines()
                .mapToLong(line -> Long.parseLong(line.substring("id=".length(), line.indexOf(' '))))
                .max()
                .orElseThrow();
    }
}
