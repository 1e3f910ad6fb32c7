package io.respool.net;

import java.util.concurrent.atomic.AtomicLong;

/** Hands a loop tasks that hold bytes, for as long as it keeps up. Any thread may call it. */
public final class HandOff {
    private static final long TASK_BYTES = 128;

    private final Loop loop;
    private final AtomicLong waiting = new AtomicLong();

    public HandOff(Loop loop) {
        this.loop = loop;
    }

    /** Returns false, and drops the task, if more than so many bytes already wait. */
    public boolean offer(Runnable task, int bytes, long most) {
        if (waiting.get() > most) {
            return false;
        }
        waiting.addAndGet(bytes + TASK_BYTES);
        loop.execute(() -> {
            task.run();
            waiting.addAndGet(-bytes - TASK_BYTES);
        });
        return true;
    }

    public long waitingBytes() {
        return waiting.get();
    }
}
