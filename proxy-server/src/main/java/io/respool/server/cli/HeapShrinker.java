package io.respool.server.cli;

import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Gives the heap back after a burst. The collector shrinks it only in a full collection, which a calm proxy never needs. */
final class HeapShrinker {
    private static final long SMALL_BYTES = 128 << 20;
    private static final long CHECK_SECONDS = 10;

    private long sizeBefore;
    private long sizeAfterCollection;

    private HeapShrinker() {}

    static void start() {
        Executors.newSingleThreadScheduledExecutor(task -> {
                    Thread thread = new Thread(task, "respool-heap");
                    thread.setDaemon(true);
                    return thread;
                })
                .scheduleWithFixedDelay(new HeapShrinker()::check, CHECK_SECONDS, CHECK_SECONDS, TimeUnit.SECONDS);
    }

    /** Collects once when a large heap has stopped growing, and not again unless it has grown by half. */
    private void check() {
        long size = Runtime.getRuntime().totalMemory();
        if (size == sizeBefore && size > Math.max(SMALL_BYTES, sizeAfterCollection * 3 / 2)) {
            System.gc();
            sizeAfterCollection = Runtime.getRuntime().totalMemory();
        }
        sizeAfterCollection = Math.min(sizeAfterCollection, size);
        sizeBefore = size;
    }
}
