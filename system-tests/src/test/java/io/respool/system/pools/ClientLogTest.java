package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Rig;
import io.respool.system.faults.LogTap;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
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
    void aClientOverItsUsersLimitIsLoggedWithThatUser() {
        rig.admin().ok("ACL", "SETUSER", "batch", "on", ">p", "+@all");
        rig.reload("user-max-clients=batch=0");
        try (LogTap log = new LogTap()) {
            assertThat(rig.connect().call("AUTH", "batch", "p").text()).contains("user-max-clients");
            eventually(() -> assertThat(log.lines())
                    .anyMatch(line -> line.contains("reason=user_max_clients") && line.contains("user=batch")));
        }
    }

    @Test
    void aClusterNodeThatIsStillConnectingAtTheStartIsInspectedAndNotCalledUnreachable() {
        try (RedisCluster cluster = RedisCluster.start(3, 0);
                LogTap log = new LogTap()) {
            RedisServer slow = cluster.owner("a");
            slow.admin().ok("CONFIG", "SET", "client-output-buffer-limit", "normal 64mb 0 0");
            slow.admin().ok("CLIENT", "PAUSE", 1500, "ALL");
            try (Proxy proxy = TestedProxy.start(Rig.settings(cluster.url()))) {
                eventually(() ->
                        assertThat(log.text()).contains("for normal clients").doesNotContain("cannot connect"));
            }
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
