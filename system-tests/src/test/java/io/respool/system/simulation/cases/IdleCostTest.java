package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import io.respool.system.simulation.VirtualRig;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.Provider;
import io.respool.testkit.Quirk;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What an idle proxy sends, for plans that are billed by the command. */
class IdleCostTest {
    private static final int SECONDS = 60;

    /** Counts the commands that the proxy sends a server, those that it refuses too. */
    private static final class Meter implements Quirk {
        int commands;

        Meter(LockStepRedis redis, List<Quirk> others) {
            redis.quirks = Stream.concat(Stream.of(this), others.stream()).toList();
        }

        @Override
        public String request(List<String> command) {
            commands++;
            return null;
        }
    }

    static Stream<Arguments> cases() {
        Consumer<VirtualRig> nobody = rig -> {};
        Consumer<VirtualRig> waiter = rig -> rig.connect().send("BLPOP", "jobs", 0);
        Consumer<VirtualRig> guests = rig -> IntStream.range(0, 20).forEach(i -> rig.connect("PING"));
        Consumer<VirtualRig> subscribers =
                rig -> IntStream.range(0, 20).forEach(i -> rig.connect("AUTH app pw", "SUBSCRIBE c" + i));
        return Stream.of(
                argumentSet("no client", Provider.UPSTASH, nobody, 1),
                argumentSet("no client, barest", Provider.BAREST, nobody, 1),
                argumentSet("guests", Provider.ELASTICACHE, guests, 2),
                argumentSet("subscribers, no ACL", Provider.AIVEN, subscribers, 2),
                argumentSet("a waiter", Provider.ELASTICACHE, waiter, 4),
                argumentSet("a waiter, no tracking", Provider.MEMORYSTORE, waiter, 4));
    }

    @ParameterizedTest
    @MethodSource("cases")
    void oneCommandASecondAndOneForEachLoginAndTwoForAWaiter(
            Provider provider, Consumer<VirtualRig> clients, int perSecond) {
        VirtualRig.run(rig -> {
            Meter meter = new Meter(rig.startRedis("user app on >pw ~* &* +@all"), provider.quirks());
            rig.startProxy("redis");
            clients.accept(rig);

            assertIdleCost(rig, List.of(meter), perSecond);
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 3})
    void watchingAClustersLayoutFitsWithinOneCommandASecond(int primaries) {
        VirtualRig.run(rig -> {
            List<Meter> meters = new ArrayList<>();
            List<RespClient> admins = new ArrayList<>();
            for (int i = 0; i < primaries; i++) {
                LockStepRedis node = rig.startRedis("cluster-enabled yes");
                meters.add(new Meter(node, List.of()));
                RespClient admin = node.connect();
                admins.add(admin);
                IntStream slots = IntStream.range(16_384 * i / primaries, 16_384 * (i + 1) / primaries);
                admin.ok(Stream.concat(Stream.of("CLUSTER", "ADDSLOTS"), slots.boxed())
                        .toArray());
                admins.get(0).ok("CLUSTER", "MEET", "127.0.0.1", node.port);
            }
            rig.await(() -> admins.stream()
                    .allMatch(admin -> admin.ok("CLUSTER", "INFO").text().contains("cluster_state:ok")));
            rig.startProxy("redis+cluster");

            assertIdleCost(rig, meters, 1);
        });
    }

    private static void assertIdleCost(VirtualRig rig, List<Meter> meters, int perSecond) {
        // Checks are quicker for a moment after a command.
        rig.sleep(2500);
        meters.forEach(meter -> meter.commands = 0);

        rig.sleep(1000L * SECONDS);

        assertThat(meters)
                .map(meter -> meter.commands)
                .allSatisfy(sent -> assertThat(sent).isBetween(1, perSecond * SECONDS));
    }

    @Test
    void aShortIdleTimeoutClosesNoConnection() {
        VirtualRig.run(rig -> {
            LockStepRedis redis = rig.startRedis();
            rig.startProxy("redis");
            RespClient client = rig.connect("CONFIG SET timeout 1", "SET k v");
            long connections = connectionsReceived(redis);

            rig.sleep(1000L * SECONDS);

            // The one more is that which asks.
            assertThat(connectionsReceived(redis)).isEqualTo(connections + 1);
            client.ok("GET", "k");
        });
    }

    private static long connectionsReceived(LockStepRedis redis) {
        try (RespClient admin = redis.connect()) {
            return Long.parseLong(admin.info("stats").get("total_connections_received"));
        }
    }
}
