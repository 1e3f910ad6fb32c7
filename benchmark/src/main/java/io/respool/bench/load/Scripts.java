package io.respool.bench.load;

import static io.respool.bench.generator.Reply.INTEGER;
import static io.respool.bench.generator.Reply.OK;
import static io.respool.bench.generator.Reply.QUEUED;
import static io.respool.bench.generator.Reply.array;
import static io.respool.bench.generator.Reply.bulk;
import static io.respool.bench.generator.Reply.exactly;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.respool.bench.generator.Reply;
import io.respool.bench.generator.Script;
import io.respool.bench.generator.Traffic;
import io.respool.bench.generator.Trip;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** What the generator's clients send. Each has keys and values of its own, so a reply gone astray fails the run. */
final class Scripts {

    static final int WIDE_CLIENTS = 20;
    private static final int WIDTH = 1_000;
    private static final String HOT_VALUE = value("hot", 64);
    private static final String SWAP = "redis.call('SET', KEYS[1], ARGV[1]) return redis.call('GET', KEYS[1])";
    private static final String SWAP_SHA = sha1(SWAP);

    static final List<List<String>> SET_HOT_KEY = List.of(List.of("SET", "hot", HOT_VALUE));
    static final List<List<String>> LOAD_SCRIPT = List.of(List.of("SCRIPT", "LOAD", SWAP));

    /** For each client a list, and a stream of a tenth as many entries. */
    static final List<List<String>> FILL_COLLECTIONS = IntStream.range(0, WIDE_CLIENTS)
            .mapToObj(client ->
                    List.of("EVAL", """
                    for i = 1, ARGV[2] do redis.call('RPUSH', KEYS[1], ARGV[1]) end
                    for i = 1, ARGV[2] / 10 do redis.call('XADD', KEYS[2], i .. '-0', 'a', ARGV[1], 'b', ARGV[1]) end
                    """, "2", "list:" + client, "stream:" + client, element(client), "" + WIDTH))
            .toList();

    static final Trip GET_HOT_KEY = Trip.get("hot", HOT_VALUE);

    static final List<List<String>> SET_OWN_KEYS = IntStream.range(0, 200)
            .mapToObj(client -> List.of("SET", key(client, 0), value(key(client, 0), 64)))
            .toList();

    static final Traffic QUIET_SUBSCRIBER = Traffic.idle(
            1, Trip.of(exactly("*3\r\n" + bulk("subscribe") + bulk("quiet") + ":1\r\n"), "SUBSCRIBE", "quiet"));
    static final Traffic QUIET_WATCHER = Traffic.idle(1, Trip.of(OK, "WATCH", "quiet"));

    private Scripts() {}

    static List<Trip> pushes(int client) {
        String list = key(client, 0) + ":list";
        String value = value(list, 64);
        return List.of(pipelined(
                8, i -> Trip.of(INTEGER, "LPUSH", list, value).and(Trip.of(Reply.value(value), "RPOP", list))));
    }

    static List<Trip> publishes(int client) {
        return List.of(pipelined(16, i -> Trip.of(INTEGER, "PUBLISH", key(client, i), HOT_VALUE)));
    }

    static List<Trip> evalshas(int client) {
        return List.of(pipelined(16, i -> evalsha(client).get(0)));
    }

    static List<Trip> getOwnKey(int client) {
        return List.of(Trip.get(key(client, 0), value(key(client, 0), 64)));
    }

    /** A trip of SETs, then a trip of GETs of the same keys. */
    static Script setGet(int pipeline, int valueBytes) {
        return client -> List.of(
                pipelined(pipeline, i -> Trip.set(key(client, i), value(key(client, i), valueBytes))),
                pipelined(pipeline, i -> Trip.get(key(client, i), value(key(client, i), valueBytes))));
    }

    static List<Trip> wide(int client) {
        String[] elements = Collections.nCopies(WIDTH, element(client)).toArray(String[]::new);
        return List.of(Trip.of(exactly(array(elements)), "LRANGE", "list:" + client, "0", "-1"));
    }

    static List<Trip> nested(int client) {
        StringBuilder entries = new StringBuilder("*" + WIDTH / 10 + "\r\n");
        for (int i = 1; i <= WIDTH / 10; i++) {
            entries.append("*2\r\n").append(bulk(i + "-0")).append(array("a", element(client), "b", element(client)));
        }
        return List.of(Trip.of(exactly(entries.toString()), "XRANGE", "stream:" + client, "-", "+"));
    }

    static List<Trip> mixed(int client) {
        String key = key(client, 0);
        String value = value(key, 64);
        return List.of(Trip.of(OK, "SET", key, value, "EX", "600")
                .and(Trip.get(key, value))
                .and(Trip.of(INTEGER, "INCR", key + ":count"))
                .and(Trip.of(INTEGER, "EXPIRE", key + ":count", "600"))
                .and(Trip.of(INTEGER, "HSET", key + ":hash", "field", value))
                .and(Trip.of(exactly(array("field", value)), "HGETALL", key + ":hash"))
                .and(Trip.of(INTEGER, "LPUSH", key + ":list", value))
                .and(Trip.of(Reply.value(value), "RPOP", key + ":list"))
                .and(Trip.of(INTEGER, "SADD", key + ":set", value))
                .and(Trip.of(INTEGER, "ZADD", key + ":zset", "1", value))
                .and(Trip.of(exactly(array(value)), "ZRANGE", key + ":zset", "0", "-1"))
                .and(Trip.of(exactly(array(value, value)), "MGET", key, key)));
    }

    /** Replies of the types that RESP3 added: a map, a double, a set and a null. */
    static List<Trip> resp3(int client) {
        String key = key(client, 0);
        String value = value(key, 64);
        return List.of(Trip.of(INTEGER, "HSET", key + ":hash", "field", value)
                .and(Trip.of(exactly("%1\r\n" + bulk("field") + bulk(value)), "HGETALL", key + ":hash"))
                .and(Trip.of(INTEGER, "ZADD", key + ":zset", "1.5", value))
                .and(Trip.of(exactly(",1.5\r\n"), "ZSCORE", key + ":zset", value))
                .and(Trip.of(INTEGER, "SADD", key + ":set", value))
                .and(Trip.of(exactly("~1\r\n" + bulk(value)), "SMEMBERS", key + ":set"))
                .and(Trip.set(key, value))
                .and(Trip.of(exactly("_\r\n"), "GET", key + ":none")));
    }

    static List<Trip> evalsha(int client) {
        String value = value(key(client, 0), 64);
        return List.of(Trip.of(Reply.value(value), "EVALSHA", SWAP_SHA, "1", key(client, 0), value));
    }

    static List<Trip> transaction(int client) {
        String key = key(client, 0);
        String value = value(key, 64);
        return List.of(Trip.of(OK, "MULTI")
                .and(Trip.of(QUEUED, "SET", key, value))
                .and(Trip.of(QUEUED, "GET", key))
                .and(Trip.of(exactly("*2\r\n+OK\r\n" + bulk(value)), "EXEC"))
                .countedAs(1));
    }

    /** Check and set, on a key that nobody else touches: an abort is a wrong reply. */
    static List<Trip> checkAndSet(int client) {
        String key = key(client, 0);
        Trip check = Trip.of(OK, "WATCH", key).and(Trip.of(INTEGER, "STRLEN", key));
        return List.of(check.countedAs(0), transaction(client).get(0));
    }

    static Trip select(int client) {
        return Trip.of(OK, "SELECT", "" + client % 16);
    }

    static List<List<String>> addUsers(int users) {
        return IntStream.range(0, users)
                .mapToObj(user -> List.of("ACL", "SETUSER", "user" + user, "on", ">password" + user, "~*", "+@all"))
                .toList();
    }

    static IntFunction<Trip> logIn(int users) {
        return client -> Trip.of(OK, "AUTH", "user" + client % users, "password" + client % users);
    }

    private static String sha1(String script) {
        try {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-1").digest(script.getBytes(UTF_8)));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    private static Trip pipelined(int depth, IntFunction<Trip> command) {
        return Trip.pipeline(IntStream.range(0, depth).mapToObj(command).toList());
    }

    private static String key(int client, int index) {
        return "key:" + client + ":" + index;
    }

    private static String element(int client) {
        return value("element:" + client, 16);
    }

    /** A value of that size that ends as its owner's name does. */
    private static String value(String owner, int bytes) {
        int kept = Math.min(bytes, owner.length());
        return ".".repeat(bytes - kept) + owner.substring(owner.length() - kept);
    }
}
