package io.respool.cache;

import io.respool.upstream.Node;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** What the cache knows of one primary, for as long as its control connection lasts. Thread-safe. */
final class Source {
    final Node node;

    /** Null in a cluster, which has no SWAPDB. Use it on the home loop. */
    final @Nullable SwapWitness witness;

    /** Every change on the node from before this time has made its entries void. */
    private volatile long provenNanos;

    Source(Node node, @Nullable SwapWitness witness, long nowNanos) {
        this.node = node;
        this.witness = witness;
        provenNanos = nowNanos - TimeUnit.DAYS.toNanos(3650);
    }

    boolean isProvenAt(long nanos) {
        return provenNanos - nanos >= 0;
    }

    /** Call it on the home loop. */
    void proven(long nanos) {
        if (!isProvenAt(nanos)) {
            provenNanos = nanos;
        }
    }
}
