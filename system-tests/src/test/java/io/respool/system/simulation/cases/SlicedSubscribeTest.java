package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.Quirk;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A long SUBSCRIBE is one command on Redis, but several through the proxy. */
class SlicedSubscribeTest {
    @Test
    void waitsForARedisThatTurnsBusyBetweenTwoSlices() {
        VirtualRig.run(rig -> {
            List<String> channels =
                    IntStream.range(0, 2000).mapToObj(i -> "c" + i).toList();
            AtomicInteger tries = new AtomicInteger();
            rig.startRedis().quirks = List.of(Quirk.refusing(
                    command -> command.contains("c1999") && tries.incrementAndGet() < 4,
                    "BUSY Redis is busy running a script"));
            rig.startProxy("redis");
            RespClient subscriber = rig.connect();

            subscriber.send(
                    Stream.concat(Stream.of("SUBSCRIBE"), channels.stream()).toArray());

            assertThat(subscriber.read(channels.size()))
                    .map(frame -> frame.get(1).text())
                    .isEqualTo(channels);
            assertThat(tries).hasValueGreaterThanOrEqualTo(4);
        });
    }
}
