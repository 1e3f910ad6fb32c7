package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Thousands of clients, against a Redis that has room for the budget and no more. */
class ScaleTest {
    private static final int CLIENTS = 10_000;

    @AutoClose
    private static ChildProxy proxy;

    private static List<RespClient> clients;
    private static RespClient producer;

    @BeforeAll
    static void connect() {
        proxy = new ChildProxy();
        producer = proxy.connect();
        clients = new ArrayList<>(Stream.generate(proxy::connect).limit(CLIENTS).toList());
    }

    @Test
    void everyReplyReachesItsOwner() {
        for (int round = 1; round <= 3; round++) {
            for (int i = 0; i < CLIENTS; i++) {
                clients.get(i).sendRaw(Twins.encode("APPEND own:" + i + " " + i + ",", "GET own:" + i));
            }
            for (int i = 0; i < CLIENTS; i++) {
                assertThat(clients.get(i).read(2).get(1).text()).isEqualTo((i + ",").repeat(round));
            }
        }
    }

    /** Workers arrive in waves; a queue must serve its waves in order, and a consumer that left must take nothing. */
    @ParameterizedTest
    @ValueSource(ints = {1, 100, 10_000})
    void deliversEachJobOnceInOrderOfWaiting(int queues) {
        int wave = 500;
        for (int i = 0; i < CLIENTS; i++) {
            clients.get(i).send("BLPOP", "queue:" + i % queues, 0);
            if ((i + 1) % wave == 0) {
                awaitBlocked(i + 1);
            }
        }
        List<Integer> staying =
                IntStream.range(0, CLIENTS).filter(i -> i % 11 != 0).boxed().toList();
        IntStream.range(0, CLIENTS)
                .filter(i -> i % 11 == 0)
                .forEach(i -> clients.get(i).abort());
        awaitBlocked(staying.size());

        producer.pipeline(
                staying.stream().map(i -> "RPUSH queue:" + i % queues + " " + i).toArray(String[]::new));
        List<Integer> delivered = new ArrayList<>();
        for (int i : staying) {
            Reply reply = clients.get(i).read();
            int job = Integer.parseInt(reply.get(1).text());
            assertThat(reply.get(0).text()).isEqualTo("queue:" + i % queues);
            assertThat(job / wave).as("the wave that job %d was for", job).isEqualTo(i / wave);
            delivered.add(job);
        }
        assertThat(delivered.stream().sorted().toList()).isEqualTo(staying);
        assertThat(producer.ok("KEYS", "queue:*").items()).isEmpty();
        assertThat(producer.ok("INFO", "commandstats").text())
                .as("real blocks, with no rival on Redis")
                .doesNotContain("cmdstat_blpop");
        IntStream.range(0, CLIENTS).filter(i -> i % 11 == 0).forEach(i -> clients.set(i, proxy.connect()));
    }

    @Test
    void fansOutToFiveThousandSubscribersBesideFiveThousandConsumers() {
        List<RespClient> subscribers = clients.subList(0, CLIENTS / 2);
        List<RespClient> consumers = clients.subList(CLIENTS / 2, CLIENTS);
        subscribers.forEach(client -> client.send("SUBSCRIBE", "news"));
        consumers.forEach(client -> client.send("BRPOP", "jobs", 0));
        subscribers.forEach(RespClient::read);
        awaitBlocked(consumers.size());

        assertThat(producer.ok("PUBLISH", "news", "hello").integer()).isEqualTo(subscribers.size());
        assertThat(proxy.redis().admin().ok("PUBSUB", "NUMSUB", "news").get(1).integer())
                .isEqualTo(1);
        producer.ok(Twins.words("LPUSH jobs" + " job".repeat(consumers.size())));
        subscribers.forEach(client -> assertThat(client.read().texts()).containsExactly("message", "news", "hello"));
        consumers.forEach(client -> assertThat(client.read().texts()).containsExactly("jobs", "job"));
        subscribers.forEach(client -> client.send("UNSUBSCRIBE"));
        subscribers.forEach(client -> assertThat(client.read().get(2).integer()).isZero());
    }

    private static void awaitBlocked(int count) {
        eventually(() -> assertThat(producer.info("clients")).containsEntry("blocked_clients", "" + count));
    }
}
