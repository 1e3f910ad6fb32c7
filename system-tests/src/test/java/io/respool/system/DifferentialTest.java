package io.respool.system;

import io.respool.testkit.Reply;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Random commands from several clients, alone and pipelined, give the same bytes as from a second Redis. */
class DifferentialTest {
    private static final int CLIENTS = 5;
    private static final int STEPS = 1000;

    // Set members are integers and collections stay small, so that order does not depend on a server's hash seed.
    private static final List<String> DATA = List.of(
            "SET <s|a:s|n> <1|x|''|'a b'|'\r\n+OK\r\n'|\u00ff\u00fe> <|||NX|XX|GET|KEEPTTL|BOGUS>",
            "<GET|get|GeT|STRLEN|GETDEL|INCR|DECR> <s|a:s|n|l|none>",
            "INCRBYFLOAT <n|s> <0.5|x>",
            "APPEND <s|a:s> <1|z>",
            "MSET s 1 <a:s|n> 2",
            "MGET s a:s l none",
            "<DEL|UNLINK|EXISTS|TYPE|PERSIST> <s|a:s|n|l|a:l|h|set|z|x>",
            "<RENAME|COPY> <s|l|h> <n|a:l>",
            "EXPIREAT <s|l|h> <1|4000000000>",
            "<LPUSH|RPUSH> <l|a:l|s> <a|b|a b c>",
            "<LPOP|RPOP> <l|a:l|none> <||2>",
            "LRANGE <l|a:l> 0 -1",
            "LMOVE <l|a:l> <l|a:l|s> LEFT RIGHT",
            "HSET h <f|g|i> <1|v>",
            "<HGETALL|HKEYS|HLEN> <h|none|s>",
            "<SADD|SREM|SISMEMBER> set <1|2|3>",
            "SMEMBERS <set|none>",
            "ZADD z <1|2.5|-inf|nan> <a|b|c>",
            "ZRANGE <z|none> 0 -1 <|WITHSCORES>",
            "ZSCORE z <a|b|none>",
            "<ZPOPMIN|ZPOPMAX> z <|2>",
            "XADD x <1|2|3|4|5>-<1|2|3> f v",
            "XRANGE x - +",
            "XREAD STREAMS x <0|3|$>",
            "SETBIT n <1|9> 1",
            "<PFADD|PFCOUNT> p <a|b>",
            "GEOADD g 13.36 38.11 <a|b>",
            "GEOPOS g a none",
            "PING <|hello|a b>",
            "ECHO <hi|''>",
            "DBSIZE",
            "EVAL 'return redis.call(\"<incr|get|hgetall>\", KEYS[1])' 1 <n|h|a:s>",
            "EVAL 'redis.setresp(3) return {1, false, {}, {ok=\"fine\"}, {double=1.5}, {map={a=1}}}' 0",
            "EVAL '<return|error(\"no\")|syntax error>' 0",
            "SCRIPT LOAD 'return 1'",
            "EVALSHA <e0e1f9fabfc9d4800c877a703b823ac0578ff8db|ffffffffffffffffffffffffffffffffffffffff> 0",
            "<GET|SET|HSET|LPUSH|EVAL|BLPOP|ECHO|SELECT|WATCH|CLIENT>",
            "<GET|MULTI|DISCARD|UNWATCH|SELECT> a b",
            "<NOSUCH|nosuch a b|OBJECT NOSUCH|CLIENT NOSUCH>");
    private static final List<String> CLIENT_STATE = List.of(
            "CLIENT SETNAME <one|two|''|'a b'>",
            "client <getname|GETNAME|GETREDIR|TRACKINGINFO>",
            "CLIENT SETINFO <LIB-NAME|lib-ver|other> <x|'a b'>",
            "CLIENT <NO-EVICT|NO-TOUCH> <on|off|maybe>",
            "ACL WHOAMI");
    private static final List<String> DATABASES = List.of(
            "SELECT <0|1|2>", "SELECT <0|1|2|16|-1|x>", "MOVE <s|l> <0|1>", "<SWAPDB 0 1|FLUSHDB|DBSIZE|DBSIZE>");
    private static final List<String> LOGINS = List.of(
            "HELLO <|2|3|3|4|x>",
            "HELLO <2|3> AUTH <all|reader|prefixed|stuck|nobody> <pw|pw|wrong> <|SETNAME hi>",
            "AUTH <all|all|reader|prefixed|stuck|default|nobody> <pw|pw|pw|wrong>",
            "AUTH pw");
    private static final List<String> SUCCESSFUL_LOGINS =
            List.of("HELLO <2|3> <|AUTH all pw>", "AUTH <all|reader|prefixed|stuck|default> pw");
    private static final List<String> WATCHES = List.of("WATCH <s|n|l|a:s|none> <|h|z>", "WATCH <s|n>", "UNWATCH");
    private static final List<String> BLOCKING_IN_MULTI = List.of(
            "<BLPOP|BRPOP> <l|none> a:l 0", "BRPOPLPUSH <l|none> a:l 0", "BZPOPMIN z 0", "XREAD BLOCK 0 STREAMS x $");

    @ParameterizedTest
    @MethodSource("io.respool.system.Dice#seeds")
    void acrossDatabasesProtocolsAndUsers(long seed) {
        compare(seed, DATABASES);
    }

    /** Apart from databases and flushes, either of which may abort a watch without a conflict. */
    @ParameterizedTest
    @MethodSource("io.respool.system.Dice#seeds")
    void withWatchedKeys(long seed) {
        compare(seed, WATCHES);
    }

    private static void compare(long seed, List<String> topic) {
        try (Twins twins = seed % 2 == 0 ? new Twins("workers=2", "budget=6") : new Twins()) {
            twins.onBothServers(
                    "ACL SETUSER all on >pw ~* &* +@all",
                    "ACL SETUSER reader on >pw ~* +@read +@connection +@transaction",
                    "ACL SETUSER prefixed on >pw ~a:* +@all",
                    "ACL SETUSER stuck on >pw ~* +@all -select -multi -client -ping");
            List<Twins.Pair> clients =
                    Stream.generate(twins::connect).limit(CLIENTS).toList();
            Dice.play(seed, dice -> {
                List<Generator> generators = Stream.generate(() -> new Generator(dice, topic))
                        .limit(CLIENTS)
                        .toList();
                for (int step = 0; step < STEPS; step++) {
                    int who = dice.below(CLIENTS);
                    String[] commands = IntStream.range(0, dice.below(2) == 0 ? 1 : 2 + dice.below(10))
                            .mapToObj(position -> generators.get(who).next(position == 0))
                            .toArray(String[]::new);
                    dice.note(who, commands);
                    generators.get(who).saw(clients.get(who).samePipelined(commands));
                }
            });
        }
    }

    /** One client's commands. It sends no login that might land in a transaction, and nothing that might block. */
    private static final class Generator {
        private final Dice dice;
        private final List<String> topic;
        private boolean maybeInMulti;
        private boolean surelyInMulti;

        Generator(Dice dice, List<String> topic) {
            this.dice = dice;
            this.topic = topic;
        }

        String next(boolean firstInPipeline) {
            int roll = dice.below(100);
            if (roll < 8) {
                maybeInMulti = true;
                return "MULTI";
            }
            if (roll < (maybeInMulti ? 30 : 10)) {
                maybeInMulti = false;
                surelyInMulti = false;
                return dice.command(List.of("<EXEC|EXEC|EXEC|EXEC|exec|DISCARD|RESET|EXEC extra>"));
            }
            if (roll < 20) {
                // From 7.2, Redis leaves a failed login unanswered while it has earlier replies to send.
                return dice.command(firstInPipeline ? LOGINS : SUCCESSFUL_LOGINS);
            }
            if (roll < 40) {
                return dice.command(dice.below(3) == 0 ? CLIENT_STATE : topic);
            }
            return dice.command(surelyInMulti && roll < 50 ? BLOCKING_IN_MULTI : DATA);
        }

        void saw(List<Reply> replies) {
            String last = replies.get(replies.size() - 1).raw();
            surelyInMulti = last.equals("+QUEUED\r\n");
        }
    }
}
