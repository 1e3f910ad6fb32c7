package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Bystanders;
import io.respool.system.faults.Front;
import io.respool.system.faults.LogTap;
import io.respool.system.faults.Pause;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisSentinels;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SentinelTest {
    @Test
    void anySentinelWillDoAndNoneIsNeededToCarryOn() {
        try (RedisSentinels group = RedisSentinels.start(0, 1, "data", "watch")) {
            RedisServer primary = group.primary();
            String url = group.url().replace("@", "@127.0.0.1:" + RedisServer.freePort() + ",");
            try (Front front = Front.start(url, "sentinel-password=watch")) {
                RespClient client = front.connect("AUTH data", "SET k v");
                assertThat(primary.admin().ok("GET", "k").text()).isEqualTo("v");
                assertThat(front.connect().call("GET", "k").text()).startsWith("NOAUTH");

                group.kill(group.sentinels().get(0));
                front.endsInOutage();

                Pause.millis(1500);

                assertThat(client.ok("INCR", "n").integer()).isEqualTo(1);
                assertThat(front.proxy().isReady()).isTrue();
            }
        }
    }

    @Test
    void aWrongSentinelPasswordOrPrimaryNameIsLogged() {
        try (RedisSentinels group = RedisSentinels.start(0, 1, "", "watch");
                LogTap log = new LogTap()) {
            try (Front front = Front.startUnready(group.url(), "sentinel-password=hunter2")) {
                eventually(() -> assertThat(log.text()).contains("WRONGPASS"));
                front.endsInOutage();

                assertThat(front.proxy().isReady()).isFalse();
            }
            try (Front front = Front.startUnready(group.url() + "typo", "sentinel-password=watch")) {
                eventually(() -> assertThat(log.lines()).anyMatch(line -> line.matches(".*(WARN|ERROR).*maintypo.*")));
                front.endsInOutage();

                assertThat(front.proxy().isReady()).isFalse();
            }
            assertThat(log.text()).doesNotContain("hunter2");
        }
    }

    @Test
    void aServerThatSaysItIsAReplicaIsNotUsedWhateverTheSentinelSays() {
        try (RedisSentinels group = RedisSentinels.start(0, 1)) {
            group.primary().admin().ok("REPLICAOF", "127.0.0.1", RedisServer.freePort());
            try (Front front = Front.startUnready(group.url(), "timeout=1s")) {
                RespClient client = front.connect();
                assertThat(client.call("GET", "k").text()).contains("command not sent");

                group.primary().admin().ok("REPLICAOF", "NO", "ONE");

                front.awaitService("SET", "k", "v");
            }
        }
    }

    @Test
    void aForcedFailoverStopsWritesToTheOldPrimaryWhileItStillTakesThem() {
        try (RedisSentinels group = RedisSentinels.start(1, 1);
                Front front = Front.start(group.url());
                Writers writers = new Writers(front, "log")) {
            RedisServer old = group.primary();
            Bystanders bystanders = new Bystanders(front, "key");

            RedisServer promoted = group.failOver();
            eventually(() -> assertThat(front.snapshot().upstream().nodes())
                    .anyMatch(node -> node.address().equals(promoted.address())
                            && node.role().equals("primary")));
            Pause.millis(200);
            long switched = System.nanoTime();
            long writesToOld = old.calls("rpush");
            writers.awaitWrites();

            assertThat(old.admin().ok("ROLE").get(0).text()).isEqualTo("master");
            assertThat(old.calls("rpush")).isEqualTo(writesToOld);
            writers.assertWrittenOnce(promoted, switched);
            bystanders.assertCarriedOver();
            bystanders.assertSubscriberClosed();
        }
    }

    @Test
    void aFailoverWhoseAnnouncementIsLostIsFoundByPolling() {
        try (RedisSentinels group = RedisSentinels.start(1, 1);
                FaultyLink link = FaultyLink.to(group.sentinels().get(0).port())) {
            link.rewrite((direction, bytes) -> direction == FaultyLink.Direction.TO_SERVER
                    ? new String(bytes, ISO_8859_1)
                            .replace("switch-master", "switch-nobody")
                            .getBytes(ISO_8859_1)
                    : bytes);
            try (Front front = Front.start("redis+sentinel://127.0.0.1:" + link.port() + "/" + RedisSentinels.NAME)) {
                RedisServer promoted = group.failOver();
                promoted.admin().ok("SET", "where", "promoted");

                eventually(() ->
                        assertThat(front.connect().ok("GET", "where").text()).isEqualTo("promoted"));
            }
        }
    }

    @Test
    void aPrimaryKilledUnderLoadIsReplacedWithNoWriteRepeated() {
        try (RedisSentinels group = RedisSentinels.start(1, 3);
                Front front = Front.start(group.url());
                Writers writers = new Writers(front, "log")) {
            RedisServer replica = group.replicas().get(0);
            RespClient idle = front.connect("SELECT 3");

            group.kill(group.primary());
            long killed = System.nanoTime();
            long millis = writers.millisFromPromotionToService(replica);

            System.out.printf("Sentinel: service was back %d ms after the promotion%n", millis);
            assertThat(millis).isLessThan(5000);
            writers.assertWrittenOnce(replica, killed + 500_000_000L);
            idle.ok("SET", "k", "v");
            replica.closeAdmin();
            assertThat(replica.admin().info("keyspace")).containsKey("db3");
        }
    }

    @Test
    void aSentinelThatHasForgottenThePrimaryIsNoLongerTheOneBelieved() {
        try (RedisSentinels group = RedisSentinels.start(0, 1);
                RedisServer next = RedisServer.startLocal();
                RedisServer other = RedisServer.startSentinel("");
                Front front = Front.start(group.url().replace("://", "://" + other.address() + ","))) {
            next.admin().ok("SET", "where", "next");

            group.sentinels().get(0).admin().ok("SENTINEL", "REMOVE", RedisSentinels.NAME);
            other.admin().ok("SENTINEL", "MONITOR", RedisSentinels.NAME, "127.0.0.1", next.port(), 1);

            eventually(
                    () -> assertThat(front.connect().ok("GET", "where").text()).isEqualTo("next"));
            front.endsInOutage();
        }
    }

    @Test
    void aMonitorDoesNotKeepTheControlConnectionFromComingBack() {
        try (RedisSentinels group = RedisSentinels.start(0, 1);
                Front front = Front.start(group.url(), "timeout=5s")) {
            RespClient admin = group.primary().admin();
            front.connect("SUBSCRIBE news");
            front.connect("MONITOR");

            Stream<String> kills = admin.ok("CLIENT", "LIST")
                    .text()
                    .lines()
                    .filter(line -> line.matches(".* name=respool-(control|pubsub) .*"))
                    .map(line -> line.replaceFirst("id=(\\d+) .*", "CLIENT KILL ID $1"));
            admin.pipeline(Stream.of(Stream.of("MULTI"), kills, Stream.of("EXEC"))
                    .flatMap(part -> part)
                    .toArray(String[]::new));
            Pause.millis(200);

            assertThat(front.connect().ok("WATCH", "k").text()).isEqualTo("OK");
        }
    }
}
