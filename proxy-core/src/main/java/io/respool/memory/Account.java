package io.respool.memory;

import java.util.function.LongConsumer;

/** The bytes held for one client. Confined to that client's loop, but for {@link #held} and {@link #hasOnlyCopy}. */
public final class Account {
    final Subledger subledger;
    private final LongConsumer closer;

    /** What it held when the ledger chose it for closing; 0 before. */
    volatile long evictedBytes;

    private long held;
    private boolean onlyCopy;
    private boolean closed;

    Account(Subledger subledger, LongConsumer closer) {
        this.subledger = subledger;
        this.closer = closer;
    }

    /** Counts bytes in. Returns false if the client is closed or about to be, so that they should be dropped. */
    public boolean charge(long bytes) {
        if (!closed) {
            held += bytes;
            subledger.add(bytes);
        }
        return !closed && !isEvicted();
    }

    public void release(long bytes) {
        charge(-bytes);
    }

    /** From another thread this may be a moment old. */
    public long held() {
        return held;
    }

    /** Says whether it holds the reply to a pop or another write, which Redis cannot give again. */
    public void setOnlyCopy(boolean value) {
        onlyCopy = value;
    }

    boolean hasOnlyCopy() {
        return onlyCopy;
    }

    /** Releases everything. Later charges count for nothing. */
    public void close() {
        if (!closed) {
            release(held);
            closed = true;
            subledger.post();
            subledger.share.ledger.remove(subledger.share, this);
        }
    }

    boolean isEvicted() {
        return evictedBytes > 0;
    }

    void evict(long bytes) {
        evictedBytes = bytes;
        subledger.evictions.add(this);
    }

    void closeClient() {
        closer.accept(evictedBytes);
    }
}
