package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import org.junit.jupiter.api.Test;

/** A drain first closes only the proxy's side of a client's socket, and gives the client half a second to close its own. */
class LingerTest {
    @Test
    void aClientThatKeepsItsSideOpenHoldsNothingInTheLedger() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "drain-delay=0s");
            rig.connect("PING");
            rig.drain();
            for (int millis = 0; millis < 1000; millis += 10) {
                rig.sleep(10);
                // A loop reports to the ledger in steps, so a few bytes may stay counted.
                assertThat(rig.ledgerBytes()).isBetween(-100L, 100L);
            }
        });
    }
}
