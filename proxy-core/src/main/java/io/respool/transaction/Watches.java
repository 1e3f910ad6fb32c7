package io.respool.transaction;

import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Router;
import io.respool.tracking.KeyTracker;
import io.respool.upstream.Control;
import io.respool.upstream.Node;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * WATCH without a connection. Redis invalidates a tracked key wherever it would dirty a watcher, except in SWAPDB, so
 * keys are armed on the control connection and SWAPDB is counted. Any thread may call it; its state and its callbacks
 * are on the home loop.
 */
public final class Watches implements KeyTracker.Listener {
    private static final byte[] COMMAND_STATS = Resp.command("INFO", "commandstats");

    /** An older count of SWAPDB calls is still safe, but could abort for a swap that came before the WATCH. */
    private static final long SAMPLE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    /** One client's watched keys, from its first WATCH until they are let go. */
    public static final class Watch {
        private final List<Armed> armed = new ArrayList<>();
        private volatile boolean dirty;
        private boolean released;

        /** Makes its transaction abort. */
        public void spoil() {
            dirty = true;
        }

        public boolean isDirty() {
            return dirty;
        }
    }

    /** The keys of one WATCH, how many of them existed, and the count of swaps from no later than that. */
    private record Armed(Node node, int db, List<String> keys, long existing, String swaps) {}

    private record Sample(String swaps, long nanos) {}

    private final Router router;
    private final Loop home;
    private final boolean cluster;
    private final Map<String, Set<Watch>> watchers = new HashMap<>();
    private final Set<Watch> watches = new HashSet<>();
    private @Nullable Sample sample;

    Watches(Router router) {
        this.router = router;
        home = router.upstreams().homeLoop();
        cluster = router.upstreams().isCluster();
    }

    /** Adds keys of one slot. If it fails, the watch is dirty, so that a client that goes on cannot commit unguarded. */
    public void watch(Watch watch, int db, List<String> keys, Consumer<Optional<Reply>> callback) {
        home.execute(() -> {
            Node node = router.topology().owner(keys.get(0));
            Sample known = cluster ? new Sample("", 0) : sample;
            boolean sampling = !cluster && (known == null || System.nanoTime() - known.nanos() > SAMPLE_NANOS);
            byte[] exists = Resp.command("EXISTS", keys);
            List<byte[]> commands = new ArrayList<>(sampling ? List.of(COMMAND_STATS) : List.of());
            commands.add(Resp.select(db));
            // The first EXISTS deletes keys that have expired, which must not count as a change.
            commands.add(exists);
            commands.addAll(Control.armed(exists));
            node.control().send(commands, replies -> {
                Reply failure =
                        replies.stream().filter(Reply::isError).findFirst().orElse(null);
                if (failure == null && !watch.released) {
                    String swaps = sampling || known == null ? sampled(replies.get(0)) : known.swaps();
                    watch.armed.add(new Armed(
                            node, db, keys, replies.get(replies.size() - 1).integer(), swaps));
                    watches.add(watch);
                    keys.forEach(key -> watchers.computeIfAbsent(key, unused -> new HashSet<>())
                            .add(watch));
                }
                watch.dirty |= failure != null || node != router.topology().owner(keys.get(0)) || node.isRetired();
                callback.accept(failure == null ? Optional.empty() : explain(node, failure));
            });
        });
    }

    private String sampled(Reply stats) {
        String swaps = stats.infoField("cmdstat_swapdb").split(",", 2)[0];
        sample = new Sample(swaps, System.nanoTime());
        return swaps;
    }

    /** A failure that will pass only aborts the transaction. One that will not is told to the client. */
    private Optional<Reply> explain(Node node, Reply failure) {
        if (Delivery.isRedirect(failure)) {
            router.requestRefresh();
            return Optional.empty();
        }
        Reply refusal = node.control().trackingRefusal();
        Reply cause = refusal != null ? refusal : failure;
        if (cause.isPassingError() && node.control().isPrivileged()) {
            return Optional.of(cause).filter(Reply::isNotSent);
        }
        return Optional.of(
                !cause.isAnswered()
                        ? cause
                        : Reply.error(Resp.OWN_ERROR
                                + "WATCH needs the proxy's own user to run CLIENT TRACKING, CLIENT CACHING, SELECT, EXISTS and INFO, but Redis said: "
                                + cause.text()));
    }

    /** Dirties each watch whose keys have changed by now, then runs the task. Call it while a real WATCH guards what follows. */
    public void confirm(List<Watch> confirming, Node committing, Runnable done) {
        home.execute(() -> {
            List<byte[]> commands = new ArrayList<>();
            Map<Integer, Consumer<Reply>> checks = new HashMap<>();
            int db = -1;
            for (Watch watch : confirming) {
                watch.dirty |= watch.armed.stream().anyMatch(armed -> armed.node() != committing);
                for (Armed armed : watch.dirty ? List.<Armed>of() : watch.armed) {
                    commands.addAll(armed.db() == db ? List.of() : List.of(Resp.select(armed.db())));
                    db = armed.db();
                    checks.put(commands.size(), existing -> watch.dirty |= existing.integer() != armed.existing());
                    commands.add(Resp.command("EXISTS", armed.keys()));
                }
            }
            // An invalidation that the last EXISTS causes comes after its reply, so something has to follow it.
            commands.add(cluster ? Resp.command("HELLO") : COMMAND_STATS);
            committing.control().send(commands, replies -> {
                boolean failed = replies.stream().anyMatch(Reply::isError);
                String swaps = failed || cluster ? "" : sampled(replies.get(replies.size() - 1));
                checks.forEach((index, check) -> check.accept(replies.get(index)));
                confirming.forEach(watch -> watch.dirty |= failed
                        || watch.armed.stream().anyMatch(armed -> !armed.swaps().equals(swaps)));
                done.run();
            });
        });
    }

    public void release(Watch watch) {
        home.execute(() -> {
            watch.released = true;
            watch.dirty = true;
            watches.remove(watch);
            for (Armed armed : watch.armed) {
                armed.keys()
                        .forEach(key -> watchers.computeIfPresent(
                                key, (unused, set) -> set.remove(watch) && set.isEmpty() ? null : set));
            }
        });
    }

    /** Makes the next WATCH count the swaps afresh. */
    public void forgetSample() {
        home.execute(() -> sample = null);
    }

    @Override
    public void invalidate(List<String> keys) {
        keys.forEach(this::invalidate);
    }

    private void invalidate(String key) {
        Set<Watch> touched = watchers.remove(key);
        if (touched != null) {
            touched.forEach(watch -> watch.dirty = true);
        }
    }

    @Override
    public void lost(Node node) {
        flushed(node);
    }

    @Override
    public void flushed(Node node) {
        sample = null;
        dirty(armed -> armed.node() == node);
    }

    void moved() {
        sample = null;
        dirty(armed -> armed.node() != router.topology().owner(armed.keys().get(0)));
    }

    private void dirty(Predicate<Armed> which) {
        watches.forEach(watch -> watch.dirty |= watch.armed.stream().anyMatch(which));
    }

    /** How many keys are watched. Call it on the home loop. */
    public int keys() {
        return watchers.size();
    }
}
