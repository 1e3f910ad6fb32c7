package io.respool.command;

import java.util.List;
import java.util.function.Function;

/** What the server's COMMAND output cannot tell: which commands touch a connection's state, and how. */
final class Builtins {
    /** Kinds, each with entries of the form {@code name/arity[/first version]}. A feature may serve what is refused here. */
    private static final String KINDS = """
            CONTAINER client/-2 script/-2 function/-2/70000 config/-2 acl/-2
            PLAIN config|set/-4 acl|setuser/-3 acl|deluser/-3 acl|load/2
            PLAIN swapdb/3
            REFUSED script|kill/2 function|kill/2/70000 function|stats/2/70000 client|unpause/2
            PLAIN client|pause/-3
            REFUSED info/-1
            REFUSED auth/-2
            REFUSED hello/-1
            REFUSED reset/1
            REFUSED quit/-1
            REFUSED select/2
            REFUSED readonly/1 readwrite/1 asking/1
            REFUSED client|id/2 client|info/2 client|setname/3 client|getname/2 client|reply/3
            REFUSED client|no-evict/3/70000 client|setinfo/4/70200 client|no-touch/3/70200 client|capa/-3/999999
            REFUSED client|list/-2 client|kill/-3 client|unblock/-3
            REFUSED client|tracking/-3 client|caching/3 client|getredir/2 client|trackinginfo/2
            REFUSED multi/1
            REFUSED exec/1
            REFUSED discard/1
            REFUSED watch/-2
            REFUSED unwatch/1
            REFUSED blpop/-3 brpop/-3 blmove/6 brpoplpush/4 bzpopmin/-3 bzpopmax/-3 xread/-4 xreadgroup/-7
            REFUSED blmpop/-5/70000 bzmpop/-5/70000
            REFUSED wait/3 waitaof/4/70200
            REFUSED subscribe/-2 psubscribe/-2 ssubscribe/-2/70000
            REFUSED unsubscribe/-1 punsubscribe/-1 sunsubscribe/-1/70000
            REFUSED monitor/1
            GUARDED debug/-2 shutdown/-1 module/-2 replicaof/3 slaveof/3 failover/-1
            REFUSED sync/1 psync/-3 replconf/-1 script|debug/3
            HTTP post/-1 host:/-1
            PLAIN client|help/2 module|list/2 module|help/2 ping/-1
            """;

    private static final String SCRIPTS = "eval evalsha eval_ro evalsha_ro fcall fcall_ro";
    private static final String FEEDERS = "lpush rpush lmove rpoplpush zadd zincrby zunionstore zinterstore zdiffstore"
            + " zrangestore geoadd geosearchstore georadius georadiusbymember sort xadd xgroup rename renamenx copy"
            + " move restore";
    private static final String COALESCING =
            "get mget getrange strlen exists type getbit hget hmget hgetall hkeys hvals"
                    + " hlen hexists lindex llen lrange smembers sismember smismember scard zscore zmscore zcard zcount zrank"
                    + " zrevrank zrange zrevrange zrangebyscore zrevrangebyscore xlen xrange xrevrange";

    private Builtins() {}

    /** Sets each entry's kind and arity, and whether a server of that version has it. */
    static void declare(Function<String, Command> commands, int version) {
        for (String line : KINDS.lines().toList()) {
            List<String> words = words(line);
            for (String entry : words.subList(1, words.size())) {
                String[] fields = entry.split("/", -1);
                Command command = commands.apply(fields[0]);
                command.kind = Kind.valueOf(words.get(0));
                command.arity = Integer.parseInt(fields[1]);
                command.exists = fields.length == 2 || version >= Integer.parseInt(fields[2]);
            }
        }
        mark(commands, SCRIPTS, Command.SCRIPT | Command.FENCED | Command.FEEDS);
        mark(commands, "script function", Command.FENCED);
        mark(commands, "publish spublish pfcount", Command.MAY_REPLICATE);
        mark(commands, "scan sscan hscan zscan eval_ro evalsha_ro", Command.SAME_SERVER);
        mark(commands, FEEDERS, Command.FEEDS);
        mark(commands, COALESCING, Command.COALESCES);
        mark(commands, "publish spublish pubsub", Command.COUNTS_SUBSCRIBERS);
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
