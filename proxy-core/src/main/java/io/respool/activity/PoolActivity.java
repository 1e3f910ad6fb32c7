package io.respool.activity;

import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** What all the loops of one pool have noted about its clients. The plain path never comes here. Thread-safe. */
public final class PoolActivity {
    /** For how long after refusing a client the pool still counts as full. */
    private static final long FULL_NANOS = TimeUnit.SECONDS.toNanos(3);

    final Groups users = new Groups("user");
    final Groups names = new Groups("name");
    final SlowLog slow = new SlowLog();
    final LargeReplies largeReplies = new LargeReplies();
    final HotKeys hotKeys;

    volatile long unpausedNanos;
    private volatile long fullUntilNanos;

    public PoolActivity(long nowNanos) {
        hotKeys = new HotKeys(nowNanos);
        fullUntilNanos = nowNanos;
        unpausedNanos = nowNanos;
    }

    /** When the pool was last seen not to be paused. */
    public long lastUnpausedNanos() {
        return unpausedNanos;
    }

    void refusedClient(long nowNanos) {
        fullUntilNanos = nowNanos + FULL_NANOS;
    }

    /** Whether a client has just been refused for want of a place. */
    public boolean wasFull(long nowNanos) {
        return fullUntilNanos - nowNanos > 0;
    }

    public Map<String, Snapshot.Use> users(Census census, long nowNanos) {
        return users.snapshot(census.connections, nowNanos);
    }

    public Map<String, Snapshot.Use> names(Census census, long nowNanos) {
        return names.snapshot(census.connections, nowNanos);
    }

    public List<Views.SlowRequest> slowRequests(String pool) {
        return slow.rows(pool);
    }

    public List<Views.HotKey> hotKeys(String pool, long nowNanos) {
        return hotKeys.rows(pool, nowNanos);
    }

    public List<Views.LargeReply> largeReplies(String pool) {
        return largeReplies.rows(pool);
    }
}
