package io.respool.net;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/** Runs a task once all the parts added to it are done, on the thread that finishes the last. */
public final class Countdown {
    private final AtomicInteger left = new AtomicInteger(1);
    private final Runnable task;

    public Countdown(Runnable task) {
        this.task = task;
    }

    /** Adds a part, and returns what to run when it is done. A part may add others before it is done. */
    public Runnable add() {
        left.incrementAndGet();
        return this::partDone;
    }

    /** Adds a part that ends when the returned callback has given its result to the reader. */
    public <T> Consumer<T> then(Consumer<T> reader) {
        Runnable done = add();
        return result -> {
            try {
                reader.accept(result);
            } finally {
                done.run();
            }
        };
    }

    /** Says that the first parts have all been added. */
    public void start() {
        partDone();
    }

    /** Ends one part, as the result of {@link #add} does. */
    public void partDone() {
        if (left.decrementAndGet() == 0) {
            task.run();
        }
    }
}
