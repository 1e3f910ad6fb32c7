package io.respool.cache;

import io.respool.net.Loop;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One loop's side of the cache: it gathers the barriers of a turn, and keeps fills from costing more than they bring. Confined to its loop. */
final class LoopCache {
    /** While the cache is full, one fill is allowed for so many reads. */
    private static final int READS_PER_FILL = 100;

    private static final int MOST_SAVED_FILLS = 20;

    /** With a smaller share of reads for popular keys, their barriers cost more than their hits save. */
    private static final double LEAST_POPULAR_SHARE = 0.2;

    private final Loop loop;
    private final ReadCache cache;
    private final Map<Source, Barrier> gathering = new HashMap<>();

    private int credit;
    private double popularShare = 1;

    LoopCache(Loop loop, ReadCache cache) {
        this.loop = loop;
        this.cache = cache;
    }

    /** Counts a read of keys that the settings name, and says whether all are worth caching. */
    boolean read(List<String> keys) {
        boolean popular = true;
        for (String key : keys) {
            popular &= cache.store.popularity.read(key);
        }
        credit = Math.min(credit + 1, READS_PER_FILL * MOST_SAVED_FILLS);
        popularShare += ((popular ? 1 : 0) - popularShare) / 256;
        return popular && popularShare > LEAST_POPULAR_SHARE;
    }

    /** Whether most reads are of popular keys, so that it pays to stop a pipeline for one. */
    boolean isMostlyPopular() {
        return popularShare > 0.75;
    }

    boolean takeFill() {
        if (!cache.store.isFull()) {
            return true;
        }
        boolean allowed = credit >= READS_PER_FILL;
        credit -= allowed ? READS_PER_FILL : 0;
        return allowed;
    }

    /** The barrier that goes to that node at the end of this turn. */
    Barrier barrier(Source source) {
        Barrier barrier = gathering.get(source);
        if (barrier == null) {
            Barrier fresh = new Barrier(source);
            gathering.put(source, fresh);
            loop.atEndOfTurn(() -> {
                gathering.remove(source);
                fresh.send(loop, cache.tracker, cache::failed);
            });
            return fresh;
        }
        return barrier;
    }
}
