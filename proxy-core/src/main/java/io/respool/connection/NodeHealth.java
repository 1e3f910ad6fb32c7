package io.respool.connection;

import io.respool.metrics.Condition;
import io.respool.resp.Refusal;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Collects what a node's connections find wrong, for its {@link Condition}. Thread-safe. */
final class NodeHealth {
    private static final long WRITES_REFUSED_NANOS = TimeUnit.SECONDS.toNanos(5);
    private static final long READS_REFUSED_NANOS = TimeUnit.MILLISECONDS.toNanos(1500);

    private final Map<Connection, String> shortages = new ConcurrentHashMap<>();
    private volatile @Nullable Refusal refusal;
    private volatile long refusedNanos;
    private volatile boolean outOfMemory;
    private volatile boolean loginRefused;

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

        shortages.remove(connection);
    }

    Condition condition(long silent, long now) {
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
