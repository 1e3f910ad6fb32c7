package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.Test;

/** Commands that would take over a shared connection or the server never reach it. */
class RefusedCommandTest {
    private static void assertRefused(Rig rig, String command) {
        String name = command.split(" ", 2)[0].toLowerCase(Locale.ROOT);
        RespClient client = rig.connect();
        assertThat(client.pipeline(command).get(0).raw())
                .startsWith("-ERR respool: ")
                .contains("'" + name, "refused", "--allow");
        assertThat(client.pipeline("MULTI", command, "INCR n", "EXEC").get(3).text())
                .startsWith("EXECABORT");
        assertThat(client.call("GET", "n").isNull()).isTrue();
    }

    @Test
    void refusesServerControlUnlessAllowed() {
        try (Rig rig = Rig.start()) {
            for (String command : List.of(
                    "DEBUG SLEEP 0",
                    "debug sleep 0",
                    "SHUTDOWN NOSAVE",
                    "MODULE UNLOAD none",
                    "REPLICAOF NO ONE",
                    "SLAVEOF NO ONE",
                    "FAILOVER ABORT",
                    "CONFIG SET dir .",
                    "CONFIG SET DBFILENAME other.rdb",
                    "CONFIG SET hz 10 dbfilename other.rdb")) {
                assertRefused(rig, command);
            }
            assertThat(rig.redis().calls("debug") + rig.redis().calls("replicaof"))
                    .isZero();
            rig.reload("allow=debug");
            rig.connect("DEBUG SLEEP 0");
            assertRefused(rig, "REPLICAOF NO ONE");
        }
    }

    @Test
    void refusesWhatTakesOverAConnectionWhateverIsAllowed() {
        try (Rig rig = Rig.start("allow=debug,shutdown,module,replicaof")) {
            for (String command :
                    List.of("SYNC", "PSYNC ? -1", "REPLCONF ACK 0", "SCRIPT DEBUG YES", "script debug sync")) {
                assertRefused(rig, command);
            }
            assertThat(rig.redis().stat("sync_full")).isZero();
        }
    }

    @Test
    void givesRedisOwnErrorForWhatNoTransactionMayHold() {
        try (Twins twins = new Twins()) {
            assumeTrue(twins.oracle.isAtLeast(7, 0), "6.2 queues these");
            twins.connect().same("MULTI", "SHUTDOWN NOSAVE", "SYNC", "EXEC");
        }
    }

    @Test
    void refusesInsideMultiWhatWouldChangeTheConnectionInTheMiddleOfExec() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect();
            for (String command : List.of("AUTH default x", "HELLO 3", "MONITOR", "CLIENT REPLY OFF")) {
                List<Reply> replies = client.pipeline("MULTI", command, "INCR n", "EXEC", "GET n");
                assertThat(replies.get(1).isError()).as(command).isTrue();
                assertThat(replies.get(3).text()).startsWith("EXECABORT");
                assertThat(replies.get(4).raw()).isEqualTo("$-1\r\n");
            }
        }
    }

    @Test
    void clientUnpauseGetsThroughWhileTheDataConnectionIsStuck() {
        try (Rig rig = Rig.start()) {
            RespClient operator = rig.connect("CLIENT PAUSE 60000 WRITE");
            RespClient writer = rig.connect().send("SET", "k", "v");
            eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isPositive());
            operator.ok("CLIENT", "UNPAUSE");
            assertThat(writer.read().text()).isEqualTo("OK");
        }
    }
}
