package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** No node is overlooked or overfilled as seeds, slots and members change. */
class ClusterMembersTest {
    @ParameterizedTest
    @CsvSource({"127.0.0.1, 1", "localhost, 0"})
    void aReloadToAnotherSeedKeepsTheBudgetAndKeepsDiscovering(String host, int seed) {
        try (RedisCluster cluster = RedisCluster.start(2, 0)) {
            List<RedisServer> nodes = cluster.nodes();
            nodes.forEach(node -> node.leaveRoomFor(4));
            try (Front front = Front.start("redis+cluster://" + nodes.get(0).address(), "workers=1")) {
                front.connect("PSUBSCRIBE *");
                RespClient client = front.connect();
                // From 7.2 this opens the last connection of the budget.
                client.call("WAITAOF", 0, 0, 100);

                String url = "redis+cluster://" + host + ":" + nodes.get(seed).port();
                front.proxy().reload(front.proxy().settings().with("upstream", url));

                RedisServer added = cluster.addPrimary();
                cluster.moveSlot(cluster.slot("k"), added);
                eventually(() -> added.admin().ok("SET", "k", "v"));
                // No redirect can teach it the new node, since DBSIZE names no key.
                eventually(() -> assertThat(client.ok("DBSIZE").integer()).isEqualTo(1));
                assertThat(nodes).allMatch(node -> node.stat("rejected_connections") == 0);
            }
        }
    }

    @Test
    void aScanMissesNoNodeWhenTheFirstSlotMoves() {
        try (RedisCluster cluster = RedisCluster.start(3, 0);
                Front front = Front.start(cluster.url())) {
            RespClient client = front.connect();
            List<String> keys = IntStream.range(0, 300).mapToObj(i -> "k" + i).toList();
            keys.forEach(key -> client.ok("SET", key, "v"));
            Reply page = client.ok("SCAN", 0, "COUNT", 1000);
            Set<String> seen = new HashSet<>(page.get(1).texts());

            cluster.moveSlot(0, cluster.nodes().get(2));
            cluster.awaitAgreement();
            // The empty key is in slot 0. The proxy has the new map once it is no longer redirected.
            eventually(() -> {
                long redirects = front.snapshot().upstream().redirects();
                client.ok("GET", "");
                assertThat(front.snapshot().upstream().redirects()).isEqualTo(redirects);
            });

            while (!page.get(0).text().equals("0")) {
                page = client.ok("SCAN", page.get(0).text(), "COUNT", 1000);
                seen.addAll(page.get(1).texts());
            }
            assertThat(seen).containsExactlyInAnyOrderElementsOf(keys);
        }
    }

    /** In a failover, a node that hears of the old primary's new role first shows its slots with no owner for a moment. */
    @Test
    void noPrimaryIsOverlookedWhileANodeShowsItsSlotsWithNoOwner() {
        Pattern lastRange = Pattern.compile("(?m)(?<= connected )\\d+-16383$");
        try (RedisCluster cluster = RedisCluster.startBehindLinks(2);
                Front front = Front.start(cluster.url())) {
            RespClient client = front.connect("SET a v", "SET b v");
            AtomicInteger layouts = new AtomicInteger();
            for (RedisServer node : cluster.nodes()) {
                cluster.link(node).rewrite((direction, bytes) -> {
                    Matcher range = lastRange.matcher(new String(bytes, ISO_8859_1));
                    return range.find() && layouts.incrementAndGet() <= 2
                            ? range.replaceFirst("[".repeat(range.group().length()))
                                    .getBytes(ISO_8859_1)
                            : bytes;
                });
            }

            Set<Long> sizes = new HashSet<>();
            eventually(() -> {
                sizes.add(client.ok("DBSIZE").integer());
                assertThat(layouts.get()).isGreaterThan(2);
            });
            assertThat(sizes).containsExactly(2L);
        }
    }

    @Test
    void aUserIsDeletedOnAPrimaryWithNoSlots() {
        try (RedisCluster cluster = RedisCluster.start(1, 0)) {
            String url = cluster.url();
            cluster.addPrimary();
            cluster.nodes().forEach(node -> node.admin().ok("ACL", "SETUSER", "app", "on", ">p"));
            try (Front front = Front.start(url)) {
                assertThat(front.connect().ok("ACL", "DELUSER", "app").integer())
                        .isEqualTo(1);
                for (RedisServer node : cluster.nodes()) {
                    assertThat(node.admin().ok("ACL", "USERS").texts()).containsExactly("default");
                }
            }
        }
    }

    @Test
    void waitKeepsItsTimeoutWithANodeDown() {
        try (RedisCluster cluster = RedisCluster.start(2, 0, "--cluster-require-full-coverage", "no");
                Front front = Front.start(cluster.url(), "timeout=60s")) {
            RespClient client =
                    front.connect("SET " + cluster.keyOn(cluster.nodes().get(0), "k") + " v");
            cluster.kill(cluster.nodes().get(1));
            assertThat(client.ok("WAIT", 0, 100).integer()).isZero();
            assertThat(client.ok("WAIT", 1, 100).integer()).isZero();
            front.endsInOutage();
        }
    }

    @Test
    void keysAreSeenOnAPrimaryThatIsImportingItsFirstSlot() {
        try (RedisCluster cluster = RedisCluster.start(2, 0)) {
            RedisServer added = cluster.addPrimary();
            try (Front front = Front.start(cluster.url())) {
                RespClient client = front.connect("SET k v");
                cluster.beginMove(cluster.slot("k"), added).keys(List.of("k"));

                eventually(() -> assertThat(client.ok("DBSIZE").integer()).isEqualTo(1));
                // Only the source tells of the move, and the other primary is asked next.
                Pause.millis(1200);

                assertThat(client.ok("KEYS", "*").texts()).containsExactly("k");
                client.ok("FLUSHALL");
                assertThat(client.ok("GET", "k").isNull()).isTrue();
            }
        }
    }

    @Test
    void anAllowedModuleCommandReachesEveryNode() {
        try (RedisCluster cluster = RedisCluster.start(2, 0);
                Front front = Front.start(cluster.url(), "allow=module")) {
            assertThat(front.connect().call("MODULE", "UNLOAD", "absent").isError())
                    .isTrue();

            assertThat(cluster.nodes())
                    .allMatch(node -> node.admin().info("commandstats").keySet().stream()
                            .anyMatch(name -> name.startsWith("cmdstat_module")));
        }
    }

    @Test
    void aSeedUnderAnotherNameSharesItsNodesBudgetAfterAnOutage() {
        try (RedisCluster cluster = RedisCluster.start(1, 0, "--cluster-announce-ip", "127.0.0.1")) {
            RedisServer node = cluster.nodes().get(0);
            try (Front front = Front.start("redis+cluster://localhost:" + node.port(), "workers=1")) {
                front.connect("SUBSCRIBE news");
                front.connect("MONITOR");
                // With no layout to tell, the node leaves the seeds open when it is back.
                node.admin().pipeline("CLUSTER FLUSHSLOTS", "CLUSTER SAVECONFIG");
                cluster.kill(node);
                Pause.millis(3000);

                cluster.restart(node);
                node.leaveRoomFor(front.budget());
                // Control, data and the seed.
                eventually(() -> assertThat(node.stat("connected_clients") - 1).isGreaterThanOrEqualTo(3));
                Pause.millis(1000);

                assertThat(node.stat("rejected_connections")).isZero();
                front.endsInOutage();
            }
        }
    }
}
