package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A server that is stopped for longer than the timeout costs nobody a subscription, a cache or a job. */
class StoppedServerTest {
    private static long length(LockStepRedis redis) {
        try (RespClient admin = redis.connect()) {
            return admin.ok("LLEN", "jobs").integer();
        }
    }

    @Test
    void idleClientsKeepTheirState() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = rig.startRedis();
            rig.startProxy("redis", "timeout=400ms");
            RespClient subscriber = rig.connect("SUBSCRIBE news");
            RespClient cacher = rig.connect("HELLO 3", "CLIENT TRACKING on", "GET cached");
            RespClient sender = rig.connect("PING");
            redis.setFrozen(true);
            sender.send("INCR", "n").expectClosed();
            rig.sleep(1100);
            redis.setFrozen(false);

            redis.connect().pipeline("PUBLISH news first", "SET cached 1");

            assertThat(subscriber.read().texts()).containsExactly("message", "news", "first");
            assertThat(cacher.read().get(1).texts()).containsExactly("cached");
        });
    }

    @Test
    void aStalledLinkTakesNoMoreWritesSoTheyCanBeRefusedAsNotSent() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = rig.startRedis();
            rig.startProxy("redis", "timeout=1500ms");
            RespClient first = rig.connect("PING");
            RespClient later = rig.connect("PING");
            redis.setFrozen(true);
            first.send("GET", "k");
            rig.sleep(400);
            assertThat(later.call("INCR", "n").text()).contains("command not sent");
            redis.setFrozen(false);

            assertThat(later.ok("INCR", "n").integer()).isEqualTo(1);
        });
    }

    @Test
    void noPopIsLost() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = rig.startRedis();
            rig.startProxy("redis", "timeout=400ms");
            RespClient producer = rig.connect();
            IntStream.range(0, 20).forEach(i -> producer.ok("RPUSH", "jobs", i));
            List<RespClient> consumers =
                    IntStream.range(0, 10).mapToObj(i -> rig.connect("PING")).toList();
            redis.setFrozen(true);
            consumers.forEach(consumer -> consumer.send("BLPOP", "jobs", 0));
            rig.sleep(1300);
            redis.setFrozen(false);

            long served = consumers.stream()
                    .filter(consumer -> !consumer.read().isError())
                    .count();

            assertThat(served).isPositive();
            assertThat(length(redis)).isEqualTo(20 - served);
        });
    }

    @Test
    void norToAReloadThatMovesThePoolMeanwhile() {
        VirtualRig.run(rig -> {
            LockStepRedis old = rig.startRedis();
            LockStepRedis next = rig.startRedis();
            rig.startProxy("redis", "timeout=400ms");
            RespClient consumer = rig.connect("RPUSH jobs job");
            old.setFrozen(true);
            consumer.send("BLPOP", "jobs", 0);
            rig.sleep(200);
            rig.reload("upstream", "redis://127.0.0.1:" + next.port);
            rig.sleep(1200);
            old.setFrozen(false);

            assertThat(consumer.read().get(1).text()).isEqualTo("job");
            assertThat(length(old)).isZero();
        });
    }
}
