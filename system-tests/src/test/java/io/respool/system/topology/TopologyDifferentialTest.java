package io.respool.system.topology;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.testkit.Certificates;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisSentinels;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** On every topology, random commands from several clients give the same bytes as from a standalone Redis. */
class TopologyDifferentialTest {
    private static final long SEED = Long.getLong("respool.seed", 1);
    private static final Pattern CHOICE = Pattern.compile("<([^<>]*)>");
    private static final List<String> TAGS = List.of("{a}", "{b}", "{c}", "{d}");
    private static final List<String> USERS = List.of(
            "ACL SETUSER all on >pw ~* &* +@all", "ACL SETUSER reader on >pw ~* +@read +@connection +@transaction");

    /** Within one slot, whose tag is written @. */
    private static final List<String> ONE_SLOT = List.of(
            "SET @<s|n> <1|x|\r\n+OK\r\n>",
            "<GET|INCR|STRLEN|GETDEL|TYPE|DEL> @<s|n|l|h|none>",
            "<RENAME|COPY|MSETNX|RPOPLPUSH> @<s|l|n> @<s|l|m>",
            "<LPUSH|RPUSH> @<l|m|s> <a|b>",
            "LRANGE @<l|m> 0 -1",
            "HSET @h <f|g> <1|v>",
            "HGETALL @<h|none|s>",
            "ZADD @z <1|2.5|nan> <a|b>",
            "<ZRANGE @z 0 -1 WITHSCORES|ZPOPMIN @z|ZUNION 2 @z @none>",
            "<XADD @x 1-1 f v|XADD @x 2-1 f v|XREAD STREAMS @x 0|DEL @x>",
            "EVAL return(redis.call('<incr|get|hgetall>',KEYS[1])) 1 @<n|h>",
            "<PING|ECHO hi|GET|SET @s|NOSUCH @s|ZUNION x @z>");

    /** Outside transactions. */
    private static final List<String> ALONE = List.of(
            "<MGET|EXISTS|TOUCH> {<a|b|c>}s {<a|b|d>}<n|l> {<c|a>}<s|none>",
            "<DEL|UNLINK> {<a|b|c>}s {<a|b|d>}<n|l>",
            "MSET {<a|b|c>}s 1 {<a|b|d>}n 2",
            "DBSIZE",
            "HELLO <2|3>",
            "AUTH <all|all|reader> pw",
            "CLIENT <GETNAME|SETNAME one>");

    private final Random random = new Random(SEED);

    @Test
    void aClusterWhoseSlotsMove() {
        try (RedisCluster cluster = RedisCluster.start(3, 0);
                Front front = Front.start(cluster.url(), "workers=2", "budget=6")) {
            compare(cluster.nodes(), front::connect, 1, () -> {
                String tag = pick(TAGS);
                RedisServer owner = cluster.owner(tag);
                cluster.moveSlot(
                        cluster.slot(tag),
                        pick(cluster.nodes().stream()
                                .filter(node -> node != owner)
                                .toList()));
            });
        }
    }

    @Test
    void aPrimaryFoundThroughSentinel() {
        try (RedisSentinels group = RedisSentinels.start(1, 1);
                Front front = Front.start(group.url())) {
            compare(List.of(group.primary()), front::connect, 3, () -> {});
        }
    }

    @Test
    void tlsOnBothSides(@TempDir Path folder) {
        Certificates certificates = new Certificates(folder);
        Certificates.Identity identity = certificates.server();
        int port = RedisServer.freePort();
        String[] settings = {
            "upstream-ca=" + certificates.ca(), "tls-cert=" + identity.cert(), "tls-key=" + identity.key()
        };
        try (RedisServer redis = RedisServer.startLocal(
                        certificates.redisArguments(port, identity, false).toArray(String[]::new));
                Front front = Front.start("rediss://localhost:" + port, settings)) {
            compare(
                    List.of(redis),
                    () -> RespClient.connectTls("localhost", front.port(), certificates.context()),
                    3,
                    () -> {});
        }
    }

    private void compare(List<RedisServer> servers, Supplier<RespClient> connect, int databases, Runnable upset) {
        List<RespClient> proxied = Stream.generate(connect).limit(4).toList();
        try (RedisServer oracle = RedisServer.start()) {
            Stream.concat(servers.stream(), Stream.of(oracle))
                    .forEach(server -> server.admin().pipeline(USERS.toArray(String[]::new)));
            List<RespClient> direct = Stream.generate(oracle::connect).limit(4).toList();
            for (int step = 0; step < 1500; step++) {
                int who = random.nextInt(4);
                String[] commands = batch(databases).toArray(String[]::new);

                assertThat(transcript(proxied.get(who), commands))
                        .as("seed %d, step %d: %s", SEED, step, List.of(commands))
                        .isEqualTo(transcript(direct.get(who), commands));

                if (step % 20 == 0) {
                    upset.run();
                }
            }
            direct.forEach(RespClient::close);
        } finally {
            proxied.forEach(RespClient::close);
        }
    }

    /** The replies, with HELLO's cut to its type: it describes the server. */
    private static List<String> transcript(RespClient client, String[] commands) {
        return client.pipeline(commands).stream()
                .map(reply -> reply.map().containsKey("proto") ? "" + reply.type() : reply.toString())
                .toList();
    }

    private List<String> batch(int databases) {
        // From 7.2 on, Redis answers a failed AUTH only if no reply is ahead of it.
        List<String> commands = new ArrayList<>(random.nextInt(20) == 0 ? List.of("AUTH nobody pw") : List.of());
        for (int i = random.nextInt(6); i >= 0; i--) {
            String tag = pick(TAGS);
            int roll = random.nextInt(20);
            if (roll < 3) {
                commands.add("MULTI");
                Stream.generate(() -> fill(ONE_SLOT, tag))
                        .limit(random.nextInt(4))
                        .forEach(commands::add);
                commands.add(random.nextInt(8) == 0 ? "DISCARD" : "EXEC");
            } else if (roll == 3) {
                commands.addAll(List.of("RPUSH " + tag + "q job", "BLPOP " + tag + "none " + tag + "q 1"));
            } else if (roll == 4 && databases > 1) {
                commands.add("SELECT " + random.nextInt(databases));
            } else {
                commands.add(fill(roll < 9 ? ALONE : ONE_SLOT, tag));
            }
        }
        return commands;
    }

    private String fill(List<String> templates, String tag) {
        return CHOICE.matcher(pick(templates).replace("@", tag))
                .replaceAll(choice ->
                        Matcher.quoteReplacement(pick(List.of(choice.group(1).split("\\|", -1)))));
    }

    private <T> T pick(List<T> options) {
        return options.get(random.nextInt(options.size()));
    }
}
