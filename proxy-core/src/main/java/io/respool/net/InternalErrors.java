package io.respool.net;

import io.netty.util.concurrent.Ticker;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs and counts the exceptions that only a fault in the proxy explains. All pools of a proxy share it. Thread-safe. */
public final class InternalErrors {
    private static final Logger LOG = LoggerFactory.getLogger(InternalErrors.class);

    /** For how long one is a health problem: long enough for several scrapes to see it. */
    private static final long RECENT_NANOS = TimeUnit.MINUTES.toNanos(5);

    private final Ticker clock;
    private volatile long count;
    private volatile long lastNanos;

    public InternalErrors(Ticker clock) {
        this.clock = clock;
    }

    /**
     * Logs and counts one.
     *
     * @param where completes the words "internal error", as "on a connection to Redis" does
     */
    public synchronized void report(String where, Throwable cause) {
        lastNanos = clock.nanoTime();
        count++;
        LOG.error("internal error {}", where, cause);
    }

    /** Runs the task, and reports what it throws. */
    public void run(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException | Error e) {
            report("in a task", e);
        }
    }

    /** Reports the failure of a stage whose result nobody waits for, which would otherwise go unseen. */
    public void watch(CompletionStage<?> stage) {
        stage.whenComplete((result, failure) -> {
            if (failure != null) {
                report("in a task", failure);
            }
        });
    }

    public long count() {
        return count;
    }

    public boolean isAnyRecent() {
        return count > 0 && clock.nanoTime() - lastNanos < RECENT_NANOS;
    }
}
