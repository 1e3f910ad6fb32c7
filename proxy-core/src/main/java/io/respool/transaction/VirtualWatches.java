package io.respool.transaction;

import io.respool.command.Capability;
import io.respool.command.Server;
import io.respool.net.Countdown;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.tracking.Arming;
import io.respool.tracking.Arming.Result;
import io.respool.tracking.KeyTracker;
import io.respool.tracking.SwapCounter;
import io.respool.tracking.TableShare;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * WATCH without a connection. Redis invalidates an armed key wherever it would dirty a watcher, except in SWAPDB, which a
 * {@link SwapCounter} notices. Any thread may call it; its state and its callbacks are on the home loop.
 */
final class VirtualWatches implements KeyTracker.Listener {
    /** An older count of swaps is still safe, but could abort for a swap that came before the WATCH. */
    private static final long FRESH_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    /** How long nothing is tried after the server has refused a command that this needs. */
    private static final long REFUSED_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final byte[] COMMAND_STATS = Resp.command("INFO", "commandstats");
    private static final Request SWAPDB = Request.of(List.of("SWAPDB", "0", "0"));
    private static final Arming NO_COUNTS =
            new Arming(Result.UNAVAILABLE, List.of(Reply.error("ERR INFO has no commandstats")));

    /** One client's armed keys, all on one node. */
    static final class Mark {
        private final Node node;
        private final List<Armed> armed = new ArrayList<>(1);
        private volatile boolean dirty;
        private boolean released;

        Mark(Node node) {
            this.node = node;
        }

        /** Whether a key may have changed. Any thread may ask. */
        boolean isDirty() {
            return dirty;
        }
    }

    /** Keys that were armed together, how many of them existed, and the count of swaps from no later than that. */
    private record Armed(int db, List<String> keys, long existing, long swaps) {}

    private final Router router;
    private final KeyTracker tracker;
    private final Loop home;
    private final Map<String, Set<Mark>> byKey = new HashMap<>();
    private final Set<Mark> marks = new HashSet<>();
    private final SwapCounter counter = new SwapCounter();
    private final Deadline countIsFresh;
    private final Deadline refused;

    VirtualWatches(Router router, KeyTracker tracker) {
        this.router = router;
        this.tracker = tracker;
        home = router.upstreams().homeLoop();
        countIsFresh = new Deadline(home);
        refused = new Deadline(home);
    }

    /** A hint that {@link #arm} would succeed. */
    boolean mayArm(Node node) {
        return tracker.mayArm(node) && node.control().isUp() && !refused.isPending();
    }

    /** These keys' watch was aborted for want of a connection, so the next try may use the room that is kept. */
    void expectRetry(Collection<WatchedKey> keys) {
        keys.forEach(key -> tracker.markBusy(key.name()));
    }

    /** Adds keys to a mark, and says whether all were armed. */
    void arm(Mark mark, Collection<WatchedKey> keys, Consumer<Boolean> callback) {
        Map<Integer, List<String>> byDb = new HashMap<>(2);
        for (WatchedKey key : keys) {
            byDb.computeIfAbsent(key.db(), unused -> new ArrayList<>(1)).add(key.name());
        }
        home.execute(() -> {
            List<Arming> failures = new ArrayList<>();
            Countdown answers = new Countdown(() -> {
                for (Arming failure : failures) {
                    if (failure.result() == Result.UNAVAILABLE) {
                        refused.set(REFUSED_NANOS);
                    }
                }
                callback.accept(failures.isEmpty());
            });
            byDb.forEach((db, names) ->
                    KeyTracker.inChunks(names).forEach(chunk -> arm(mark, db, chunk, failures, answers.add())));
            answers.start();
        });
    }

    private void arm(Mark mark, int db, List<String> keys, List<Arming> failures, Runnable done) {
        boolean counts = canSwap() && !countIsFresh.isPending();
        byte[] exists = Resp.command("EXISTS", keys);
        // The first EXISTS deletes keys that have expired, which must not count as a change.
        List<byte[]> commands = counts ? List.of(exists, COMMAND_STATS, exists) : List.of(exists, exists);
        tracker.arm(TableShare.WATCH, mark.node, db, keys, commands, arming -> {
            if (!arming.isArmed()) {
                failures.add(arming);
            } else if (counts && !count(arming.replies().get(1))) {
                failures.add(NO_COUNTS);
            } else if (!mark.released) {
                mark.armed.add(new Armed(db, keys, arming.last().integer(), counter.swaps()));
                mark.dirty |= hasMoved(mark);
                marks.add(mark);
                keys.forEach(key ->
                        byKey.computeIfAbsent(key, unused -> new HashSet<>(2)).add(mark));
            }
            done.run();
        });
    }

    /** A server that does not list SWAPDB may have it under another name, so its counts are read if they can be. */
    private boolean canSwap() {
        Server server = router.upstreams().server();
        return router.hasDatabases()
                && (server.capabilities().has(Capability.INFO)
                        || server.commands().exists(SWAPDB));
    }

    private boolean count(Reply info) {
        boolean counted = counter.read(info);
        countIsFresh.set((counted ? FRESH_NANOS : 0));
        return counted;
    }

    /** Dirties each mark whose keys have changed by now, then runs the task. Call it while a real WATCH guards what follows. */
    void confirm(List<Mark> confirming, Node node, Runnable done) {
        home.execute(() -> {
            List<byte[]> commands = new ArrayList<>();
            List<Consumer<List<Reply>>> checks = new ArrayList<>();
            int db = KeyTracker.ANY_DB;
            for (Mark mark : confirming) {
                mark.dirty |= mark.node != node;
                for (Armed armed : mark.dirty ? List.<Armed>of() : mark.armed) {
                    if (armed.db != db) {
                        commands.add(Resp.select(armed.db));
                    }
                    db = armed.db;
                    // A key that is past its time has sent no invalidation yet.
                    int index = commands.size();
                    checks.add(replies -> mark.dirty |= replies.get(index).integer() != armed.existing);
                    commands.add(Resp.command("EXISTS", armed.keys));
                }
            }
            boolean counts = canSwap();
            commands.addAll(counts ? List.of(COMMAND_STATS) : List.of());
            tracker.barrier(node, KeyTracker.ANY_DB, commands, replies -> {
                boolean failed =
                        replies.get(commands.size()).isError() || (counts && !count(replies.get(commands.size() - 1)));
                checks.forEach(check -> check.accept(replies));
                for (Mark mark : confirming) {
                    mark.dirty |= failed || wasSwapped(mark);
                }
                done.run();
            });
        });
    }

    private boolean wasSwapped(Mark mark) {
        for (Armed armed : mark.armed) {
            if (armed.swaps != counter.swaps()) {
                return true;
            }
        }
        return false;
    }

    void release(Mark mark) {
        home.execute(() -> {
            mark.released = true;
            mark.dirty = true;
            marks.remove(mark);
            for (Armed armed : mark.armed) {
                armed.keys.forEach(key ->
                        byKey.computeIfPresent(key, (unused, set) -> set.remove(mark) && set.isEmpty() ? null : set));
            }
        });
    }

    /** Makes the next WATCH count the swaps afresh. */
    void countAgain() {
        home.execute(() -> countIsFresh.clear());
    }

    @Override
    public void invalidate(List<String> keys) {
        for (String key : keys) {
            Set<Mark> touched = byKey.remove(key);
            if (touched != null) {
                touched.forEach(mark -> mark.dirty = true);
            }
        }
    }

    @Override
    public void lost(Node node) {
        flushed(node);
    }

    @Override
    public void flushed(Node node) {
        countIsFresh.clear();
        marks.forEach(mark -> mark.dirty |= mark.node == node);
    }

    @Override
    public boolean needsReports() {
        return !marks.isEmpty();
    }

    /** Some keys have another primary now. */
    void moved() {
        countIsFresh.clear();
        marks.forEach(mark -> mark.dirty |= hasMoved(mark));
    }

    private boolean hasMoved(Mark mark) {
        return mark.node != router.topology().owner(mark.armed.get(0).keys.get(0));
    }
}
