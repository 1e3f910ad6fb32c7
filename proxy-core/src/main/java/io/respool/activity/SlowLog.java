package io.respool.activity;

import io.respool.stats.Views;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A pool's slow requests. Redis runs one command at a time, so one slow command makes every request behind it slow too.
 * Requests that were in one node together, and were answered together, form a <i>stall</i>. A stall keeps two rows
 * whatever its size: its likely cause, and one request that stands for all that waited.
 *
 * <p>Timing alone cannot show the cause, since Redis holds back the replies to earlier commands too. The cause is taken
 * to be the costliest request among those sent first. If that takes constant time, the stall has no cause here.
 *
 * <p>Thread-safe. Only requests that passed the threshold come here.
 */
final class SlowLog {
    private static final int STALLS = 128;

    /** How long a stall stays open to late replies, before its cause is charged for it. */
    private static final long VERDICT_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

    /**
     * How a request went.
     *
     * @param node compared by identity; null if it was never sent
     * @param cost 0 for constant time, and more the longer that it could run
     */
    record Timing(@Nullable Object node, int cost, long arrivalNanos, long sentNanos, long endNanos) {}

    /** What a request was, and whose. It is asked for only if the request gets a row. */
    record Details(
            Views.Who client, Group user, Group name, String command, int commands, String key, String outcome) {}

    private record Entry(Timing timing, Details details) {}

    private static final class Stall {
        final long epochMillis = System.currentTimeMillis();
        final long firstEndNanos;
        long lastEndNanos;
        Entry suspect;

        @Nullable
        Entry waiter;

        long others;

        /** Until when an earlier stall's cause kept the node busy. */
        long freeNanos;

        /** Set when a later reply has shown that the suspect was only waiting. */
        boolean cleared;

        boolean charged;

        Stall(Entry first) {
            suspect = first;
            firstEndNanos = first.timing().endNanos();
            lastEndNanos = firstEndNanos;
            freeNanos = first.timing().arrivalNanos();
        }

        long nanos() {
            return suspect.timing().endNanos() - suspect.timing().arrivalNanos();
        }
    }

    /** The oldest first. */
    private final List<Stall> stalls = new ArrayList<>();

    private volatile long thresholdNanos;

    void setThreshold(long nanos) {
        thresholdNanos = nanos;
    }

    synchronized void record(Timing timing, Supplier<Details> details) {
        Stall stall = find(timing);
        if (stall == null) {
            stall = new Stall(new Entry(timing, details.get()));
            compareWithEarlier(stall);
            makeRoom();
            stalls.add(stall);
            return;
        }
        stall.lastEndNanos = Math.max(stall.lastEndNanos, timing.endNanos());
        Entry waiter = stall.waiter;
        stall.others += waiter == null ? 0 : 1;
        if (isLikelierCause(timing, stall.suspect.timing())) {
            Entry former = stall.suspect;
            stall.waiter = waiter == null || isCostlier(former.timing(), waiter.timing()) ? former : waiter;
            stall.suspect = new Entry(timing, details.get());
            stall.cleared = false;
            compareWithEarlier(stall);
        } else if (waiter == null || isCostlier(timing, waiter.timing())) {
            stall.waiter = new Entry(timing, details.get());
        }
    }

    private @Nullable Stall find(Timing timing) {
        for (int i = stalls.size() - 1; i >= 0; i--) {
            Stall stall = stalls.get(i);
            if (stall.suspect.timing().node() == timing.node()) {
                boolean together = stall.firstEndNanos - timing.arrivalNanos() > 0
                        && timing.endNanos() - stall.lastEndNanos < thresholdNanos;
                return together ? stall : null;
            }
        }
        return null;
    }

    private boolean isLikelierCause(Timing one, Timing other) {
        long lead = other.sentNanos() - one.sentNanos();
        return Math.abs(lead) > thresholdNanos ? lead > 0 : isCostlier(one, other);
    }

    private static boolean isCostlier(Timing one, Timing other) {
        return one.cost() == other.cost() ? other.sentNanos() - one.sentNanos() > 0 : one.cost() > other.cost();
    }

    /**
     * Looks at the stalls that ended while this one's suspect was in the node. Either it waited for their causes, or they
     * waited for it, as requests do that get BUSY during a long script.
     */
    private void compareWithEarlier(Stall stall) {
        Timing mine = stall.suspect.timing();
        for (Stall earlier : stalls) {
            Timing theirs = earlier.suspect.timing();
            if (earlier == stall || theirs.node() != mine.node() || theirs.endNanos() - mine.sentNanos() <= 0) {
                continue;
            }
            long myLead = theirs.sentNanos() - mine.sentNanos();
            if (mine.cost() > theirs.cost()
                    ? myLead > -thresholdNanos
                    : mine.cost() == theirs.cost() && myLead > thresholdNanos) {
                earlier.cleared = true;
            } else if (runningNanos(earlier) > 0) {
                stall.freeNanos = Math.max(stall.freeNanos, theirs.endNanos());
            }
        }
    }

    /** For how long Redis ran the stall's suspect; 0 if that was not the cause. */
    private long runningNanos(Stall stall) {
        Timing timing = stall.suspect.timing();
        long nanos = timing.endNanos() - Math.max(timing.sentNanos(), stall.freeNanos);
        return timing.node() != null && timing.cost() > 0 && !stall.cleared && nanos > thresholdNanos ? nanos : 0;
    }

    /** Drops the shortest of the older half, so that a run of small stalls cannot push out a large one. */
    private void makeRoom() {
        if (stalls.size() == STALLS) {
            Stall shortest = stalls.subList(0, STALLS / 2).stream()
                    .min(Comparator.comparingLong(Stall::nanos))
                    .orElseThrow();
            charge(shortest);
            stalls.remove(shortest);
        }
    }

    /** Adds the stalls that are over to the totals of their causes' users and names. */
    synchronized void chargeCauses(long nowNanos) {
        for (Stall stall : stalls) {
            if (nowNanos - stall.lastEndNanos > VERDICT_NANOS) {
                charge(stall);
            }
        }
    }

    private void charge(Stall stall) {
        if (!stall.charged) {
            stall.charged = true;
            stall.suspect.details().user().addStall(runningNanos(stall));
            stall.suspect.details().name().addStall(runningNanos(stall));
        }
    }

    /** The latest first, a cause before its waiter. */
    synchronized List<Views.SlowRequest> rows(String pool) {
        List<Views.SlowRequest> rows = new ArrayList<>();
        for (int i = stalls.size() - 1; i >= 0; i--) {
            Stall stall = stalls.get(i);
            long running = runningNanos(stall);
            if (running == 0) {
                rows.add(row(pool, stall, stall.suspect, 0, stall.others + (stall.waiter == null ? 0 : 1)));
            } else {
                rows.add(row(pool, stall, stall.suspect, running, 0));
                if (stall.waiter != null) {
                    rows.add(row(pool, stall, stall.waiter, 0, stall.others));
                }
            }
        }
        return rows;
    }

    private static Views.SlowRequest row(String pool, Stall stall, Entry entry, long runningNanos, long others) {
        Details details = entry.details();
        return new Views.SlowRequest(
                pool,
                stall.epochMillis,
                (entry.timing().endNanos() - entry.timing().arrivalNanos()) / 1000,
                details.command(),
                details.commands(),
                details.key(),
                runningNanos > 0 ? "running" : "waiting",
                runningNanos / 1000,
                others,
                details.outcome(),
                details.client().id(),
                details.client().name(),
                details.client().user(),
                details.client().address());
    }
}
