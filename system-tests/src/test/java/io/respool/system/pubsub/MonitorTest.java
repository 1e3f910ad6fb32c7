package io.respool.system.pubsub;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Features;
import io.respool.system.Rig;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** MONITOR, fanned out from one shared connection. */
class MonitorTest {
    private static String lineWith(RespClient monitor, String text) {
        Reply line = monitor.read();
        for (int skipped = 0; skipped < 100 && !line.text().contains(text); skipped++) {
            line = monitor.read();
        }
        return line.raw();
    }

    @Test
    void everyMonitorSeesProxiedAndDirectCommands() {
        try (Rig rig = Rig.start("workers=2")) {
            List<RespClient> monitors =
                    Stream.generate(() -> rig.connect("MONITOR")).limit(10).toList();
            rig.connect("SELECT 2", "SET proxied v");
            rig.admin().ok("SET", "direct", "v");
            for (RespClient monitor : monitors) {
                assertThat(lineWith(monitor, "proxied")).matches("\\+[\\d.]+ \\[2 \\S+] \"SET\" \"proxied\" \"v\"\r\n");
                assertThat(lineWith(monitor, "direct")).endsWith("\"SET\" \"direct\" \"v\"\r\n");
            }
            monitors.forEach(RespClient::close);
            eventually(() -> assertThat(rig.admin().ok("CLIENT", "LIST").text()).doesNotContain("flags=O"));
        }
    }

    @Test
    void aMonitorMayNotTouchKeysUntilItResets() {
        try (Rig rig = Rig.start()) {
            RespClient monitor = rig.connect("MONITOR");
            assertThat(lineWith(monitor.send("GET", "k"), "keyspace")).startsWith("-ERR Replica can't inter");
            assertThat(lineWith(monitor.send("RESET"), "RESET")).isEqualTo("+RESET\r\n");
            assertThat(monitor.call("INCR", "n").integer()).isEqualTo(1);
        }
    }

    @Test
    void sharesTheBudgetWithWaitAndEveryOtherFeature() {
        try (Rig rig = Rig.start()) {
            RespClient monitor = rig.connect("MONITOR");
            Features.exercise(rig, "PING");
            assertThat(lineWith(monitor, "\"job\"")).contains("\"RPUSH\" \"q\" \"job\"");
        }
    }
}
