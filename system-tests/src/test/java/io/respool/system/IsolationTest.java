package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** No client gets another's database, protocol or rights. */
class IsolationTest {
    @ParameterizedTest
    @CsvSource({"1, 4", "1, 8", "3, 8"})
    void sixteenDatabasesThreeUsersAndTwoProtocolsAllProgressAndNeverCross(int workers, int budget) {
        try (Rig rig = Rig.start("workers=" + workers, "budget=" + budget)) {
            for (int user = 0; user < 3; user++) {
                rig.admin().ok("ACL", "SETUSER", "u" + user, "on", ">pw" + user, "~db", "~u" + user + ":*", "+@all");
            }
            for (int db = 0; db < 16; db++) {
                rig.admin().pipeline("SELECT " + db, "HSET db number " + db);
            }
            try (Crowd crowd = Crowd.repeat(16 * 3 * 2, index -> {
                int db = index % 16;
                int user = index / 16 % 3;
                int protocol = 2 + index / 48;
                RespClient client = rig.connect("HELLO " + protocol + " AUTH u" + user + " pw" + user, "SELECT " + db);
                AtomicLong count = new AtomicLong();
                return () -> {
                    List<Reply> replies = client.pipeline(
                            "HGETALL db",
                            "ACL WHOAMI",
                            "INCR u" + user + ":" + protocol,
                            "GET u" + (user + 1) % 3 + ":2");
                    assertThat(replies.get(0).type()).isEqualTo(protocol == 3 ? '%' : '*');
                    assertThat(replies.get(0).texts()).containsExactly("number", "" + db);
                    assertThat(replies.get(1).text()).isEqualTo("u" + user);
                    assertThat(replies.get(2).integer()).isEqualTo(count.incrementAndGet());
                    assertThat(replies.get(3).text()).startsWith("NOPERM");
                };
            })) {
                crowd.awaitRounds(30);
            }
        }
    }

    @Test
    void sessionsThatOutnumberTheConnectionsShareThemEvenly() {
        try (Rig rig = Rig.before(RedisServer.startLocal(), "workers=1", "budget=7");
                Crowd crowd = Crowd.repeat(12, db -> {
                    RespClient client = rig.connect("SELECT " + db);
                    return () -> client.ok("INCR", "n");
                })) {
            crowd.awaitRounds(1);
            Rig.eventually(() -> {
                try (RespClient monitor = rig.direct("MONITOR")) {
                    Map<String, Set<String>> databasesByLink = new HashMap<>();
                    for (Reply line : monitor.read(1000)) {
                        String[] words = line.text().split(" ", -1);
                        if (words[3].equals("\"INCR\"")) {
                            databasesByLink
                                    .computeIfAbsent(words[2], link -> new HashSet<>())
                                    .add(words[1]);
                        }
                    }
                    assertThat(databasesByLink.values()).extracting(Set::size).containsExactly(3, 3, 3, 3);
                }
            });
        }
    }

    @Test
    void eachClientKeepsItsDatabaseOnOneConnectionAndAcrossItsLoss() {
        try (Rig rig = Rig.start("workers=1")) {
            RespClient a = rig.connect("SELECT 1");
            RespClient b = rig.connect();
            for (int round = 0; round < 2; round++) {
                assertThat(a.call("SELECT", 99).isError()).isTrue();
                a.ok("SET", "k", "a" + round);
                b.ok("SET", "k", "b" + round);
                a.pipeline("MULTI", "SELECT 2", "SELECT 99", "EXEC", "SET k c" + round, "SELECT 1");
                b.ok("APPEND", "k", "!");
                assertThat(rig.admin().pipeline("SELECT 0", "GET k", "SELECT 1", "GET k", "SELECT 2", "GET k"))
                        .extracting(Reply::text)
                        .containsExactly("OK", "b" + round + "!", "OK", "a" + round, "OK", "c" + round);
                rig.dropUpstream();
            }
        }
    }

    @Test
    void aRefusedClientPauseSplitsNobodysBatch() {
        try (Rig rig = Rig.start("workers=1", "budget=8")) {
            rig.admin().pipeline("ACL SETUSER reader on >p ~* +get");
            assertThat(rig.connect("AUTH reader p")
                            .call("CLIENT", "PAUSE", 100_000, "WRITE")
                            .text())
                    .startsWith("NOPERM");

            RespClient writer = rig.connect();
            RespClient monitor = rig.direct();
            monitor.ok("MONITOR");
            writer.ok("GET", "mark");
            writer.ok("SET", "mark", "v");

            assertThat(Stream.generate(() -> monitor.read().text())
                            .filter(line -> line.contains("mark"))
                            .limit(2)
                            .map(line -> line.substring(line.indexOf('['), line.indexOf(']')))
                            .distinct())
                    .as("the connections of a read and a write")
                    .hasSize(1);
        }
    }

    @Test
    void aReadOnlyUserAloneIsDeniedOnASharedConnection() {
        try (Rig rig = Rig.start("workers=1")) {
            rig.admin().pipeline("ACL SETUSER reader on >r ~* +@read", "ACL SETUSER writer on >w ~* +@all");
            RespClient reader = rig.connect("AUTH reader r");
            RespClient writer = rig.connect("AUTH writer w");
            for (int i = 1; i <= 200; i++) {
                reader.send("INCR", "n");
                assertThat(writer.call("INCR", "n").integer()).isEqualTo(i);
                assertThat(reader.read().text()).startsWith("NOPERM");
            }
        }
    }

    @Test
    void aUserWhoLosesSelectNeverWritesToAnotherDatabase() {
        try (Rig rig = Rig.start("workers=1")) {
            rig.admin().pipeline("ACL SETUSER u on >p ~* +@all");
            RespClient mover = rig.connect("AUTH u p", "SELECT 1", "GET k");
            rig.admin().pipeline("ACL SETUSER u -select");
            rig.connect("AUTH u p", "GET k");
            mover.sendRaw(Twins.encode("SET k v", "QUIT")).readUntilClosed();
            assertThat(rig.admin().call("EXISTS", "k").integer()).isZero();
        }
    }

    @Test
    void aUserWhosePasswordChangedNeverRunsAsThePreviousUser() {
        try (Rig rig = Rig.start("workers=1")) {
            rig.admin().pipeline("ACL SETUSER u on >old ~* +@read");
            RespClient stale = rig.connect("AUTH u old");
            rig.connect("SET k v");
            Crowd others = Crowd.counting(4, rig::connect);
            rig.admin().pipeline("ACL SETUSER u resetpass >new");
            try (others) {
                stale.sendRaw(Twins.encode("DEL k", "QUIT")).readUntilClosed();
                others.awaitRounds(10);
            }
            assertThat(rig.admin().call("EXISTS", "k").integer()).isEqualTo(1);
        }
    }

    @Test
    void aUserDeniedMultiOrDiscardLeavesTheSharedConnectionClean() {
        try (Twins twins = new Twins("workers=1")) {
            twins.onBothServers(
                    "ACL SETUSER a on >p ~* +@all -multi",
                    "ACL SETUSER b on >p ~* +@all -discard",
                    "ACL SETUSER c on >p ~* +@all -exec");
            for (String user : List.of("a", "b", "c")) {
                twins.sameTranscript(
                        "AUTH " + user + " p",
                        "MULTI",
                        "INCR n",
                        "DISCARD",
                        "INCR n",
                        "EXEC",
                        "MULTI",
                        "INCR n",
                        "EXEC");
                twins.connect().same("AUTH " + user + " p", "GET n");
            }
        }
    }
}
