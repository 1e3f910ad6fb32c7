package io.respool.memory;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Counts the bytes held for all clients of a process. Each pool has a {@link Share}, each of its loops a {@link Subledger}, and
 * each client an {@link Account}. A pool may use what the others leave free. When the total passes the limit, accounts are
 * closed only in the pools that are over their share: the largest first, and those that hold an only copy last. Thread-safe.
 */
public final class Ledger {
    private static final long LARGEST_AUTOMATIC_LIMIT = 2L << 30;

    /** The heap that the proxy needs whatever its clients do. */
    private static final long OWN_HEAP_BYTES = 32 << 20;

    /** The heap that a connection takes while it holds nothing. */
    private static final long CLIENT_BYTES = 3 * 1024;

    /** Only copies leave this part of a share to the rest, one in so many, or a consumer that does not read could close everyone. */
    private static final int FLOOR_PART = 4;

    /** What a pool will still hold once the accounts that have been chosen are closed. */
    private static final class Remainder {
        long bytes;
        long replaceableBytes;
    }

    private record Holder(Account account, long bytes, boolean onlyCopy, Remainder pool) {}

    private final Set<Share> shares = new HashSet<>();
    private final long heapBytes;
    private volatile long limit;
    private volatile long shareBytes;
    private volatile long total;

    /** What is still counted in the total for clients that are being closed. */
    private long leaving;

    /** @param heapBytes the most heap that the JVM may use, which is also its default limit on direct memory */
    public Ledger(long heapBytes) {
        this.heapBytes = heapBytes;
        limitTo(0);
    }

    /** Sets the limit. For 0 it is a third of the spare heap, since bytes may be copied twice on their way. */
    public synchronized void limitTo(long bytes) {
        limit = bytes > 0
                ? bytes
                : Math.min(LARGEST_AUTOMATIC_LIMIT, Math.max(heapBytes - OWN_HEAP_BYTES, heapBytes / 2) / 3);
        divide();
    }

    private void divide() {
        shareBytes = limit / Math.max(1, shares.size());
    }

    public long limit() {
        return limit;
    }

    /** The bytes that all pools hold, less what their subledgers have yet to report. */
    public long total() {
        return total;
    }

    long shareBytes() {
        return shareBytes;
    }

    /** The most clients whose connections fit in a quarter of the heap. */
    public int mostClients() {
        return (int) Math.min(Integer.MAX_VALUE, heapBytes / 4 / CLIENT_BYTES);
    }

    /** Makes room for one more pool. All shares are equal. */
    public synchronized Share openShare() {
        Share share = new Share(this);
        shares.add(share);
        divide();
        return share;
    }

    synchronized void close(Share share) {
        if (shares.remove(share)) {
            total -= share.held;
            leaving -= share.leaving;
            divide();
        }
    }

    synchronized void remove(Share share, Account account) {
        share.accounts.remove(account);
        if (shares.contains(share)) {
            share.leaving -= account.evictedBytes;
            leaving -= account.evictedBytes;
        }
    }

    synchronized void post(Share share, long bytes) {
        if (shares.contains(share)) {
            share.held += bytes;
            total += bytes;
            if (bytes > 0 && total - leaving > limit) {
                evict();
            }
        }
    }

    /** Frees a little more than it must, so that many small holders do not each cost a search. */
    private void evict() {
        long slack = shareBytes / 64;
        for (Holder holder : holdersOverTheirShare()) {
            long excess = total - leaving - limit;
            if (excess <= 0 && (holder.onlyCopy() || holder.bytes() > slack || excess <= -slack)) {
                return;
            }
            Remainder pool = holder.pool();
            if (pool.bytes > shareBytes - (holder.onlyCopy() || holder.bytes() > slack ? 0 : slack)
                    && (holder.onlyCopy() || pool.replaceableBytes > shareBytes / FLOOR_PART)) {
                pool.bytes -= holder.bytes();
                pool.replaceableBytes -= holder.onlyCopy() ? 0 : holder.bytes();
                leaving += holder.bytes();
                holder.account().subledger.share.leaving += holder.bytes();
                holder.account().evict(holder.bytes());
            }
        }
    }

    /** In the order in which they are to lose what they hold. */
    private List<Holder> holdersOverTheirShare() {
        List<Holder> holders = new ArrayList<>();
        for (Share share : shares) {
            Remainder pool = new Remainder();
            pool.bytes = share.held - share.leaving;
            for (Account account : pool.bytes > shareBytes ? share.accounts : Set.<Account>of()) {
                Holder holder = new Holder(account, account.held(), account.hasOnlyCopy(), pool);
                if (holder.bytes() > 0 && !account.isEvicted()) {
                    pool.replaceableBytes += holder.onlyCopy() ? 0 : holder.bytes();
                    holders.add(holder);
                }
            }
        }
        holders.sort(Comparator.comparing(Holder::onlyCopy)
                .thenComparing(Comparator.comparingLong(Holder::bytes).reversed()));
        return holders;
    }
}
