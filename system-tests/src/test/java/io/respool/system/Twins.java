package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A proxy before one Redis, and a second Redis as the oracle. Commands are written with spaces between their
 * arguments and single quotes around one that holds a space.
 */
public final class Twins implements AutoCloseable {
    private static final Pattern WORD = Pattern.compile("'([^']*)'|\\S+");
    private static final Pattern HELLO_ID = Pattern.compile("(\\$2\r\nid\r\n:)\\d+");

    public final Rig rig;
    public final RedisServer oracle;
    private final List<RespClient> directClients = new ArrayList<>();

    public Twins(String... settings) {
        this(List.of(), settings);
    }

    public Twins(List<String> redisArguments, String... settings) {
        String[] arguments = redisArguments.toArray(String[]::new);
        rig = Rig.before(RedisServer.start(arguments), settings);
        oracle = RedisServer.start(arguments);
    }

    public static Object[] words(String command) {
        return WORD.matcher(command)
                .results()
                .map(word -> word.group(1) == null ? word.group() : word.group(1))
                .toArray();
    }

    public static String encode(String... commands) {
        return Arrays.stream(commands)
                .map(command -> RespClient.encode(words(command)))
                .collect(Collectors.joining());
    }

    /** The bytes on one line, without the id in HELLO's reply, which differs between any two servers. */
    static String comparable(String bytes) {
        return HELLO_ID.matcher(bytes).replaceAll("$1ID").replace("\r", "\\r").replace("\n", "\\n");
    }

    public static List<String> comparable(List<Reply> replies) {
        return replies.stream().map(reply -> comparable(reply.raw())).toList();
    }

    /** Runs commands on both servers, behind the proxy's back. */
    public void onBothServers(String... commands) {
        for (String command : commands) {
            rig.admin().ok(words(command));
            oracle.admin().ok(words(command));
        }
    }

    public Pair connect() {
        RespClient direct = oracle.connect();
        directClients.add(direct);
        return new Pair(rig.connect(), direct);
    }

    /** Sends the commands and QUIT in one write on new connections, and compares all that comes back. */
    public void sameTranscript(String... commands) {
        sameUntilClosed(encode(commands) + encode("QUIT"));
    }

    /** Sends bytes that end the connection, compares all that comes back, and returns it. */
    public String sameUntilClosed(String bytes) {
        try (Pair pair = connect()) {
            String expected = pair.direct().sendRaw(bytes).readUntilClosed();
            assertThat(comparable(pair.proxied().sendRaw(bytes).readUntilClosed()))
                    .isEqualTo(comparable(expected));
            return expected;
        }
    }

    @Override
    public void close() {
        try (rig;
                oracle) {
            directClients.forEach(RespClient::close);
        }
    }

    /** One client, connected both ways. */
    public record Pair(RespClient proxied, RespClient direct) implements AutoCloseable {
        /** Runs the commands one at a time, comparing the replies, and returns the last. */
        public Reply same(String... commands) {
            Reply last = null;
            for (String command : commands) {
                last = samePipelined(command).get(0);
            }
            return last;
        }

        public List<Reply> samePipelined(String... commands) {
            send(commands);
            return sameFrames(commands.length, String.join("; ", commands));
        }

        public void send(String... commands) {
            direct.sendRaw(encode(commands));
            proxied.sendRaw(encode(commands));
        }

        public List<Reply> sameFrames(int count, String what) {
            List<Reply> expected = direct.read(count);
            for (int i = 0; i < count; i++) {
                assertThat(comparable(proxied.read().raw()))
                        .as("reply %d to %s", i + 1, what)
                        .isEqualTo(comparable(expected.get(i).raw()));
            }
            return expected;
        }

        @Override
        public void close() {
            proxied.close();
            direct.close();
        }
    }
}
