package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Requests in any form, and replies of any shape, against a second Redis. */
class ProtocolTest {
    @AutoClose
    private static Twins twins;

    @BeforeAll
    static void start() {
        twins = new Twins("allow=debug");
    }

    static Stream<String> malformed() {
        // One byte past the limit, so that Redis has read everything when it closes, and sends no reset.
        String endless = "1".repeat(64 * 1024);
        return Stream.of(
                "*x\r\n",
                "*+1\r\n",
                "*01\r\n",
                "*\r\n",
                "*2147483648\r\n",
                "*99999999999999999999\r\n",
                "*1\r\n$x\r\n",
                "*1\r\n$-1\r\n",
                "*1\r\n$+4\r\n",
                "*1\r\n$04\r\n",
                "*1\r\n$536870913\r\n",
                "*1\r\n+PING\r\n",
                "*2\r\n$3\r\nGET\r\n:1\r\n",
                "*1\r\n*1\r\n",
                "*1\r\n\r\n",
                "ECHO \"open\r\n",
                "x" + endless,
                "*" + endless,
                "*1\r\n$" + endless);
    }

    @ParameterizedTest(name = "{index}")
    @MethodSource("malformed")
    void answersWhatIsOwedThenRedisOwnErrorAndClosesThatClientAlone(String bytes) {
        RespClient bystander = twins.rig.connect("PING");
        long connections = twins.rig.redis().stat("total_connections_received");
        assertThat(twins.sameUntilClosed(Twins.encode("SET k v", "GET k") + bytes))
                .contains("-ERR Protocol error");
        assertThat(bystander.call("GET", "k").text()).isEqualTo("v");
        assertThat(twins.rig.redis().stat("total_connections_received")).isEqualTo(connections);
    }

    @ParameterizedTest(name = "{index}")
    @ValueSource(
            strings = {
                "PING\r\n",
                "PING\n",
                "\r\n\n  \r\nPING\r\n",
                "*0\r\n*-1\r\nPING\r\n",
                "  echo   spaced  \r\n",
                "ECHO \"a\\x41\\n\\q b\"\r\n",
                "ECHO 'it\\'s \\n'\r\n",
                "ECHO mid\"dle part\"\r\n",
                "ECHO \"\"\r\n",
                "MULTI\r\nSET k 1\r\nINCR k\r\nEXEC\r\n",
                "*1\r\n$0\r\n\r\n",
                "*1\r\n$6\r\nNO\r\nSU\r\n",
                "+PING\r\n"
            })
    void servesInlineEmptyAndOddRequests(String bytes) {
        assertThat(twins.sameUntilClosed(bytes + "QUIT\r\n")).endsWith("+OK\r\n");
    }

    @ParameterizedTest(name = "{index}")
    @ValueSource(strings = {"ECHO 'a'b\r\n", "ECHO \"a\"'b'c\r\n", "*1\rx$4\r\nPING\r\n", "*1\r\n$4\r\nPINGxx"})
    void followsTheServerWhereVersionsDisagreeOnWhatIsMalformed(String bytes) {
        assertThat(twins.sameUntilClosed(bytes + "QUIT\r\n")).isNotEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"POST / HTTP/1.1\r\n", "Host: localhost\r\n", "*1\r\n$4\r\npost\r\n"})
    void closesAClientThatSpeaksHttpWithoutRunningWhatFollows(String bytes) {
        long connections = twins.rig.redis().stat("total_connections_received");
        twins.sameUntilClosed(bytes + "SET smuggled 1\r\n");
        assertThat(twins.rig.connect().call("EXISTS", "smuggled").integer()).isZero();
        assertThat(twins.rig.redis().stat("total_connections_received")).isEqualTo(connections);
    }

    @Test
    void takesAnySplitBetweenReads() {
        String bytes = Twins.encode("SET split 'a\r\nb'", "SELECT 1", "MULTI", "ECHO ''", "EXEC", "SELECT 0")
                + "ECHO \"in line\"\r\n*0\r\n" + Twins.encode("GET split");
        Twins.Pair pair = twins.connect();
        List<Reply> expected = pair.direct().sendRaw(bytes).read(8);
        for (int cut = 1; cut < bytes.length(); cut++) {
            sendAndAwaitRead(pair.proxied(), bytes.substring(0, cut));
            sendAndAwaitRead(pair.proxied(), bytes.substring(cut));
            assertThat(pair.proxied().read(8)).as("cut at %d", cut).isEqualTo(expected);
        }
        bytes.chars().forEach(c -> sendAndAwaitRead(pair.proxied(), Character.toString(c)));
        assertThat(pair.proxied().read(8)).isEqualTo(expected);
    }

    private static void sendAndAwaitRead(RespClient client, String bytes) {
        long before = twins.rig.proxy().snapshot().clients().bytesIn();
        client.sendRaw(bytes);
        eventually(() ->
                assertThat(twins.rig.proxy().snapshot().clients().bytesIn()).isEqualTo(before + bytes.length()));
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3})
    void relaysEveryReplyTypeAtAnyDepth(int protocol) {
        Twins.Pair pair = twins.connect();
        pair.same("HELLO " + protocol);
        for (String type :
                "string integer double bignum null array set map attrib verbatim true false".split(" ", -1)) {
            pair.samePipelined("DEBUG PROTOCOL " + type, "PING");
        }
        for (int depth : List.of(50, 1500)) {
            String nest = "local t = {} for i = 1, %d do t = {{}, false, {ok=\"s\"}, {err=\"E e\"}, t} end return t";
            assertThat(pair.same("EVAL '" + nest.formatted(depth) + "' 0").items())
                    .hasSize(5);
        }
        pair.same("PING");
    }

    @Test
    void carriesEveryByteValueAndLargeValues() {
        RespClient client = twins.rig.connect();
        Random random = new Random(1);
        for (int size : List.of(0, 1, 4096, 65_535, 65_536, 1 << 20, 48 << 20)) {
            byte[] value = new byte[size];
            random.nextBytes(value);
            client.ok("SET", "\0\r\n\u00ff", value);
            Reply reply = client.call("GET", "\0\r\n\u00ff");
            assertThat(("*1\r\n" + reply.raw()).equals(RespClient.encode(value)))
                    .as("%d bytes", size)
                    .isTrue();
        }
    }

    @Test
    void finishesTheRepliesOwedToAClientThatHalfCloses() {
        RespClient client = twins.rig.connect().sendRaw(Twins.encode("ECHO x").repeat(5000));
        client.shutdownOutput();
        assertThat(client.readUntilClosed()).isEqualTo("$1\r\nx\r\n".repeat(5000));
    }

    @Test
    void forwardsARenamedCommandThatIsAllowed() {
        twins.sameTranscript("NOSUCH a", "PING", "MULTI", "NOSUCH a", "EXEC", "PING");
        try (Twins renamed = new Twins(List.of("--rename-command", "INCR", "BUMP"), "allow=bump")) {
            Twins.Pair pair = renamed.connect();
            assertThat(pair.same("INCR n", "BUMP n", "MULTI", "BUMP n", "EXEC").texts())
                    .containsExactly("2");
            // Redis 8.0 takes the old name right after the new one on a connection, which another client must not gain
            // by.
            pair.same("BUMP n");
            assertThat(renamed.connect().same("INCR n").text()).startsWith("ERR unknown command");
        }
    }

    @Test
    void passesServerCommandsThrough() {
        Twins.Pair pair = twins.connect();
        pair.same("CONFIG SET notify-keyspace-events Ex", "CONFIG GET notify-keyspace-events");
        pair.same("COMMAND COUNT", "COMMAND DOCS get", "COMMAND INFO get", "COMMAND GETKEYS mset a 1 b 2");
        assertThat(pair.proxied().info("server"))
                .containsEntry("redis_version", twins.rig.redis().version());
        assertThat(pair.proxied().info("memory")).containsEntry("maxmemory_policy", "noeviction");
        assertThat(pair.proxied().ok("INFO").text()).contains("# Server", "# Respool");
        assertThat(pair.proxied().ok("COMMAND").items())
                .hasSameSizeAs(pair.direct().ok("COMMAND").items());
    }

    @Test
    void aHelloWithThirtyThousandOptionsStopsNobody() {
        try (Twins twins = new Twins()) {
            Twins.Pair neighbour = twins.connect();
            neighbour.same("PING");
            twins.sameTranscript("HELLO 2 AUTH default x" + " SETNAME a".repeat(30_000), "CLIENT GETNAME");
            neighbour.same("INCR n");
            twins.connect().same("INCR n");
        }
    }

    @Test
    void answersWhatWasQueuedBeforeAProtocolError() {
        try (Twins twins = new Twins()) {
            assertThat(twins.sameUntilClosed(Twins.encode("MULTI", "SET k v") + "*x\r\n"))
                    .startsWith("+OK\r\n+QUEUED\r\n-ERR Protocol error");
        }
    }
}
