package io.respool.memory;

import org.jspecify.annotations.Nullable;

/**
 * Charges bytes that belong to no client yet, such as a large frame that a shared connection is reading. If the ledger
 * chooses it, its next charge is refused, which ends the read. Confined to its loop.
 */
public final class Holding {
    private static final long UNCHARGED_BYTES = 64 * 1024;

    private final Subledger subledger;
    private final boolean onlyCopy;
    private final Runnable evicted;
    private @Nullable Account account;
    private long held;

    public Holding(Subledger subledger) {
        this(subledger, false, () -> {});
    }

    /**
     * @param onlyCopy see {@link Account#setOnlyCopy}
     * @param evicted runs on its loop if the ledger chooses it
     */
    public Holding(Subledger subledger, boolean onlyCopy, Runnable evicted) {
        this.evicted = evicted;
        this.subledger = subledger;
        this.onlyCopy = onlyCopy;
    }

    /** Whether it is large enough for the ledger to know of it. */
    public boolean isCharged() {
        return account != null;
    }

    /** What {@link #charge} has counted. */
    public long held() {
        return held;
    }

    /** Counts bytes in or out. Returns false if they should be dropped. */
    public boolean charge(long bytes) {
        held += bytes;
        return resize(held);
    }

    /** The same, for a holder that does its own counting, given all the bytes that it holds now. */
    public boolean resize(long bytes) {
        if (bytes > UNCHARGED_BYTES) {
            account = account == null ? subledger.open(bytesThen -> evicted.run()) : account;
            account.setOnlyCopy(onlyCopy);
            return account.charge(bytes - account.held());
        }
        if (account != null) {
            account.close();
            account = null;
        }
        return true;
    }
}
