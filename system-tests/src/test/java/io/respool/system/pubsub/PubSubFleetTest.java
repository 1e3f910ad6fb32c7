package io.respool.system.pubsub;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Several proxies count each other's subscribers. */
class PubSubFleetTest {
    private final List<TestedProxy> proxies = new ArrayList<>();
    private final List<RespClient> clients = new ArrayList<>();

    @AfterEach
    void stop() {
        clients.forEach(RespClient::close);
        proxies.forEach(Proxy::close);
        proxies.clear();
    }

    private void start(int count, String url) {
        for (int i = 0; i < count; i++) {
            proxies.add(TestedProxy.start(Rig.settings(url)));
            assertThat(proxies.get(i).awaitReady(Duration.ofSeconds(20))).isTrue();
        }
    }

    private RespClient connect(int proxy, String... commands) {
        RespClient client =
                RespClient.connect(proxies.get(proxy).addresses().get(0).port());
        clients.add(client);
        Stream.of(commands).forEach(command -> client.ok(Twins.words(command)));
        return client;
    }

    private static long count(RespClient client, String subcommand, String channel) {
        return client.ok("PUBSUB", subcommand, channel).get(1).integer();
    }

    /** Subscribers come and go at random behind each proxy, and the count is asked after every step. */
    private void assertCountFollows(String subscribe, String unsubscribe, String subcommand, String channel) {
        Random random = new Random(1);
        List<RespClient> askers =
                IntStream.range(0, proxies.size()).mapToObj(this::connect).toList();
        List<RespClient> subscribed = new ArrayList<>();
        for (int step = 0; step < 80; step++) {
            if (subscribed.isEmpty() || random.nextInt(4) < (step < 40 ? 3 : 1)) {
                subscribed.add(connect(random.nextInt(proxies.size()), subscribe + " " + channel));
            } else {
                subscribed.remove(random.nextInt(subscribed.size())).ok(unsubscribe);
            }
            RespClient asker = askers.get(step % askers.size());
            assertThat(count(asker, subcommand, channel)).as("step %d", step).isEqualTo(subscribed.size());
        }
    }

    @Test
    void countsTrulyWithOnlyTheRightToSubscribe() {
        try (RedisServer redis = RedisServer.start()) {
            redis.admin()
                    .ok(Twins.words("ACL SETUSER respool on >p &* -@all +ping +info +command +subscribe +unsubscribe"));
            start(3, redis.url("respool", "p"));
            assertCountFollows("SUBSCRIBE", "UNSUBSCRIBE", "NUMSUB", "room");
            assertThat(redis.admin().ok("DBSIZE").integer()).isZero();
            stop();
        }
    }

    @Test
    void forgetsAProxyThatHasGoneAndShowsNoMarker() {
        try (RedisServer redis = RedisServer.start();
                RespClient direct = redis.connect()) {
            start(2, redis.url());
            direct.ok("SUBSCRIBE", "room");
            IntStream.range(0, 10).forEach(i -> connect(i < 7 ? 1 : 0, "SUBSCRIBE room"));
            RespClient asker = connect(0);
            assertThat(asker.ok("PUBSUB", "CHANNELS").texts()).containsExactly("room");
            List<Reply> inTransaction = asker.pipeline("MULTI", "PUBSUB NUMSUB room", "PUBSUB CHANNELS", "EXEC");
            assertThat(inTransaction.get(3).raw()).isEqualTo("*2\r\n*2\r\n$4\r\nroom\r\n:11\r\n*1\r\n$4\r\nroom\r\n");
            Object[] many = Stream.concat(
                            Stream.of("PUBSUB", "NUMSUB"),
                            Stream.generate(() -> "room").limit(200))
                    .toArray();
            assertThat(asker.send(many).send("PING").read().texts())
                    .hasSize(400)
                    .containsOnly("room", "11");
            assertThat(asker.read().text()).isEqualTo("PONG");
            proxies.remove(1).closeAmidWork();
            eventually(() -> assertThat(count(asker, "NUMSUB", "room")).isEqualTo(4));
            stop();
        }
    }

    @Test
    void countsItsOwnWhenItMayNotSubscribeToMarkers() {
        try (RedisServer redis = RedisServer.start()) {
            redis.admin().ok(Twins.words("ACL SETUSER respool on >p ~* resetchannels &room +@all"));
            start(1, redis.url("respool", "p"));
            assertCountFollows("SUBSCRIBE", "UNSUBSCRIBE", "NUMSUB", "room");
            stop();
        }
    }

    @Test
    void countsOnAClusterAndHearsEveryNodesNotifications() {
        try (RedisCluster cluster = RedisCluster.start(3, 0)) {
            start(2, cluster.url());
            assertCountFollows("SUBSCRIBE", "UNSUBSCRIBE", "NUMSUB", "room");
            assertCountFollows("SUBSCRIBE", "UNSUBSCRIBE", "NUMSUB", "__keyevent@0__:set");
            if (cluster.nodes().get(0).isAtLeast(7, 0)) {
                assertCountFollows("SSUBSCRIBE", "SUNSUBSCRIBE", "SHARDNUMSUB", "room");
            }
            RespClient subkeys = connect(0, "SUBSCRIBE __subkeyevent@0__:hset");
            for (RedisServer node : cluster.primaries()) {
                assertThat(count(node.admin(), "NUMSUB", "__subkeyevent@0__:hset"))
                        .isEqualTo(1);
            }
            subkeys.close();
            stop();
        }
    }
}
