package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Socket;
import io.respool.testkit.RespClient;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A consumer is not told that nothing came while its element is on a link that has fallen silent. */
class SilentBlockTest {
    @Test
    void itGetsTheElementLateAsADirectClientWould() {
        VirtualRig.run(rig -> {
            // Without tracking, a consumer blocks on Redis itself.
            LockStepRedis redis = rig.startRedis("user default on nopass ~* &* +@all -client|tracking");
            rig.startProxy("redis");
            RespClient admin = redis.connect();
            RespClient consumer = rig.connect();
            consumer.send("BLPOP", "jobs", 0.8);
            rig.await(() -> admin.ok("CLIENT", "LIST").text().contains(" flags=b "));

            List<Socket> spares = rig.links(redis, "respool-spare");
            spares.forEach(link -> link.setSilent(true));
            admin.ok("RPUSH", "jobs", "job");
            rig.sleep(2000);
            spares.forEach(link -> link.setSilent(false));

            assertThat(consumer.read().toString()).contains("job");
            admin.close();
        });
    }
}
