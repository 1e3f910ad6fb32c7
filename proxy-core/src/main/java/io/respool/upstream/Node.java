package io.respool.upstream;

import io.respool.config.Address;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.stats.Snapshot;
import java.net.SocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One server in one role, and all connections to it. When its role changes, a new node replaces it. Thread-safe. */
public final class Node {
    /** The problem of a node on which no connection has failed yet. */
    public static final String UNTRIED = "not connected yet";

    /** What becomes of unsent commands when their node has left. The router sends them elsewhere. */
    public static final Reply LEFT = Reply.notSent(NotSent.NODE_LEFT, "the node has left the topology");

    private static final Logger LOG = LoggerFactory.getLogger(Node.class);

    /** How long replies are still awaited from a server that has lost its role. */
    private static final long DEPOSED_GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    /** What the proxy takes the server for. */
    public enum Role {
        /** The server in the URL, whatever its own role. */
        SINGLE,
        PRIMARY,
        REPLICA,
        /** A cluster node that is only asked for the layout. */
        SEED,
        SENTINEL
    }

    final Upstreams upstreams;
    final Budget budget;
    private final Address address;
    private final Role role;
    private final List<DataConnections> data;
    private final Control control;
    private final OwnConnection pubsub;
    private final OwnConnection spare;
    private final AtomicBoolean opened = new AtomicBoolean();
    private final Set<Loop> readyLoops = ConcurrentHashMap.newKeySet();
    private volatile String problem = UNTRIED;
    private volatile long roundTripNanos;
    private volatile boolean reported;
    private volatile boolean retired;

    Node(Upstreams upstreams, Address address, Role role, Budget budget) {
        this.upstreams = upstreams;
        this.address = address;
        this.role = role;
        this.budget = budget;
        data = upstreams.loops().stream()
                .map(loop -> new DataConnections(this, loop))
                .toList();
        control = new Control(this, upstreams.homeLoop());
        pubsub = new OwnConnection(this, upstreams.homeLoop(), Budget.Use.PUBSUB);
        spare = new OwnConnection(this, upstreams.homeLoop(), Budget.Use.SPARE);
    }

    public Address address() {
        return address;
    }

    public Role role() {
        return role;
    }

    /** Whether the proxy sends it clients' commands. */
    public boolean holdsData() {
        return role != Role.SEED && role != Role.SENTINEL;
    }

    public DataConnections data(Loop loop) {
        return data.get(loop.index);
    }

    public Control control() {
        return control;
    }

    public OwnConnection pubsub() {
        return pubsub;
    }

    public OwnConnection spare() {
        return spare;
    }

    /** Opens the control and data connections, and keeps them open. */
    public void open() {
        if (opened.compareAndSet(false, true)) {
            upstreams.homeLoop().execute(control::start);
            adjust();
        }
    }

    /** Follows a change of the budget, or the end of a pause. */
    void adjust() {
        if (opened.get() && upstreams.servesClients()) {
            upstreams.loops().forEach(loop -> loop.execute(data(loop)::resize));
        }
    }

    /** Whether requests can be sent to it now. */
    public boolean isUp() {
        return control.isUp() && readyLoops.size() == data.size();
    }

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
        retired = true;
        long grace = deposed ? DEPOSED_GRACE_NANOS : upstreams.timeoutNanos();
        for (Loop loop : upstreams.loops()) {
            loop.execute(() -> data(loop).retire(successor == null ? null : successor.data(loop), deposed, grace));
        }
        for (OwnConnection connection : List.of(control, pubsub, spare)) {
            connection.leave(grace);
        }
        upstreams.forget(this);
    }

    /** The time of a round trip when nothing is in the way. */
    public long roundTripNanos() {
        return roundTripNanos;
    }

    /** Notes the reply to a quick command that was sent at that time. */
    void measured(long sentNanos) {
        long sample = System.nanoTime() - sentNanos;
        long known = roundTripNanos;
        roundTripNanos = known == 0 || sample < known ? sample : known + Math.min(sample - known, known) / 8;
    }

    /** Says that the server answered as if it had another role. */
    void suspect() {
        upstreams.suspect(this);
    }

    Credentials ownCredentials() {
        return role == Role.SENTINEL ? upstreams.sentinelCredentials() : upstreams.ownCredentials();
    }

    OwnConnection.Listener listener(Budget.Use use) {
        return upstreams.listener(role == Role.SENTINEL ? null : use);
    }

    void setDataReady(Loop loop, boolean ready) {
        if (ready) {
            readyLoops.add(loop);
        } else {
            readyLoops.remove(loop);
        }
    }

    void report(Budget.Use use, String reason) {
        problem = reason;
        reported = true;
        upstreams.log().warn("node " + address, "%s: no %s connection: %s".formatted(this, use.label(), reason));
    }

    void reportUp() {
        if (reported) {
            reported = false;
            upstreams.log().warn("up " + address, this + ": connected again");
        } else {
            LOG.debug("{}: connected", this);
        }
    }

    public int connections() {
        return budget.total();
    }

    /** Why its last connection failed. */
    public String problem() {
        return problem;
    }

    public Snapshot.Node snapshot() {
        boolean up = isUp();
        return new Snapshot.Node(
                address.toString(),
                role == Role.REPLICA ? "replica" : "primary",
                up,
                up ? "" : problem,
                budget.byUse(),
                budget.peak());
    }

    public boolean isOpened() {
        return opened.get();
    }

    @Override
    public String toString() {
        return (role == Role.SENTINEL ? "sentinel " : "") + address;
    }
}
