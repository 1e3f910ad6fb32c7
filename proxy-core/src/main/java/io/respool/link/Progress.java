package io.respool.link;

/**
 * When a link last moved. It is sampled by the tick, so that reads and writes need no clock. Waits are given as of the
 * last sample, so a delay of the loop itself is not taken for one of Redis.
 */
public final class Progress {
    private long readsSeen;
    private long answeredSeen;
    private long unsentSeen;
    private boolean wasIdle = true;
    private long sampledNanos;
    private long activeNanos;
    private long advancedNanos;
    private long usedNanos;

    Progress(long now) {
        sampledNanos = now;
        activeNanos = now;
        advancedNanos = now;
        usedNanos = now;
    }

    /**
     * Takes a sample, and returns whether anything has been read since the last.
     *
     * @param reads how many times the socket has been read
     * @param answered how many exchanges have been answered
     * @param unsent how many bytes the socket has still to take
     * @param idle whether nothing is in flight
     */
    boolean sample(long now, long reads, long answered, long unsent, boolean idle) {
        boolean heard = reads != readsSeen;
        boolean advanced = answered != answeredSeen;
        // If the last sample was idle, the commands in flight may be new, so their wait is counted from now.
        boolean fresh = idle || wasIdle;
        activeNanos = fresh || heard || unsent < unsentSeen ? now : activeNanos;
        advancedNanos = fresh || advanced ? now : advancedNanos;
        usedNanos = !idle || advanced ? now : usedNanos;
        sampledNanos = now;
        readsSeen = reads;
        answeredSeen = answered;
        unsentSeen = unsent;
        wasIdle = idle;
        return heard;
    }

    /** For how long a reply has been due with no byte moving. */
    public long silentNanos() {
        return sampledNanos - activeNanos;
    }

    /** For how long the same exchange has been first in line. */
    public long blockedNanos() {
        return sampledNanos - advancedNanos;
    }

    /** For how long nothing has been in flight. */
    public long unusedNanos(long now) {
        return now - usedNanos;
    }
}
