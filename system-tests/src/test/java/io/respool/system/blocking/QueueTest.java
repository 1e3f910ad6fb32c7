package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Job queues lose nothing and deliver nothing twice. */
class QueueTest {
    private static final int JOBS = 1000;

    private static List<String> jobs() {
        return IntStream.range(0, JOBS).mapToObj(String::valueOf).toList();
    }

    @ParameterizedTest
    @CsvSource({"1, 4", "3, 8"})
    void twoHundredWorkersNeverStarveTheProducer(int workers, int budget) {
        Queue<String> delivered = new ConcurrentLinkedQueue<>();
        try (Rig rig = Rig.start("workers=" + workers, "budget=" + budget)) {
            RespClient producer = rig.connect();
            Crowd.run(201, index -> {
                if (index == 200) {
                    jobs().forEach(job -> producer.ok("LPUSH", "q", job));
                    producer.ok(Twins.words("LPUSH q" + " stop".repeat(200)));
                    return;
                }
                RespClient consumer = rig.connect();
                for (String job = take(consumer); !job.equals("stop"); job = take(consumer)) {
                    delivered.add(job);
                }
            });
            assertThat(delivered).containsExactlyInAnyOrderElementsOf(jobs());
        }
    }

    private static String take(RespClient consumer) {
        return consumer.ok("BRPOP", "q", 0).get(1).text();
    }

    @Test
    void aTimeoutRacingAPushLosesNoJob() {
        Queue<String> delivered = new ConcurrentLinkedQueue<>();
        try (Rig rig = Rig.start("workers=2")) {
            try (Crowd workers = Crowd.repeat(4, index -> {
                RespClient consumer = rig.connect();
                return () -> consumer.ok("BLPOP", "q", "0.002").texts().stream()
                        .skip(1)
                        .forEach(delivered::add);
            })) {
                for (String job : jobs()) {
                    rig.admin().ok("RPUSH", "q", job);
                    Io.run(() -> Thread.sleep(1));
                }
                workers.awaitRounds(1);
            }
            delivered.addAll(rig.admin().ok("LRANGE", "q", 0, -1).texts());
            assertThat(delivered).containsExactlyInAnyOrderElementsOf(jobs());
        }
    }

    /** Redis holds the pops until their workers have gone. */
    private static void popAndVanish(Rig rig, int count, String wait) {
        List<RespClient> workers =
                Stream.generate(() -> rig.connect("PING")).limit(count).toList();
        rig.whileFrozen(() -> {
            workers.forEach(consumer -> consumer.sendRaw(Twins.encode(wait)));
            rig.awaitInFlight(count);
            workers.forEach(RespClient::abort);
            rig.awaitClosed("client", count);
        });
        rig.connect("EXISTS q");
    }

    private static List<String> queue(Rig rig) {
        return rig.admin().ok("LRANGE", "q", 0, -1).texts();
    }

    @Test
    void jobsThatGoBackKeepTheirOrder() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "workers=1")) {
            rig.connect("RPUSH q a b c d");
            popAndVanish(rig, 3, "BLPOP q 0");
            eventually(() -> assertThat(queue(rig)).containsExactly("a", "b", "c", "d"));
            assertThat(rig.redis().calls("lpush")).isEqualTo(3);
        }
    }

    @Test
    void aJobThatRedisHasNoMemoryForGoesBackOnceItHas() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            rig.connect("RPUSH q a b");
            rig.admin().ok("CONFIG", "SET", "maxmemory", 1);
            popAndVanish(rig, 1, "BLPOP q 0");
            eventually(() -> assertThat(rig.admin().info("errorstats")).containsKey("errorstat_OOM"));
            assertThat(queue(rig)).containsExactly("b");
            rig.admin().ok("CONFIG", "SET", "maxmemory", 0);
            eventually(() -> assertThat(queue(rig)).containsExactly("a", "b"));
        }
    }

    @ParameterizedTest
    @CsvSource({
        "RPUSH q a b, BLPOP q 0, LRANGE q 0 -1",
        "RPUSH q a b, BRPOP q 0, LRANGE q 0 -1",
        "ZADD q 1.5 a 2 b, BZPOPMIN q 0, ZRANGE q 0 -1 WITHSCORES"
    })
    void aJobPoppedForAWorkerThatVanishedGoesBack(String fill, String wait, String look) {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            rig.connect(fill);
            Reply before = rig.admin().pipeline(look).get(0);
            popAndVanish(rig, 1, wait);
            eventually(() -> assertThat(rig.admin().pipeline(look)).containsExactly(before));
        }
    }

    @Test
    void theViewShowsTheLengthOfAQueueWhoseConsumerNeverWaits() {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient consumer = rig.connect("SELECT 2", "RPUSH q" + " job".repeat(500), "BLPOP q 0");
            eventually(() -> assertThat(rig.proxy().views(10).queues())
                    .extracting(
                            queue -> List.of(queue.db(), queue.key(), queue.waiters(), queue.served(), queue.length()))
                    .containsExactly(List.of(2, "q", 0, 1L, 499L)));
            consumer.ok("BLPOP", "q", 0);
            rig.whileFrozen(() -> eventually(() ->
                    assertThat(rig.proxy().views(10).queues().get(0).length()).isEqualTo(-1)));
            eventually(() ->
                    assertThat(rig.proxy().views(10).queues().get(0).length()).isEqualTo(498));
        }
    }

    @Test
    void aClientsFirstCommandMayMoveAJobToAListThatOthersWaitOn() {
        try (Rig rig = Rig.start()) {
            RespClient next = rig.connect().send("BLPOP", "working", 0);
            rig.awaitBlocked(1);
            rig.admin().ok("RPUSH", "q", "job");
            assertThat(rig.connect().pipeline("BRPOPLPUSH q working 0", "LLEN working"))
                    .extracting(Reply::text)
                    .containsExactly("job", "0");
            assertThat(next.read().texts()).containsExactly("working", "job");
        }
    }

    @Test
    void theReliableQueuePatternSurvivesConsumerDeaths() {
        Queue<String> acknowledged = new ConcurrentLinkedQueue<>();
        try (Rig rig = Rig.start("workers=2")) {
            RespClient producer = rig.connect();
            try (Crowd workers = Crowd.repeat(8, index -> {
                Random random = new Random(index);
                return () -> {
                    try (RespClient consumer = RespClient.connect(rig.port())) {
                        while (random.nextInt(10) > 0) {
                            Reply job = consumer.ok("BRPOPLPUSH", "q", "working", "0.05");
                            if (job.isNull()) {
                                return;
                            }
                            assertThat(consumer.ok("LREM", "working", 1, job.text())
                                            .integer())
                                    .isEqualTo(1);
                            acknowledged.add(job.text());
                        }
                        consumer.send("BRPOPLPUSH", "q", "working", 0);
                    }
                };
            })) {
                jobs().forEach(job -> producer.ok("LPUSH", "q", job));
                eventually(() -> assertThat(producer.ok("LLEN", "q").integer()).isZero());
                workers.awaitRounds(1);
            }
            List<String> unacknowledged =
                    producer.ok("LRANGE", "working", 0, -1).texts();
            assertThat(acknowledged).isNotEmpty();
            assertThat(Stream.concat(acknowledged.stream(), unacknowledged.stream()))
                    .containsExactlyInAnyOrderElementsOf(jobs());
        }
    }
}
