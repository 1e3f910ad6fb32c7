package io.respool.activity;

import io.respool.stats.Snapshot;

/** The running totals of the clients that share one user, or one name. Thread-safe. */
final class Group {
    final String label;

    private final Rate rate = new Rate();
    private long lastPeriod;
    private long commands;
    private long errors;
    private long bytesIn;
    private long bytesOut;
    private long nanos;
    private long stallNanos;

    Group(String label, long period) {
        this.label = label;
        lastPeriod = period;
    }

    synchronized void add(long period, long moreCommands, long moreErrors, long moreIn, long moreOut, long moreNanos) {
        lastPeriod = Math.max(lastPeriod, period);
        rate.add(period, moreCommands);
        commands += moreCommands;
        errors += moreErrors;
        bytesIn += moreIn;
        bytesOut += moreOut;
        nanos += moreNanos;
    }

    synchronized void addStall(long moreNanos) {
        stallNanos += moreNanos;
    }

    /** The latest of {@link Rate}'s periods in which one of its clients did anything. */
    synchronized long lastPeriod() {
        return lastPeriod;
    }

    synchronized Snapshot.Use use(int connections, long nowNanos) {
        return new Snapshot.Use(
                connections,
                rate.perSecond(nowNanos),
                commands,
                errors,
                bytesIn,
                bytesOut,
                nanos / 1000,
                stallNanos / 1000);
    }
}
