package io.respool.tracking;

import io.respool.command.Capability;
import io.respool.config.Address;
import io.respool.connection.Budget;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.resp.NotSent;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Redirect;
import io.respool.route.Router;
import io.respool.stats.Snapshot;
import io.respool.tracking.Arming.Result;
import io.respool.tracking.TableShare.Purpose;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Has Redis report changes to keys, for every feature that relies on that. To <i>arm</i> a key is to read it on its
 * node's control connection in such a way that Redis reports its next change there. Any thread may call it. Callbacks
 * and listeners run on the home loop, in Redis's order, and never within the call.
 */
public final class KeyTracker implements OwnConnection.Listener {
    /** For commands whose database does not matter. Redis tracks keys by name alone. */
    public static final int ANY_DB = -1;

    /** The most keys to name in one command. Some servers take only a few thousand arguments. */
    public static final int MOST_KEYS = 500;

    private static final Reply SPLIT = Reply.notSent(NotSent.NO_ROOM, "the address of Redis leads to several servers");

    static final byte[] CACHING = Resp.command("CLIENT", "CACHING", "yes");
    private static final Reply NO_ROOM = Reply.notSent(NotSent.NO_ROOM, "there is no room in Redis's tracking table");

    /** Told what Redis reports. */
    public interface Listener {
        /** Keys of these names have changed, in some database, or were evicted from the table. They are no longer armed. */
        default void invalidate(List<String> keys) {}

        /**
         * The same for one key, saying where it came from. A data link that tracks for a client reports here too, so a key
         * is reported once for each connection that tracks it.
         *
         * @param armedHere true if this report is surely for the control connection's own read
         */
        default void invalidate(String key, boolean armedHere) {}

        /** No key is armed on the node any more: it was flushed, or its tracking is off since nothing needed it. */
        default void flushed(Node node) {}

        /** A primary's control connection has gone, or a split has begun or ended. No key counts as armed any more. */
        default void lost(Node node) {}

        /** A control connection has logged in. */
        default void ready(Node node) {}

        /** Whether it still relies on reports. Tracking is turned off once no listener does. */
        default boolean needsReports() {
            return false;
        }
    }

    private final Upstreams upstreams;
    private final Router router;
    private final Loop home;
    private final List<Listener> listeners = new ArrayList<>();

    /** By address, since a table outlives a change of its server's role. */
    private final Map<Address, TrackingTable> tables = new ConcurrentHashMap<>();

    /** An entry ends when its node retires. */
    private final Map<Node, TrackingSwitch> switches = new HashMap<>();

    private final BusyKeys busy = new BusyKeys();
    private final Map<Purpose, Long> refusals = new EnumMap<>(Purpose.class);

    public KeyTracker(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        home = upstreams.homeLoop();
        router.nodes().listen(Budget.Use.CONTROL, this);
        home.execute(() -> home.startTicking(this::tick));
    }

    /** Call it before any node opens, or on the home loop. */
    public void listen(Listener listener) {
        listeners.add(listener);
    }

    /** Whether keys can be armed there at all, room aside. */
    public boolean mayArm(Node node) {
        return node.control().capabilities().has(Capability.TRACKING) && !node.isSplit();
    }

    /** Lets the key use the room that is kept for keys which are likely to change soon, or to stay in use. */
    public void markBusy(String key) {
        busy.add(key);
    }

    /** Takes room for the keys, or returns false. Call it on the home loop, and then {@link #arm} if there was room. */
    public boolean reserve(TableShare share, Node node, List<String> keys) {
        assert home.isCurrent();
        boolean room = table(node).reserve(share, node, keys);
        if (!room) {
            refusals.merge(share.purpose(), 1L, Long::sum);
        }
        return room;
    }

    /**
     * Arms keys of one slot, if their share of {@link ArmedKeys} has room for them.
     *
     * @param commands the last is the read that arms the keys
     */
    public void arm(
            TableShare share, Node node, int db, List<String> keys, List<byte[]> commands, Consumer<Arming> callback) {
        home.execute(() -> {
            TrackingTable table = table(node);
            Reply refusal = node.control().capabilities().refusal(Capability.TRACKING);
            if (refusal != null && !refusal.isPassingError()) {
                table.keys.notArmed(keys, false);
                callback.accept(new Arming(Result.UNAVAILABLE, List.of(refusal)));
            } else if (node.isSplit()) {
                table.keys.notArmed(keys, false);
                callback.accept(new Arming(Result.FAILED, List.of(SPLIT)));
            } else if (reserve(share, node, keys)) {
                send(node, db, commands, arming -> {
                    if (arming.isArmed()) {
                        table.keys.armed(share.purpose(), keys);
                    } else {
                        // The read may have run although a command before it was refused.
                        boolean notRun = arming.last().isNotSent()
                                || (arming.result() == Result.FAILED
                                        && arming.last().isAnswered());
                        table.keys.notArmed(keys, !notRun);
                    }
                    callback.accept(node.isSplit() ? new Arming(Result.FAILED, List.of(SPLIT)) : arming);
                });
                if (share.purpose() != Purpose.CLIENT && table.isProbeDue()) {
                    armProbe(node, table);
                }
            } else {
                callback.accept(new Arming(Result.FULL, List.of(NO_ROOM)));
            }
        });
    }

    /** Has each primary that is connected report its flushes, for as long as a listener needs reports. Then runs the task. */
    void turnOn(Runnable done) {
        home.execute(() -> {
            Countdown answers = new Countdown(done);
            for (Node node : router.isKnown() ? router.topology().primaries() : List.<Node>of()) {
                if (node.control().isUp() && mayArm(node) && !trackingOf(node).isOn()) {
                    trackingOf(node).send(List.of(), answers.then(replies -> {}));
                }
            }
            answers.start();
        });
    }

    private void tick(long now) {
        tables.values().forEach(table -> table.tick(now));
        if (!switches.isEmpty()) {
            switches.keySet().removeIf(Node::isRetired);
            boolean needed = listeners.stream().anyMatch(Listener::needsReports);
            for (Node node : List.copyOf(switches.keySet())) {
                if (trackingOf(node).tick(now, needed)) {
                    table(node).reportsEnded();
                    listeners.forEach(listener -> listener.flushed(node));
                }
            }
        }
    }

    /** The purposes for which a key has lately been refused for lack of room on the node. */
    public List<String> full(Node node) {
        TrackingTable table = tables.get(node.address());
        return table == null
                ? List.of()
                : table.full().stream().map(Purpose::label).toList();
    }

    /** What the keys of that purpose take, in Redis and here alike. Call it on the home loop. */
    public long bytes(Purpose purpose) {
        return tables.values().stream()
                .mapToLong(table -> table.keys.bytes(purpose))
                .sum();
    }

    /** By purpose, for all nodes. Call it on the home loop. */
    public Map<String, Snapshot.ArmedKeys> figures() {
        Map<String, Snapshot.ArmedKeys> figures = new TreeMap<>();
        for (Purpose purpose : List.of(Purpose.WATCH, Purpose.BLOCKING, Purpose.CACHE)) {
            int keys = tables.values().stream()
                    .mapToInt(table -> table.keys.size(purpose))
                    .sum();
            figures.put(purpose.label(), new Snapshot.ArmedKeys(keys, refusals.getOrDefault(purpose, 0L)));
        }
        return figures;
    }

    /** Cuts a list into pieces of at most {@link #MOST_KEYS}. */
    public static List<List<String>> inChunks(List<String> keys) {
        List<List<String>> chunks = new ArrayList<>(1);
        for (int from = 0; from < keys.size(); from += MOST_KEYS) {
            chunks.add(new ArrayList<>(keys.subList(from, Math.min(keys.size(), from + MOST_KEYS))));
        }
        return chunks;
    }

    /**
     * Runs commands, and calls back once the listeners have been told of every change so far, even of keys that the
     * commands found to have expired. The callback gets one reply more than there are commands. If that last one is an
     * error, something failed, and changes may have gone unreported.
     */
    public void barrier(Node node, int db, List<byte[]> commands, Consumer<List<Reply>> callback) {
        List<byte[]> all = inDatabase(db, commands);
        all.add(node.quirks().noOp());
        home.execute(() -> node.control().send(all, replies -> {
            List<Reply> own = new ArrayList<>(replies.subList(all.size() - commands.size() - 1, all.size() - 1));
            // Any answer to the no-op will do, even an error.
            Reply end = replies.get(all.size() - 1);
            Reply error = node.isSplit() ? SPLIT : Reply.firstError(replies.subList(0, all.size() - 1));
            own.add(error != null ? error : end.isAnswered() ? Reply.of(Resp.OK) : end);
            callback.accept(own);
        }));
    }

    private void send(Node node, int db, List<byte[]> commands, Consumer<Arming> callback) {
        List<byte[]> all = inDatabase(db, commands);
        all.add(all.size() - 1, CACHING);
        TrackingSwitch tracking = trackingOf(node);
        boolean wasOn = tracking.isOn();
        tracking.send(all, replies -> {
            Reply error = Reply.firstError(replies);
            if (error == null) {
                List<Reply> own = new ArrayList<>(replies.subList(all.size() - commands.size() - 1, all.size()));
                own.remove(own.size() - 2);
                callback.accept(new Arming(Result.ARMED, own));
            } else {
                // What was still unsent when the link went has run on the next one, with tracking off.
                callback.accept(wasOn && !tracking.isOn() ? new Arming(Result.FAILED, List.of(error)) : failure(error));
            }
        });
    }

    private Arming failure(Reply error) {
        if (Redirect.is(error)) {
            router.requestRefresh();
        }
        boolean passes = Redirect.is(error)
                || Refusal.of(error) != null
                || (error.isPassingError() && !error.isNotSent(NotSent.SET_UP_REFUSED));
        return new Arming(passes ? Result.FAILED : Result.UNAVAILABLE, List.of(error));
    }

    private static List<byte[]> inDatabase(int db, List<byte[]> commands) {
        List<byte[]> all = new ArrayList<>(commands.size() + 2);
        if (db != ANY_DB) {
            all.add(Resp.select(db));
        }
        all.addAll(commands);
        return all;
    }

    private void armProbe(Node node, TrackingTable table) {
        router.topology()
                .keyOn(node, TrackingTable.EVICTION_PROBE)
                .ifPresent(key -> send(node, ANY_DB, List.of(Resp.command("TYPE", key)), arming -> {
                    if (arming.result() == Result.FAILED) {
                        table.probeNotArmed();
                    }
                }));
    }

    private TrackingTable table(Node node) {
        return tables.computeIfAbsent(node.address(), unused -> new TrackingTable(home, busy));
    }

    private TrackingSwitch trackingOf(Node node) {
        return switches.computeIfAbsent(node, unused -> new TrackingSwitch(node.control(), home));
    }

    static List<String> keys(Reply invalidation) {
        List<String> keys = new ArrayList<>(1);
        for (Reply key : invalidation.elements()) {
            keys.add(key.text());
        }
        return keys;
    }

    @Override
    public boolean push(Node node, Reply frame) {
        List<Reply> parts = frame.type() == '>' ? frame.elements() : List.of();
        if (parts.size() != 2) {
            return false;
        }
        TrackingTable table = table(node);
        if (parts.get(1).isNull()) {
            table.flushed();
            listeners.forEach(listener -> listener.flushed(node));
            return true;
        }
        List<String> keys = keys(parts.get(1));
        for (String key : keys) {
            boolean armedHere = table.reported(key);
            listeners.forEach(listener -> listener.invalidate(key, armedHere));
        }
        listeners.forEach(listener -> listener.invalidate(keys));
        return true;
    }

    @Override
    public void lost(Node node) {
        if (isPrimary(node)) {
            trackingOf(node).linkLost();
            table(node).reportsEnded();
            listeners.forEach(listener -> listener.lost(node));
        }
    }

    @Override
    public boolean holdsState(Node node) {
        TrackingSwitch tracking = switches.get(node);
        return tracking != null && tracking.isInUse();
    }

    @Override
    public void serversChanged(Node node) {
        if (isPrimary(node)) {
            listeners.forEach(listener -> listener.lost(node));
            turnOnIfNeeded(node);
        }
    }

    private void turnOnIfNeeded(Node node) {
        if (node.control().isUp() && mayArm(node) && listeners.stream().anyMatch(Listener::needsReports)) {
            trackingOf(node).send(List.of(), replies -> {});
        }
    }

    private static boolean isPrimary(Node node) {
        return node.role() == Endpoint.Role.SINGLE || node.role() == Endpoint.Role.PRIMARY;
    }

    @Override
    public void ready(Node node) {
        tables.keySet()
                .retainAll(router.nodes().all().stream().map(Node::address).collect(Collectors.toSet()));
        if (isPrimary(node)) {
            table(node).countOrphans(node);
            turnOnIfNeeded(node);
        }
        listeners.forEach(listener -> listener.ready(node));
    }
}
