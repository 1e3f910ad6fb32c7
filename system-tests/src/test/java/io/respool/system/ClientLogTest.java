package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.LogTap;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class ClientLogTest {
    @AutoClose
    private final Rig rig = Rig.start();

    @Test
    void aClosedClientIsLoggedWithWhoItWasAndWhy() {
        try (LogTap log = new LogTap()) {
            RespClient victim = rig.connect("CLIENT SETNAME reports");
            String address = victim.ok("CLIENT", "INFO").text().replaceAll("(?s).* addr=(\\S+).*", "$1");
            rig.connect().ok("CLIENT", "KILL", "ADDR", address);
            eventually(() -> assertThat(log.lines())
                    .filteredOn(line -> line.contains("closed client"))
                    .singleElement()
                    .asString()
                    .contains("pool=default", "address=" + address, "user=default", "name=reports", "reason=killed"));
        }
    }

    @Test
    void failedLoginsAreLoggedWithoutThePasswordAndAtALimitedRate() {
        try (LogTap log = new LogTap()) {
            RespClient client = rig.connect();
            for (int i = 0; i < 60; i++) {
                assertThat(client.call("AUTH", "mallory", "hunter2").isError()).isTrue();
            }
            assertThat(log.lines())
                    .filteredOn(line -> line.contains("reason=login_failed") && line.contains("user=mallory"))
                    .hasSizeBetween(20, 40);
            assertThat(log.text()).doesNotContain("hunter2");
        }
    }
}
