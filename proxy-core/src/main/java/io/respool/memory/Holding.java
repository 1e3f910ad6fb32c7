package io.respool.memory;

import org.jspecify.annotations.Nullable;

/**
 * Charges a large frame while a shared connection reads it, before it belongs to any client. If the ledger chooses it,
 * its next charge is refused, which ends the read. Confined to its loop.
 */
public final class Holding {
    private static final long UNCHARGED_BYTES = 64 * 1024;

    private final Book book;
    private final boolean onlyCopy;
    private @Nullable Account account;
    private long held;

    public Holding(Book book) {
        this(book, false);
    }

    /** @param onlyCopy see {@link Account#setOnlyCopy} */
    public Holding(Book book, boolean onlyCopy) {
        this.book = book;
        this.onlyCopy = onlyCopy;
    }

    /** Counts bytes in or out. Returns false if they should be dropped. */
    public boolean charge(long bytes) {
        return resize(held + bytes);
    }

    /** The same, given all the bytes that are held now. */
    public boolean resize(long bytes) {
        held = bytes;
        if (bytes > UNCHARGED_BYTES) {
            account = account == null ? book.open(evicted -> {}) : account;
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
