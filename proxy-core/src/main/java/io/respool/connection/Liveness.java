package io.respool.connection;

import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.net.Times;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** What a node's links tell each other about whether the server is alive. Thread-safe. */
public final class Liveness {

    private static final long SILENT_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    /** Since when each silent connection has been so. An entry outlasts the link, until another is answered. */
    private final Map<Connection, Long> silentSince = new ConcurrentHashMap<>();

    private volatile long heardNanos;
    private final Deadline starved;
    private final Deadline greeting;

    Liveness(Loop clock) {
        heardNanos = clock.nanos();
        starved = new Deadline(clock);
        greeting = new Deadline(clock);
    }

    /** Some link has been read. */
    void heard(long now) {
        heardNanos = now;
    }

    long heardNanos() {
        return heardNanos;
    }

    void silent(Connection connection, long sinceNanos) {
        silentSince.putIfAbsent(connection, sinceNanos);
    }

    void answering(Connection connection) {
        silentSince.remove(connection);
    }

    /** For how long a reply has been due on the connection that has waited longest. */
    long silentNanos(long now) {
        return silentSince.values().stream()
                .mapToLong(since -> now - since)
                .max()
                .orElse(0);
    }

    /** Whether some reply is overdue, so that the other links should find out whether the server answers at all. */
    boolean isInDoubt() {
        return !silentSince.isEmpty();
    }

    /** Whether replies are overdue, and no link has been answered for a while. */
    boolean isSilent(long now) {
        return silentNanos(now) > SILENT_NANOS && now - heardNanos > SILENT_NANOS;
    }

    /** Whether the server has answered on some link since that time. */
    public boolean answeredSince(long nanos) {
        return heardNanos - nanos > 0;
    }

    /** Requests are waiting for a link that the budget has no room for. */
    public void starved() {
        starved.set(Times.RECENT);
    }

    /** A new link is waiting for its first replies, which will show whether the server is alive. */
    void greeting() {
        greeting.set(Times.RECENT);
    }

    /** Whether only giving up a silent link can show whether the server is alive. */
    boolean isStarved() {
        return starved.isPending() && !greeting.isPending();
    }
}
