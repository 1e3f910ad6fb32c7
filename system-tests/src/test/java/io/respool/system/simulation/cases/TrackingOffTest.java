package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Socket;
import io.respool.testkit.Quirk;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** A data connection turns its tracking off once the last tracking client has left. */
class TrackingOffTest {
    private static final String TRACKING_DATA_LINK = "name=respool-data.* flags=t ";

    @Test
    void aBusyServerIsAskedAgainOnTheSameLink() {
        VirtualRig.run(rig -> {
            AtomicBoolean busy = new AtomicBoolean();
            LockStepRedis redis = rig.startRedis();
            redis.quirks = List.of(Quirk.refusing(
                    command -> busy.get() && command.contains("TRACKING"), "BUSY Redis is busy running a script"));
            rig.startProxy("redis");
            RespClient tracking = rig.connect("HELLO 3", "CLIENT TRACKING on");
            // What a script reads is tracked on the connection that runs it.
            tracking.ok("EVAL", "return redis.call('GET', KEYS[1])", 1, "k");
            List<Socket> links = rig.links(redis, "respool-data");
            try (RespClient direct = redis.connect()) {
                busy.set(true);
                tracking.close();
                rig.sleep(1000);
                assertThat(direct.ok("CLIENT", "LIST").text()).containsPattern(TRACKING_DATA_LINK);

                busy.set(false);
                rig.sleep(500);

                assertThat(direct.ok("CLIENT", "LIST").text()).doesNotContainPattern(TRACKING_DATA_LINK);
                assertThat(links).isNotEmpty().noneMatch(Socket::isClosed);
            }
        });
    }
}
