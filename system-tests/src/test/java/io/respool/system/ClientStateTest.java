package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The state that each client believes its connection to have. */
class ClientStateTest {
    @AutoClose
    private final Twins twins = new Twins("workers=2");

    private final Rig rig = twins.rig;

    @Test
    void servesBothProtocolsSideBySide() {
        twins.onBothServers("HSET h f v", "ZADD z 1.5 a");
        Twins.Pair two = twins.connect();
        Twins.Pair three = twins.connect();
        three.same("HELLO 3");
        for (String command : List.of("HGETALL h", "ZRANGE z 0 -1 WITHSCORES", "GET missing")) {
            assertThat(two.same(command)).isNotEqualTo(three.same(command));
        }
    }

    @Test
    void readOnlyShowsAsAFlagWhereTheServerTakesIt() {
        for (String command : List.of("READONLY", "READWRITE")) {
            List<String> flags = Stream.of(rig.connect(), rig.direct())
                    .map(client -> client.pipeline("READONLY", command, "CLIENT INFO")
                            .get(2)
                            .text()
                            .replaceAll("(?s).* flags=(\\w+) .*", "$1"))
                    .toList();
            assertThat(flags.get(0)).isEqualTo(flags.get(1));
        }
    }

    @Test
    void answersHandshakesInRedisWording() {
        twins.onBothServers("ACL SETUSER u on >p ~* +@all");
        twins.connect()
                .same("HELLO 3 AUTH u p SETNAME x", "HELLO 3 AUTH u bad", "HELLO 4", "CLIENT GETNAME", "ACL WHOAMI");
        twins.sameTranscript(
                "hello 3",
                "client setinfo LIB-NAME x",
                "client setinfo LIB-VER 1",
                "CLIENT MAINT_NOTIFICATIONS ON",
                "GET k");
    }

    @Test
    void resetForgetsEverything() {
        twins.onBothServers("ACL SETUSER u on >p ~* &* +@all", "SET k zero");
        twins.sameTranscript(
                "HELLO 3 AUTH u p SETNAME x",
                "SELECT 1",
                "CLIENT TRACKING on",
                "WATCH w",
                "SUBSCRIBE c",
                "MULTI",
                "SET k one",
                "RESET",
                "GET k",
                "GET missing",
                "ACL WHOAMI",
                "CLIENT GETNAME",
                "CLIENT GETREDIR",
                "EXEC");
    }

    @Test
    void quitRunsNothingAfterIt() {
        twins.sameUntilClosed(Twins.encode("SET k 1", "QUIT now", "SET k 2"));
        twins.sameUntilClosed(Twins.encode("MULTI", "SET k 3", "QUIT", "EXEC"));
        assertThat(twins.connect().same("GET k").text()).isEqualTo("1");
    }

    @Test
    void clientReplySilencesOnlyItsOwnReplies() {
        twins.sameTranscript(
                "CLIENT REPLY OFF",
                "INCR n",
                "NOSUCH",
                "SELECT 1",
                "INCR n",
                "CLIENT REPLY SKIP",
                "CLIENT REPLY ON",
                "GET n",
                "CLIENT REPLY SKIP",
                "INCR n",
                "INCR n",
                "CLIENT REPLY SKIP",
                "CLIENT GETNAME",
                "PING",
                "CLIENT REPLY SKIP",
                "RESET",
                "CLIENT REPLY OFF",
                "RESET",
                "CLIENT REPLY ON",
                "CLIENT REPLY maybe");
        rig.connect().sendRaw(Twins.encode("CLIENT REPLY OFF", "SET quiet 1"));
        RespClient other = rig.connect();
        eventually(() -> assertThat(other.call("GET", "quiet").text()).isEqualTo("1"));
    }

    @Test
    void listsEachClientUnderItsOwnIdAndName() {
        RespClient first = rig.connect("CLIENT SETNAME first-app", "SELECT 3");
        RespClient second = rig.connect("HELLO 3 SETNAME second-app");
        long firstId = first.ok("CLIENT", "ID").integer();
        long secondId = second.ok("HELLO").map().get("id").integer();
        assertThat(secondId)
                .isNotEqualTo(firstId)
                .isEqualTo(second.ok("CLIENT", "ID").integer());
        assertThat(first.ok("CLIENT", "GETNAME").text()).isEqualTo("first-app");

        assertThat(first.ok("CLIENT", "LIST").text().lines())
                .satisfiesExactlyInAnyOrder(
                        line -> assertThat(line)
                                .startsWith("id=" + firstId + " ")
                                .contains(" name=first-app ", " db=3 "),
                        line -> assertThat(line)
                                .startsWith("id=" + secondId + " ")
                                .contains(" name=second-app ", " db=0 "));
        assertThat(first.ok("CLIENT", "LIST", "ID", secondId).text().lines())
                .singleElement()
                .asString()
                .contains("second-app");
        assertThat(second.ok("CLIENT", "LIST", "TYPE", "pubsub").raw()).isEqualTo("=4\r\ntxt:\r\n");
        assertThat(rig.admin().ok("CLIENT", "LIST").text()).doesNotContain("-app");
    }

    @Test
    void clientInfoHasRedisFields() {
        Twins.Pair pair = twins.connect();
        pair.same("CLIENT SETNAME n", "SELECT 2", "CLIENT SETINFO LIB-NAME lib");
        Map<String, String> expected = fields(pair.direct());
        Map<String, String> actual = fields(pair.proxied());
        assertThat(actual.keySet()).containsAll(expected.keySet());
        assertThat(actual).as("the command itself").containsEntry("qbuf", expected.get("qbuf"));
        for (String field :
                List.of("name", "db", "flags", "sub", "psub", "multi", "user", "redir", "cmd", "lib-name")) {
            if (expected.containsKey(field)) {
                assertThat(actual).containsEntry(field, expected.get(field));
            }
        }
    }

    private static Map<String, String> fields(RespClient client) {
        return Arrays.stream(client.ok("CLIENT", "INFO").text().strip().split(" ", -1))
                .map(field -> field.split("=", 2))
                .collect(Collectors.toMap(field -> field[0], field -> field[1]));
    }

    @Test
    void picksClientsByTheOptionsThatTheServerHas() {
        twins.onBothServers("ACL SETUSER u on >p ~* &* +@all");
        Twins.Pair asker = twins.connect();
        asker.same("CLIENT SETNAME app-asker");
        twins.connect().same("AUTH u p", "CLIENT SETNAME app-user", "SELECT 2", "CLIENT CAPA redirect");
        twins.connect().same("CLIENT SETNAME app-multi", "CLIENT SETINFO LIB-NAME lib", "MULTI");
        twins.connect().same("CLIENT SETNAME app-subscriber", "CLIENT SETINFO LIB-VER 1", "SUBSCRIBE c");
        String options = "TYPE normal,NOT-TYPE normal,USER u,NOT-USER u,USER nobody,SKIPME yes,SKIPME no,MAXAGE 1000,"
                + "NAME app-user,NOT-NAME app-user,NAME '',DB 2,NOT-DB 2,DB 99,DB x,FLAGS x,FLAGS N,NOT-FLAGS P,FLAGS ?,"
                + "CAPA r,NOT-CAPA r,CAPA z,LIB-NAME lib,NOT-LIB-VER 1,IP 127.0.0.1,NOT-IP 127.0.0.1,IP 127.0.0,"
                + "IDLE 1000,IDLE 0,NOT-IDLE 1,ID 0,ID 99999 99998 TYPE normal,NOT-ID 99999,TYPE pubsub TYPE normal,DB 0 NAME";
        for (String option : options.split(",", -1)) {
            assertThat(listed(asker.proxied(), option)).as(option).isEqualTo(listed(asker.direct(), option));
        }
        asker.same("CLIENT KILL NAME app-multi", "CLIENT KILL DB 2 NOT-USER u");
        assertThat(asker.same("CLIENT KILL TYPE normal TYPE pubsub").integer()).isEqualTo(1);
    }

    /** The names of the test's own clients that CLIENT LIST shows, or its error. */
    private static List<String> listed(RespClient client, String options) {
        Reply reply = client.call(Twins.words("CLIENT LIST " + options));
        return reply.isError()
                ? List.of(reply.text())
                : Pattern.compile("app-\\w+")
                        .matcher(reply.text())
                        .results()
                        .map(MatchResult::group)
                        .sorted()
                        .toList();
    }

    @Test
    void killsItsOwnClientsAndNoSharedConnection() {
        rig.admin().ok(Twins.words("ACL SETUSER u on >p +@all"));
        RespClient killer = rig.connect();
        RespClient byId = rig.connect();
        RespClient byAddress = rig.connect();
        RespClient byUser = rig.connect("AUTH u p");
        RespClient byType = rig.connect("PING");
        long connections = rig.redis().stat("total_connections_received");

        assertThat(killer.ok("CLIENT", "KILL", "ID", byId.ok("CLIENT", "ID").integer())
                        .integer())
                .isEqualTo(1);
        byId.expectClosed();
        assertThat(killer.ok("CLIENT", "KILL", fields(byAddress).get("addr")).text())
                .isEqualTo("OK");
        byAddress.expectClosed();
        assertThat(killer.ok("CLIENT", "KILL", "USER", "u").integer()).isEqualTo(1);
        byUser.expectClosed();
        assertThat(killer.ok("CLIENT", "KILL", "TYPE", "normal").integer()).isEqualTo(1);
        byType.expectClosed();
        assertThat(killer.ok("CLIENT", "KILL", "TYPE", "normal", "SKIPME", "no").integer())
                .isEqualTo(1);
        killer.expectClosed();
        rig.connect("SET k v");
        assertThat(rig.redis().stat("total_connections_received")).isEqualTo(connections);
    }

    @Test
    void noTouchAppliesToItsOwnReadsOnly() {
        assumeTrue(rig.redis().isAtLeast(7, 2), "CLIENT NO-TOUCH came with 7.2");
        rig.admin()
                .pipeline(
                        "CONFIG SET maxmemory-policy allkeys-lfu",
                        "CONFIG SET lfu-log-factor 0",
                        "CONFIG SET lfu-decay-time 0",
                        "SET k v");
        long before = rig.admin().ok("OBJECT", "FREQ", "k").integer();
        RespClient quiet = rig.connect("CLIENT NO-TOUCH on");
        List<RespClient> others = List.of(rig.connect(), rig.connect());
        for (RespClient other : others) {
            quiet.ok("GET", "k");
            other.ok("GET", "k");
        }
        assertThat(rig.admin().ok("OBJECT", "FREQ", "k").integer()).isEqualTo(before + others.size());
    }

    @Test
    void rejectsBadArgumentsToLocalCommandsAsRedisDoes() {
        Twins.Pair pair = twins.connect();
        pair.same(
                "SELECT",
                "SELECT 1 2",
                "SELECT 1.0",
                "SELECT 99999999999",
                "AUTH",
                "AUTH a b c",
                "HELLO 3 AUTH",
                "HELLO 3 AUTH u",
                "HELLO 3 SETNAME",
                "HELLO 2 SETNAME 'a b'",
                "HELLO 2 BOGUS",
                "RESET x",
                "MULTI x",
                "EXEC x",
                "DISCARD x",
                "WATCH",
                "UNWATCH x",
                "PING a b",
                "SUBSCRIBE",
                "PSUBSCRIBE",
                "SSUBSCRIBE",
                "PUBLISH c",
                "PUBLISH c m x",
                "PUBSUB",
                "PUBSUB NUMPAT x",
                "MONITOR x",
                "WAIT",
                "WAIT 0",
                "WAIT 0 0 0",
                "WAIT x 0",
                "WAIT 0 -1",
                "WAITAOF 0 0",
                "READONLY",
                "READWRITE x",
                "ASKING");
        for (String arguments : List.of(
                "",
                "ID x",
                "GETNAME x",
                "SETNAME",
                "SETNAME a b",
                "SETINFO",
                "SETINFO LIB-NAME",
                "SETINFO LIB-NAME a b",
                "INFO x",
                "LIST x",
                "LIST TYPE x",
                "LIST ID x",
                "KILL",
                "KILL 127.0.0.1:1",
                "KILL ID x",
                "KILL ID 999999",
                "KILL TYPE x",
                "KILL USER nobody",
                "KILL ID 1 SKIPME",
                "KILL SKIPME x",
                "REPLY",
                "REPLY ON x",
                "NO-EVICT",
                "NO-EVICT on x",
                "NO-TOUCH",
                "NO-TOUCH on x",
                "UNBLOCK",
                "UNBLOCK x",
                "UNBLOCK 999999",
                "UNBLOCK 1 x",
                "UNBLOCK 1 ERROR x",
                "TRACKING",
                "CACHING",
                "CACHING yes x",
                "GETREDIR x",
                "TRACKINGINFO x",
                "UNPAUSE x")) {
            pair.same("CLIENT " + arguments);
        }
        pair.same("GET k");
    }
}
