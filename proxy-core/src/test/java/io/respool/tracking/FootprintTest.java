package io.respool.tracking;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.tracking.Footprint.Allowance;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FootprintTest {
    private static final Allowance HUNDRED = Allowance.of(0, 200);
    private final Footprint footprint = new Footprint();

    private boolean arm(String key, Allowance allowance) {
        boolean room = footprint.reserve(List.of(key), allowance);
        if (room) {
            footprint.armed(List.of(key));
        }
        return room;
    }

    private int fill(Allowance allowance) {
        int armed = 0;
        while (arm("unique:" + footprint.size(), allowance)) {
            armed++;
        }
        return armed;
    }

    @Test
    void holdsTenThousandKeysWhereRedisHasNoLimit() {
        assertThat(fill(Allowance.of(0, 0))).isEqualTo(10_000);
        assertThat(arm("unique:0", Allowance.of(0, 0)))
                .as("a key that is there")
                .isTrue();
    }

    @Test
    void staysUnderOnePercentOfMaxmemory() {
        assertThat(fill(Allowance.of(8 << 20, 0)) * Footprint.ENTRY_BYTES).isBetween(70_000, (8 << 20) / 100);
    }

    @Test
    void aBusyKeyGetsItsPlaceBackFromUniqueOnes() {
        arm("queue", HUNDRED);
        for (int round = 0; round < 3; round++) {
            footprint.reported("queue");
            fill(HUNDRED);
            assertThat(arm("queue", HUNDRED)).isTrue();
        }
    }

    @Test
    void keysOfALostLinkCountUntilTheTableIsSeenToHaveShrunk() {
        fill(HUNDRED);
        footprint.linkLost();

        assertThat(arm("new", HUNDRED)).isFalse();
        footprint.tableHolds(60);
        assertThat(footprint.size()).isEqualTo(60);
        assertThat(arm("new", HUNDRED)).isTrue();
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4})
    void aModelOfRedisNeverHoldsMoreThanTheAllowance(long seed) {
        Random random = new Random(seed);
        Set<String> table = new HashSet<>();
        int largest = 0;
        for (int step = 0; step < 20_000; step++) {
            String key = "k" + random.nextInt(400);
            int what = random.nextInt(1000);
            if (what < 700 && arm(key, HUNDRED)) {
                table.add(key);
            } else if (what >= 700 && what < 990 && table.remove(key)) {
                footprint.reported(key);
            } else if (what == 990) {
                table.clear();
                footprint.flushed();
            }
            largest = Math.max(largest, table.size());
        }
        assertThat(largest).isBetween(90, 100);
    }
}
