package io.respool.system.transaction;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.Twins;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** MULTI, EXEC and DISCARD on shared connections. */
class TransactionTest {
    @Test
    void answersAsRedisDoesWhetherSentWholeOrStepByStep() {
        try (Twins twins = new Twins()) {
            for (String script : List.of(
                    "EXEC;DISCARD",
                    "MULTI;EXEC",
                    "MULTI;MULTI;INCR n;EXEC",
                    "MULTI;WATCH n;INCR n;EXEC",
                    "MULTI;SET k;INCR n;EXEC;GET n",
                    "MULTI;NOSUCH;INCR n;EXEC;GET n",
                    "MULTI;INCR n;DISCARD;EXEC;GET n",
                    "MULTI;INCR n;EXEC extra;EXEC;GET n",
                    "MULTI;INCR n;DISCARD extra;EXEC;GET n",
                    "MULTI;LPUSH n x;SET k v BOGUS;INCR n;EXEC",
                    "MULTI;SAVE;INCR n;EXEC",
                    "MULTI;SELECT 1;INCR n;SELECT 99;INCR n;EXEC;GET n",
                    "MULTI;SELECT 1;DISCARD;GET n",
                    "MULTI;CLIENT SETNAME inside;PING;CLIENT GETNAME;UNWATCH;EXEC;CLIENT GETNAME",
                    "MULTI;BLPOP none 0;BLMOVE none b LEFT LEFT 0;BZPOPMIN none 0;XREAD BLOCK 0 STREAMS none $;WAIT 1 0;EXEC",
                    "HELLO 3;MULTI;GET none;BLPOP none 0;EVAL 'return 1' 0;PUBLISH c m;EXEC")) {
                twins.connect().same(script.split(";", -1));
                twins.connect().samePipelined(script.split(";", -1));
            }
        }
    }

    @Test
    void appliesNothingWhenRedisIsOutOfMemory() {
        try (Rig rig = Rig.start()) {
            RespClient client = rig.connect("MULTI", "SET k v");
            rig.admin().ok("CONFIG", "SET", "maxmemory", 1);
            assertThat(client.call("EXEC").text()).startsWith("EXECABORT");
            assertThat(client.call("GET", "k").isNull()).isTrue();
        }
    }

    @Test
    void fiveHundredClientsTransactionsAreEachAtomic() {
        try (Rig rig = Rig.start();
                Crowd plain = Crowd.repeat(2, index -> {
                    RespClient client = rig.connect();
                    return () -> assertThat(client.call("INCR", "n").integer()).isPositive();
                })) {
            List<RespClient> clients = Stream.generate(rig::connect).limit(500).toList();
            for (int round = 0; round < 4; round++) {
                if (round % 2 == 0) {
                    clients.forEach(client -> client.sendRaw(Twins.encode("MULTI", "INCR n", "INCR n", "EXEC")));
                } else {
                    for (String command : List.of("MULTI", "INCR n", "INCR n", "EXEC")) {
                        clients.forEach(client -> client.sendRaw(Twins.encode(command)));
                    }
                }
                for (RespClient client : clients) {
                    Reply exec = client.read(4).get(3);
                    assertThat(exec.items()).hasSize(2);
                    assertThat(exec.get(1).integer()).isEqualTo(exec.get(0).integer() + 1);
                }
                plain.awaitRounds(1);
            }
        }
    }

    @Test
    void abandonedTransactionsApplyNothing() {
        try (Rig rig = Rig.start("budget=8", "workers=2")) {
            Crowd.run(100, index -> {
                RespClient client = rig.connect();
                for (int i = 0; i < 20; i++) {
                    client.pipeline("MULTI", "INCR n");
                    if (index % 10 == 0 && i == 10) {
                        client.abort();
                        return;
                    }
                    client.ok("EXEC");
                }
            });
            assertThat(rig.admin().call("GET", "n").text()).isEqualTo("" + (90 * 20 + 10 * 10));
        }
    }

    @Test
    void aThousandClientsInsideWatchOrMultiDelayNobody() {
        try (Rig rig = Rig.start()) {
            List<RespClient> idle = IntStream.range(0, 1000)
                    .mapToObj(i -> i % 2 == 0
                            ? rig.connect("WATCH own:" + i, "MULTI", "INCR own:" + i)
                            : rig.connect("MULTI", "INCR own:" + i))
                    .toList();
            try (Crowd others = Crowd.counting(2, rig::connect)) {
                others.awaitRounds(50);
            }
            assertThat(rig.admin().ok("KEYS", "own:*").items()).isEmpty();
            idle.forEach(client -> client.send("EXEC"));
            idle.forEach(client -> assertThat(client.read().texts()).containsExactly("1"));
        }
    }

    @Test
    void refusesToQueueAWriteOnceAClientHasLoweredMaxmemory() {
        try (Twins twins = new Twins()) {
            Twins.Pair pair = twins.connect();
            assertThat(pair.same("CONFIG SET maxmemory 1", "MULTI", "SET k v").text())
                    .startsWith("OOM");
            pair.same("EXEC", "CONFIG SET maxmemory 0", "MULTI", "SET k v", "EXEC");
        }
    }

    @Test
    void oneTooLargeForRedisIsRefusedAndCostsNoSharedConnection() {
        try (Rig rig = Rig.before(RedisServer.start("--client-query-buffer-limit", "1mb"))) {
            assumeTrue(rig.redis().isAtLeast(7, 4), "queued commands count against the limit from 7.4");
            RespClient client = rig.connect("MULTI");
            String value = "v".repeat(100_000);
            for (int i = 0; i < 10; i++) {
                assertThat(client.call("SET", "k", value).text()).isEqualTo("QUEUED");
            }
            assertThat(client.send("SET", "k", value).readUntilClosed())
                    .startsWith("-ERR respool: ")
                    .contains("client-query-buffer-limit");
            assertThat(rig.connect().ok("DBSIZE").integer()).isZero();
            assertThat(rig.proxy().snapshot().upstream().reconnects()).isZero();
        }
    }
}
