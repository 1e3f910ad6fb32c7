package io.respool.blocking;

import java.util.concurrent.TimeUnit;

/**
 * What one {@link WaitQueue} has learnt about its <i>rivals</i>: clients that block on Redis itself, directly or for
 * another proxy. Redis serves them within the push, so the queue sees a change and then finds nothing. Guarded by the
 * queue's lock.
 */
final class Rivals {
    /**
     * How many waiters block on Redis beside rivals. Redis serves its line in turn, so with at most two places each, no
     * proxy gets under half of an even share, even if it has room for only one.
     */
    static final int PLACES_IN_LINE = 2;

    /** Rivals are assumed once the data has been lost this many times more than it was won. */
    private static final int LOSSES = 3;

    private static final long ASSUMED_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final long USUAL_BLOCK_MILLIS = 1000;
    private static final long LONGEST_BLOCK_MILLIS = 4000;

    /** Since the key was last armed: whether it changed while someone waited, and whether a waiter got data. */
    private boolean changed;

    private boolean won;
    private boolean changedDuringBlock;
    private int losses;
    private long untilNanos;
    private long blockMillis = USUAL_BLOCK_MILLIS;

    Rivals(long now) {
        untilNanos = now;
    }

    boolean exist(long now) {
        return untilNanos - now > 0;
    }

    /** Whether a waiter has got data since the key was last armed. */
    boolean wonSinceArmed() {
        return won;
    }

    /** The timeout of the next real block. */
    long blockMillis() {
        return blockMillis;
    }

    void sawChange(boolean duringBlock) {
        changed = true;
        changedDuringBlock |= duringBlock;
    }

    void sawWin() {
        won = true;
    }

    /** Draws the conclusion from all that was seen since the key was last armed. */
    void judge(long now) {
        if (changed && !exist(now)) {
            losses = won ? Math.max(0, losses - 1) : Math.min(losses + 1, LOSSES);
            untilNanos = losses == LOSSES ? now + ASSUMED_NANOS : now;
        }
        changed = false;
        won = false;
    }

    /** Each new block starts at the back of Redis's line, so one that timed out while the line moved was too short. */
    void blockEnded(boolean timedOut) {
        if (timedOut) {
            blockMillis = changedDuringBlock && losses == LOSSES
                    ? Math.min(2 * blockMillis, LONGEST_BLOCK_MILLIS)
                    : USUAL_BLOCK_MILLIS;
        }
        changedDuringBlock = false;
    }
}
