package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RespClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Identical reads may share one trip to Redis, but never at the price of an older value. */
class CoalescingTest {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void noReadIsOlderThanAWriteAcknowledgedBeforeIt(boolean writeThroughProxy) {
        AtomicLong acknowledged = new AtomicLong();
        try (Rig rig = Rig.start(writeThroughProxy ? "workers=2" : "workers=1")) {
            RespClient writer = writeThroughProxy ? rig.connect("SET hot 0") : rig.direct("SET hot 0");
            try (Crowd writing = Crowd.repeat(
                            1,
                            index -> () ->
                                    acknowledged.set(writer.ok("INCR", "hot").integer()));
                    Crowd readers = Crowd.repeat(32, index -> {
                        RespClient client = rig.connect();
                        return () -> {
                            long floor = acknowledged.get();
                            assertThat(Long.parseLong(client.ok("GET", "hot").text()))
                                    .isGreaterThanOrEqualTo(floor);
                        };
                    })) {
                readers.awaitRounds(300);
                writing.awaitRounds(100);
                eventually(() -> assertThat(rig.proxy().snapshot().commands().coalesced())
                        .isPositive());
            }
        }
    }

    @Test
    void aClientReadsItsOwnWritesInAStampede() {
        try (Rig rig = Rig.start();
                Crowd crowd = Crowd.repeat(24, index -> {
                    RespClient client = rig.connect();
                    return () -> {
                        client.send("GET", "hot").send("INCR", "hot").send("GET", "hot");
                        List<Long> seen = client.read(3).stream()
                                .map(reply -> Long.parseLong(reply.text()))
                                .toList();
                        assertThat(seen.get(0)).isLessThan(seen.get(1));
                        assertThat(seen.get(1)).isLessThanOrEqualTo(seen.get(2));
                    };
                })) {
            crowd.awaitRounds(200);
        }
    }

    @Test
    void neverSharesAReadBetweenDatabasesProtocolsOrUsers() {
        try (Rig rig = Rig.start()) {
            rig.admin().pipeline("ACL SETUSER denied on >p +@connection", "HSET hot db 0", "SELECT 1", "HSET hot db 1");
            List<String> setups = List.of("PING", "SELECT 1", "HELLO 3", "AUTH denied p");
            List<String> starts = List.of("*2\r\n$2\r\ndb\r\n$1\r\n0", "*2\r\n$2\r\ndb\r\n$1\r\n1", "%1", "-NOPERM");
            try (Crowd crowd = Crowd.repeat(24, index -> {
                RespClient client = rig.connect(setups.get(index % 4));
                return () -> assertThat(client.call("HGETALL", "hot").raw()).startsWith(starts.get(index % 4));
            })) {
                crowd.awaitRounds(100);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"false, GET hot, get", "true, SRANDMEMBER hot, srandmember"})
    void sendsEveryReadWhenTurnedOffOrWhenRepliesMayDiffer(boolean coalesce, String command, String name) {
        try (Rig rig = Rig.start("coalesce-reads=" + coalesce)) {
            List<RespClient> clients = Stream.generate(rig::connect).limit(100).toList();
            for (int round = 0; round < 10; round++) {
                clients.forEach(client -> client.sendRaw(Twins.encode(command)));
                clients.forEach(RespClient::read);
            }
            assertThat(rig.redis().calls(name)).isEqualTo(1000);
        }
    }
}
