package io.respool.auth;

import io.respool.config.Settings;
import io.respool.resp.Resp;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** One user's limits on clients and on command rate, across all its passwords. Thread-safe. */
public final class Quota {
    private static final long SECOND_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** A user that has been quiet may catch up by this much. */
    private static final long BURST_NANOS = SECOND_NANOS / 10;

    private final String user;
    private final AtomicInteger clients = new AtomicInteger();
    private final AtomicLong paidUntilNanos = new AtomicLong();
    private volatile int maxClients;
    private volatile int maxRate;
    private volatile boolean spent;

    Quota(String user, Settings settings, long now) {
        this.user = user;
        apply(settings, now);
    }

    void apply(Settings settings, long now) {
        maxClients = limit(settings.get(Settings.USER_MAX_CLIENTS), Integer.MAX_VALUE);
        int rate = limit(settings.get(Settings.USER_MAX_RATE), 0);
        if (rate != maxRate) {
            paidUntilNanos.set(now - BURST_NANOS);
            maxRate = rate;
        }
    }

    private int limit(Map<String, Integer> limits, int otherwise) {
        return limits.entrySet().stream()
                .filter(entry -> Resp.fromUnicode(entry.getKey()).equals(user))
                .map(Map.Entry::getValue)
                .findFirst()
                .orElse(limits.getOrDefault("*", otherwise));
    }

    boolean admit() {
        if (clients.incrementAndGet() > maxClients) {
            leave();
            return false;
        }
        return true;
    }

    void leave() {
        clients.decrementAndGet();
    }

    /** Whether the user's clients have sent a command since the last call. */
    boolean takeActive() {
        boolean was = spent;
        spent = false;
        return was;
    }

    /** The most commands to take from a client at once. */
    public int burst() {
        int rate = maxRate;
        return rate == 0 ? Integer.MAX_VALUE : rate / 10 + 1;
    }

    /** Pays for that many commands, and returns how long their client must now wait. */
    public long spend(int commands, long nowNanos) {
        if (!spent) {
            spent = true;
        }
        int rate = maxRate;
        if (rate == 0) {
            return 0;
        }
        long cost = commands * SECOND_NANOS / rate;
        long earliest = nowNanos - BURST_NANOS;
        return paidUntilNanos.updateAndGet(paid -> (paid - earliest < 0 ? earliest : paid) + cost) - nowNanos;
    }
}
