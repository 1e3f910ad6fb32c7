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

    @Test
    void oneThatIsClosedWhileItsRetryWaitsHoldsUpNobody() {
        VirtualRig.run(rig -> {
            rig.startRedis("user default on nopass ~* &* +@all -client|tracking");
            rig.startProxy("redis", "budget=4");
            RespClient killer = rig.connect("PING");
            RespClient aborted = rig.connect();
            long id = aborted.ok("CLIENT", "ID").integer();
            aborted.ok("WATCH", "a");
            rig.connect("WATCH b");
            aborted.ok("UNWATCH");

            // The retry stands behind the newcomer, but has the next turn.
            RespClient newcomer = rig.connect("PING");
            newcomer.send("WATCH", "c");
            rig.sleep(5);
            aborted.send("WATCH", "a");
            rig.sleep(5);
            assertThat(killer.ok("CLIENT", "KILL", "ID", id).integer()).isEqualTo(1);

            assertThat(newcomer.read().text()).isEqualTo("OK");
            assertThat(newcomer.pipeline("MULTI", "INCR c", "EXEC").get(2).texts())
                    .containsExactly("1");
        });
    }
}
