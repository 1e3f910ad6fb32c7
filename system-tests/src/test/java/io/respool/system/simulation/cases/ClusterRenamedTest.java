package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Socket;
import io.respool.testkit.RespClient;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Where a cluster names no hosts, a reload of its seed's host gives every node another address. */
class ClusterRenamedTest {
    @Test
    void aNodeKeepsItsBudget() {
        VirtualRig.run(rig -> {
            LockStepRedis node =
                    rig.startRedis("cluster-enabled yes", "cluster-preferred-endpoint-type unknown-endpoint");
            try (RespClient admin = node.connect()) {
                admin.ok("CLUSTER", "ADDSLOTSRANGE", 0, 16_383);
                rig.await(() -> admin.ok("CLUSTER", "INFO").text().contains("cluster_state:ok"));
            }
            rig.startProxy("redis+cluster", "budget=4");
            RespClient client = rig.connect("SET k v");
            rig.connect("SUBSCRIBE news");
            List<Socket> old = rig.links(node, "respool");
            assertThat(old).hasSize(3);
            old.forEach(link -> link.setSilent(true));

            rig.reload("upstream", "redis+cluster://127.0.0.2:" + node.port);
            for (int i = 0; i < 100; i++) {
                rig.sleep(2);
                assertThat(rig.links(node, "respool")).hasSizeLessThanOrEqualTo(4);
            }

            old.forEach(link -> link.setSilent(false));
            assertThat(client.ok("GET", "k").text()).isEqualTo("v");
        });
    }
}
