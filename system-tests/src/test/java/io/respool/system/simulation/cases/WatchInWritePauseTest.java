package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A watched EXEC that waits for the end of a write pause keeps no reader from the only data connection. */
class WatchInWritePauseTest {
    /** Returns the client whose EXEC waited. */
    private static RespClient readBesideAWaitingExec(VirtualRig rig) {
        rig.startProxy("redis", "budget=4");
        RespClient reader = rig.connect("SELECT 1", "SET k v");
        RespClient operator = rig.connect("CLIENT PAUSE 5000 WRITE");
        RespClient watcher = rig.connect("WATCH counter", "MULTI", "INCR counter");
        watcher.send("EXEC");
        rig.sleep(50);

        long asked = rig.millis();
        assertThat(reader.ok("GET", "k").text()).isEqualTo("v");
        assertThat(rig.millis() - asked).isLessThan(100);
        operator.ok("CLIENT", "UNPAUSE");
        return watcher;
    }

    @Test
    void andCommitsAfterwards() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            RespClient watcher = readBesideAWaitingExec(rig);
            assertThat(watcher.read().isNull()).isFalse();
            assertThat(watcher.ok("GET", "counter").text()).isEqualTo("1");
        });
    }

    @Test
    void andAbortsWhereItsKeysCannotBeArmed() {
        VirtualRig.run(rig -> {
            rig.startRedis("user default on nopass ~* &* +@all -client|tracking");
            RespClient watcher = readBesideAWaitingExec(rig);
            assertThat(watcher.read().isNull()).isTrue();
            assertThat(watcher.ok("GET", "counter").isNull()).isTrue();
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 50})
    void andDoesNotRunIfItsClientLeaves(int millisAfterExec) {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis");
            RespClient operator = rig.connect("CLIENT PAUSE 5000 WRITE");
            RespClient watcher = rig.connect("WATCH counter", "MULTI", "INCR counter");
            watcher.send("EXEC");
            rig.sleep(millisAfterExec);
            watcher.close();
            rig.sleep(50);

            operator.ok("CLIENT", "UNPAUSE");
            rig.sleep(100);

            assertThat(operator.ok("GET", "counter").isNull()).isTrue();
        });
    }
}
