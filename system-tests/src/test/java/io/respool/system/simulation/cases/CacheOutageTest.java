package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** The read cache keeps nothing of a server that has been replaced. The rig's check of rest is the judge. */
class CacheOutageTest {
    @Test
    void whenItsSuccessorAnswersAFill() {
        VirtualRig.run(rig -> {
            LockStepRedis old = rig.startRedis();
            LockStepRedis next = rig.startRedis();
            rig.startProxy("redis", "cache-keys=c:*", "budget=4");
            RespClient client = rig.connect("SET c:k v");
            for (int i = 0; i < 20; i++) {
                client.ok("GET", "c:k");
                rig.sleep(20);
            }
            client.ok("SET", "c:k", "changed");
            // The only data link stalls, so that the read which is to fill the cache stays unsent.
            old.connect().ok("CLIENT", "PAUSE", 10_000, "WRITE");
            rig.connect().send("SET", "stalled", 1);
            rig.sleep(500);

            client.send("GET", "c:k");
            rig.sleep(10);
            old.kill();
            rig.sleep(100);
            rig.reload("upstream", "redis://127.0.0.1:" + next.port);

            assertThat(client.read().isNull()).isTrue();
        });
    }
}
