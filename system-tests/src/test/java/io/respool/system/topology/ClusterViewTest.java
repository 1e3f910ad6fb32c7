package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.stats.Snapshot;
import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a cluster shows as a whole is complete and agrees with itself, or is refused. */
class ClusterViewTest {
    private static final String COUNT_KEYS = "return #redis.call('KEYS', '*')";

    @AutoClose
    private static final RedisCluster CLUSTER = RedisCluster.start(3, 0);

    @BeforeEach
    void empty() {
        CLUSTER.nodes().forEach(node -> node.admin().pipeline("FLUSHALL", "SCRIPT FLUSH", "CONFIG RESETSTAT"));
    }

    @Test
    void aLoadedScriptThatWouldSeeOneNodeIsRefusedWhereverItWasLoaded() {
        try (Front front = Front.start(CLUSTER.url());
                Front other = Front.start(CLUSTER.url())) {
            RespClient client = front.connect();
            String counting = client.ok("SCRIPT", "LOAD", COUNT_KEYS).text();
            String harmless = client.ok("SCRIPT", "LOAD", "return 7").text();
            assertThat(client.call("EVALSHA", counting, 0).text()).contains("one node");
            assertThat(client.ok("EVALSHA", harmless, 0).integer()).isEqualTo(7);

            RespClient elsewhere = other.connect();
            assertThat(elsewhere.call("EVALSHA", counting, 0).text()).startsWith("NOSCRIPT");
            assertThat(elsewhere.ok("SCRIPT", "EXISTS", harmless).texts()).containsExactly("0");
            assertThat(elsewhere.ok("EVAL", "return 7", 0).integer()).isEqualTo(7);
            assertThat(elsewhere.ok("EVALSHA", harmless, 0).integer()).isEqualTo(7);
        }
    }

    @Test
    void soIsAFunction() {
        assumeTrue(CLUSTER.nodes().get(0).isAtLeast(7, 0));
        String library = "#!lua name=%s\nredis.register_function('%1$s', function() %s end)";
        for (RedisServer node : CLUSTER.nodes()) {
            node.admin().ok("FUNCTION", "LOAD", "REPLACE", library.formatted("counting", COUNT_KEYS));
            node.admin().ok("FUNCTION", "LOAD", "REPLACE", library.formatted("harmless", "return 7"));
        }
        try (Front front = Front.start(CLUSTER.url())) {
            RespClient client = front.connect();
            assertThat(client.call("FCALL", "counting", 0).text()).contains("one node");
            assertThat(client.ok("FCALL", "harmless", 0).integer()).isEqualTo(7);

            client.ok("FUNCTION", "LOAD", "REPLACE", library.formatted("harmless", COUNT_KEYS));
            assertThat(client.call("FCALL", "harmless", 0).text()).contains("one node");
        }
    }

    @Test
    void infoSumsEveryCountAndDerivesTheRestFromTheSums() {
        try (Front front = Front.start(CLUSTER.url())) {
            RespClient client = front.connect();
            IntStream.range(0, 60).forEach(i -> client.ok("SETEX", "k" + i, 1000, "v"));
            String onLast = CLUSTER.keyOn(CLUSTER.nodes().get(2), "list");
            client.ok("RPUSH", onLast, "x");
            client.call("INCR", onLast);

            Map<String, String> info = client.info("everything");

            assertThat(info.get("db0")).startsWith("keys=61,expires=60,avg_ttl=");
            assertThat(info.get("cmdstat_setex")).startsWith("calls=60,");
            assertThat(info.get("cmdstat_rpush")).startsWith("calls=1,");
            assertThat(info.get("errorstat_WRONGTYPE")).isEqualTo("count=1");
            double used = Double.parseDouble(info.get("used_memory"));
            assertThat(used).isGreaterThan(2.0 * CLUSTER.nodes().get(0).stat("used_memory_startup"));
            assertThat(info.get("used_memory_human")).isEqualTo(String.format(Locale.ROOT, "%.2fM", used / (1 << 20)));
            assertThat(Double.parseDouble(info.get("used_memory_peak"))).isGreaterThanOrEqualTo(used * 0.99);
            assertThat(Double.parseDouble(info.get("mem_fragmentation_ratio")))
                    .isCloseTo(Double.parseDouble(info.get("used_memory_rss")) / used, within(0.01));
        }
    }

    @Test
    void theSlowLogIsOneListOfTheLengthAskedFor() {
        CLUSTER.nodes().forEach(node -> node.admin().pipeline("CONFIG SET slowlog-log-slower-than 0", "SLOWLOG RESET"));
        try (Front front = Front.start(CLUSTER.url())) {
            RespClient client = front.connect();
            IntStream.range(0, 60).forEach(i -> client.ok("GET", "k" + i));

            Reply log = client.ok("SLOWLOG", "GET", 25);

            assertThat(log.raw()).startsWith("*25\r\n");
            assertThat(IntStream.range(0, 25).mapToObj(i -> log.get(i).get(0).integer()))
                    .doesNotHaveDuplicates();
            assertThat(client.ok("SLOWLOG", "GET").raw()).startsWith("*10\r\n");
        }
    }

    @Test
    void theLatestLatencySpikesAreThoseOfAllPrimaries() {
        try (RedisCluster cluster = RedisCluster.start(2, 0, "--latency-monitor-threshold", "1");
                Front front = Front.start(cluster.url())) {
            RespClient client = front.connect();
            String slow = "for i = 1, tonumber(ARGV[1]) do end";
            client.ok("EVAL", slow, 1, "a", 2_000_000);
            client.ok("EVAL", slow, 1, "b", 10_000_000);
            long longest = cluster.nodes().stream()
                    .mapToLong(node -> longestCommand(node.admin()))
                    .max()
                    .orElseThrow();

            assertThat(longestCommand(client)).isEqualTo(longest);
            assertThat(client.ok("LATENCY", "RESET", "command").integer()).isEqualTo(2);
        }
    }

    private static long longestCommand(RespClient client) {
        Reply events = client.ok("LATENCY", "LATEST");
        int at = 0;
        while (!events.get(at).get(0).text().equals("command")) {
            at++;
        }
        return events.get(at).get(3).integer();
    }

    /** The links set the highest bit of each cursor that a node gives, and clear it in each that it is given. */
    @Test
    void aScanIsCompleteWhenTheNodesCursorsUseAllSixtyFourBits() {
        Pattern cursor = Pattern.compile("^(\\*2\r\n|\\*\\d\r\n\\$4\r\nSCAN\r\n)\\$\\d+\r\n([1-9]\\d*)\r\n");
        try (RedisCluster cluster = RedisCluster.startBehindLinks(2);
                Front front = Front.start(cluster.url())) {
            RespClient client = front.connect();
            Set<String> keys = IntStream.range(0, 200).mapToObj(i -> "k" + i).collect(Collectors.toSet());
            keys.forEach(key -> client.ok("SET", key, "v"));
            for (RedisServer node : cluster.nodes()) {
                cluster.link(node).rewrite((direction, bytes) -> {
                    Matcher found = cursor.matcher(new String(bytes, ISO_8859_1));
                    if (!found.find()) {
                        return bytes;
                    }
                    String flipped = Long.toUnsignedString(Long.parseUnsignedLong(found.group(2)) ^ Long.MIN_VALUE);
                    return found.replaceFirst("$1\\$" + flipped.length() + "\r\n" + flipped + "\r\n")
                            .getBytes(ISO_8859_1);
                });
            }

            Set<String> seen = new HashSet<>();
            long next = 0;
            do {
                Reply page = client.ok("SCAN", next);
                seen.addAll(page.get(1).texts());
                next = Long.parseLong(page.get(0).text());
            } while (next != 0);

            assertThat(seen).isEqualTo(keys);
        }
    }

    @Test
    void nodesAreDialledByHostNameWhereTheClusterPrefersThat() {
        assumeTrue(CLUSTER.nodes().get(0).isAtLeast(7, 0));
        String[] naming = {"--cluster-announce-hostname", "localhost", "--cluster-preferred-endpoint-type", "hostname"};
        try (RedisCluster cluster = RedisCluster.start(1, 0, naming);
                Front front = Front.start(cluster.url())) {
            front.connect("SET k v");

            eventually(() -> assertThat(front.snapshot().upstream().nodes())
                    .map(Snapshot.Node::address)
                    .containsExactly("localhost:" + cluster.nodes().get(0).port()));
        }
    }

    @Test
    void seedsBehindLoadBalancersCountInTheBudgetOfTheNodeThatTheyReach() {
        try (RedisCluster cluster = RedisCluster.start(1, 0, "--cluster-announce-ip", "127.0.0.1");
                FaultyLink one = FaultyLink.to(cluster.nodes().get(0).port());
                FaultyLink two = FaultyLink.to(cluster.nodes().get(0).port());
                FaultyLink three = FaultyLink.to(cluster.nodes().get(0).port())) {
            RedisServer node = cluster.nodes().get(0);
            String seeds = List.of(one, two, three).stream()
                    .map(balancer -> "127.0.0.1:" + balancer.port())
                    .collect(Collectors.joining(","));
            try (Front front = Front.start("redis+cluster://" + seeds, "workers=1", "budget=4")) {
                // With no layout to tell, the node leaves the seeds open when it is back.
                node.admin().pipeline("CLUSTER FLUSHSLOTS", "CLUSTER SAVECONFIG");
                cluster.kill(node);
                Pause.millis(2500);

                cluster.restart(node);
                eventually(() -> assertThat(node.stat("connected_clients") - 1).isGreaterThanOrEqualTo(3));
                Pause.millis(1000);

                assertThat(node.stat("connected_clients") - 1).isLessThanOrEqualTo(front.budget());
                front.endsInOutage();
            }
        }
    }
}
