package io.respool.connection;

import io.respool.command.Capabilities;
import io.respool.config.Address;
import io.respool.link.Credentials;
import io.respool.link.Destination;
import io.respool.link.InFlightLimits;
import io.respool.link.ServerQuirks;
import io.respool.metrics.Condition;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One server in one role, as the connections to it see it: its budget, and what they tell each other about it. Thread-safe. */
public abstract class Endpoint implements Destination {
    /** The problem of a server to which no connection has failed yet. */
    public static final String UNTRIED = "not connected yet";

    /** What becomes of unsent commands when their node has left. The router sends them elsewhere. */
    public static final Reply LEFT = Reply.notSent(NotSent.NODE_LEFT, "the node has left the topology");

    private static final Logger LOG = LoggerFactory.getLogger(Endpoint.class);
    private static final long OVERDUE_NANOS = TimeUnit.MILLISECONDS.toNanos(40);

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

    /** What the other connections need of the server's control connection. Any thread may call it, but for {@link #reconnect}. */
    public interface ControlConnection {
        Capabilities capabilities();

        /** Whether it was last logged in as the proxy. */
        boolean isPrivileged();

        /** Redis's id of its link; empty if it is not known. */
        String id();

        /** For how long a link of that use may go unused before it must send something. */
        long heartbeatNanos(Budget.Use use);

        void send(byte[] command, Consumer<Reply> callback);

        /** Dials again, which may reach another server. */
        void reconnect();
    }

    public final Upstreams upstreams;
    public final Budget budget;
    public final Liveness liveness;
    public final Headroom headroom;
    public final ServerIds servers;
    final NodeHealth health = new NodeHealth();
    private final InFlightLimits limits;
    private final Address address;
    private final Role role;
    private volatile ServerQuirks quirks = ServerQuirks.UNKNOWN;
    private volatile String problem = UNTRIED;
    private volatile long roundTripNanos;
    private volatile boolean reported;

    protected Endpoint(Upstreams upstreams, Address address, Role role, Budget budget) {
        this.upstreams = upstreams;
        this.address = address;
        this.role = role;
        this.budget = budget;
        limits = new InFlightLimits(
                () -> control().capabilities(), () -> upstreams.server().queryBufferBytes());
        liveness = new Liveness(upstreams.homeLoop());
        servers = new ServerIds(this, upstreams.homeLoop());
        headroom = new Headroom(this, upstreams.homeLoop());
    }

    public abstract ControlConnection control();

    /** Whether it is known to postpone writes, even one that is only queued in a transaction. */
    public abstract boolean areWritesPaused();

    public abstract boolean isRetired();

    /** It has answered as if it had another role. */
    protected abstract void suspect();

    /** It has become {@linkplain #isSplit split}, or has ceased to be. Called on the home loop. */
    protected abstract void serversChanged();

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

    /** Whether its control and data links have reached different servers: see {@link ServerIds}. */
    public boolean isSplit() {
        return servers.isSplit();
    }

    @Override
    public ServerQuirks quirks() {
        return quirks;
    }

    void greetedWith(ServerQuirks found) {
        quirks = found;
    }

    @Override
    public InFlightLimits limits() {
        return limits;
    }

    /** The time of a round trip when nothing is in the way. */
    public long roundTripNanos() {
        return roundTripNanos;
    }

    @Override
    public long overdueNanos() {
        return OVERDUE_NANOS + 2 * roundTripNanos;
    }

    /** The command whose answer {@link #saysReplica} reads. */
    public byte[] roleQuestion() {
        return quirks.repeatsHello() ? ServerQuirks.HELLO : Resp.command("INFO", "replication");
    }

    public static boolean saysReplica(Reply answer) {
        return answer.isAggregate()
                ? answer.fieldText("role").equals("replica")
                : answer.infoField("role").equals("slave");
    }

    /** Notes the reply to a quick command that was sent at that time. */
    public void measured(long sentNanos) {
        long sample = upstreams.homeLoop().nanos() - sentNanos;
        long known = roundTripNanos;
        roundTripNanos = known == 0 || sample < known ? sample : known + Math.min(sample - known, known) / 8;
    }

    public Credentials ownCredentials() {
        return role == Role.SENTINEL ? upstreams.sentinelCredentials() : upstreams.ownCredentials();
    }

    /** A connection's link has ended or could not be opened. The reason is the network's, or Redis's own words. */
    void failed(Connection connection, String reason) {
        boolean full = reason.contains("max number of clients");
        if (full) {
            headroom.rejected();
        }
        health.setLoginRefused(reason.matches("(?s)(WRONGPASS|NOAUTH|ERR AUTH|ERR invalid password).*"));
        if (full && !connection.isOptional()) {
            health.lacks(connection, reason);
        }
        problem = reason;
        reported = true;
        String what = connection.use.label();
        upstreams.log().warn("node " + address, "%s: no %s connection: %s".formatted(this, what, reason));
    }

    public void reportUp() {
        if (reported) {
            reported = false;
            upstreams.log().warn("up " + address, this + ": connected again");
        } else {
            LOG.debug("{}: connected", this);
        }
    }

    /** Why its last connection failed. */
    public String problem() {
        return problem;
    }

    public Condition condition() {
        long now = upstreams.homeLoop().nanos();
        return health.condition(liveness.silentNanos(now), now);
    }

    /** Whether the server can run out of memory, or did when last asked. */
    public boolean canFillUp() {
        return headroom.canFillUp() || health.isOutOfMemory();
    }

    @Override
    public String toString() {
        return (role == Role.SENTINEL ? "sentinel " : "") + address;
    }
}
