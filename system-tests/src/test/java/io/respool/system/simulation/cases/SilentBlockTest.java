package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Socket;
import io.respool.testkit.RespClient;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A block on Redis itself that outlasts its timeout costs no element. */
class SilentBlockTest {
    @Test
    void anElementOnASilentLinkArrivesLateAsItWouldDirectly() {
        VirtualRig.run(rig -> {
            // Without tracking, a consumer blocks on Redis itself.
            LockStepRedis redis = rig.startRedis("user default on nopass ~* &* +@all -client|tracking");
            rig.startProxy("redis");
            RespClient admin = redis.connect();
            RespClient consumer = rig.connect();
            consumer.send("BLPOP", "jobs", 0.8);
            rig.await(() -> admin.ok("CLIENT", "LIST").text().contains(" flags=b "));

            List<Socket> spares = rig.links(redis, "respool-spare");
            spares.forEach(link -> link.setSilent(true));
            admin.ok("RPUSH", "jobs", "job");
            rig.sleep(2000);
            spares.forEach(link -> link.setSilent(false));

            assertThat(consumer.read().toString()).contains("job");
            admin.close();
        });
    }

    /** A Redis that serves a block and sees its connection close in one turn drops the reply, and with it the job. */
    @Test
    void aBlockThatRedisIsLateToEndKeepsItsConnection() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = rig.startRedis("user default on nopass ~* &* +@all -client|tracking");
            rig.startProxy("redis");
            RespClient admin = redis.connect();
            RespClient consumer = rig.connect();
            consumer.send("BLPOP", "jobs", 0.8);
            rig.await(() -> admin.ok("CLIENT", "LIST").text().contains(" flags=b "));
            List<String> blocks = blockingConnections(admin);

            redis.setFrozen(true);
            rig.sleep(1500);
            redis.setFrozen(false);

            assertThat(consumer.read().isNull()).isTrue();
            rig.sleep(500);
            assertThat(blockingConnections(admin)).hasSize(1).isEqualTo(blocks);
            admin.close();
        });
    }

    private static List<String> blockingConnections(RespClient admin) {
        return admin.ok("CLIENT", "LIST")
                .text()
                .lines()
                .filter(line -> line.contains(" cmd=blpop"))
                .map(line -> line.substring(0, line.indexOf(' ')))
                .toList();
    }
}
