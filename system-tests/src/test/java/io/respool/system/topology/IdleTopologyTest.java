package io.respool.system.topology;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Watching a cluster's layout fits within the one command a second that an idle proxy sends a node. */
class IdleTopologyTest {
    @Test
    void onClustersOfOneAndThreePrimaries() {
        try (RedisCluster one = RedisCluster.start(1, 0);
                RedisCluster three = RedisCluster.start(3, 0);
                Front small = Front.start(one.url(), "budget=8");
                Front large = Front.start(three.url(), "budget=8")) {
            List<RedisServer> nodes = new ArrayList<>(one.nodes());
            nodes.addAll(three.nodes());
            // Checks are quicker for a moment after the start.
            Pause.millis(2000);
            long start = System.nanoTime();
            List<Long> before = nodes.stream().map(IdleTopologyTest::commands).toList();

            Pause.millis(8000);

            for (int i = 0; i < nodes.size(); i++) {
                // One is the test's own INFO, and one more may fall just inside the time that is measured.
                double sent = commands(nodes.get(i)) - before.get(i) - 2;
                assertThat(sent).isBetween(1.0, (System.nanoTime() - start) / 1e9);
            }
            assertThat(small.proxy().isReady() && large.proxy().isReady()).isTrue();
        }
    }

    private static long commands(RedisServer node) {
        return node.stat("total_commands_processed");
    }
}
