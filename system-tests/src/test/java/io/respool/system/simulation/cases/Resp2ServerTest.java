package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.Provider;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** On a server without RESP3, where pops block on Redis itself and a subscribed link takes few commands. */
class Resp2ServerTest {
    private static LockStepRedis start(VirtualRig rig, String... settings) {
        LockStepRedis redis = rig.startRedis();
        redis.quirks = Provider.REDIS_ENTERPRISE_6.quirks();
        rig.startProxy("redis", settings);
        return redis;
    }

    @Test
    void thePoolRecoversWhenOnlyItsSubscribedLinkIsLeftAmongGhosts() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = start(rig, "budget=4", "timeout=2s");
            rig.connect("SUBSCRIBE news");
            rig.connect().send("BLPOP", "q", 0);
            rig.sleep(200);
            try (RespClient admin = redis.connect()) {
                assertThat(admin.ok("CLIENT", "KILL", "TYPE", "normal").integer())
                        .isEqualTo(3);
            }
            rig.sleep(10);
            assertThat(rig.connect().ok("INCR", "n").integer()).isEqualTo(1);
        });
    }

    @Test
    void aPushAfterAConsumerLeftReachesTheNextThoughRedisSeesBothInOneTurn() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = start(rig);
            RespClient producer = rig.connect("PING");
            RespClient leaving = rig.connect().send("BLPOP", "q", 0);
            rig.sleep(200);
            RespClient staying = rig.connect().send("BLPOP", "q", 2);
            rig.sleep(100);
            redis.setFrozen(true);
            leaving.close();
            rig.sleep(5);
            producer.send("RPUSH", "q", "job");
            rig.sleep(100);
            redis.setFrozen(false);
            assertThat(staying.read().texts()).containsExactly("q", "job");
        });
    }
}
