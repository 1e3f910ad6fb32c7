package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A Redis that limits what it buffers for its clients. */
class RedisOutputLimitsTest {
    private static Rig limitedTo(String bytes) {
        return Rig.before(RedisServer.start("--client-output-buffer-limit", "normal", bytes, "0", "0"), "workers=1");
    }

    /** Has that many clients send a command each, all of which are ready to be written at once. */
    private static List<RespClient> sendTogether(Rig rig, int count, String command) {
        List<RespClient> clients =
                Stream.generate(() -> rig.connect("PING")).limit(count).toList();
        rig.proxy().pause().join();
        clients.forEach(client -> client.send((Object[]) command.split(" ", -1)));
        rig.awaitInFlight(count);
        return clients;
    }

    private static long batches(Rig rig) {
        return rig.proxy().snapshot().upstream().batchCommands().counts().stream()
                .mapToLong(Long::longValue)
                .sum();
    }

    @ParameterizedTest
    @ValueSource(strings = {"INCR n", "SET k v EX 100", "PING"})
    void commandsWithSmallRepliesStillShareARoundTrip(String command) {
        try (Rig rig = limitedTo("2mb")) {
            List<RespClient> clients = sendTogether(rig, 300, command);
            long before = batches(rig);

            rig.proxy().resume();

            assertThat(clients).noneMatch(client -> client.read().isError());
            assertThat(batches(rig) - before).isLessThan(5);
        }
    }

    @Test
    void aSetThatReturnsTheOldValueIsNotOneOfThem() {
        try (Rig rig = limitedTo("2mb")) {
            assumeTrue(rig.redis().isAtLeast(7, 0), "SET with NX and GET");
            rig.admin().ok("SETRANGE", "k", 999_999, "v");
            List<RespClient> clients = sendTogether(rig, 20, "SET k v NX get");

            rig.proxy().resume();

            assertThat(clients).allMatch(client -> client.read().text().length() == 1_000_000);
        }
    }

    @Test
    void redisDoesNotEvictItsOtherClientsForAReplyToTheProxy() {
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port()).throttle(10 << 20)) {
            assumeTrue(redis.isAtLeast(7, 0), "maxmemory-clients");
            redis.admin().ok("CLIENT", "NO-EVICT", "on");
            redis.admin().ok("SETRANGE", "big", 50_000_000, "v");
            redis.admin().ok("CONFIG", "SET", "maxmemory-clients", "20mb");
            try (Front front = Front.start(link.url());
                    RespClient other = redis.connect();
                    RespClient direct = redis.connect()) {
                other.ok("PING");
                direct.send("GET", "big");
                eventually(() -> assertThat(redis.stat("evicted_clients")).isEqualTo(1));

                front.connect().send("GET", "big");

                eventually(() -> assertThat(redis.stat("evicted_clients")).isGreaterThan(1));
                other.ok("PING");
                assertThat(redis.stat("evicted_clients")).isEqualTo(2);
                front.awaitService("PING");
            }
        }
    }

    @Test
    void aCheckWarnsOfEachLimitUntilItsCureIsApplied() {
        try (RedisServer redis = RedisServer.start("--client-output-buffer-limit", "normal", "2mb", "0", "0")) {
            assertThat(warnings(redis))
                    .satisfiesExactly(
                            normal -> assertThat(normal).contains("'normal 0 0 0'"),
                            pubsub -> assertThat(pubsub).contains("'pubsub 0 0 0'"));
            redis.admin().ok("CONFIG", "SET", "client-output-buffer-limit", "normal 0 0 0 pubsub 0 0 0");
            assertThat(warnings(redis)).isEmpty();

            assumeTrue(redis.isAtLeast(7, 0), "maxmemory-clients");
            redis.admin().ok("CONFIG", "SET", "maxmemory-clients", "20mb");
            assertThat(warnings(redis)).singleElement().asString().contains("maxmemory-clients", "set it to 0");
        }
    }

    private static List<String> warnings(RedisServer redis) {
        return Proxy.check(Rig.settings(redis.url())).stream()
                .filter(finding -> finding.level() == Finding.Level.WARNING)
                .map(Finding::message)
                .toList();
    }
}
