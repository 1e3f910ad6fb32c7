package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.RespClient;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A write that a paused pool holds does not run after its client has left, though it was given to another node meanwhile. */
class RedirectInPauseTest {
    @ParameterizedTest
    @ValueSource(ints = {1000, 1008, 1016})
    void howeverSoonThePoolResumes(int millisBeforeLeaving) {
        VirtualRig.run(rig -> {
            LockStepRedis node = rig.startRedis("cluster-enabled yes");
            RespClient admin = node.connect();
            admin.ok("CLUSTER", "ADDSLOTSRANGE", 0, 16_383);
            rig.await(() -> admin.ok("CLUSTER", "INFO").text().contains("cluster_state:ok"));
            rig.startProxy("redis+cluster");
            RespClient client = rig.connect("GET n");
            rig.pause();
            client.send("INCR", "n");
            rig.sleep(10);
            rig.reload("upstream", "redis+cluster://127.0.0.2:" + node.port);
            rig.sleep(millisBeforeLeaving);

            client.close();
            rig.sleep(1);
            rig.resume();

            rig.sleep(100);
            assertThat(admin.ok("GET", "n").isNull()).isTrue();
            admin.close();
        });
    }
}
