package io.respool.memory;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.function.LongConsumer;

/** One event loop's part of the {@link Ledger}. It reports in steps, so that small charges touch nothing shared. Confined to its loop. */
public final class Book {
    private static final long STEP_BYTES = 64 * 1024;

    final Ledger ledger;

    private final Executor loop;
    private final Queue<Account> evicted = new ConcurrentLinkedQueue<>();
    private long unposted;

    /** @param loop runs a task on the loop, never within the caller */
    public Book(Ledger ledger, Executor loop) {
        this.ledger = ledger;
        this.loop = loop;
    }

    /** Opens an account. The callback closes its client, and is given the bytes that it held. */
    public Account open(LongConsumer evict) {
        Account account = new Account(this, evict);
        ledger.add(account);
        return account;
    }

    public long limit() {
        return ledger.limit();
    }

    public boolean isTight() {
        return ledger.isTight();
    }

    void add(long bytes) {
        unposted += bytes;
        if (Math.abs(unposted) > STEP_BYTES) {
            post();
        }
    }

    void post() {
        long bytes = unposted;
        unposted = 0;
        ledger.post(bytes);
    }

    /** Any thread may call this. */
    void evict(Account account) {
        evicted.add(account);
        loop.execute(this::closeEvicted);
    }

    /** Closes the clients that the ledger has chosen. A loop calls it before each read, since one turn can read a lot. */
    public void closeEvicted() {
        for (Account account; (account = evicted.poll()) != null; ) {
            account.closeClient();
        }
    }
}
