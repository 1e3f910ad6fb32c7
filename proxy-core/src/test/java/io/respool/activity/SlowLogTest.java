package io.respool.activity;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.stats.Views;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class SlowLogTest {
    private static final long MILLI = 1_000_000;
    private static final Map<String, Integer> COSTS = Map.of("get", 0, "hgetall", 1, "eval", 2, "keys", 2);

    private final SlowLog log = new SlowLog();
    private final Group group = new Group("all", 0);
    private final Object node = new Object();

    SlowLogTest() {
        log.setThreshold(50 * MILLI);
    }

    private void record(String command, long sentMillis, long endMillis) {
        record(node, command, sentMillis, sentMillis, endMillis);
    }

    private void record(Object to, String command, long arrivalMillis, long sentMillis, long endMillis) {
        log.record(
                new SlowLog.Timing(
                        to, COSTS.get(command), arrivalMillis * MILLI, sentMillis * MILLI, endMillis * MILLI),
                () -> new SlowLog.Details(
                        new Views.Who(1, "", "", ""), group, new Group("", 0), command, 1, "", "answered"));
    }

    /** Each row as its command, and how long it ran or how many requests it stands for. */
    private List<String> rows() {
        return log.rows("default").stream()
                .map(row -> row.role().equals("running")
                        ? row.command() + " ran " + row.runningMicros() / 1000
                        : row.command() + " waited x" + (row.others() + 1))
                .toList();
    }

    @Test
    void theCauseIsFoundInWhateverOrderTheRepliesCome() {
        for (int seed = 0; seed < 20; seed++) {
            long start = 10_000L * seed;
            List<Runnable> replies = new ArrayList<>();
            replies.add(() -> record("eval", start + 1, start + 2001));
            replies.add(() -> record("hgetall", start, start + 2001));
            replies.addAll(Collections.nCopies(149, () -> record("get", start, start + 2001)));
            Collections.shuffle(replies, new Random(seed));
            replies.forEach(Runnable::run);
            assertThat(rows()).startsWith("eval ran 2000", "hgetall waited x150");
        }
        log.chargeCauses(1_000_000 * MILLI);
        log.chargeCauses(1_000_001 * MILLI);
        assertThat(group.use(0, 0).stallMicros()).isEqualTo(20 * 2_000_000);
    }

    @Test
    void aCostlyRequestThatCameAfterTheStallBeganIsNotItsCause() {
        record("get", 0, 2000);
        record("eval", 1000, 2000);
        assertThat(rows()).containsExactly("get waited x2");
    }

    @Test
    void timeHeldInTheProxyIsNotRunningTime() {
        record(node, "eval", 0, 3000, 3001);
        record(null, "eval", 4000, 0, 9000);
        assertThat(rows()).containsExactly("eval waited x1", "eval waited x1");
    }

    @Test
    void scriptsThatRanInTurnEachGetTheirOwnTime() {
        record("eval", 0, 2000);
        record("keys", 1, 2500);
        assertThat(rows()).containsExactly("keys ran 500", "eval ran 2000");
    }

    @Test
    void requestsThatGotBusyAreClearedWhenTheScriptEnds() {
        record("hgetall", 0, 5000);
        record("eval", 1, 12_001);
        assertThat(rows()).containsExactly("eval ran 12000", "hgetall waited x1");
    }

    @Test
    void eachNodeHasItsOwnCause() {
        record("eval", 0, 2000);
        record(new Object(), "keys", 0, 0, 2000);
        assertThat(rows()).containsExactly("keys ran 2000", "eval ran 2000");
    }

    @Test
    void aLongStallOutlastsManyShortOnes() {
        record("eval", 0, 2000);
        for (int i = 3; i < 1000; i++) {
            record("hgetall", 1000L * i, 1000L * i + 60);
        }
        assertThat(rows()).hasSize(128).endsWith("eval ran 2000");
    }
}
