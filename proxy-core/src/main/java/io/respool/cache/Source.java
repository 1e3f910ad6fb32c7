package io.respool.cache;

import io.respool.node.Node;
import io.respool.route.Slots;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import org.jspecify.annotations.Nullable;

/** What the cache knows of one primary, for as long as its control connection lasts. Thread-safe. */
final class Source {
    final Node node;

    /** Null in a cluster, which has no SWAPDB. Use it on the home loop. */
    final @Nullable SwapDetector swapDetector;

    /** The key that a barrier last named. Outside a cluster, any key speaks for all. */
    volatile String lastKey = "";

    /**
     * For each slot, a time at which the node still served it, and from before which every change has made its entries
     * void. An atomic migration takes a slot away without reporting its keys, so one slot says nothing of another.
     */
    private final AtomicLongArray provenNanos;

    /** The keys that were filled or touched since {@link #countedNanos}. A key in use is touched once a second. */
    private final AtomicLong keysUsed = new AtomicLong();

    // Confined to the home loop.
    private long keysUsedBefore;
    private long countedNanos;

    Source(Node node, @Nullable SwapDetector swapDetector, long nowNanos) {
        this.node = node;
        this.swapDetector = swapDetector;
        long[] never = new long[swapDetector == null ? Slots.COUNT : 1];
        Arrays.fill(never, nowNanos - TimeUnit.DAYS.toNanos(3650));
        provenNanos = new AtomicLongArray(never);
        countedNanos = nowNanos;
    }

    boolean isProvenAt(int slot, long nanos) {
        return provenNanos.get(slot) - nanos >= 0;
    }

    /** Call it on the home loop. */
    void proven(int slot, long nanos) {
        if (!isProvenAt(slot, nanos)) {
            provenNanos.set(slot, nanos);
        }
    }

    void used(Entry entry) {
        keysUsed.addAndGet(entry.keys.size());
    }

    /** About how many of its cached keys are being read. Call it on the home loop. */
    long keysInUse() {
        return Math.max(keysUsedBefore, keysUsed.get());
    }

    /** Call it on the home loop. */
    void tick(long now) {
        if (now - countedNanos > Barrier.TOUCH_NANOS) {
            countedNanos = now;
            keysUsedBefore = keysUsed.getAndSet(0);
        }
    }
}
