package io.respool.net;

import java.util.concurrent.Executor;

/** A task that runs once for all the times that it was scheduled before it began. Confined to one loop. */
public final class PendingTask implements Runnable {
    private final Executor when;
    private final Runnable task;
    private boolean scheduled;

    /** @param when runs a task later, on the loop */
    public PendingTask(Executor when, Runnable task) {
        this.when = when;
        this.task = task;
    }

    public void schedule() {
        if (!scheduled) {
            scheduled = true;
            when.execute(this);
        }
    }

    @Override
    public void run() {
        scheduled = false;
        task.run();
    }
}
