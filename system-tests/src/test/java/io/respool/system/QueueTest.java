package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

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
                RespClient worker = rig.connect();
                for (String job = take(worker); !job.equals("stop"); job = take(worker)) {
                    delivered.add(job);
                }
            });
            assertThat(delivered).containsExactlyInAnyOrderElementsOf(jobs());
        }
    }

    private static String take(RespClient worker) {
        return worker.ok("BRPOP", "q", 0).get(1).text();
    }

    @Test
    void aTimeoutRacingAPushLosesNoJob() {
        Queue<String> delivered = new ConcurrentLinkedQueue<>();
        try (Rig rig = Rig.start("workers=2")) {
            try (Crowd workers = Crowd.repeat(4, index -> {
                RespClient worker = rig.connect();
                return () -> worker.ok("BLPOP", "q", "0.002").texts().stream()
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

    /** Redis holds the pop until its worker has gone. */
    @ParameterizedTest
    @CsvSource({
        "RPUSH q a b, BLPOP q 0, LRANGE q 0 -1",
        "RPUSH q a b, BRPOP q 0, LRANGE q 0 -1",
        "ZADD q 1.5 a 2 b, BZPOPMIN q 0, ZRANGE q 0 -1 WITHSCORES"
    })
    void aJobPoppedForAWorkerThatVanishedGoesBack(String fill, String wait, String look) {
        try (Rig rig = Rig.before(RedisServer.startLocal())) {
            RespClient worker = rig.connect(fill);
            Reply before = rig.admin().pipeline(look).get(0);
            rig.redis().freeze();
            try {
                worker.sendRaw(Twins.encode(wait));
                eventually(() ->
                        assertThat(rig.proxy().snapshot().upstream().inFlight()).isPositive());
                worker.abort();
                rig.awaitClosed("client", 1);
            } finally {
                rig.redis().thaw();
            }
            rig.connect("EXISTS q");
            eventually(() -> assertThat(rig.admin().pipeline(look)).containsExactly(before));
        }
    }

    @Test
    void theReliableQueuePatternSurvivesWorkerDeaths() {
        Queue<String> acknowledged = new ConcurrentLinkedQueue<>();
        try (Rig rig = Rig.start("workers=2")) {
            RespClient producer = rig.connect();
            try (Crowd workers = Crowd.repeat(8, index -> {
                Random random = new Random(index);
                return () -> {
                    try (RespClient worker = RespClient.connect(rig.port())) {
                        while (random.nextInt(10) > 0) {
                            Reply job = worker.ok("BRPOPLPUSH", "q", "working", "0.05");
                            if (job.isNull()) {
                                return;
                            }
                            assertThat(worker.ok("LREM", "working", 1, job.text())
                                            .integer())
                                    .isEqualTo(1);
                            acknowledged.add(job.text());
                        }
                        worker.send("BRPOPLPUSH", "q", "working", 0);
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
