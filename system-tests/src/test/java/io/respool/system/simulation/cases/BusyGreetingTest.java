package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.Quirk;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** A Redis that is busy when the proxy connects is asked again what it can do, while clients are already served. */
class BusyGreetingTest {
    @Test
    void askingAgainLeavesArmedKeysArmed() {
        VirtualRig.run(rig -> {
            AtomicInteger questions = new AtomicInteger();
            LockStepRedis redis = rig.startRedis();
            redis.quirks = List.of(Quirk.refusing(
                    command -> command.contains("OPTIN") && questions.incrementAndGet() == 1,
                    "BUSY Redis is busy running a script"));
            rig.startProxy("redis");
            RespClient consumer = rig.connect();
            consumer.send("BLPOP", "jobs", 5);
            rig.sleep(500);
            assertThat(questions).hasValue(3);

            try (RespClient direct = redis.connect()) {
                assertThat(direct.ok("CLIENT", "LIST").text()).containsPattern("name=respool-control.* flags=t ");
                long pushed = rig.millis();
                direct.ok("RPUSH", "jobs", "job");

                assertThat(consumer.read().raw()).contains("job\r\n");
                assertThat(rig.millis() - pushed).isLessThan(10);
            }
        });
    }

    @Test
    void askingAgainHidesNoSwapFromTheCache() {
        VirtualRig.run(rig -> {
            AtomicInteger questions = new AtomicInteger();
            LockStepRedis redis = rig.startRedis();
            redis.quirks = List.of(Quirk.refusing(
                    command -> command.containsAll(List.of("DRYRUN", "MULTI")) && questions.incrementAndGet() < 8,
                    "BUSY Redis is busy running a script"));
            rig.startProxy("redis", "cache-keys=c:*");
            RespClient reader = rig.connect("SET c:k v");
            while (questions.get() < 8) {
                reader.ok("GET", "c:k");
                rig.sleep(5);
            }
            assertThat(rig.snapshot().cache().hits()).isPositive();

            try (RespClient direct = redis.connect()) {
                direct.ok("SWAPDB", 0, 1);
            }
            rig.sleep(1000);

            assertThat(reader.ok("GET", "c:k").isNull()).isTrue();
        });
    }
}
