package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.faults.Bystanders;
import io.respool.system.faults.Crew;
import io.respool.system.faults.Front;
import io.respool.system.faults.Pause;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Slots move between nodes, and no client notices. Each test uses slots of its own. */
class ReshardingTest {
    @AutoClose
    private static final RedisCluster CLUSTER = RedisCluster.start(3, 0);

    @AutoClose
    private final Front front = Front.start(CLUSTER.url(), "budget=6");

    private final RespClient client = front.connect();

    private static RedisCluster.Move beginMove(String key) {
        RedisServer owner = CLUSTER.owner(key);
        return CLUSTER.beginMove(
                CLUSTER.slot(key),
                CLUSTER.nodes().stream()
                        .filter(node -> node != owner)
                        .findFirst()
                        .orElseThrow());
    }

    private long redirects() {
        return front.snapshot().upstream().redirects();
    }

    @Test
    void movedIsFollowedAndRemembered() {
        client.ok("SET", "moved", 1);
        beginMove("moved").finish();

        assertThat(client.pipeline("INCR moved", "MULTI", "INCR moved", "EXEC", "INCR moved"))
                .map(Reply::raw)
                .containsExactly(":2\r\n", "+OK\r\n", "+QUEUED\r\n", "*1\r\n:3\r\n", ":4\r\n");

        long learned = redirects();
        client.pipeline("INCR moved", "INCR moved");
        assertThat(redirects()).isEqualTo(learned);
    }

    @Test
    void askIsFollowedForTheKeysThatHaveLeft() {
        client.ok("MSET", "{ask}gone", 10, "{ask}staying", 20);
        RedisCluster.Move move = beginMove("ask").keys(List.of("{ask}gone"));

        assertThat(client.pipeline("INCR {ask}gone", "INCR {ask}staying", "INCR {ask}new", "INCR {ask}gone"))
                .map(Reply::text)
                .containsExactly("11", "21", "1", "12");
        assertThat(client.pipeline("MULTI", "INCR {ask}gone", "EXEC").get(2).texts())
                .containsExactly("13");

        move.finish();
        assertThat(client.ok("MGET", "{ask}gone", "{ask}staying", "{ask}new").texts())
                .containsExactly("13", "21", "1");
    }

    @Test
    void aCommandWhoseKeysAreSplitWaitsForThemAndKeepsItsTurn() {
        client.pipeline("SADD {split}a 1", "SADD {split}b 2");
        RedisCluster.Move move = beginMove("split").keys(List.of("{split}a"));

        client.sendRaw(RespClient.encode("SUNION", "{split}a", "{split}b") + RespClient.encode("SADD", "{split}b", 3));
        eventually(() -> assertThat(redirects()).isPositive());
        Pause.millis(100);
        move.finish();

        assertThat(client.read().texts()).containsExactly("1", "2");
        assertThat(client.read().integer()).isEqualTo(1);
    }

    @Test
    void waitersWatchesAndCachesFollowTheirSlot() {
        Bystanders bystanders = new Bystanders(front, "state");

        beginMove("state").finish();

        bystanders.assertCarriedOver();
    }

    @Test
    void aShardSubscriberIsToldWhenItsSlotMoves() {
        assumeTrue(CLUSTER.nodes().get(0).isAtLeast(7, 0), "shard channels came in 7.0");
        RespClient subscriber = front.connect("SSUBSCRIBE shard");

        beginMove("shard").finish();

        // Either tells of the gap: Redis's own unrequested acknowledgement, or a close.
        assertThat(subscriber.hasInput(Duration.ofSeconds(20))).isTrue();
        RespClient again = front.connect("SSUBSCRIBE shard");
        client.ok("SPUBLISH", "shard", "m");
        assertThat(again.read().texts()).containsExactly("smessage", "shard", "m");
    }

    @Test
    void twoThousandSlotsMoveUnderLoadWithNoErrorAndEveryCounterExact() {
        Map<Integer, String> tags = new TreeMap<>();
        for (int i = 0; tags.size() < 2000; i += 1000) {
            int first = i;
            List<Reply> slots = CLUSTER.nodes()
                    .get(0)
                    .admin()
                    .pipeline(IntStream.range(first, first + 1000)
                            .mapToObj(n -> "CLUSTER KEYSLOT " + n)
                            .toArray(String[]::new));
            IntStream.range(0, 1000)
                    .filter(n -> slots.get(n).integer() < 2000)
                    .forEach(n -> tags.putIfAbsent((int) slots.get(n).integer(), "{" + (first + n) + "}"));
        }
        int clients = 4;
        long[][] counts = new long[clients][2000];
        List<RespClient> connections =
                IntStream.range(0, clients).mapToObj(i -> front.connect()).toList();
        List<Random> randoms = IntStream.range(0, clients).mapToObj(Random::new).toList();
        AtomicInteger moving = new AtomicInteger();

        try (Crew crew = new Crew()) {
            crew.repeat(clients, i -> {
                // Most of the load falls on the slots that are about to move, moving, or just moved.
                int[] slots = randoms.get(i)
                        .ints(16, -2, 4)
                        .map(near -> Math.floorMod(moving.get() + near, 2000))
                        .toArray();
                List<Reply> replies = connections
                        .get(i)
                        .pipeline(IntStream.of(slots)
                                .mapToObj(slot -> "INCR " + tags.get(slot) + i)
                                .toArray(String[]::new));
                for (int n = 0; n < slots.length; n++) {
                    assertThat(replies.get(n).raw()).isEqualTo(":" + ++counts[i][slots[n]] + "\r\n");
                }
                Pause.millis(1);
            });
            for (int slot = 0; slot < 2000 && !crew.isAnyDone(); slot++) {
                moving.set(slot);
                RedisServer owner = CLUSTER.owner(slot);
                CLUSTER.moveSlot(
                        slot, CLUSTER.nodes().get(owner == CLUSTER.nodes().get(1) ? 2 : 1));
            }
        }

        long total = 0;
        for (int slot = 0; slot < 2000; slot++) {
            RespClient owner = CLUSTER.owner(slot).admin();
            for (int i = 0; i < clients; i++) {
                assertThat(owner.ok("INCRBY", tags.get(slot) + i, 0).integer()).isEqualTo(counts[i][slot]);
                total += counts[i][slot];
            }
        }
        System.out.printf("2,000 slots moved under %d increments, with %d redirects%n", total, redirects());
        assertThat(redirects()).isGreaterThan(100);
    }
}
