package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;

/**
 * A node answers TRYAGAIN to a script whose keys a moving slot has split. Each test ends that state just after the
 * node's next answer to the script, or to the proxy's empty one, and so before the proxy can ask again.
 */
class SplitKeysTest {
    private static final String COUNT = "return redis.call('INCR', KEYS[1])";

    private record Move(RespClient source, RespClient target, long slot) {}

    @Test
    void theScriptRunsOnceIfItsLastKeyLeavesTheSource() {
        duringAMove((rig, move) -> {
            RespClient client = rig.connect();
            move.target.ok("ASKING");
            move.target.ok("SET", "{k}a", 0);
            move.target.ok("ASKING");
            move.target.ok("SET", "{k}b", 0);

            client.send("EVAL", COUNT, 2, "{k}a", "{k}b");
            awaitRefusal(move.source);
            move.source.ok("DEL", "{k}a");

            assertThat(client.read().raw()).isEqualTo(":1\r\n");
        });
    }

    @Test
    void orIfTheTargetIsGivenTheSlot() {
        duringAMove((rig, move) -> {
            RespClient client = rig.connect();
            move.source.ok("DEL", "{k}a");

            client.send("EVAL", COUNT, 2, "{k}a", "{k}b");
            awaitRefusal(move.target);
            move.target.ok("CLUSTER", "SETSLOT", move.slot, "NODE", idOf(move.target));

            assertThat(client.read().raw()).isEqualTo(":1\r\n");
        });
    }

    /** The simulation's own connections are ten times as fast as the proxy's. */
    private static void awaitRefusal(RespClient node) {
        for (int asked = 0; !node.ok("INFO", "errorstats").text().contains("TRYAGAIN"); asked++) {
            assertThat(asked).isLessThan(5000);
        }
    }

    /** The source has {@code {k}a}, and no {@code {k}b}. */
    private static void duringAMove(BiConsumer<VirtualRig, Move> test) {
        VirtualRig.run(rig -> {
            LockStepRedis first = rig.startRedis("cluster-enabled yes");
            LockStepRedis second = rig.startRedis("cluster-enabled yes");
            try (RespClient source = first.connect();
                    RespClient target = second.connect()) {
                source.ok("CLUSTER", "ADDSLOTSRANGE", 0, 16_000);
                target.ok("CLUSTER", "ADDSLOTSRANGE", 16_001, 16_383);
                source.ok("CLUSTER", "MEET", "127.0.0.1", second.port);
                for (RespClient node : List.of(source, target)) {
                    rig.await(() -> node.ok("CLUSTER", "INFO").text().contains("cluster_state:ok"));
                }
                rig.startProxy("redis+cluster");
                source.ok("SET", "{k}a", 0);
                long slot = source.ok("CLUSTER", "KEYSLOT", "{k}").integer();
                target.ok("CLUSTER", "SETSLOT", slot, "IMPORTING", idOf(source));
                source.ok("CLUSTER", "SETSLOT", slot, "MIGRATING", idOf(target));
                test.accept(rig, new Move(source, target, slot));
            }
        });
    }

    private static String idOf(RespClient node) {
        return node.ok("CLUSTER", "MYID").text();
    }
}
