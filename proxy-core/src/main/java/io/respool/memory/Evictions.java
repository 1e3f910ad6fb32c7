package io.respool.memory;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.function.LongSupplier;

/** The accounts on one thread, of whichever pool, that the ledger has chosen and that are still to be closed. */
public final class Evictions {
    private final Executor loop;
    private final LongSupplier clock;
    private final Queue<Account> chosen = new ConcurrentLinkedQueue<>();

    /** @param loop runs a task on the thread, never within the caller */
    public Evictions(Executor loop, LongSupplier clock) {
        this.loop = loop;
        this.clock = clock;
    }

    /** Any thread may call this. */
    void add(Account account) {
        account.subledger.share.countOverflow(clock.getAsLong());
        chosen.add(account);
        loop.execute(this::closeAll);
    }

    void closeAll() {
        for (Account account; (account = chosen.poll()) != null; ) {
            account.closeClient();
        }
    }
}
