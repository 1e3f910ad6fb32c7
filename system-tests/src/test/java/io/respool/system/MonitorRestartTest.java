package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** A MONITOR is not ended by what happens to the link of the one before it. */
class MonitorRestartTest {
    @Test
    void aMonitorMayStartJustAsTheLastHasEnded() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect();
            for (int round = 0; round < 5; round++) {
                assertThat(client.call("MONITOR").text()).isEqualTo("OK");
                rig.admin().ok("GET", "round" + round);
                skipTo(client, "round" + round);
                skipTo(client.send("RESET"), "+RESET");
            }
        }
    }

    private static void skipTo(RespClient monitor, String text) {
        Rig.eventually(() -> assertThat(monitor.read().raw()).contains(text));
    }
}
