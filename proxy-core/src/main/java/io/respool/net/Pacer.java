package io.respool.net;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/**
 * Makes a busy loop's turns fewer and fuller, by sleeping out the rest of a short period after each. One wake-up then
 * serves many sockets and one write carries many commands, which is what spares both the proxy and Redis. It never
 * waits for replies, so a distant Redis costs no extra round trip. Confined to its loop.
 *
 * <p>A sleep adds to every request's latency. So unless the settings ask for it, a loop sleeps only while most requests
 * are waiting in Redis's queue anyway, and for no longer than they wait there.
 *
 * <p>The period follows the load. It grows with the rate, stays a small part of the time between one client's requests,
 * and is zero unless it would gather a good many commands. Clients that wait on each reply can still be slowed by it, so
 * now and then the opposite choice is tried for a moment, and pacing stays off while it costs throughput.
 */
public final class Pacer {
    static final long WINDOW_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private static final int PARTS_OF_INTERVAL = 3;

    /** The period for each command a second: 100 microseconds for 10,000. */
    private static final long NANOS_PER_RATE = 10;

    private static final int FEWEST_COMMANDS = 8;
    private static final int FEWEST_READS = 2;

    /** The last two windows of so many are the trial. The first of the two only lets the queues settle. */
    private static final int WINDOWS_PER_TRIAL = 80;

    /** By how much the rate without pacing may be higher, as a natural logarithm. It is above the noise of the trials. */
    private static final double BEARABLE_LOSS = 0.12;

    /** A shorter sleep costs more than it saves. */
    private static final long SHORTEST_SLEEP_NANOS = TimeUnit.MICROSECONDS.toNanos(20);

    /** Linux wakes a sleeper about this much late. */
    private static final long TIMER_SLACK_NANOS = TimeUnit.MICROSECONDS.toNanos(50);

    /** A request that takes this much longer than a round trip has waited in a queue. */
    private static final long QUEUED_NANOS = TimeUnit.MICROSECONDS.toNanos(250);

    private final LongSupplier clock;

    private volatile long longestPeriodNanos;
    private volatile boolean onlyWhileQueued = true;
    private long answers;
    private long queuedAnswers;
    private double queuedShare;
    private long periodNanos;
    private long windowStartNanos;
    private long wokeNanos;
    private long reads;
    private long commands;
    private long intervalsNanos;
    private int window;
    private double usualRate;
    private double loss;
    private boolean hurried;

    Pacer(LongSupplier clock) {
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

    /** Notes a request that took that much longer than a round trip to Redis. */
    public void answered(long extraNanos) {
        answers++;
        queuedAnswers += extraNanos > QUEUED_NANOS + periodNanos ? 1 : 0;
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
                LockSupport.parkNanos(left);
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
            queuedShare += ((double) queuedAnswers / (double) Math.max(answers, 1) - queuedShare) / 16;
            gathers &= !onlyWhileQueued || queuedShare > 0.5;
            answers = 0;
            queuedAnswers = 0;
            periodNanos = (gathers || window >= WINDOWS_PER_TRIAL - 2) && pacesNextWindow(rate) ? period : 0;
            windowStartNanos = nowNanos;
            reads = 0;
            commands = 0;
            intervalsNanos = 0;
        }
        return periodNanos;
    }

    private boolean pacesNextWindow(long rate) {
        boolean paces = loss < BEARABLE_LOSS;
        window++;
        if (window < WINDOWS_PER_TRIAL - 1) {
            usualRate += (rate - usualRate) / 8;
        } else if (window == WINDOWS_PER_TRIAL) {
            // One odd trial, as when the load itself has just changed, must not decide alone.
            double change = Math.max(-0.3, Math.min(0.3, Math.log((rate + 1) / (usualRate + 1))));
            loss += ((paces ? change : -change) - loss) / 4;
            window = 0;
            return loss < BEARABLE_LOSS;
        }
        return paces != (window >= WINDOWS_PER_TRIAL - 2);
    }
}
