package io.respool.system.servers;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.command.Command;
import io.respool.command.CommandTable;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.command.Listing;
import io.respool.command.Server;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.testkit.RedisServer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The table of commands, made from a real server's COMMAND and without it, against that server's own word. */
class CommandTableTest {
    private static RedisServer redis;
    private static Reply hello;
    private static CommandTable listed;
    private static CommandTable builtIn;

    @BeforeAll
    static void describe() {
        redis = RedisServer.start();
        hello = frame(redis.admin().ok("HELLO", 2).raw());
        listed = table(redis.admin().ok("COMMAND").raw());
        builtIn = table("-ERR unknown command 'COMMAND'\r\n");
    }

    @AfterAll
    static void stop() {
        redis.close();
    }

    private static Reply frame(String raw) {
        return Reply.of(raw.getBytes(Resp.BYTES));
    }

    private static CommandTable table(String commandOutput) {
        return Server.unknown()
                .describedBy(hello, new Listing(frame(commandOutput), Map.of()))
                .commands();
    }

    private static Command find(CommandTable table, Request request) {
        return table.get(request).resolve(request);
    }

    private static List<String> names() {
        return redis.admin().ok("COMMAND").items().stream()
                .map(entry -> entry.get(0).text())
                .filter(name -> !name.matches("post|host:"))
                .toList();
    }

    @Test
    void theBuiltInTableHasEveryCommandWithItsKindAndWhetherItWrites() {
        for (String name : names()) {
            Command real = listed.get(Request.of(name));
            Command assumed = builtIn.get(Request.of(name));
            assertThat(assumed.exists()).as(name).isTrue();
            assertThat(assumed.kind()).as(name).isEqualTo(real.kind());
            if (real.takesKeys() && !real.has(Command.SCRIPT) && !name.matches("memory|pfcount")) {
                assertThat(assumed.traits() & (Command.READS | Command.WRITES))
                        .as(name)
                        .isEqualTo(real.traits() & (Command.READS | Command.WRITES));
            }
        }
    }

    @Test
    void bothTablesFindTheKeysThatTheServerFinds() {
        Random random = new Random(15);
        int compared = 0;
        for (String name : names()) {
            // These take keywords that random arguments would not spell, or channels in the place of keys.
            if (name.matches("xread.*|migrate|stralgo|ssubscribe|sunsubscribe|spublish|clusterscan")) {
                continue;
            }
            for (int size = 2; size < 9; size++) {
                List<String> words = new ArrayList<>(List.of(name));
                while (words.size() < size) {
                    words.add(words.size() < 3 ? "" + (1 + random.nextInt(2)) : "k" + words.size());
                }
                compared += compare(words);
            }
        }
        assertThat(compared).isGreaterThan(400);
    }

    @Test
    void bothTablesFindKeysBehindKeywordsAndSubcommands() {
        for (String command : List.of(
                "XREAD COUNT 1 STREAMS a b 0 0",
                "XREADGROUP GROUP streams streams STREAMS a b > >",
                "SORT a BY x STORE b",
                "GEORADIUS a 0 0 1 km STORE b",
                "MIGRATE host 1 a 0 5",
                "OBJECT ENCODING a",
                "XINFO STREAM a",
                "XGROUP CREATE a g $",
                "MEMORY USAGE a")) {
            assertThat(compare(List.of(command.split(" ", -1)))).as(command).isOne();
        }
    }

    /** Returns 1 if the server names keys for the command, and else 0. */
    private static int compare(List<String> words) {
        List<Object> question = new ArrayList<>(List.of("COMMAND", "GETKEYS"));
        question.addAll(words);
        var expected = redis.admin().call(question.toArray());
        Request request = Request.of(words);
        if (expected.isError() || expected.items().isEmpty()) {
            return 0;
        }
        for (CommandTable table : List.of(listed, builtIn)) {
            Command command = find(table, request);
            assertThat(command.acceptsArgumentsOf(request)).as("%s", words).isTrue();
            assertThat(Keys.of(command, request)).as("%s", words).containsExactlyInAnyOrderElementsOf(expected.texts());
        }
        return 1;
    }

    @Test
    void aNewCommandGetsItsKeysFromItsSpecifications() {
        String counted = spec(
                "index", array("index", ":2"), "keynum", array("keynumidx", ":0", "firstkey", ":1", "keystep", ":2"));
        String worded = spec(
                "keyword",
                array("keyword", "INTO", "startfrom", ":-1"),
                "range",
                array("lastkey", ":0", "keystep", ":1", "limit", ":0"));
        CommandTable table =
                table(array(entry("newthing", -4, array("readonly", "movablekeys"), array(counted, worded))));
        Request request = Request.of("NEWTHING", "x", "2", "a", "1", "b", "2", "into", "c");
        assertThat(find(table, request).kind()).isEqualTo(Kind.PLAIN);
        assertThat(Keys.of(find(table, request), request)).containsExactly("a", "b", "c");
    }

    @Test
    void whatKeepsStateOrBlocksWithoutSayingSoIsRefused() {
        String none = array();
        CommandTable table = table(array(
                entry("himport", -2, none, none),
                entry("ts.read", -3, array("readonly", "module"), none),
                entry("ops_select", 2, array("fast"), none),
                entry("ops_monitor", 1, array("admin"), none),
                entry("newadmin", -9, array("admin"), none)));
        for (CommandTable each : List.of(table, builtIn)) {
            assertThat(find(each, Request.of("HIMPORT", "PREPARE", "u", "f")).kind())
                    .isEqualTo(Kind.REFUSED);
            assertThat(find(each, Request.of("TS.READ", "k", "0", "block", "0", "1"))
                            .kind())
                    .isEqualTo(Kind.REFUSED);
            assertThat(find(each, Request.of("TS.READ", "block", "0")).kind()).isEqualTo(Kind.PLAIN);
            assertThat(find(each, Request.of("CLIENT", "MAINT_NOTIFICATIONS", "on"))
                            .exists())
                    .isFalse();
        }
        assertThat(table.get(Request.of("OPS_SELECT")).kind()).isEqualTo(Kind.REFUSED);
        assertThat(table.get(Request.of("OPS_MONITOR")).kind()).isEqualTo(Kind.REFUSED);
        assertThat(table.get(Request.of("NEWADMIN")).kind()).isEqualTo(Kind.GUARDED);
        assertThat(table.get(Request.of("GET")).exists()).isFalse();
    }

    private static String entry(String name, int arity, String flags, String specs) {
        return array(name, ":" + arity, flags, ":0", ":0", ":0", array(), array(), specs, array());
    }

    private static String spec(String beginType, String begin, String findType, String find) {
        return array(
                "begin_search",
                array("type", beginType, "spec", begin),
                "find_keys",
                array("type", findType, "spec", find));
    }

    /** An element is an array if it starts with a star, an integer if with a colon, and otherwise a string. */
    private static String array(String... elements) {
        StringBuilder frame = new StringBuilder("*" + elements.length + "\r\n");
        for (String element : elements) {
            frame.append(element.startsWith("*") ? element : (element.startsWith(":") ? "" : "+") + element + "\r\n");
        }
        return frame.toString();
    }
}
