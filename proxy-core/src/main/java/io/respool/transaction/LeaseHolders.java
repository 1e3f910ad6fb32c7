package io.respool.transaction;

import io.respool.connection.Upstreams;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.net.PendingTask;
import io.respool.node.Node;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One loop's real watches, and the watches that wait for a connection because they cannot be virtual. Confined to its
 * loop.
 */
final class LeaseHolders {
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long LONGEST_WAIT_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** Two leases that are wanted back within this time show a crowd, and new watches are then virtual for ten times as long. */
    private static final long CROWD_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private record Waiting(Watch watch, long sinceNanos) {}

    private static final Comparator<Waiting> BY_PRIORITY = Comparator.comparingInt(each -> each.watch.priority());

    final VirtualWatches virtual;

    /** The keys that the pool's clients watch. */
    final AtomicInteger watchedKeys;

    private final Loop loop;
    private final Upstreams upstreams;
    private final Set<Watch> holding = new LinkedHashSet<>();
    private final Map<Node, ArrayDeque<Waiting>> lines = new HashMap<>();
    private final Deadline wanted;
    private long heldNanos;
    private final Deadline crowded;
    private final PendingTask retry;

    LeaseHolders(Loop loop, Upstreams upstreams, VirtualWatches virtual, AtomicInteger watchedKeys) {
        this.loop = loop;
        retry = new PendingTask(task -> loop.after(RETRY_NANOS, task), this::serve);
        this.upstreams = upstreams;
        this.virtual = virtual;
        this.watchedKeys = watchedKeys;
        crowded = new Deadline(loop);
        heldNanos = loop.nanos();
        wanted = new Deadline(loop);
    }

    /** Whether others wait for a lease, or a new one would probably be wanted back at once. A new watch then tries to be virtual. */
    boolean areCrowded() {
        return !lines.isEmpty() || crowded.isPending();
    }

    void noteWanted() {
        if (wanted.isPending()) {
            crowded.set(10 * CROWD_NANOS);
        }
        wanted.set(CROWD_NANOS);
    }

    void add(Watch watch) {
        holding.add(watch);
    }

    void remove(Watch watch) {
        if (holding.remove(watch) && !lines.isEmpty()) {
            loop.atEndOfTurn(this::serve);
        }
    }

    /** Has the watch {@link Watch#tryHold try} for a connection in its turn, until it gets one or {@link Watch#gaveUp gives up}. */
    void awaitLease(Watch watch) {
        lines.computeIfAbsent(watch.node(), unused -> new ArrayDeque<>()).add(new Waiting(watch, loop.nanos()));
        serve();
    }

    /** In an outage a watch waits as any request does. That time, and a pause, do not count as waiting for its turn. */
    private boolean isLate(Waiting waiting) {
        long now = loop.nanos();
        if (upstreams.isPaused() || !waiting.watch.node().isUp()) {
            heldNanos = now;
            return !upstreams.isPaused()
                    && now - waiting.sinceNanos
                            > upstreams.settings().waitTimeout().toNanos();
        }
        return Math.min(now - waiting.sinceNanos, now - heldNanos)
                > Math.min(LONGEST_WAIT_NANOS, upstreams.timeoutNanos());
    }

    private void serve() {
        assert loop.isCurrent();
        lines.values().removeIf(line -> {
            for (Waiting first; (first = line.peek()) != null; ) {
                if (upstreams.isRefusing()
                        || isLate(first)
                        || first.watch.isDirty()
                        || first.watch.node().isRetired()) {
                    loop.execute(line.remove().watch::gaveUp);
                    continue;
                }
                Waiting next = Collections.max(line, BY_PRIORITY);
                if (!next.watch.tryHold()) {
                    return false;
                }
                line.remove(next);
            }
            return true;
        });
        List.copyOf(holding).stream()
                .filter(holder -> lines.containsKey(holder.node()))
                .forEach(Watch::wanted);
        if (!lines.isEmpty()) {
            retry.schedule();
        }
    }
}
