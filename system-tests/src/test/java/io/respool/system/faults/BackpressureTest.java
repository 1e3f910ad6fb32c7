package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Fast writers, slow writers and clients that do not read. */
class BackpressureTest {
    @Test
    void aMillionCommandsWrittenBeforeAnyReadComplete() {
        String value = "v".repeat(100);
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("SET k " + value);

            client.sendRaw(RespClient.encode("GET", "k").repeat(1_000_000)).send("ECHO", "end");

            for (int i = 0; i < 1_000_000; i++) {
                if (!client.read().text().equals(value)) {
                    throw new AssertionError("reply " + i + " is wrong");
                }
            }
            assertThat(client.read().text()).isEqualTo("end");
        }
    }

    @Test
    void aClientThatNeverReadsIsClosedAtTheDefaultLimitWhileItsNeighbourIsServed() {
        try (LogTap log = new LogTap();
                Rig rig = Rig.start()) {
            RespClient neighbour = rig.connect("SETRANGE big 999999 v");
            RespClient stalled =
                    rig.connect().sendRaw(RespClient.encode("GET", "big").repeat(200));
            eventually(() -> assertThat(rig.proxy().snapshot().bufferBytes()).isGreaterThan(150L << 20));
            assertThat(neighbour.ok("INCR", "n").integer()).isEqualTo(1);

            stalled.sendRaw(RespClient.encode("GET", "big").repeat(100));

            rig.awaitClosed("output_limit", 1);
            assertThat(neighbour.ok("INCR", "n").integer()).isEqualTo(2);
            assertThat(log.text()).contains("client-output-limit");
            assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
        }
    }

    @Test
    void aSlowSenderOfAHugeValueHoldsNoSharedConnection() {
        String command = RespClient.encode("SET", "big", "v".repeat(20 << 20));
        try (Rig rig = Rig.start()) {
            RespClient slow = rig.connect();
            RespClient neighbour = rig.connect();

            for (int tenth = 0; tenth < 10; tenth++) {
                assertThat(neighbour.ok("EXISTS", "big").integer()).isZero();
                slow.sendRaw(command.substring(tenth * command.length() / 10, (tenth + 1) * command.length() / 10));
            }

            assertThat(slow.read().text()).isEqualTo("OK");
            assertThat(neighbour.ok("STRLEN", "big").integer()).isEqualTo(20 << 20);
        }
    }

    @Test
    void fiveMillionSetsAtAThrottledUpstreamAreReadNoFasterThanTheyLeave() {
        byte[] batch = RespClient.encode("SET", "k", "v").repeat(10_000).getBytes(ISO_8859_1);
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port()).throttle(30 << 20);
                Front front = Front.start(link.url(), "buffer-limit=128mb")) {
            RespClient client = front.connect();
            long mostHeld = 0;
            try (Crew crew = new Crew()) {
                crew.start(1, number -> IntStream.range(0, 500).forEach(i -> client.sendRaw(batch)));
                for (int i = 0; i < 500; i++) {
                    assertThat(client.read(10_000)).allMatch(reply -> reply.type() == '+');
                    mostHeld = Math.max(mostHeld, front.snapshot().bufferBytes());
                }
            }

            assertThat(redis.calls("set")).isEqualTo(5_000_000);
            assertThat(mostHeld).isLessThan(64L << 20);
        }
    }

    @Test
    void aDeepPipelineDoesNotStarveASmallRequest() {
        int depth = 1_000_000;
        try (Rig rig = Rig.start()) {
            RespClient bulk = rig.connect("SET n 0");
            RespClient neighbour = rig.connect();
            List<Long> progress = new ArrayList<>();
            try (Crew crew = new Crew()) {
                crew.start(
                        1, number -> bulk.sendRaw(RespClient.encode("INCR", "n").repeat(depth)));
                for (long done = 0; done < depth; ) {
                    done = Long.parseLong(neighbour.ok("GET", "n").text());
                    progress.add(done);
                }
            }

            // Measured in the other client's commands, not in time: the neighbour gets turns all the way through.
            assertThat(progress.stream().distinct().count()).isGreaterThan(5);
        }
    }

    @Test
    void clientsThatLeaveBeforeTheirRepliesLeaveNothingBehind() {
        String work = RespClient.encode("GET", "k") + RespClient.encode("INCR", "n") + "*2\r\n$3\r\nGET\r\n$9\r\nunf";
        try (Rig rig = Rig.start()) {
            RespClient neighbour = rig.connect("SETRANGE k 9999 v");
            int rounds = Integer.getInteger("respool.rounds", 10_000);

            for (int i = 0; i < rounds; i++) {
                RespClient.connect(rig.port()).sendRaw(work).abort();
                if (i % 100 == 0) {
                    assertThat(neighbour.ok("ECHO", i).text()).isEqualTo("" + i);
                    assertThat(neighbour.ok("STRLEN", "k").integer()).isEqualTo(10_000);
                }
            }

            assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
        }
    }
}
