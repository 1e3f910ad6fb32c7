package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The PROXY protocol, and protected mode, for which it presents addresses of the documentation range. */
class ProxyProtocolTest {
    private static final String FOREIGN = "PROXY TCP4 192.0.2.7 192.0.2.1 5555 6380\r\n";
    private static final String LOOPBACK = "PROXY TCP4 127.0.0.1 127.0.0.1 5555 6380\r\n";
    private static final String FOREIGN_V2 =
            "\r\n\r\n\0\r\nQUIT\n" + "!\21\0\14" + "\300\0\2\7" + "\300\0\2\1" + "\25\263" + "\30\354";

    @ParameterizedTest(name = "{index}")
    @ValueSource(strings = {FOREIGN, FOREIGN_V2})
    void takesTheClientsAddressFromTheHeader(String header) {
        try (Rig rig = Rig.start("proxy-protocol=true", "protected-mode=false")) {
            RespClient whole = rig.connect().sendRaw(header + Twins.encode("CLIENT INFO"));
            assertThat(whole.read().text()).contains(" addr=192.0.2.7:5555 ");
            RespClient split = rig.connect();
            header.chars().forEach(c -> split.sendRaw(Character.toString(c)));
            assertThat(split.ok("CLIENT", "INFO").text()).contains(" addr=192.0.2.7:5555 ");
        }
    }

    @Test
    void closesAClientWithoutAHeaderAndRunsNothing() {
        try (Rig rig = Rig.start("proxy-protocol=true")) {
            assertThat(rig.connect().send("SET", "k", "v").readUntilClosed()).doesNotContain("+OK");
            assertThat(rig.admin().ok("DBSIZE").integer()).isZero();
        }
    }

    @Test
    void believesNoHeaderByDefault() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect().sendRaw(FOREIGN);
            assertThat(client.read().text()).startsWith("ERR unknown command");
            assertThat(client.ok("CLIENT", "INFO").text()).contains(" addr=127.0.0.1:");
        }
    }

    @Test
    void protectedModeRefusesOtherHostsWhileNoPasswordIsNeeded() {
        try (Rig rig = Rig.start("proxy-protocol=true")) {
            assertDenied(rig);
            rig.connect().sendRaw(LOOPBACK).ok("GET", "k");
        }
    }

    @Test
    void protectedModeAdmitsOtherHostsThatNeedAPasswordUnlessItIsLent() {
        RedisServer redis = RedisServer.start("--requirepass", "secret");
        try (Rig rig = Rig.before(redis, "proxy-protocol=true", "upstream=" + redis.url("", "secret"))) {
            RespClient client = rig.connect().sendRaw(FOREIGN);
            assertThat(client.call("GET", "k").text()).startsWith("NOAUTH");
            client.ok("AUTH", "secret");
            client.ok("GET", "k");
            rig.reload("lend-credentials=true");
            assertDenied(rig);
        }
    }

    private static void assertDenied(Rig rig) {
        assertThat(rig.connect().sendRaw(FOREIGN + Twins.encode("SET k v")).readUntilClosed())
                .matches("-(DENIED|ERR respool:) .*protected.mode.*\r\n");
        rig.awaitClosed("protected_mode", 1);
        assertThat(rig.admin().ok("DBSIZE").integer()).isZero();
    }
}
