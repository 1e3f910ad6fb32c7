package io.respool.upstream;

import java.util.concurrent.TimeUnit;

/** What a node's links tell each other about whether the server is alive. Thread-safe. */
final class Pulse {
    /** For how long something that is noted at every tick still counts. */
    private static final long RECENT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private static final long SILENT_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    private volatile long heardNanos;
    private volatile long doubtNanos;
    private volatile long doubtSinceNanos;
    private volatile long starvedNanos;
    private volatile long greetingNanos;

    Pulse(long now) {
        heardNanos = now;
        doubtNanos = now - RECENT_NANOS;
        starvedNanos = doubtNanos;
        greetingNanos = doubtNanos;
    }

    /** Some link has been read. */
    void heard(long now) {
        heardNanos = now;
    }

    long heardNanos() {
        return heardNanos;
    }

    /** Some link's reply is overdue, so the others should find out whether the server answers at all. */
    void doubt(long now) {
        doubtSinceNanos = isInDoubt(now) ? doubtSinceNanos : now;
        doubtNanos = now;
    }

    boolean isInDoubt(long now) {
        return now - doubtNanos < RECENT_NANOS;
    }

    /** Whether replies are overdue, and no link has been answered for a while. */
    boolean isSilent(long now) {
        return isInDoubt(now) && now - doubtSinceNanos > SILENT_NANOS && now - heardNanos > SILENT_NANOS;
    }

    /** Whether the server has answered on some link since that time. */
    boolean answeredSince(long nanos) {
        return heardNanos - nanos > 0;
    }

    /** Requests are waiting for a link that the budget has no room for. */
    void starved(long now) {
        starvedNanos = now;
    }

    /** A new link is waiting for its first replies, which will show whether the server is alive. */
    void greeting(long now) {
        greetingNanos = now;
    }

    /** Whether only giving up a silent link can show whether the server is alive. */
    boolean isStarved(long now) {
        return now - starvedNanos < RECENT_NANOS && now - greetingNanos >= RECENT_NANOS;
    }
}
