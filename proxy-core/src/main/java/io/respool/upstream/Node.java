package io.respool.upstream;

import io.respool.config.Address;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.stats.Condition;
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
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One server in one role, and all connections to it. When its role changes, a new node replaces it; but a cluster's
 * demoted primary stays for as long as it has subscribers. Thread-safe.
 */
public final class Node {
    /** The problem of a node on which no connection has failed yet. */
    public static final String UNTRIED = "not connected yet";

    /** What becomes of unsent commands when their node has left. The router sends them elsewhere. */
    public static final Reply LEFT = Reply.notSent(NotSent.NODE_LEFT, "the node has left the topology");

    private static final Logger LOG = LoggerFactory.getLogger(Node.class);

    /** How long replies are still awaited from a server that has lost its role. */
    private static final long DEPOSED_GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    private static final long OVERDUE_NANOS = TimeUnit.MILLISECONDS.toNanos(40);
    private static final long ASK_BACK_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** What the proxy takes the server for. */
    public enum Role {
        /** The server in the URL, whatever its own role. */
        SINGLE,
        PRIMARY,
        REPLICA,
        /** A server that is only asked for a cluster's layout, or for its role. */
        SEED,
        SENTINEL
    }

    final Upstreams upstreams;
    final Budget budget;
    final Pulse pulse;
    final Occupancy occupancy;
    final WritePause writePause;
    final ServerIds servers;
    final InFlightLimits limits = new InFlightLimits(this);
    final Symptoms symptoms = new Symptoms();
    private final Address address;
    private final Role role;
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
    private volatile String problem = UNTRIED;
    private volatile long roundTripNanos;
    private volatile boolean reported;
    private volatile boolean retired;
    private long askedBackNanos;

    Node(Upstreams upstreams, Address address, Role role, Budget budget) {
        this.upstreams = upstreams;
        this.address = address;
        this.role = role;
        this.budget = budget;
        askedBackNanos = upstreams.homeLoop().nanos();
        pulse = new Pulse(askedBackNanos);
        servers = new ServerIds(this, upstreams.homeLoop());
        occupancy = new Occupancy(this, upstreams.homeLoop());
        writePause = new WritePause(this, upstreams.homeLoop());
        pubsub = new OwnConnection(this, upstreams.homeLoop(), Budget.Use.PUBSUB);
        makeConnections();
    }

    private void makeConnections() {
        data = upstreams.loops().stream()
                .map(loop -> new DataConnections(this, loop))
                .toList();
        control = new Control(this, upstreams.homeLoop());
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

    /**
     * Lends a further connection out of the unused budget; null if there is no room. It lasts for one link, and its
     * listener is told when that has ended or could not be opened. Call it on the home loop.
     */
    public @Nullable OwnConnection borrow(Budget.Use use, OwnConnection.Listener listener) {
        assert upstreams.homeLoop().isCurrent();
        if (!isOpened() || occupancy.isShort() || !budget.lend(use)) {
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
            occupancy.tick(now, budget.loans() > 0 || spare.link() != null);
        }
        if ((occupancy.isShort() || budget.isOverdrawn(Budget.Use.SPARE)) && now - askedBackNanos > ASK_BACK_NANOS) {
            askedBackNanos = now;
            askBack();
        }
    }

    /** Optional data connections close by themselves, and do so first. */
    private void askBack() {
        if (occupancy.isShort()) {
            spare.askBack();
        }
        if (budget.loans() == borrowed.size()) {
            List.copyOf(borrowed).forEach(OwnConnection::askBack);
        }
    }

    /** Whether any client's cache relies on what data links track. Any thread may ask. */
    boolean hasCaches() {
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

    /** Whether its control and data links have reached different servers: see {@link ServerIds}. */
    public boolean isSplit() {
        return servers.isSplit();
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
        retireAllButPubSub(successor, deposed);
        pubsubConnections().forEach(connection -> connection.leave(graceNanos(deposed), deposed));
        upstreams.forget(this);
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

    /** The time of a round trip when nothing is in the way. */
    public long roundTripNanos() {
        return roundTripNanos;
    }

    /** After how long a reply counts as overdue. */
    long overdueNanos() {
        return OVERDUE_NANOS + 2 * roundTripNanos;
    }

    /** The command whose answer {@link #saysReplica} reads. */
    public byte[] roleQuestion() {
        return control.manners().repeatsHello() ? Manners.HELLO : Resp.command("INFO", "replication");
    }

    public static boolean saysReplica(Reply answer) {
        return answer.isAggregate()
                ? answer.fieldText("role").equals("replica")
                : answer.infoField("role").equals("slave");
    }

    /** Notes the reply to a quick command that was sent at that time. */
    void measured(long sentNanos) {
        long sample = upstreams.homeLoop().nanos() - sentNanos;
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

    /** A connection's link has ended or could not be opened. The reason is the network's, or Redis's own words. */
    void failed(Connection connection, String reason) {
        boolean full = reason.contains("max number of clients");
        if (full) {
            occupancy.rejected();
        }
        symptoms.setLoginRefused(reason.matches("(?s)(WRONGPASS|NOAUTH|ERR AUTH|ERR invalid password).*"));
        if (full && !connection.isOptional()) {
            symptoms.lacks(connection, reason);
        }
        problem = reason;
        reported = true;
        String what = connection.use.label();
        upstreams.log().warn("node " + address, "%s: no %s connection: %s".formatted(this, what, reason));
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

    public Condition condition() {
        return symptoms.condition(upstreams.homeLoop().nanos());
    }

    /** Whether the server can run out of memory, or did when last asked. Any thread may call this. */
    public boolean canFillUp() {
        return occupancy.canFillUp() || symptoms.isOutOfMemory();
    }

    /** Asks the server how it is, for someone who is watching. Any thread may call this. */
    public void lookCloser() {
        upstreams.homeLoop().execute(() -> {
            if (control.isFree() && holdsData()) {
                occupancy.lookCloser();
            }
        });
    }

    public Snapshot.Node snapshot() {
        boolean up = isUp();
        return new Snapshot.Node(
                address.toString(),
                role == Role.REPLICA ? "replica" : "primary",
                up,
                up ? "" : problem,
                budget.byUse(),
                budget.peak(),
                occupancy.clients(),
                occupancy.limit());
    }

    public boolean isOpened() {
        return opened.get() && !retired;
    }

    @Override
    public String toString() {
        return (role == Role.SENTINEL ? "sentinel " : "") + address;
    }
}
