package io.respool.net;

/** The time until which something holds. At first it has passed. Thread-safe. */
public final class Deadline {
    private final Loop clock;
    private volatile long untilNanos;

    public Deadline(Loop clock) {
        this.clock = clock;
        untilNanos = clock.nanos() - Long.MAX_VALUE / 4;
    }

    /** Sets it to that long from now. */
    public void set(long nanos) {
        untilNanos = clock.nanos() + nanos;
    }

    public void clear() {
        set(0);
    }

    public boolean isPending() {
        return isPendingAt(clock.nanos());
    }

    public boolean isPendingAt(long nanos) {
        return untilNanos - nanos > 0;
    }
}
