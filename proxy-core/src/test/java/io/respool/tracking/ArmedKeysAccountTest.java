package io.respool.tracking;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.tracking.ArmedKeys.Allowance;
import io.respool.tracking.TableShare.Purpose;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ArmedKeysAccountTest {
    private static final Allowance HUNDRED = Allowance.of(TableShare.BLOCKING, 0, 200);
    private final BusyKeys busy = new BusyKeys();
    private final ArmedKeys keys = new ArmedKeys(busy);
    private int unique;

    private boolean arm(TableShare share, String key, Allowance allowance) {
        boolean room = keys.reserve(share, List.of(key), allowance);
        if (room) {
            keys.armed(share.purpose(), List.of(key));
        }
        return room;
    }

    private int fill(TableShare share, Allowance allowance, boolean asBusy) {
        for (int armed = 0; ; armed++) {
            String key = "unique:" + unique++;
            if (asBusy) {
                busy.add(key);
            }
            if (!arm(share, key, allowance)) {
                return armed;
            }
        }
    }

    @Test
    void watchesAndWaitersShareTenThousandKeysAndEachHasAFloor() {
        Allowance unlimited = Allowance.of(TableShare.BLOCKING, 0, 0);
        assertThat(fill(TableShare.BLOCKING, unlimited, true)).isBetween(7_999, 8_000);
        assertThat(fill(TableShare.WATCH, unlimited, true)).isBetween(1_999, 2_001);
        assertThat(keys.size(Purpose.WATCH) + keys.size(Purpose.BLOCKING)).isLessThanOrEqualTo(10_000);
        assertThat(arm(TableShare.WATCH, "unique:0", unlimited))
                .as("a key that is there")
                .isTrue();
    }

    @Test
    void staysUnderOnePercentOfMaxmemory() {
        Allowance allowance = Allowance.of(TableShare.WATCH, 8 << 20, 0);
        int armed = fill(TableShare.WATCH, allowance, true) + fill(TableShare.BLOCKING, allowance, true);
        assertThat(armed * ArmedKeys.ENTRY_BYTES).isBetween(70_000, (8 << 20) / 100);
    }

    @Test
    void aBusyKeyGetsItsPlaceBackFromUniqueOnes() {
        arm(TableShare.BLOCKING, "queue", HUNDRED);
        for (int round = 0; round < 3; round++) {
            keys.reported("queue");
            fill(TableShare.BLOCKING, HUNDRED, false);
            assertThat(arm(TableShare.BLOCKING, "queue", HUNDRED)).isTrue();
        }
    }

    @Test
    void keysOfALostLinkCountUntilTheTableIsSeenToHaveShrunk() {
        fill(TableShare.BLOCKING, HUNDRED, false);
        keys.reportsEnded();

        assertThat(arm(TableShare.BLOCKING, "new", HUNDRED)).isFalse();
        keys.tableHolds(60);
        assertThat(keys.size(Purpose.BLOCKING)).isEqualTo(60);
        assertThat(arm(TableShare.BLOCKING, "new", HUNDRED)).isTrue();
    }

    @Test
    void clientsAreNeverRefusedAndTakeNoRoom() {
        for (int i = 0; i < 11_000; i++) {
            assertThat(arm(TableShare.CLIENT, "read:" + i, HUNDRED)).isTrue();
        }
        assertThat(keys.size(Purpose.CLIENT)).isEqualTo(10_000);
        assertThat(arm(TableShare.WATCH, "new", HUNDRED)).isTrue();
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
            if (what < 700 && arm(what % 2 == 0 ? TableShare.WATCH : TableShare.BLOCKING, key, HUNDRED)) {
                table.add(key);
            } else if (what >= 700 && what < 990 && table.remove(key)) {
                keys.reported(key);
            } else if (what == 990) {
                table.clear();
                keys.flushed();
            }
            largest = Math.max(largest, table.size());
        }
        assertThat(largest).isBetween(90, 100);
    }
}
