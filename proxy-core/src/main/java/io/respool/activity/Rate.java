package io.respool.activity;

import java.util.concurrent.TimeUnit;

/** Events per second, over the present period of two seconds and the one before. Not thread-safe. */
final class Rate {
    static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(2);

    private long period = Long.MIN_VALUE;
    private long current;
    private long previous;

    static long periodOf(long nanos) {
        return Math.floorDiv(nanos, PERIOD_NANOS);
    }

    /** Loops report late and in any order, so the period may already be over. */
    void add(long itsPeriod, long events) {
        advanceTo(itsPeriod);
        if (itsPeriod == period) {
            current += events;
        } else if (itsPeriod == period - 1) {
            previous += events;
        }
    }

    double perSecond(long nowNanos) {
        advanceTo(periodOf(nowNanos));
        double seconds = (double) (PERIOD_NANOS + Math.floorMod(nowNanos, PERIOD_NANOS)) / 1e9;
        return (double) Math.round((double) (previous + current) / seconds * 100) / 100;
    }

    private void advanceTo(long next) {
        if (next > period) {
            previous = next == period + 1 ? current : 0;
            current = 0;
            period = next;
        }
    }
}
