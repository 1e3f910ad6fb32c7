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

    /** If it has passed, sets it again and returns true. So a task that asks first runs at most once in that time. */
    public boolean renew(long nanos) {
        boolean passed = !isPending();
        if (passed) {
            set(nanos);
        }
        return passed;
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
