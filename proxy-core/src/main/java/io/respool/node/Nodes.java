package io.respool.node;

import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.connection.Budget;
import io.respool.connection.Budgets;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.net.Loop;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A pool's nodes, their budgets, and who hears from their connections. Thread-safe. */
public final class Nodes {
    /** How many nodes have paused writes. */
    final AtomicInteger writePauses = new AtomicInteger();

    private final Upstreams upstreams;
    private final Budgets budgets;
    private final Set<Node> live = ConcurrentHashMap.newKeySet();
    private final Set<Node> retiring = ConcurrentHashMap.newKeySet();
    private final Map<Budget.Use, OwnConnection.Listener> listeners = new EnumMap<>(Budget.Use.class);
    private OwnConnection.@Nullable Listener sentinelListener;
    private Consumer<Node> suspicion = node -> {};

    public Nodes(Upstreams upstreams) {
        this.upstreams = upstreams;
        budgets = new Budgets(
                upstreams.settings().get(Settings.BUDGET),
                Settings.RESERVED_CONNECTIONS + upstreams.loops().size());
    }

    /** Opens or retires connections to match new settings, or the end of a pause. */
    public void adjust() {
        budgets.limitTo(upstreams.settings().get(Settings.BUDGET));
        live.forEach(Node::adjust);
    }

    /** Opens no link until an earlier pool of the same name has closed its own. Call it before any node opens. */
    public void succeed(Nodes namesake, CompletionStage<Void> disconnected) {
        budgets.awaitNamesake();
        disconnected.thenRun(() -> budgets.inherit(namesake.budgets.ghosts()));
    }

    /** Sets who hears from connections of that use. Call it before any node opens. */
    public void listen(Budget.Use use, OwnConnection.Listener listener) {
        listeners.put(use, listener);
    }

    public void listenToSentinels(OwnConnection.Listener listener) {
        sentinelListener = listener;
    }

    /** Sets who is told, on the home loop, of a node that answers as if it had another role. */
    public void onSuspicion(Consumer<Node> listener) {
        suspicion = listener;
    }

    /** A node that connects when it is opened or used. Nodes at one address share one budget. */
    public Node node(Address address, Endpoint.Role role) {
        return add(address, role, budgets.of(address));
    }

    /**
     * A seed at an address that may lead to any of the nodes. Its connection counts in the budget of each.
     *
     * @param urgent whether it may connect even though a node has no room
     */
    public Node stranger(Address address, BooleanSupplier urgent) {
        return add(address, Endpoint.Role.SEED, budgets.ofStranger(urgent));
    }

    private Node add(Address address, Endpoint.Role role, Budget budget) {
        Node node = new Node(this, upstreams, address, role, budget);
        live.add(node);
        return node;
    }

    /** A node in another's place and within its budget, since two names may lead to one server. */
    public Node successorOf(Node old, Address address) {
        rename(old.address(), address);
        return node(address, old.role());
    }

    /** Nodes at the new address will share the budget of those at the old one. */
    public void rename(Address old, Address address) {
        budgets.rename(old, address);
    }

    void forget(Node node) {
        live.remove(node);
        retiring.add(node);
        upstreams.homeLoop().after(2 * upstreams.timeoutNanos(), () -> retiring.remove(node));
        // The ghosts of a pool that stops may be a successor's to kill.
        budgets.forget(budget -> !upstreams.isStopping() && live.stream().noneMatch(each -> each.budget == budget));
    }

    public List<Node> all() {
        return List.copyOf(live);
    }

    public int size() {
        return live.size();
    }

    /** The connections open now, to all servers. */
    public int connections() {
        return budgets.total();
    }

    /** The most connections that were ever open at once to one server. */
    public int peak() {
        return budgets.peak();
    }

    /** Whether some node is known to have paused writes. */
    public boolean hasWritePause() {
        return writePauses.get() > 0;
    }

    /** Whether that loop has no client command in flight. Call it on that loop. */
    public boolean isQuiet(Loop loop) {
        return !upstreams.loops().contains(loop)
                || Stream.concat(live.stream(), retiring.stream())
                        .allMatch(node -> node.data(loop).isQuiet());
    }

    /** Stops connecting, lets go of what is unsent, and closes every link. */
    public void stop() {
        upstreams.stop();
        List<Node> all = Stream.concat(live.stream(), retiring.stream()).toList();
        upstreams
                .loops()
                .forEach(loop ->
                        loop.execute(() -> all.forEach(node -> node.data(loop).abandon())));
        upstreams.homeLoop().execute(() -> all().forEach(node -> node.retire(null, true)));
    }

    OwnConnection.Listener listener(Budget.@Nullable Use use) {
        return Objects.requireNonNull(use == null ? sentinelListener : listeners.get(use));
    }

    void suspect(Node node) {
        upstreams.homeLoop().execute(() -> suspicion.accept(node));
    }
}
