package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** Slow watchers that take turns at one connection all get through, though there are always others that want it. */
class WatchTurnsTest {
    private static final int WATCHERS = 10;
    private static final int MOST_TRIES = 8;

    @Test
    void noRetryLoopStarves() {
        VirtualRig.run(rig -> {
            rig.startRedis("user default on nopass ~* &* +@all -client|tracking");
            rig.startProxy("redis", "budget=4");
            int[] commits = new int[WATCHERS];

            rig.together(WATCHERS, i -> {
                RespClient watcher = rig.connect();
                for (int tries = 0; tries < MOST_TRIES; tries++) {
                    watcher.ok("WATCH", "key" + i);
                    rig.sleep(1000);
                    watcher.ok("MULTI");
                    watcher.ok("INCR", "key" + i);
                    commits[i] += watcher.ok("EXEC").isNull() ? 0 : 1;
                }
            });

            assertThat(commits).doesNotContain(0);
        });
    }
}
