package io.respool.node;

import io.respool.config.Address;
import io.respool.connection.Budget;
import io.respool.connection.Connection;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.lane.DataConnections;
import io.respool.link.Credentials;
import io.respool.link.Exchange;
import io.respool.link.Link;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.stats.Snapshot;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One server in one role, and all connections to it. When its role changes, a new node replaces it; but a cluster's
 * demoted primary stays for as long as it has subscribers. Thread-safe.
 */
public final class Node extends Endpoint implements DataConnections.Owner {

    /** How long replies are still awaited from a server that has lost its role. */
    private static final long DEPOSED_GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    private static final long ASK_BACK_NANOS = TimeUnit.SECONDS.toNanos(1);

    final Nodes nodes;
    private final WritePause writePause;

    private final OwnConnection pubsub;

    // These three are replaced when the node is reinstated.
    private volatile List<DataConnections> data;
    private volatile Control control;
    private volatile OwnConnection spare;

    /** Confined to the home loop. */
    private final List<OwnConnection> borrowed = new ArrayList<>();

    private final LongConsumer ticker = this::tick;
    private final AtomicBoolean opened = new AtomicBoolean();
    private final Set<Loop> readyLoops = ConcurrentHashMap.newKeySet();

    private volatile boolean retired;
    private final Deadline askedBack;

    Node(Nodes nodes, Upstreams upstreams, Address address, Role role, Budget budget) {
        super(upstreams, address, role, budget);
        this.nodes = nodes;
        askedBack = new Deadline(upstreams.homeLoop());

        writePause = new WritePause(this, nodes.writePauses, upstreams.homeLoop());
        pubsub = new OwnConnection(this, upstreams.homeLoop(), Budget.Use.PUBSUB);
        makeConnections();
    }

    private void makeConnections() {
        data = upstreams.loops().stream()
                .map(loop -> new DataConnections(this, this, loop))
                .toList();
        control = new Control(this, upstreams.homeLoop());
        spare = new OwnConnection(this, upstreams.homeLoop(), Budget.Use.SPARE);
    }

    /** The node that the exchange was written to; null while it is unsent. */
    public static @Nullable Node of(Exchange exchange) {
        return (Node) exchange.sentTo();
    }

    public DataConnections data(Loop loop) {
        return data.get(loop.index);
    }

    @Override
    public Control control() {
        return control;
    }

    public OwnConnection pubsub() {
        return pubsub;
    }

    public OwnConnection spare() {
        return spare;
    }

    /**
     * Lends a further connection out of the unused budget; null if there is no room. It lasts for one link, and its
     * listener is told when that has ended or could not be opened. Call it on the home loop.
     */
    public @Nullable OwnConnection borrow(Budget.Use use, OwnConnection.Listener listener) {
        assert upstreams.homeLoop().isCurrent();
        if (!isOpened() || headroom.isShort() || !budget.lend(use)) {
            return null;
        }
        OwnConnection connection = new OwnConnection(this, upstreams.homeLoop(), use, listener);
        borrowed.add(connection);
        connection.start();
        return connection;
    }

    /**
     * Keeps writes back ahead of a command that pauses them, and returns what ends that. It also ends by itself.
     *
     * @param held runs, on any loop, once no write is in flight
     */
    public Runnable holdWrites(Runnable held) {
        return writePause.hold(held);
    }

    /** Says that this user has just paused the server's writes, so that they are kept back until that ends. */
    public void expectWritePause(Credentials user) {
        writePause.announce(user);
    }

    /** Opens the control connection and one for each loop's data, and keeps them open. */
    @Override
    public void open() {
        if (opened.compareAndSet(false, true)) {
            upstreams.homeLoop().execute(() -> {
                upstreams.homeLoop().startTicking(ticker);
                control.start();
            });
            adjust();
        }
    }

    /** Follows a change of the budget, or the end of a pause. */
    void adjust() {
        if (opened.get() && upstreams.servesClients()) {
            upstreams.loops().forEach(loop -> loop.execute(data(loop)::adjust));
        }
    }

    private void tick(long now) {
        for (OwnConnection connection : List.copyOf(borrowed)) {
            if (connection.state() == Connection.State.CLOSED) {
                borrowed.remove(connection);
                budget.giveBack(connection.use);
            }
        }
        if (retired) {
            if (borrowed.isEmpty()) {
                upstreams.homeLoop().stopTicking(ticker);
            }
            return;
        }
        if (!upstreams.servesClients()) {
            return;
        }
        servers.tick(now);
        if (control.isFree()) {
            headroom.tick(now, budget.loans() > 0 || spare.link() != null);
        }
        if ((headroom.isShort() || budget.isOverdrawn(Budget.Use.SPARE)) && askedBack.renew(ASK_BACK_NANOS)) {
            askBack();
        }
    }

    /** Optional data connections close by themselves, and do so first. */
    private void askBack() {
        if (headroom.isShort()) {
            spare.askBack();
        }
        if (budget.loans() == borrowed.size()) {
            List.copyOf(borrowed).forEach(OwnConnection::askBack);
        }
    }

    @Override
    public boolean areWritesPaused() {
        return writePause.isOn();
    }

    /** How many of the proxy's connections wait on the server to learn when a pause of writes ends. */
    public int pauseProbes() {
        return writePause.probingConnections();
    }

    @Override
    public void suspectWritePause(Credentials user) {
        writePause.suspect(user);
    }

    @Override
    public void trackingEnded() {
        upstreams.homeLoop().execute(() -> listener(Budget.Use.DATA).lost(this));
    }

    @Override
    protected void serversChanged() {
        listener(Budget.Use.CONTROL).serversChanged(this);
    }

    @Override
    public boolean hasCaches() {
        return listener(Budget.Use.DATA).holdsState(this);
    }

    /** Closes the links of the proxy's own connections that wait for pushes, on the home loop. They open again. */
    public void abortOwnLinks(String reason) {
        control.abort(reason);
        pubsubConnections().forEach(each -> each.abort(reason));
    }

    /** Whether requests can be sent to it now. */
    public boolean isUp() {
        return control.isUp() && readyLoops.size() == data.size();
    }

    @Override
    public boolean isRetired() {
        return retired;
    }

    /** The address that the control connection reached. Call it on the home loop. */
    public @Nullable SocketAddress connectedAddress() {
        Link link = control.readyLink();
        return link == null ? null : link.remoteAddress();
    }

    /**
     * Closes every connection. Call it on the home loop.
     *
     * @param successor takes the commands that are still unsent
     * @param deposed whether it has lost its role, so that nothing more may be written to it
     */
    public void retire(@Nullable Node successor, boolean deposed) {
        retireAllButPubSub(successor, deposed);
        pubsubConnections().forEach(connection -> connection.leave(graceNanos(deposed), deposed));
        nodes.forget(this);
    }

    /**
     * Retires it, but keeps its subscribers, since a cluster's replica hears every message too. The caller ends that by
     * {@link #retire} or {@link #reinstate}. Call it on the home loop.
     */
    public void demote() {
        if (!retired) {
            retireAllButPubSub(null, false);
        }
    }

    /** Takes a demoted node back as a primary. Call it on the home loop. */
    public void reinstate() {
        assert retired && !pubsub.isRetired();
        makeConnections();
        retired = false;
        opened.set(false);
    }

    /** Ask on the home loop. */
    public boolean hasSubscribers() {
        return pubsubConnections().stream().anyMatch(each -> !each.isRetired() && !each.isUnused());
    }

    private void retireAllButPubSub(@Nullable Node successor, boolean deposed) {
        retired = true;
        long grace = graceNanos(deposed);
        for (Loop loop : upstreams.loops()) {
            DataConnections leaving = data(loop);
            loop.execute(() -> leaving.retire(successor == null ? null : successor.data(loop), deposed, grace));
        }
        control.leave(grace, deposed);
        spare.leave(grace, deposed);
        List.copyOf(borrowed).stream()
                .filter(each -> each.use != Budget.Use.PUBSUB)
                .forEach(each -> each.leave(grace, deposed));
    }

    private long graceNanos(boolean deposed) {
        return deposed ? DEPOSED_GRACE_NANOS : upstreams.timeoutNanos();
    }

    private List<OwnConnection> pubsubConnections() {
        return Stream.concat(Stream.of(pubsub), borrowed.stream().filter(each -> each.use == Budget.Use.PUBSUB))
                .toList();
    }

    @Override
    protected void suspect() {
        nodes.suspect(this);
    }

    OwnConnection.Listener listener(Budget.Use use) {
        return nodes.listener(role() == Role.SENTINEL ? null : use);
    }

    @Override
    public void setDataReady(Loop loop, boolean ready) {
        if (ready) {
            readyLoops.add(loop);
        } else {
            readyLoops.remove(loop);
        }
    }

    public int connections() {
        return budget.total();
    }

    /** Asks the server how it is, for someone who is watching. Any thread may call this. */
    public void lookCloser() {
        upstreams.homeLoop().execute(() -> {
            if (control.isFree() && holdsData()) {
                headroom.lookCloser();
            }
        });
    }

    public Snapshot.Node snapshot() {
        boolean up = isUp();
        return new Snapshot.Node(
                address().toString(),
                role() == Role.REPLICA ? "replica" : "primary",
                up,
                up ? "" : problem(),
                budget.byUse(),
                budget.peak(),
                headroom.clients(),
                headroom.limit());
    }

    public boolean isOpened() {
        return opened.get() && !retired;
    }
}
