package io.respool.system.simulation.cases;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** Only a link that failed makes its connection wait longer for the next. */
class BackoffTest {
    @Test
    void monitorsThatFollowOneAnotherEachStartWithinAShortTimeout() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "timeout=100ms");

            for (int i = 0; i < 10; i++) {
                try (RespClient monitor = rig.connect()) {
                    monitor.ok("MONITOR");
                }
                rig.sleep(5);
            }
        });
    }
}
