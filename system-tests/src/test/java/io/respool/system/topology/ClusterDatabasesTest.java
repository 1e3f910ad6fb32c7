package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.faults.Front;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** From Valkey 9 on a cluster can have several databases. */
class ClusterDatabasesTest {
    @AutoClose
    private static final RedisServer ORACLE = RedisServer.start();

    @AutoClose
    private final RedisCluster cluster = RedisCluster.start(3, 0, "--cluster-databases", "4");

    @AutoClose
    private final Front front = Front.start(cluster.url());

    @BeforeAll
    static void needsTheFeature() {
        assumeTrue(ORACLE.valkeyVersion() >= 90000, "databases in a cluster came with Valkey 9");
    }

    @Test
    void everyCommandRunsInTheSelectedDatabase() {
        String[] commands = ("SET a zero,MULTI,SELECT 1,SET a one,EXEC,GET a,MSET b 1 c 1,DBSIZE,SELECT 0,MGET a b c,"
                        + "DBSIZE,WATCH a,MULTI,SELECT 2,SET a two,EXEC,GET a,FLUSHDB,SELECT 1,MGET a b c")
                .split(",", -1);
        assertThat(front.connect().pipeline(commands)).isEqualTo(ORACLE.admin().pipeline(commands));
    }

    @Test
    void infoSumsEachDatabaseOverThePrimaries() {
        RespClient client = front.connect("SET a 0", "SELECT 1", "MSET a 1 b 1 c 1", "EXPIRE a 100", "SELECT 3");
        client.pipeline("SET a 3 EX 100", "SET c 3 EX 100");
        assertThat(client.ok("INFO", "keyspace")
                        .text()
                        // Redis samples the average in its own time.
                        .replaceAll(",avg_ttl=.*", "")
                        .lines())
                .containsExactly("# Keyspace", "db0:keys=1,expires=0", "db1:keys=3,expires=1", "db3:keys=2,expires=2");
    }

    @Test
    void aTransactionThatSelectsFollowsItsSlot() {
        RespClient client = front.connect("PING");
        RedisCluster.Move move = cluster.beginMove(cluster.slot("k"), otherThanOwnerOf("k"));
        client.send("MULTI").send("SELECT", 1).send("INCR", "k").send("EXEC");
        assertThat(List.of(
                        client.read().text(),
                        client.read().text(),
                        client.read().text()))
                .containsExactly("OK", "QUEUED", "QUEUED");
        eventually(() -> assertThat(
                        cluster.owner("k").admin().ok("INFO", "errorstats").text())
                .contains("ASK"));
        move.finish();
        assertThat(client.read().texts()).containsExactly("OK", "1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"GET k", "MULTI,GET k,EXEC"})
    void aCacheKeepsNoKeyThatHasMovedAheadOfItsNamesake(String read) {
        front.connect("SET k zero");
        front.connect("SELECT 1", "SET k one");
        RespClient cacher = front.connect("HELLO 3", "CLIENT TRACKING on");
        cluster.beginMove(cluster.slot("k"), otherThanOwnerOf("k")).keys(List.of("k"));
        // This leaves control in the database whose key has not moved.
        front.connect("SELECT 1", "WATCH k");
        assertThat(cacher.pipeline(read.split(",", -1)).toString()).contains("zero");
        front.connect("SET k changed");
        assertThat(cacher.read().get(1).texts()).containsExactly("k");
    }

    private RedisServer otherThanOwnerOf(String key) {
        RedisServer owner = cluster.owner(key);
        return cluster.primaries().stream()
                .filter(node -> node != owner)
                .findFirst()
                .orElseThrow();
    }

    @Test
    void watchesAndWaitersLookAtTheirOwnDatabase() {
        RespClient writer = front.connect("SELECT 1");
        RespClient consumer = front.connect("SELECT 1").send("BLPOP", "q", 0);
        eventually(() -> assertThat(front.snapshot().clients().byState()).containsEntry("blocked", 1));
        front.connect("SELECT 0");
        cluster.owner("q").admin().pipeline("SELECT 1", "RPUSH q job");
        assertThat(consumer.read().texts()).containsExactly("q", "job");

        cluster.owner("k").admin().ok("DEBUG", "SET-ACTIVE-EXPIRE", 0);
        writer.ok("SET", "k", "v", "PX", 500);
        writer.ok("WATCH", "k");
        assertThat(front.connect().call("BLPOP", "none", "0.6").isNull()).isTrue();
        assertThat(writer.pipeline("MULTI", "SET k w", "EXEC").get(2).isNull()).isTrue();
    }
}
