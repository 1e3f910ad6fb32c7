package io.respool.upstream;

import io.respool.resp.Refusal;
import io.respool.stats.Condition;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Collects what a node's connections find wrong, for its {@link Condition}. Thread-safe. */
final class Symptoms {
    private static final long WRITES_REFUSED_NANOS = TimeUnit.SECONDS.toNanos(5);
    private static final long READS_REFUSED_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

    /** Since when each silent connection has been so. An entry outlasts the link, until another is answered. */
    private final Map<Connection, Long> silentSince = new ConcurrentHashMap<>();

    private final Map<Connection, String> shortages = new ConcurrentHashMap<>();
    private volatile @Nullable Refusal refusal;
    private volatile long refusedNanos;
    private volatile boolean outOfMemory;
    private volatile boolean loginRefused;

    void silent(Connection connection, long sinceNanos) {
        silentSince.putIfAbsent(connection, sinceNanos);
    }

    void answering(Connection connection) {
        silentSince.remove(connection);
    }

    void refused(Refusal latest, long now) {
        refusedNanos = now;
        refusal = latest;
    }

    void setOutOfMemory(boolean value) {
        outOfMemory = value;
    }

    boolean isOutOfMemory() {
        return outOfMemory;
    }

    void setLoginRefused(boolean value) {
        loginRefused = value;
    }

    /** A needed connection cannot be had, for that reason. */
    void lacks(Connection connection, String reason) {
        shortages.put(connection, "no " + connection.use.label() + " connection: " + reason);
    }

    void connected(Connection connection) {
        loginRefused = false;
        forget(connection);
    }

    void forget(Connection connection) {
        silentSince.remove(connection);
        shortages.remove(connection);
    }

    Condition condition(long now) {
        long silent = silentSince.values().stream()
                .mapToLong(since -> now - since)
                .max()
                .orElse(0);
        Refusal latest = refusal;
        boolean recent = latest != null
                && now - refusedNanos < (latest.stopsReads() ? READS_REFUSED_NANOS : WRITES_REFUSED_NANOS);
        return new Condition(
                TimeUnit.NANOSECONDS.toMillis(silent),
                recent ? String.valueOf(latest) : outOfMemory ? Refusal.OOM.name() : "",
                loginRefused,
                shortages.values().stream().sorted().findFirst().orElse(""));
    }
}
