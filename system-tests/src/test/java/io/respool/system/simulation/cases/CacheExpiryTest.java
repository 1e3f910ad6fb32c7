package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

class CacheExpiryTest {
    private static void warm(VirtualRig rig, RespClient client, String key) {
        long before = rig.snapshot().cache().hits();
        rig.await(
                () -> !client.ok("GET", key).isNull() && rig.snapshot().cache().hits() > before);
    }

    @Test
    void aKeyPastItsTimeIsNotServedThoughRedisHasNotRemovedIt() {
        VirtualRig.run(rig -> {
            rig.startRedis("enable-debug-command yes").connect().ok("DEBUG", "SET-ACTIVE-EXPIRE", 0);
            rig.startProxy("redis", "cache-keys=c:*");
            RespClient client = rig.connect("SET c:steady v");
            warm(rig, client, "c:steady");
            client.ok("SET", "c:k", "v", "PX", 1500);
            warm(rig, client, "c:k");
            rig.sleep(client.ok("PTTL", "c:k").integer() + 2);
            assertThat(client.ok("GET", "c:k").isNull()).isTrue();
        });
    }
}
