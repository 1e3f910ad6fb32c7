package io.respool.tracking;

import io.respool.command.Capability;
import io.respool.connection.Budget;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Carries invalidations from the home loop to each loop's {@link TrackedKeys}. Any thread may call it; its state and its
 * callbacks are on the home loop.
 */
public final class Caching implements KeyTracker.Listener {
    private static final long MOST_WAITING_BYTES = 64 << 20;

    final Prefixes prefixes;
    private final Router router;
    private final KeyTracker tracker;
    private final Loop home;
    private final Map<Loop, TrackedKeys> tables = new ConcurrentHashMap<>();
    private final Set<Loop> flushing = ConcurrentHashMap.newKeySet();

    /**
     * The reports of this turn: for each key, whether a data link may have tracked it. Redis reports a change, or a
     * flush, once for every connection that tracks, and these are merged.
     */
    private Map<String, Boolean> reports = new LinkedHashMap<>();

    private boolean flushReported;

    Caching(Router router, KeyTracker tracker) {
        this.router = router;
        this.tracker = tracker;
        home = router.upstreams().homeLoop();
        prefixes = new Prefixes(router, this);
        router.nodes().listen(Budget.Use.DATA, new OwnConnection.Listener() {
            @Override
            public void lost(Node node) {
                flushed(node);
            }

            @Override
            public boolean holdsState(Node node) {
                return !tables.isEmpty();
            }
        });
        router.onMove(this::flush);
    }

    /** Sets the table of that loop which is told of invalidations; null for none. */
    void listen(Loop loop, @Nullable TrackedKeys table) {
        tables.compute(loop, (unused, old) -> table);
    }

    /** Runs the task once flushes are reported, which a client is told of even if it has read nothing. */
    void start(Runnable done) {
        tracker.turnOn(done);
    }

    @Override
    public boolean needsReports() {
        return !tables.isEmpty();
    }

    /** Why some primary will not track keys for the proxy, if one will not. */
    Optional<String> refusal() {
        if (!router.topology().firstPrimary().control().isPrivileged()) {
            return Optional.of(
                    "tracking needs the proxy's own user to run CLIENT TRACKING, but the upstream URL has no credentials");
        }
        return router.topology().primaries().stream()
                .flatMap(node -> Stream.ofNullable(node.control().capabilities().refusal(Capability.TRACKING)))
                .filter(refusal -> !refusal.isPassingError())
                .map(refusal ->
                        "tracking needs the proxy's own user to run CLIENT TRACKING, but Redis said: " + refusal.text())
                .findFirst();
    }

    /** Has Redis report the next change to each key. The callback gets those that succeeded, in step with invalidations. */
    void arm(List<String> keys, Consumer<List<String>> armed, Runnable done) {
        // Started on another loop, done could run before the callbacks that the home loop has queued there.
        home.execute(() -> {
            Topology topology = router.topology();
            Countdown answers = new Countdown(done);
            keys.stream().collect(Collectors.groupingBy(topology::slot)).forEach((slot, group) -> {
                for (List<String> chunk : KeyTracker.inChunks(group)) {
                    Node node = topology.owner(slot);
                    tracker.arm(
                            TableShare.CLIENT,
                            node,
                            KeyTracker.ANY_DB,
                            chunk,
                            List.of(Resp.command("EXISTS", chunk)),
                            answers.then(arming -> {
                                passOn();
                                if (arming.isArmed()
                                        && node == router.topology().owner(slot)) {
                                    armed.accept(chunk);
                                }
                            }));
                }
            });
            answers.start();
        });
    }

    /** Finds whether the primary of these keys, which are of one slot, serves them without a redirect. */
    void areSettled(List<String> keys, Consumer<Boolean> callback) {
        List<byte[]> reads = KeyTracker.inChunks(keys).stream()
                .map(chunk -> Resp.command("EXISTS", chunk))
                .toList();
        router.topology()
                .owner(keys.get(0))
                .control()
                .send(reads, replies -> callback.accept(replies.stream().noneMatch(Reply::isError)));
    }

    /** Runs the task once every invalidation that has happened so far has been passed on. */
    void barrier(Runnable done) {
        home.execute(() -> {
            Countdown answers = new Countdown(() -> {
                passOn();
                done.run();
            });
            for (Node node : router.topology().primaries()) {
                if (node.control().isUp()) {
                    Stream.of(node.control(), prefixes.connection(node))
                            .filter(Objects::nonNull)
                            .forEach(connection -> connection.send(node.quirks().noOp(), answers.then(reply -> {})));
                }
            }
            answers.start();
        });
    }

    /** Takes the keys of an invalidation that came on a pub/sub connection. */
    public void broadcast(Reply keys) {
        prefixes.reported(keys);
    }

    /** Whether the node's pub/sub connection reports keys for BCAST. Call it on the home loop. */
    public boolean holdsState(Node node) {
        return prefixes.connection(node) == node.pubsub();
    }

    /** The node's pub/sub connection has gone. */
    public void broadcastLost(Node node) {
        prefixes.pubSubLost(node);
    }

    void broadcast(List<String> keys) {
        KeyTracker.inChunks(keys).forEach(chunk -> offer(table -> table.broadcast(chunk), chunk));
    }

    void flushFollowers() {
        tables.forEach((loop, table) -> loop.execute(table::flushFollowers));
    }

    @Override
    public void invalidate(String key, boolean armedHere) {
        if (!tables.isEmpty()) {
            passOnSoon();
            reports.merge(key, !armedHere, Boolean::logicalOr);
        }
    }

    @Override
    public void lost(Node node) {
        flush();
    }

    @Override
    public void flushed(Node node) {
        flush();
    }

    private void flush() {
        if (!tables.isEmpty()) {
            passOnSoon();
            flushReported = true;
        }
    }

    private void passOnSoon() {
        assert home.isCurrent();
        if (reports.size() >= KeyTracker.MOST_KEYS) {
            passOn();
        }
        if (reports.isEmpty() && !flushReported) {
            home.atEndOfTurn(this::passOn);
        }
    }

    private void passOn() {
        Map<String, Boolean> batch = reports;
        if (!batch.isEmpty()) {
            reports = new LinkedHashMap<>();
            offer(table -> table.invalidate(batch), batch.keySet());
        }
        if (flushReported) {
            flushReported = false;
            tables.forEach((loop, table) -> loop.execute(table::flush));
        }
    }

    /** A loop that is too far behind gets one flush in place of all that it misses. */
    private void offer(Consumer<TrackedKeys> task, Collection<String> keys) {
        int bytes = keys.stream().mapToInt(key -> key.length() + 64).sum();
        long most = Math.min(MOST_WAITING_BYTES, home.subledger.share.bytes() / 2);
        tables.forEach((loop, table) -> {
            if (!table.reports.offer(() -> task.accept(table), bytes, most) && flushing.add(loop)) {
                loop.execute(() -> {
                    flushing.remove(loop);
                    table.flush();
                });
            }
        });
    }
}
