package io.respool.system.faults;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;

/** Threads that work beside a test. Closing tells them to stop, waits for them, and rethrows the first failure. */
public final class Crew implements AutoCloseable {
    private final List<CompletableFuture<Void>> members = new ArrayList<>();
    private volatile boolean stopping;

    /** Runs the work once on each of that many threads, giving it the thread's number. */
    public Crew start(int threads, IntConsumer work) {
        for (int i = 0; i < threads; i++) {
            int number = i;
            members.add(CompletableFuture.runAsync(() -> work.accept(number), task -> {
                Thread thread = new Thread(task, "crew-" + number);
                thread.setDaemon(true);
                thread.start();
            }));
        }
        return this;
    }

    /** As {@link #start}, but over and over until the crew is closed. */
    public Crew repeat(int threads, IntConsumer step) {
        return start(threads, number -> {
            while (!stopping) {
                step.accept(number);
            }
        });
    }

    public boolean isStopping() {
        return stopping;
    }

    /** Whether a thread has ended, which in a repeating crew means that it failed. */
    public boolean isAnyDone() {
        return members.stream().anyMatch(CompletableFuture::isDone);
    }

    @Override
    public void close() {
        stopping = true;
        CompletableFuture.allOf(members.toArray(CompletableFuture<?>[]::new)).join();
    }
}
