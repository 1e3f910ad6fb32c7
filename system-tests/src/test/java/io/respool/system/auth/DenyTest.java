package io.respool.system.auth;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DenyTest {
    @AutoClose
    private final Rig rig = Rig.start();

    @Test
    void aReloadDeniesACommandAndLetsItThroughAgain() {
        RespClient client = rig.connect("SET k v");
        rig.reload("deny=keys,config|set,subscribe");
        assertThat(client.pipeline(
                        "GET k", "keys *", "CONFIG SET maxmemory 1", "SUBSCRIBE c", "CONFIG GET maxmemory", "GET k"))
                .extracting(Reply::raw)
                .containsExactly(
                        "$1\r\nv\r\n",
                        "-ERR respool: 'keys' is denied (see deny)\r\n",
                        "-ERR respool: 'config|set' is denied (see deny)\r\n",
                        "-ERR respool: 'subscribe' is denied (see deny)\r\n",
                        "*2\r\n$9\r\nmaxmemory\r\n$1\r\n0\r\n",
                        "$1\r\nv\r\n");
        assertThat(rig.redis().calls("keys")).isZero();
        rig.reload("deny=");
        assertThat(client.ok("KEYS", "*").texts()).containsExactly("k");
    }

    @ParameterizedTest
    @CsvSource({"PING, GET k", "PING, MGET", "CLIENT TRACKING on, GET k", "CLIENT TRACKING on, MGET"})
    void aRefusalKeepsItsPlaceAmongCachedOrTrackedReads(String setUp, String refused) {
        rig.reload("deny=get", "cache-keys=k");
        RespClient client = rig.connect("HELLO 3", "SET k v", setUp);
        if (setUp.equals("PING")) {
            Rig.eventually(() -> {
                client.ok("STRLEN", "k");
                assertThat(rig.proxy().snapshot().cache().hits()).isPositive();
            });
        }
        assertThat(client.pipeline("STRLEN k", refused, "STRLEN k"))
                .extracting(Reply::isError)
                .containsExactly(false, true, false);
    }

    @Test
    void aDeniedCommandDoomsItsTransaction() {
        rig.reload("deny=flushall");
        assertThat(rig.connect("SET k v").pipeline("MULTI", "SET k changed", "FLUSHALL", "EXEC", "GET k"))
                .extracting(Reply::text)
                .containsExactly(
                        "OK",
                        "QUEUED",
                        "ERR respool: 'flushall' is denied (see deny)",
                        "EXECABORT Transaction discarded because of previous errors.",
                        "v");
    }

    @Test
    void aCommandQueuedBeforeTheReloadDoesNotRunAfterIt() {
        RespClient client = rig.connect("SET k v", "MULTI", "FLUSHALL");
        rig.reload("deny=flushall");
        assertThat(client.call("EXEC").text())
                .isEqualTo("EXECABORT Transaction discarded because of: ERR respool: 'flushall' is denied (see deny)");
        assertThat(client.ok("GET", "k").text()).isEqualTo("v");
    }
}
