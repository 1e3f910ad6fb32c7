package io.respool.system.servers;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Dice;
import io.respool.system.Everyday;
import io.respool.system.Hosted;
import io.respool.system.Twins;
import io.respool.testkit.Imitation;
import io.respool.testkit.Provider;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Under each provider's restrictions, a feature works as it does directly, or is refused with its cause. */
class ProviderTest {
    private static final List<String> COMMANDS = List.of(
            "SET <s|n> <1|x> <||NX|XX>",
            "<GET|INCR|DEL|TYPE|EXISTS> <s|n|l|none>",
            "<LPUSH|RPUSH> <l|s> <a|b>",
            "<LPOP|LLEN|HGETALL> <l|h|none>",
            "HSET h <f|g> v",
            "ZADD z <1|2.5> <a|b>",
            "ZRANGE z 0 -1 WITHSCORES",
            "MGET s n l",
            "EVAL 'return redis.call(\"incr\", KEYS[1])' 1 <n|l>",
            "PUBLISH news x",
            "<PING|DBSIZE|ECHO hi>",
            "SELECT <0|1|2>");

    /** None may go in a transaction. */
    private static final List<String> SET_UP = List.of("HELLO <2|3>", "CLIENT <GETNAME|SETNAME a>", "AUTH default x");

    @ParameterizedTest
    @EnumSource
    void randomCommandsGetTheBytesThatTheyGetDirectly(Provider provider) {
        try (Hosted hosted = Hosted.by(provider);
                RedisServer oracle = RedisServer.start();
                Imitation direct = Imitation.before(oracle, provider)) {
            List<Twins.Pair> clients = IntStream.range(0, 4)
                    .mapToObj(i -> new Twins.Pair(hosted.connect(), direct.connect()))
                    .toList();
            Dice.play(provider.name().hashCode() + 1, dice -> {
                for (int step = 0; step < 120; step++) {
                    int who = dice.below(clients.size());
                    List<String> commands = new ArrayList<>();
                    IntStream.rangeClosed(0, dice.below(4)).forEach(i -> commands.add(dice.command(COMMANDS)));
                    int roll = dice.below(10);
                    if (roll < 3) {
                        commands.add(0, "MULTI");
                        commands.add(dice.command(List.of("<EXEC|EXEC|DISCARD>")));
                        if (roll < 2) {
                            // Without tracking, a watch that idles while others need its connection may abort.
                            commands.addAll(0, List.of("WATCH s n", dice.command(List.of("<GET s|SET n 1|UNWATCH>"))));
                        }
                    } else if (roll == 3) {
                        // Directly, an AUTH on Dragonfly also selects database 0.
                        commands.clear();
                        commands.addAll(List.of(dice.command(SET_UP), "SELECT 0"));
                    }
                    dice.note(who, commands.toArray(String[]::new));
                    if (dice.below(2) == 0) {
                        clients.get(who).same(commands.toArray(String[]::new));
                    } else {
                        clients.get(who).samePipelined(commands.toArray(String[]::new));
                    }
                }
            });
        }
    }

    @ParameterizedTest
    @EnumSource
    void everyFeatureWorksOrNamesWhyNot(Provider provider) {
        try (Hosted hosted = Hosted.by(provider)) {
            Everyday.exercise(hosted.rig().proxy(), 1);
            cachesAreInvalidatedOrRefused(hosted);
            Reply replicas = hosted.connect("SET k v").call("WAIT", 1, 20);
            assertThat(replicas.raw()).matches(":0\r\n|-ERR respool: .*\r\n");
        }
    }

    private static void cachesAreInvalidatedOrRefused(Hosted hosted) {
        RespClient cache = hosted.connect();
        if (cache.call("HELLO", 3).isError()) {
            return;
        }
        Reply tracking = cache.call("CLIENT", "TRACKING", "on");
        if (tracking.isError()) {
            assertThat(tracking.text()).containsAnyOf("unknown", "is not Redis");
            return;
        }
        cache.ok("GET", "cached");
        hosted.admin().ok("SET", "cached", "v");
        assertThat(cache.read().get(1).texts()).containsExactly("cached");
    }
}
