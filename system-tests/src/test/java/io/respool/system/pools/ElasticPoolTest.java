package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.stats.Snapshot;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A pool opens connections as traffic needs them, and only while Redis has room. */
class ElasticPoolTest {
    /** Clients in several databases, which get in each other's way on one connection. */
    static Crowd inDatabases(int databases, int pauseMillis, Supplier<RespClient> connect) {
        return Crowd.repeat(databases, db -> {
            RespClient client = connect.get();
            client.ok("SELECT", db);
            return () -> {
                client.ok("INCR", "n");
                Pause.millis(pauseMillis);
            };
        });
    }

    private static Snapshot.Node node(Front front) {
        return front.snapshot().upstream().nodes().get(0);
    }

    private static int data(Front front) {
        return node(front).connections().getOrDefault("data", 0);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 3})
    void restsOnControlAndOneDataConnectionForEachLoop(int workers) {
        try (Rig rig = Rig.start("budget=12", "workers=" + workers)) {
            for (int i = 0; i < 6; i++) {
                rig.connect("SET k v", "GET k");
            }
            assertThat(rig.proxy().snapshot().upstream().nodes().get(0).connections())
                    .isEqualTo(Map.of("data", workers, "control", 1, "pubsub", 0, "spare", 0));
        }
    }

    @Test
    void growsUnderMixedTrafficKeepsRoomForTheNeededAndShrinksWithinThirtySeconds() {
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start(redis.url(), "budget=6", "workers=1")) {
            try (Crowd load = inDatabases(6, 5, front::connect)) {
                eventually(() -> assertThat(data(front)).isEqualTo(3));
                load.awaitRounds(40);
                assertThat(data(front)).isEqualTo(3);
                front.connect("SUBSCRIBE news").close();
                front.connect("MONITOR").close();
            }
            assertThat(front.snapshot().upstream().peak()).isEqualTo(6);

            Awaitility.await()
                    .pollInSameThread()
                    .atMost(Duration.ofSeconds(30))
                    .untilAsserted(() -> assertThat(node(front).connections())
                            .isEqualTo(Map.of("data", 1, "control", 1, "pubsub", 0, "spare", 0)));
            front.connect("SUBSCRIBE again");
            assertThat(front.snapshot().upstream().reconnects()).isZero();
        }
    }

    @Test
    void opensNothingOptionalInsideTheHeadroomAndGivesUpWhatItHas() {
        try (RedisServer redis = RedisServer.start("--maxclients", "10");
                Front front = Front.start(redis.url(), "budget=12", "workers=1", "headroom=4");
                Crowd load = inDatabases(8, 5, front::connect)) {
            // The test's own connection and control leave four of the six places.
            eventually(() -> assertThat(data(front)).isEqualTo(4));
            load.awaitRounds(100);
            assertThat(front.snapshot().upstream().peak()).isEqualTo(5);

            List<RespClient> newcomers =
                    IntStream.range(0, 3).mapToObj(i -> redis.connect()).toList();
            eventually(() -> assertThat(data(front)).isEqualTo(1));

            newcomers.forEach(RespClient::close);
            eventually(() -> assertThat(data(front)).isEqualTo(4));
            assertThat(redis.stat("rejected_connections")).isZero();
        }
    }

    @Test
    void takesALowerLimitFromItsSettings() {
        try (RedisServer redis = RedisServer.start();
                Front front =
                        Front.start(redis.url(), "budget=12", "workers=1", "upstream-max-clients=5", "headroom=1");
                Crowd load = inDatabases(6, 5, front::connect)) {
            eventually(() -> assertThat(data(front)).isEqualTo(2));
            load.awaitRounds(100);
            assertThat(front.snapshot().upstream().peak()).isEqualTo(3);
        }
    }

    @Test
    void learnsALimitThatItCannotReadByHittingItOnce() {
        try (RedisServer redis = RedisServer.start("--maxclients", "4")) {
            redis.admin().pipeline("ACL SETUSER app on >p ~* &* +@all -info -config");
            try (Front front = Front.start(redis.url("app", "p"), "budget=12", "workers=1", "lend-credentials=true");
                    Crowd load = inDatabases(6, 5, front::connect)) {
                eventually(() -> assertThat(redis.stat("rejected_connections")).isEqualTo(1));
                eventually(() -> assertThat(data(front)).isEqualTo(1));
                load.awaitRounds(250);

                assertThat(redis.stat("rejected_connections")).isEqualTo(1);
                front.connect("SUBSCRIBE news");
            }
        }
    }

    @Test
    void isUnreadyWhileANeededConnectionCannotBeHad() {
        try (RedisServer redis = RedisServer.start("--maxclients", "3");
                Front front = Front.start(redis.url(), "workers=1")) {
            RespClient subscriber = front.connect().send("SUBSCRIBE", "news");
            front.awaitUnready();
            assertThat(front.snapshot().toString()).contains("pubsub", "max number of clients");

            redis.admin().ok("CONFIG", "SET", "maxclients", 10);

            assertThat(subscriber.read().texts()).containsExactly("subscribe", "news", "1");
            eventually(() -> assertThat(front.proxy().isReady()).isTrue());
        }
    }

    @Test
    void namesItsConnectionsApartFromAnotherProxys() {
        try (RedisServer redis = RedisServer.start();
                Front one = Front.start(redis.url());
                Front other = Front.start(redis.url())) {
            List<String> instances = new ArrayList<>();
            Pattern.compile("name=respool-(?:data|control)-(\\S+)")
                    .matcher(redis.admin().ok("CLIENT", "LIST").text())
                    .results()
                    .forEach(name -> instances.add(name.group(1)));

            assertThat(instances)
                    .hasSize(one.snapshot().upstream().connections()
                            + other.snapshot().upstream().connections());
            assertThat(instances.stream().distinct()).hasSize(2);
        }
    }
}
