package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** A request that is too large is seen while the commands before it are still under way. They end first, and in order. */
class RefusedInputTest {
    private static final String TOO_LARGE = RespClient.encode("SET", "large", "x".repeat(8000));

    @Test
    void aPublishThatWaitsForOtherLoopsDoesNotOvertakeACachedRead() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "workers=3", "cache-keys=c:*", "client-input-limit=4kb");
            rig.connect("SUBSCRIBE news");
            RespClient client = rig.connect("SET c:k v");
            for (int i = 0; i < 20; i++) {
                client.ok("GET", "c:k");
                rig.sleep(5);
            }
            assertThat(rig.snapshot().cache().hits()).isPositive();
            client.ok("SET", "c:k", "w");

            client.sendRaw(RespClient.encode("GET", "c:k") + RespClient.encode("PUBLISH", "news", "m") + TOO_LARGE);

            assertThat(client.read().raw()).isEqualTo("$1\r\nw\r\n");
            assertThat(client.read().raw()).isEqualTo(":1\r\n");
            assertThat(client.read().text()).contains("client-input-limit");
        });
    }

    @Test
    void aTransactionWithCommandsOfTheProxysOwnIsAnsweredWhole() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "client-input-limit=4kb");
            RespClient client = rig.connect("MULTI", "INCR k", "CLIENT SETNAME a", "INCR k", "CLIENT GETNAME");

            client.sendRaw(RespClient.encode("EXEC") + TOO_LARGE);

            assertThat(client.read().raw()).isEqualTo("*4\r\n:1\r\n+OK\r\n:2\r\n$1\r\na\r\n");
            assertThat(client.read().text()).contains("client-input-limit");
        });
    }
}
