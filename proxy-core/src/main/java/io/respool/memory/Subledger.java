package io.respool.memory;

import java.util.function.LongConsumer;

/** One event loop's part of a pool's {@link Share}. It reports in steps, so that small charges touch nothing shared. Confined to its loop. */
public final class Subledger {
    private static final long LARGEST_STEP_BYTES = 64 * 1024;

    public final Share share;

    final Evictions evictions;

    private long unposted;
    private long stepBytes;

    public Subledger(Share share, Evictions evictions) {
        this.share = share;
        this.evictions = evictions;
    }

    /** Opens an account. The callback closes its client, and is given the bytes that it held. */
    public Account open(LongConsumer evict) {
        Account account = new Account(this, evict);
        share.accounts.add(account);
        return account;
    }

    /** That of the whole ledger. */
    public long limit() {
        return share.ledger.limit();
    }

    /** See {@link Share#isTight}. */
    public boolean isTight() {
        return share.isTight();
    }

    void add(long bytes) {
        unposted += bytes;
        if (Math.abs(unposted) > stepBytes) {
            post();
        }
    }

    void post() {
        long bytes = unposted;
        unposted = 0;
        stepBytes = Math.min(LARGEST_STEP_BYTES, share.bytes() / 64);
        share.ledger.post(share, bytes);
    }

    /** Closes the clients that the ledger has chosen. A loop calls it before each read, since one turn can read a lot. */
    public void closeEvicted() {
        evictions.closeAll();
    }
}
