package io.respool.memory;

import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Counts the bytes held for all clients of a process, and closes those that hold most when the total passes the limit.
 * Each client has an {@link Account}, and each event loop sums its accounts in a {@link Book}. Thread-safe.
 */
public final class Ledger {
    private static final long LARGEST_AUTOMATIC_LIMIT = 2L << 30;

    /** The heap that the proxy needs whatever its clients do. */
    private static final long OWN_HEAP_BYTES = 32 << 20;

    /** The heap that a connection takes while it holds nothing. */
    private static final long CLIENT_BYTES = 3 * 1024;

    private record Holder(Account account, long bytes) {}

    private final Set<Account> accounts = ConcurrentHashMap.newKeySet();
    private final AtomicLong total = new AtomicLong();

    /** What is still counted in the total for clients that are being closed. */
    private final AtomicLong leaving = new AtomicLong();

    private final long heapBytes;
    private volatile long limit;

    /** @param heapBytes the most heap that the JVM may use, which is also its default limit on direct memory */
    public Ledger(long heapBytes) {
        this.heapBytes = heapBytes;
        limitTo(0);
    }

    /** Sets the limit. For 0 it is a third of the spare heap, since bytes may be copied twice on their way. */
    public void limitTo(long bytes) {
        limit = bytes > 0
                ? bytes
                : Math.min(LARGEST_AUTOMATIC_LIMIT, Math.max(heapBytes - OWN_HEAP_BYTES, heapBytes / 2) / 3);
    }

    public long limit() {
        return limit;
    }

    /** The most clients whose connections fit in a quarter of the heap. */
    public int mostClients() {
        return (int) Math.min(Integer.MAX_VALUE, heapBytes / 4 / CLIENT_BYTES);
    }

    /** Whether over half of the limit is in use, so that clients should be slowed before any has to be closed. */
    public boolean isTight() {
        return total.get() > limit / 2;
    }

    void add(Account account) {
        accounts.add(account);
    }

    synchronized void remove(Account account) {
        accounts.remove(account);
        leaving.addAndGet(-account.evictedBytes);
    }

    void post(long bytes) {
        if (total.addAndGet(bytes) - leaving.get() > limit && bytes > 0) {
            evict();
        }
    }

    /** Frees a little more than it must, so that many small holders do not each cost a search. */
    private synchronized void evict() {
        long excess = total.get() - leaving.get() - limit;
        if (excess <= 0) {
            return;
        }
        List<Holder> holders = accounts.stream()
                .filter(account -> !account.isEvicted())
                .map(account -> new Holder(account, account.held()))
                .filter(holder -> holder.bytes() > 0)
                .sorted(Comparator.comparingLong(Holder::bytes).reversed())
                .toList();
        long slack = limit / 64;
        for (Holder holder : holders) {
            if (excess <= 0 && (holder.bytes() > slack || excess <= -slack)) {
                return;
            }
            excess -= holder.bytes();
            leaving.addAndGet(holder.bytes());
            holder.account().evict(holder.bytes());
        }
    }
}
