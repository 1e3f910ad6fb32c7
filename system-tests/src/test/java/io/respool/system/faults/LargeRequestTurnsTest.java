package io.respool.system.faults;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** Large requests that do not fit in buffer-limit together are read one after another. */
class LargeRequestTurnsTest {
    private static final int MB = 1 << 20;

    @Test
    void howeverManyLoopsReadThemAndHoweverSlowlyRedisTakesThem() {
        byte[] block = new byte[MB];
        try (RedisServer redis = RedisServer.start();
                FaultyLink link = FaultyLink.to(redis.port());
                Front front = Front.start(link.url(), "buffer-limit=16mb", "workers=4", "budget=7");
                Crew crew = new Crew()) {
            link.throttle(5 * MB);
            crew.start(12, i -> {
                try (BulkSocket socket = new BulkSocket(front.port())) {
                    socket.set("k" + i, block, 2);
                }
            });
        }
    }

    @Test
    void aClientsFirstCommandTakesNoMoreMemoryThanALaterOne() {
        try (Rig rig = Rig.start("buffer-limit=16mb")) {
            // With no client there, the proxy forgets that none needs a password.
            rig.connect("DBSIZE").close();
            rig.awaitClosed("client", 1);
            rig.proxy().skip(Duration.ofSeconds(5));

            rig.connect().ok("SET", "k", "v".repeat(6 * MB));
        }
    }

    @Test
    void aRequestCountsOnceAsItPassesFromItsClientToItsConnection() {
        try (Rig rig = Rig.start("buffer-limit=16mb")) {
            rig.connect().ok("SET", "k", "v".repeat(10 * MB));

            assertThat(rig.admin().ok("STRLEN", "k").integer()).isEqualTo(10 * MB);
        }
    }

    @Test
    void aSenderThatStopsHalfwayLosesItsTurn() {
        String set = RespClient.encode("SET", "k", "v".repeat(6 * MB));
        try (Rig rig = Rig.start("buffer-limit=8mb")) {
            rig.connect().sendRaw(set.substring(0, 5 * MB));
            eventually(() -> assertThat(rig.proxy().snapshot().bufferBytes()).isGreaterThanOrEqualTo(5 * MB));

            rig.connect().timeout(Duration.ofSeconds(20)).ok("SET", "other", "v".repeat(MB / 2));
        }
    }
}
