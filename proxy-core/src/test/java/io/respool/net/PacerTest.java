package io.respool.net;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.function.LongUnaryOperator;
import org.junit.jupiter.api.Test;

/** Drives the pacer on a made-up clock. */
class PacerTest {
    private static final long MICROS = 1000;
    private static final int WINDOWS = 2000;

    /** The share of the last half of ten seconds that is paced, given the time between one client's requests. */
    private static double pacedShare(long limit, int clients, LongUnaryOperator intervalForPeriod) {
        return pacedShare(limit, false, 0, clients, intervalForPeriod);
    }

    private static double pacedShare(
            long limit, boolean whileQueued, long queuedNanos, int clients, LongUnaryOperator intervalForPeriod) {
        Pacer pacer = new Pacer(() -> 0, nanos -> {});
        pacer.limitTo(limit);
        pacer.sleepOnlyWhileQueued(whileQueued);
        long now = 0;
        long period = 0;
        int paced = 0;
        for (int window = 0; window < WINDOWS; window++) {
            long interval = intervalForPeriod.applyAsLong(period);
            for (long i = 0; i < clients * Pacer.WINDOW_NANOS / interval; i++) {
                pacer.read(interval);
                pacer.count(1);
                pacer.answered(queuedNanos + period, 0);
            }
            now += Pacer.WINDOW_NANOS;
            period = pacer.period(now);
            assertThat(period).isBetween(0L, limit);
            paced += window >= WINDOWS / 2 && period > 0 ? 1 : 0;
        }
        return paced / (WINDOWS / 2.0);
    }

    @Test
    void aCrowdWhoseRateDoesNotDependOnTheDelayIsPaced() {
        assertThat(pacedShare(500 * MICROS, 200, period -> 2500 * MICROS)).isGreaterThan(0.95);
    }

    @Test
    void byDefaultABusyServiceWhoseRequestsDoNotOverlapNeverWaits() {
        assertThat(pacedShare(500 * MICROS, true, 20 * MICROS, 200, period -> 2500 * MICROS))
                .isZero();
    }

    @Test
    void byDefaultASleepThatRaisesNoThroughputIsOnlyTried() {
        assertThat(pacedShare(500 * MICROS, true, 60 * MICROS, 200, period -> 2500 * MICROS))
                .isLessThan(0.005);
    }

    @Test
    void byDefaultASleepThatRaisesTheThroughputIsKept() {
        assertThat(pacedShare(500 * MICROS, true, 60 * MICROS, 200, period -> (period > 0 ? 1800 : 2700) * MICROS))
                .isGreaterThan(0.95);
    }

    @Test
    void byDefaultAHigherLoadIsTriedAtOnceThoughTrialsHadGrownRare() {
        int[] window = {0};
        // Without that, the next trial would be seconds away when the load grows, shortly before the second half.
        assertThat(pacedShare(
                        500 * MICROS,
                        true,
                        200 * MICROS,
                        200,
                        period -> (++window[0] < 900 ? 6000 : period > 0 ? 1800 : 2700) * MICROS))
                .isGreaterThan(0.95);
    }

    @Test
    void byDefaultRequestsThatQueueInRedisArePaced() {
        assertThat(pacedShare(500 * MICROS, true, 1000 * MICROS, 200, period -> 2500 * MICROS))
                .isGreaterThan(0.95);
    }

    @Test
    void aLoneClientNeverWaits() {
        assertThat(pacedShare(500 * MICROS, 1, period -> 20 * MICROS + period)).isZero();
    }

    @Test
    void aLightLoadNeverWaits() {
        assertThat(pacedShare(500 * MICROS, 200, period -> 20_000 * MICROS)).isZero();
    }

    @Test
    void pacingStopsWhereItCostsThroughput() {
        assertThat(pacedShare(500 * MICROS, 40, period -> 600 * MICROS + period * 3 / 2))
                .isLessThan(0.05);
    }

    @Test
    void aLimitOfZeroTurnsItOff() {
        assertThat(pacedShare(0, 200, period -> 2500 * MICROS)).isZero();
    }
}
