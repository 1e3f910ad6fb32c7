package io.respool.system.pubsub;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** A MONITOR is not ended by what happens to the link of the one before it. */
class MonitorRestartTest {
    @Test
    void aMonitorMayStartJustAsTheLastHasEnded() {
        RedisServer redis = RedisServer.start();
        try (FaultyLink distant = FaultyLink.to(redis.port());
                Rig rig = Rig.before(redis, "upstream=" + distant.url())) {
            RespClient client = rig.connect("MONITOR");
            // The old link is still closing when the next MONITOR comes.
            distant.delay(Duration.ofMillis(50));

            skipTo(client.send("RESET"), "+RESET");

            assertThat(client.call("MONITOR").text()).isEqualTo("OK");
            rig.admin().ok("GET", "seen");
            skipTo(client, "seen");
            distant.delay(Duration.ZERO);
        }
    }

    private static void skipTo(RespClient monitor, String text) {
        Rig.eventually(() -> assertThat(monitor.read().raw()).contains(text));
    }
}
