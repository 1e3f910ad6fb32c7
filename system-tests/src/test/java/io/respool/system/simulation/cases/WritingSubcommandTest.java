package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** Redis 7 flags XGROUP CREATE as a write, but not XGROUP. */
class WritingSubcommandTest {
    @Test
    void readsPassItInAWritePause() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "budget=4");
            RespClient reader = rig.connect("SET k v");
            RespClient writer = rig.connect("CLIENT PAUSE 1000 WRITE");
            writer.send("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM");
            rig.sleep(5);

            long asked = rig.millis();
            assertThat(reader.ok("GET", "k").text()).isEqualTo("v");
            assertThat(rig.millis() - asked).isLessThan(50);
            assertThat(writer.read().text()).isEqualTo("OK");
        });
    }
}
