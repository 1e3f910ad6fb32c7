package io.respool.net;

import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;

/**
 * Makes a busy loop's turns fewer and fuller, by sleeping out the rest of a short period after each. One wake-up then
 * serves many sockets and one write carries many commands, which is what spares both the proxy and Redis. It never
 * waits for replies, so a distant Redis costs no extra round trip. Confined to its loop.
 *
 * <p>A sleep adds to every request's latency. So unless the settings ask for it, a loop sleeps in two cases only: while
 * requests wait in Redis's queue for longer than the sleep, or while several are always in Redis at once and sleeping has been
 * seen to raise the throughput. Clients that get more done are waiting less.
 *
 * <p>The period follows the load. It grows with the rate, stays a small part of the time between one client's requests,
 * and is zero unless it would gather a good many commands. Its effect is measured by <i>trials</i>, in which the opposite
 * choice is made for a moment.
 */
public final class Pacer {
    static final long WINDOW_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private static final int PARTS_OF_INTERVAL = 5;

    /** The period for each command a second: 100 microseconds for 10,000. */
    private static final long NANOS_PER_RATE = 10;

    private static final int FEWEST_COMMANDS = 8;
    private static final int FEWEST_READS = 2;

    /** The last two windows of so many are the trial. The first of the two only lets the queues settle. */
    private static final int WINDOWS_PER_TRIAL = 80;

    /** A trial that speaks against the present choice is repeated this soon. */
    private static final int FEWEST_WINDOWS_PER_TRIAL = 20;

    /** While sleeping brings nothing, trials grow this rare, so that they delay under 1% of requests. */
    private static final int MOST_WINDOWS_PER_TRIAL = 640;

    /** A change of the rate that is above the noise of the trials, as a natural logarithm. */
    private static final double CLEAR_CHANGE = 0.12;

    /** A rate this many times that of the last trial brings the next one on. */
    private static final double OTHER_LOAD = 1.5;

    private static final int FEWEST_IN_REDIS = 2;

    /** A shorter sleep costs more than it saves. */
    private static final long SHORTEST_SLEEP_NANOS = TimeUnit.MICROSECONDS.toNanos(20);

    /** Linux wakes a sleeper about this much late. */
    private static final long TIMER_SLACK_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    /** A request that takes this much longer than a round trip has waited in a queue. */
    private static final long QUEUED_NANOS = TimeUnit.MICROSECONDS.toNanos(250);

    private final LongSupplier clock;
    private final LongConsumer sleeper;

    private volatile long longestPeriodNanos;
    private volatile boolean onlyWhileQueued = true;
    private long answers;
    private long roundTripsNanos;
    private double queuedShare;
    private long waitsNanos;
    private long periodNanos;
    private long windowStartNanos;
    private long wokeNanos;
    private long reads;
    private long commands;
    private long intervalsNanos;
    private int window;
    private double usualRate;
    private double triedRate;
    private int trialWindow = FEWEST_WINDOWS_PER_TRIAL;

    /** How much higher the rate is with pacing, as a natural logarithm. */
    private double gain;

    private boolean hurried;

    Pacer(LongSupplier clock, LongConsumer sleeper) {
        this.sleeper = sleeper;
        this.clock = clock;
        windowStartNanos = clock.getAsLong();
        wokeNanos = windowStartNanos;
    }

    /** Sets the longest period; zero for none. Any thread may call this. */
    public void limitTo(long nanos) {
        longestPeriodNanos = nanos;
    }

    /** Any thread may call this. */
    void sleepOnlyWhileQueued(boolean only) {
        onlyWhileQueued = only;
    }

    /** Notes a request that Redis answered that long after it was sent. */
    public void answered(long waitNanos, long roundTripNanos) {
        answers++;
        waitsNanos += waitNanos;
        roundTripsNanos += roundTripNanos;
    }

    /** Notes a read from a client whose last one was that long ago. */
    public void read(long intervalNanos) {
        reads++;
        intervalsNanos += Math.min(intervalNanos, 2 * PARTS_OF_INTERVAL * longestPeriodNanos);
    }

    public void count(int moreCommands) {
        commands += moreCommands;
    }

    /** Skips the next sleep, because other work waits for a reply that is due at once. */
    public void hurry() {
        hurried = true;
    }

    /** Ends a turn, whose last read was at that time. */
    void endTurn(long nowNanos) {
        if (period(nowNanos) > 0 && !hurried) {
            long left = wokeNanos + periodNanos - TIMER_SLACK_NANOS - clock.getAsLong();
            if (left > SHORTEST_SLEEP_NANOS) {
                sleeper.accept(left);
            }
            wokeNanos = clock.getAsLong();
        }
        hurried = false;
    }

    /** The period at that time, chosen anew after each window. */
    long period(long nowNanos) {
        long elapsed = nowNanos - windowStartNanos;
        if (elapsed >= WINDOW_NANOS) {
            long rate = commands * TimeUnit.SECONDS.toNanos(1) / elapsed;
            long period = Math.min(
                    Math.min(longestPeriodNanos, rate * NANOS_PER_RATE),
                    intervalsNanos / Math.max(reads, 1) / PARTS_OF_INTERVAL);
            boolean gathers =
                    commands * period >= FEWEST_COMMANDS * elapsed && reads * period >= FEWEST_READS * elapsed;
            boolean slow = waitsNanos - roundTripsNanos > answers * Math.max(QUEUED_NANOS, periodNanos * 5 / 4);
            queuedShare += ((slow ? 1 : 0) - queuedShare) / 16;
            boolean queued = !onlyWhileQueued || queuedShare > 0.5;
            gathers &= queued || waitsNanos >= FEWEST_IN_REDIS * elapsed;
            periodNanos = (gathers || window >= trialWindow - 2)
                            && pacesNextWindow(rate, queued ? -CLEAR_CHANGE : CLEAR_CHANGE)
                    ? period
                    : 0;
            answers = 0;
            roundTripsNanos = 0;
            waitsNanos = 0;
            windowStartNanos = nowNanos;
            reads = 0;
            commands = 0;
            intervalsNanos = 0;
        }
        return periodNanos;
    }

    private boolean pacesNextWindow(long rate, double leastGain) {
        boolean paces = gain > leastGain;
        window++;
        if (window < trialWindow - 1) {
            usualRate += (rate - usualRate) / 8;
            // What was found at one load says little about another.
            if (window >= FEWEST_WINDOWS_PER_TRIAL && usualRate > OTHER_LOAD * triedRate) {
                trialWindow = Math.min(trialWindow, window + 2);
            }
        } else if (window == trialWindow) {
            // One odd trial, as when the load itself has just changed, must not decide alone.
            double change = Math.max(-0.3, Math.min(0.3, Math.log((rate + 1) / (usualRate + 1))));
            double seen = paces ? -change : change;
            gain += (seen - gain) / 4;
            window = 0;
            triedRate = usualRate;
            trialWindow = (seen > leastGain) != paces
                    ? FEWEST_WINDOWS_PER_TRIAL
                    : Math.min(2 * trialWindow, paces || leastGain < 0 ? WINDOWS_PER_TRIAL : MOST_WINDOWS_PER_TRIAL);
            return gain > leastGain;
        }
        return paces != (window >= trialWindow - 2);
    }
}
