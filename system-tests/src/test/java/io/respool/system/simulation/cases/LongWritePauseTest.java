package io.respool.system.simulation.cases;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.simulation.VirtualRig;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Reads pass the writes that a write pause keeps in the proxy. */
class LongWritePauseTest {
    @Test
    void thoughTheProbesConnectionTimesOutAgainAndAgain() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "budget=4", "timeout=400ms");
            RespClient reader = rig.connect("SET k v");
            RespClient writer = rig.connect("CLIENT PAUSE 10000 WRITE");

            for (long start = rig.millis(); rig.millis() - start < 9000; ) {
                writer.send("INCR", "n");
                rig.sleep(5);
                long asked = rig.millis();
                assertThat(reader.ok("GET", "k").text()).isEqualTo("v");
                assertThat(rig.millis() - asked).isLessThan(50);
                assertThat(writer.read().text()).contains("command not sent");
            }

            rig.sleep(1500);
            assertThat(writer.ok("INCR", "n").integer()).isEqualTo(1);
        });
    }

    @ParameterizedTest
    @CsvSource({"30s, 0", "400ms, 0", "30s, 1", "400ms, 1"})
    void thoughAConsumerBlocksOnTheOnlyConnectionThatCanWait(String timeout, int database) {
        VirtualRig.run(rig -> {
            // Without tracking, a consumer blocks on Redis itself.
            rig.startRedis("user default on nopass ~* &* +@all -client|tracking");
            rig.startProxy("redis", "budget=4", "timeout=" + timeout);
            RespClient reader = rig.connect("SET k v");
            RespClient consumer = rig.connect("SELECT " + database);
            consumer.send("BLPOP", "jobs", 0);
            rig.sleep(2300);
            RespClient writer = rig.connect("CLIENT PAUSE 3000 WRITE");

            for (long start = rig.millis(); rig.millis() - start < 2900; rig.sleep(20)) {
                try (RespClient leaver = rig.connect("PING")) {
                    leaver.send("INCR", "n");
                    rig.sleep(5);
                }
                long asked = rig.millis();
                assertThat(reader.ok("GET", "k").text()).isEqualTo("v");
                assertThat(rig.millis() - asked).isLessThan(50);
            }

            rig.sleep(1000);
            assertThat(writer.ok("INCR", "n").integer()).isEqualTo(1);
            writer.pipeline("SELECT " + database, "RPUSH jobs job");
            assertThat(consumer.read().toString()).contains("job");
        });
    }

    @Test
    void andAMonitorThatStartsMeanwhileGetsNoReplyToAProbe() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "budget=4", "timeout=400ms");
            RespClient reader = rig.connect("CLIENT PAUSE 1000 WRITE");
            RespClient monitor = rig.connect();
            rig.sleep(300);

            monitor.ok("MONITOR");
            rig.sleep(1000);
            reader.ok("GET", "last");

            for (String line = ""; !line.contains("last"); ) {
                line = monitor.read().raw();
                assertThat(line).matches("\\+\\d+\\.\\d+ .*\r\n");
            }
        });
    }

    @Test
    void alsoTheReadThatFillsTheCache() {
        VirtualRig.run(rig -> {
            rig.startRedis();
            rig.startProxy("redis", "budget=4", "cache-keys=c:*");
            RespClient reader = rig.connect("SET c:k v");
            RespClient writer = rig.connect("CLIENT PAUSE 3000 WRITE");
            writer.send("INCR", "n");

            for (int i = 0; i < 40; i++) {
                long asked = rig.millis();
                assertThat(reader.ok("GET", "c:k").text()).isEqualTo("v");
                assertThat(rig.millis() - asked).isLessThan(50);
                rig.sleep(20);
            }

            assertThat(rig.snapshot().cache().hits()).isPositive();
            assertThat(writer.read().integer()).isEqualTo(1);
        });
    }
}
