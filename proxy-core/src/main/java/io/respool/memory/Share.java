package io.respool.memory;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** One pool's part of the {@link Ledger}. While the pool keeps within it, no other pool can cost it anything. Thread-safe. */
public final class Share {
    /** For how long an overflow is a problem of the pool's health. */
    private static final long REMEMBERED_NANOS = TimeUnit.SECONDS.toNanos(10);

    final Ledger ledger;
    final Set<Account> accounts = ConcurrentHashMap.newKeySet();

    // Both are written under the ledger's lock.
    volatile long held;
    long leaving;

    private final AtomicLong overflows = new AtomicLong();
    private volatile long overflowNanos;

    Share(Ledger ledger) {
        this.ledger = ledger;
    }

    /** What the pool may hold whatever the others do. */
    public long bytes() {
        return ledger.shareBytes();
    }

    /** Whether its clients should be slowed: over half of the limit is in use, and over half of this share. */
    boolean isTight() {
        return ledger.total() > ledger.limit() / 2 && held > bytes() / 2;
    }

    /** Whether what cannot be sent should be refused, before any client has to be closed. The same, with seven eighths. */
    public boolean isFull() {
        return ledger.total() > ledger.limit() / 8 * 7 && held > bytes() / 8 * 7;
    }

    /** Notes that a request was refused, or an account closed, for want of room. */
    public void countOverflow(long now) {
        overflowNanos = now;
        overflows.incrementAndGet();
    }

    public long overflows() {
        return overflows.get();
    }

    public boolean hasLatelyOverflowed(long now) {
        return overflows.get() > 0 && now - overflowNanos < REMEMBERED_NANOS;
    }

    /** Gives the room back, when the pool has stopped. Its accounts count for nothing from then on. */
    public void close() {
        ledger.close(this);
    }
}
