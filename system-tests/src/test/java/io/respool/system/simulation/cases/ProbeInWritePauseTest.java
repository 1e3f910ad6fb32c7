package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** Without ACL DRYRUN, a right is checked by queuing the command on control. Redis postpones a queued write in a pause. */
class ProbeInWritePauseTest {
    @Test
    void checksThatWaitedWhenThePauseBeganHoldUpNoLogin() {
        VirtualRig.run(rig -> {
            rig.startRedis("user default on nopass ~* &* +@all -acl", "user app on >pw ~* &* +@all");
            rig.startProxy("redis");
            RespClient operator = rig.connect("PING");
            RespClient writer = rig.connect("AUTH app pw", "MULTI");
            for (int i = 0; i < 600; i++) {
                writer.send("INCR", "key" + i);
            }
            rig.sleep(10);
            operator.ok("CLIENT", "PAUSE", 5000, "WRITE");
            rig.sleep(50);

            long asked = rig.millis();
            rig.connect("AUTH app pw");
            assertThat(rig.millis() - asked).isLessThan(100);

            for (int i = 0; i < 600; i++) {
                assertThat(writer.read().text()).isEqualTo("QUEUED");
            }
        });
    }
}
