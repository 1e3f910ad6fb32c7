package io.respool.memory;

import org.jspecify.annotations.Nullable;

/**
 * Charges a large frame while a shared connection reads it, before it belongs to any client. If the ledger chooses it,
 * its next charge is refused, which ends the read. Confined to its loop.
 */
public final class Holding {
    private static final long UNCHARGED_BYTES = 64 * 1024;

    private final Subledger subledger;
    private final boolean onlyCopy;
    private @Nullable Account account;
    private long held;

    public Holding(Subledger subledger) {
        this(subledger, false);
    }

    /** @param onlyCopy see {@link Account#setOnlyCopy} */
    public Holding(Subledger subledger, boolean onlyCopy) {
        this.subledger = subledger;
        this.onlyCopy = onlyCopy;
    }

    public long held() {
        return held;
    }

    /** Counts bytes in or out. Returns false if they should be dropped. */
    public boolean charge(long bytes) {
        return resize(held + bytes);
    }

    /** The same, given all the bytes that are held now. */
    public boolean resize(long bytes) {
        held = bytes;
        if (bytes > UNCHARGED_BYTES) {
            account = account == null ? subledger.open(evicted -> {}) : account;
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
