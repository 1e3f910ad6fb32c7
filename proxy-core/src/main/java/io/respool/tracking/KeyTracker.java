package io.respool.tracking;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.config.Address;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Router;
import io.respool.tracking.Arming.Result;
import io.respool.upstream.Budget;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import io.respool.upstream.Upstreams;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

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

    static final byte[] CACHING = Resp.command("CLIENT", "CACHING", "yes");
    private static final Reply NO_ROOM = Reply.notSent(NotSent.NO_ROOM, "there is no room in Redis's tracking table");

    /** How long no new key is armed after Redis has evicted one, and how often the size of its table may be asked. */
    private static final long CALM_NANOS = TimeUnit.SECONDS.toNanos(5);

    /** The canary is a key that nobody writes, so a report of it is an eviction. Redis evicts low names first. */
    private static final String CANARY = "!respool:canary:";

    private static final int ARMS_BEFORE_CANARY = 32;
    private static final int REMEMBERED_CLIENT_KEYS = 10_000;
    private static final int LONGEST_REMEMBERED_KEY = 256;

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

        /** The node was flushed, and has forgotten every armed key. */
        default void flushed(Node node) {}

        /** A primary's control connection has gone, and no key that was armed there will be reported. */
        default void lost(Node node) {}

        /** A control connection has logged in. */
        default void ready(Node node) {}
    }

    /** What is known of one server's tracking table. Only the volatile field may be read off the home loop. */
    private final class Table {
        final Footprint footprint = new Footprint();

        /** The latest keys that were armed for clients. To forget one costs at most a surplus invalidation. */
        final Set<String> forClients = new LinkedHashSet<>();

        volatile long fullUntilNanos = home.nanos();
        long evictingUntilNanos = fullUntilNanos;
        long nextCountNanos = fullUntilNanos;
        int armsWithoutCanary;
    }

    private final Upstreams upstreams;
    private final Router router;
    private final Loop home;
    private final List<Listener> listeners = new ArrayList<>();

    /** By address, since a table outlives a change of its server's role. */
    private final Map<Address, Table> tables = new ConcurrentHashMap<>();

    public KeyTracker(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        home = upstreams.homeLoop();
        upstreams.listen(Budget.Use.CONTROL, this);
    }

    /** Call it before any node opens. */
    public void listen(Listener listener) {
        listeners.add(listener);
    }

    /** A hint that {@link #arm} would succeed for a new key. */
    public boolean mayArm(Node node) {
        return node.control().capabilities().has(Capability.TRACKING) && home.nanos() - table(node).fullUntilNanos >= 0;
    }

    /**
     * Arms keys of one slot, if the {@link Footprint} has room for them.
     *
     * @param commands the last is the read that arms the keys
     */
    public void arm(Node node, int db, List<String> keys, List<byte[]> commands, Consumer<Arming> callback) {
        home.execute(() -> {
            Table table = table(node);
            if (node.control().capabilities().lacks(Capability.TRACKING)) {
                send(node, db, commands, callback);
            } else if (reserve(node, table, keys)) {
                send(node, db, commands, arming -> {
                    if (arming.isArmed()) {
                        table.footprint.armed(keys);
                    } else {
                        // The read may have run although a command before it was refused.
                        boolean notRun = arming.last().isNotSent()
                                || (arming.result() == Result.FAILED
                                        && arming.last().isAnswered());
                        table.footprint.notArmed(keys, !notRun);
                    }
                    callback.accept(arming);
                });
                if (++table.armsWithoutCanary == ARMS_BEFORE_CANARY) {
                    armCanary(node, table);
                }
            } else {
                table.fullUntilNanos = home.nanos() + CALM_NANOS;
                countOrphans(node, table);
                callback.accept(new Arming(Result.FULL, List.of(NO_ROOM)));
            }
        });
    }

    /** Arms keys outside the allowance, for a cache that has a limit of its own. */
    public void armForClient(Node node, int db, List<byte[]> commands, Consumer<Arming> callback) {
        armForClient(node, db, List.of(), commands, callback);
    }

    /** The same, where reports of these keys are to be told from those of data links. */
    void armForClient(Node node, int db, List<String> keys, List<byte[]> commands, Consumer<Arming> callback) {
        home.execute(() -> send(node, db, commands, arming -> {
            Set<String> remembered = table(node).forClients;
            if (arming.isArmed()) {
                keys.stream()
                        .filter(key -> key.length() <= LONGEST_REMEMBERED_KEY)
                        .forEach(remembered::add);
            }
            while (remembered.size() > REMEMBERED_CLIENT_KEYS) {
                remembered.remove(remembered.iterator().next());
            }
            callback.accept(arming);
        }));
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
        all.add(node.control().manners().noOp());
        home.execute(() -> node.control().send(all, replies -> {
            List<Reply> own = new ArrayList<>(replies.subList(all.size() - commands.size() - 1, all.size() - 1));
            // Any answer to the no-op will do, even an error.
            Reply end = replies.get(all.size() - 1);
            Reply error = Reply.firstError(replies.subList(0, all.size() - 1));
            own.add(error != null ? error : end.isAnswered() ? Reply.of(Resp.OK) : end);
            callback.accept(own);
        }));
    }

    private boolean reserve(Node node, Table table, List<String> keys) {
        if (home.nanos() - table.evictingUntilNanos < 0) {
            return table.footprint.hasAll(keys);
        }
        Capabilities can = node.control().capabilities();
        return table.footprint.reserve(
                keys,
                Footprint.Allowance.of(
                        can.limit(Limit.MAX_MEMORY_BYTES).orElse(0),
                        can.limit(Limit.TRACKING_TABLE_KEYS).orElse(0)));
    }

    private void send(Node node, int db, List<byte[]> commands, Consumer<Arming> callback) {
        Reply refusal = node.control().capabilities().refusal(Capability.TRACKING);
        if (refusal != null && !refusal.isPassingError()) {
            callback.accept(new Arming(Result.UNAVAILABLE, List.of(refusal)));
            return;
        }
        List<byte[]> all = inDatabase(db, commands);
        all.add(all.size() - 1, CACHING);
        node.control().send(all, replies -> {
            List<Reply> own = new ArrayList<>(replies.subList(all.size() - commands.size() - 1, all.size()));
            own.remove(own.size() - 2);
            Reply error = Reply.firstError(replies);
            callback.accept(error == null ? new Arming(Result.ARMED, own) : failure(error));
        });
    }

    private Arming failure(Reply error) {
        if (Delivery.isRedirect(error)) {
            router.requestRefresh();
        }
        boolean passes = Delivery.isRedirect(error)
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

    private void armCanary(Node node, Table table) {
        IntStream.range(0, 4096)
                .mapToObj(number -> CANARY + number)
                .filter(key -> router.topology().owner(key) == node)
                .findFirst()
                .ifPresent(key -> send(node, ANY_DB, List.of(Resp.command("TYPE", key)), arming -> {
                    if (arming.result() == Result.FAILED) {
                        table.armsWithoutCanary = 0;
                    }
                }));
    }

    /** Keys that were armed on an earlier link leave the table unreported, so its size is the only sign that they have. */
    private void countOrphans(Node node, Table table) {
        if (home.nanos() - table.nextCountNanos >= 0) {
            table.nextCountNanos = home.nanos() + CALM_NANOS;
            if (table.footprint.hasOrphans()) {
                node.control().send(Resp.command("INFO", "stats"), info -> {
                    Long total = Resp.integerOrNull(info.infoField("tracking_total_keys"));
                    if (total != null) {
                        table.footprint.tableHolds(total);
                    }
                });
            }
        }
    }

    private Table table(Node node) {
        return tables.computeIfAbsent(node.address(), unused -> new Table());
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
        Table table = table(node);
        List<String> keys = keys(parts.get(1));
        if (parts.get(1).isNull()) {
            table.footprint.flushed();
            table.fullUntilNanos = home.nanos();
            forgetArmed(table);
            listeners.forEach(listener -> listener.flushed(node));
            return true;
        }
        if (keys.size() == 1 && keys.get(0).startsWith(CANARY)) {
            table.armsWithoutCanary = 0;
            table.evictingUntilNanos = home.nanos() + CALM_NANOS;
        }
        for (String key : keys) {
            boolean counted = table.footprint.reported(key);
            boolean armedHere = table.forClients.remove(key) || counted || key.startsWith(CANARY);
            listeners.forEach(listener -> listener.invalidate(key, armedHere));
        }
        listeners.forEach(listener -> listener.invalidate(keys));
        return true;
    }

    @Override
    public void lost(Node node) {
        Table table = table(node);
        table.footprint.linkLost();
        forgetArmed(table);
        if (node.role() == Node.Role.SINGLE || node.role() == Node.Role.PRIMARY) {
            listeners.forEach(listener -> listener.lost(node));
        }
    }

    private void forgetArmed(Table table) {

        table.forClients.clear();
        table.armsWithoutCanary = 0;
    }

    @Override
    public void ready(Node node) {
        tables.keySet().retainAll(upstreams.nodes().stream().map(Node::address).collect(Collectors.toSet()));
        Table table = table(node);
        table.nextCountNanos = home.nanos();
        table.fullUntilNanos = home.nanos();
        countOrphans(node, table);
        listeners.forEach(listener -> listener.ready(node));
    }
}
