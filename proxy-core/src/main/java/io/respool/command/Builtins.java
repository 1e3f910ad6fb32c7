package io.respool.command;

import java.util.List;
import java.util.function.Function;

/** What the server's COMMAND output cannot tell: which commands touch a connection's state, and how. */
final class Builtins {
    /**
     * Kinds, each with entries of the form {@code name[/arity[/first version]]}. The arity is given for subcommands,
     * which Redis 6 does not list, and the version where not every server has it. A feature may serve what is refused here.
     */
    private static final String KINDS = """
            CONTAINER client script function//70000 config acl
            PLAIN config|set/-4 acl|setuser/-3 acl|deluser/-3 acl|load/2 client|pause/-3 client|help/2
            PLAIN swapdb ping
            REFUSED script|kill/2 function|kill/2/70000 function|stats/2/70000 client|unpause/2/60200
            REFUSED info auth hello reset//60200 quit select readonly readwrite asking
            REFUSED client|id/2 client|info/2/60200 client|setname/3 client|getname/2 client|reply/3
            REFUSED client|no-evict/3/70000 client|setinfo/4/70200 client|no-touch/3/70200 client|capa/-3/999999
            REFUSED client|list/-2 client|kill/-3 client|unblock/-3
            REFUSED client|tracking/-3 client|caching/3 client|getredir/2 client|trackinginfo/2/60200
            REFUSED multi exec discard watch unwatch
            REFUSED blpop brpop brpoplpush bzpopmin bzpopmax xread xreadgroup blmove//60200 blmpop//70000 bzmpop//70000
            REFUSED wait waitaof//70200
            REFUSED subscribe psubscribe ssubscribe//70000 unsubscribe punsubscribe sunsubscribe//70000 monitor
            REFUSED sync psync replconf script|debug/3
            REFUSED himport//81000 blmovem//81000
            GUARDED debug shutdown module replicaof slaveof failover//60200
            PLAIN module|list/2 module|help/2
            HTTP post host:
            """;

    private static final String SCRIPTS = "eval evalsha eval_ro evalsha_ro fcall fcall_ro";
    private static final String FEEDERS =
            "lpush rpush lmove lmovem rpoplpush zadd zincrby zunionstore zinterstore zdiffstore"
                    + " zrangestore geoadd geosearchstore georadius georadiusbymember sort xadd xgroup rename renamenx copy"
                    + " move restore";
    private static final String COALESCING =
            "get mget getrange strlen exists type getbit hget hmget hgetall hkeys hvals"
                    + " hlen hexists lindex llen lrange smembers sismember smismember scard zscore zmscore zcard zcount zrank"
                    + " zrevrank zrange zrevrange zrangebyscore zrevrangebyscore xlen xrange xrevrange substr lcs bitcount"
                    + " bitpos bitfield_ro hstrlen lpos sinter sunion sdiff sintercard zlexcount zrangebylex zrevrangebylex zunion"
                    + " zinter zdiff zintercard geopos geodist geohash geosearch";
    private static final String SMALL_REPLIES =
            "ping echo set setex psetex setnx mset msetnx append setrange strlen incr incrby decr decrby setbit getbit"
                    + " bitcount bitpos bitop del unlink exists type touch copy move rename renamenx restore dbsize expire"
                    + " pexpire expireat pexpireat persist ttl pttl expiretime pexpiretime hset hsetnx hmset hdel hexists"
                    + " hincrby hlen hstrlen lpush rpush lpushx rpushx linsert lset lrem ltrim llen sadd srem smove scard"
                    + " sismember smismember sinterstore sunionstore sdiffstore zadd zincrby zrem zcard zcount zlexcount"
                    + " zscore zrank zrevrank zremrangebyrank zremrangebyscore zremrangebylex zunionstore zinterstore"
                    + " zdiffstore zrangestore geoadd pfadd pfcount pfmerge xadd xack xdel xlen xtrim publish spublish";

    private Builtins() {}

    /** Sets each entry's kind and arity, and whether a server of that release has it. */
    static void declare(Function<String, Command> commands, Release release) {
        for (String line : KINDS.lines().toList()) {
            List<String> words = words(line);
            for (String entry : words.subList(1, words.size())) {
                String[] fields = (entry + "//").split("/", -1);
                Command command = commands.apply(fields[0]);
                CommandInfo known = Catalog.find(fields[0]);
                command.kind = Kind.valueOf(words.get(0));
                command.arity =
                        fields[1].isEmpty() ? (known == null ? -1 : known.arity()) : Integer.parseInt(fields[1]);
                command.exists = fields[2].isEmpty() || release.redis() >= Integer.parseInt(fields[2]);
            }
        }
        mark(commands, SCRIPTS, Command.SCRIPT | Command.FENCED | Command.WAKES);
        mark(commands, "eval eval_ro", Command.SCRIPT_TEXT);
        mark(commands, "script function", Command.FENCED);
        mark(commands, "publish spublish pfcount eval evalsha fcall", Command.MAY_REPLICATE);
        mark(commands, "scan sscan hscan zscan eval_ro evalsha_ro", Command.SAME_SERVER);
        mark(commands, FEEDERS, Command.WAKES);
        mark(commands, COALESCING, Command.COALESCES);
        mark(commands, SMALL_REPLIES, Command.SMALL_REPLY);
        mark(commands, "publish spublish pubsub", Command.COUNTS_SUBSCRIBERS);
    }

    /** Whether a subcommand that the proxy does not know is refused, since it may change the connection. */
    static boolean keepsState(Command parent) {
        return parent.is("client") || parent.is("himport");
    }

    /** The option with which a command blocks though no flag says so; empty if there is none. */
    static String blockingOption(Command command) {
        return command.is("ts.read") ? "block" : "";
    }

    /** See {@link Command#cost}. */
    static int cost(Command command) {
        return switch (command.name()) {
            case "keys", "debug", "save", "flushall", "flushdb", "sort", "sort_ro" -> 2;
            case "set", "setex", "psetex", "mset", "msetnx" -> 0;
            default -> command.has(Command.SCRIPT) ? 2 : command.cost;
        };
    }

    private static void mark(Function<String, Command> commands, String names, int traits) {
        for (String name : words(names)) {
            commands.apply(name).traits |= traits;
        }
    }

    private static List<String> words(String text) {
        return List.of(text.split(" ", -1));
    }
}
