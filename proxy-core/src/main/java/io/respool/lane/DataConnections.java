package io.respool.lane;

import io.respool.connection.Budget;
import io.respool.connection.Connection;
import io.respool.connection.Endpoint;
import io.respool.link.Credentials;
import io.respool.link.Link;
import io.respool.link.Session;
import io.respool.link.Traits;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One loop's data connections to one node, and which lane uses which. Clients of one session share one lane, since few
 * large batches are what spares Redis.
 *
 * <p>One connection is always open. Another opens when lanes keep getting in each other's way, or wait behind a stall
 * or a lease. No lane waits for it: lanes move to it once it is ready. Confined to its loop.
 */
public final class DataConnections {
    private static final Reply UNSENT_AT_STOP = Reply.notSent(NotSent.STOPPING, "stopping");
    private static final long UNUSED_LANE_NANOS = TimeUnit.SECONDS.toNanos(5);

    /** A lane counts as active for this long after its last use. */
    private static final long ACTIVE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** In so many ticks within {@link #ACTIVE_NANOS} must lanes share a connection, before one of them is moved. */
    private static final int SHARED_TICKS = 3;

    /** The node, beyond what its {@link Endpoint} says. Any thread may call it. */
    public interface Owner {
        /** Opens its needed connections, unless it has. */
        void open();

        /** Says whether that loop has a ready data connection. */
        void setDataReady(Loop loop, boolean ready);

        /** That user's write is not answered, though the server answers others. */
        void suspectWritePause(Credentials user);

        /** Whether any client's cache relies on what data links track. */
        boolean hasCaches();

        /** What a data link has tracked is no longer reported. */
        void trackingEnded();
    }

    private record Key(Session session, Traffic traffic) {}

    final Owner owner;
    private final Endpoint node;
    private final Loop loop;
    private final List<DataConnection> connections = new ArrayList<>();
    private final List<DataConnection> leaving = new ArrayList<>();
    private final Map<Key, Lane> lanes = new HashMap<>();
    private final LongConsumer ticker = this::tick;
    private @Nullable DataConnections successor;
    private boolean retired;
    private int loans;
    private int sharedTicks;
    private long sharedSinceNanos;
    private long tickedNanos;
    private final Deadline noGrowth;

    public DataConnections(Endpoint node, Owner owner, Loop loop) {
        this.owner = owner;
        this.node = node;
        this.loop = loop;
        tickedNanos = loop.nanos();
        noGrowth = new Deadline(loop);
    }

    public Lane lane(Session session, Traffic traffic) {
        assert loop.isCurrent();
        if (successor != null) {
            return successor.lane(session, traffic);
        }
        Key key = new Key(session, traffic);
        Lane lane = lanes.get(key);
        if (lane == null) {
            lane = new Lane(session, traffic, choose(session, traffic));
            if (retired) {
                lane.retire();
            } else {
                lanes.put(key, lane);
            }
        }
        return lane;
    }

    /**
     * Asks for the lease of a connection that is free, to keep until others need it. Returns false if there is none,
     * and otherwise tells the holder later.
     *
     * @param cutOff whether the lease is no longer wanted
     */
    public boolean tryHold(Session session, BooleanSupplier cutOff, Lease.Holder holder) {
        assert loop.isCurrent();
        DataConnection free = best(session, Traffic.COMMITS, DataConnection::isFreeToHold);
        if (free != null && !node.upstreams.isPaused()) {
            free.holdersLane(session)
                    .claim(new Lane.Claim(loop.now(), cutOff, holder, holder::granted, holder::refused));
            return true;
        }
        grow();
        return false;
    }

    /** Adds the clients whose commands wait for the end of a write pause. */
    public void addPausedSenders(Set<Object> senders) {
        assert loop.isCurrent();
        lanes.values().forEach(lane -> lane.addPausedSenders(senders));
    }

    /** The connection for a new lane. */
    private DataConnection choose(Session session, Traffic traffic) {
        if (retired) {
            // The node has left, so the lane gets a closed connection, which refuses its commands as not sent.
            DataConnection closed = new DataConnection(this, node, loop);
            closed.retire(0, true);
            return closed;
        }
        owner.open();
        adjust();
        DataConnection healthy = best(session, traffic, DataConnection::isHealthy);
        return healthy != null
                ? healthy
                : connections.stream()
                        .min(Comparator.comparing(connection -> connection.readyLink() == null))
                        .orElseThrow();
    }

    /** Of the connections that pass the test, the one where such a lane is least in the way; null if none passes. */
    private @Nullable DataConnection best(Session session, Traffic traffic, Predicate<DataConnection> test) {
        DataConnection best = null;
        long least = Long.MAX_VALUE;
        for (DataConnection connection : connections) {
            long crowding = test.test(connection) ? crowding(connection, session, traffic) : Long.MAX_VALUE;
            if (crowding < least) {
                least = crowding;
                best = connection;
            }
        }
        return best;
    }

    /** Other kinds of traffic weigh more than other sessions, and most of all those of the lane's own session. */
    private long crowding(DataConnection connection, Session session, Traffic traffic) {
        long crowding = connection.isLeased() ? 1L << 20 : 0;
        for (Lane lane : lanes.values()) {
            if (lane.connection == connection && loop.now() - lane.usedNanos < ACTIVE_NANOS) {
                crowding += lane.traffic == traffic ? 1 : lane.session.equals(session) ? 1L << 40 : 1L << 20;
            }
        }
        return crowding;
    }

    /** Opens the one needed connection, and wakes them all, as after a pause. */
    public void adjust() {
        if (retired) {
            return;
        }
        loop.startTicking(ticker);
        connections.removeIf(connection -> connection.isRetired() && leave(connection));
        if (connections.isEmpty()) {
            open();
        }
        connections.forEach(DataConnection::flushSoon);
    }

    private void open() {
        DataConnection connection = new DataConnection(this, node, loop);
        connections.add(connection);
        connection.start();
    }

    /** Opens an optional connection, if there is room and none is opening yet. Returns false if there is no room. */
    private boolean grow() {
        node.headroom.busy();
        if (retired || connections.isEmpty() || connections.stream().anyMatch(each -> each.readyLink() == null)) {
            return true;
        }
        if (noGrowth.isPending() || !node.headroom.hasRoom()) {
            return false;
        }
        if (!node.budget.lend(Budget.Use.DATA)) {
            if (!hasHealthy()) {
                node.headroom.stranded(loop.now());
            }
            return false;
        }
        loans++;
        noGrowth.set(ACTIVE_NANOS);
        open();
        return true;
    }

    void becameReady() {
        noGrowth.clear();
        owner.setDataReady(loop, true);
        connections.forEach(DataConnection::flushSoon);
    }

    boolean hasHealthy() {
        return connections.stream().anyMatch(DataConnection::isHealthy);
    }

    /** Whether the loop can do without that connection: another has a link, or is ahead of it in waiting for one. */
    boolean canDoWithout(DataConnection connection) {
        int index = connections.indexOf(connection);
        return connections.stream()
                .anyMatch(other -> other != connection
                        && !other.isRetired()
                        && (other.link() != null || connections.indexOf(other) < index));
    }

    /** Moves what cannot be written there, and is in no order with anything in flight, to a connection that takes it. */
    void reroute(DataConnection from) {
        DataConnections heir = this;
        while (heir.successor != null) {
            heir = heir.successor;
        }
        for (Lane lane : from.waitingLanes()) {
            if (from.isHealthy() && !from.shutsOut(lane)) {
                continue;
            }
            DataConnection better = lane.hasInFlight()
                    ? null
                    : heir.best(lane.session, lane.traffic, each -> each.isHealthy() && !each.shutsOut(lane));
            if (better != null) {
                from.handOver(lane, better);
            } else if (!from.isRetired()) {
                makeWay(from, lane);
            } else if (!lane.hasInFlight() && heir.retired) {
                lane.purge();
                lane.refuseAll(node.upstreams.isStopping() ? UNSENT_AT_STOP : Endpoint.LEFT);
            } else if (!lane.hasInFlight()) {
                from.handOver(lane, heir.choose(lane.session, lane.traffic));
            }
        }
    }

    private void makeWay(DataConnection from, Lane lane) {
        Link link = from.readyLink();
        if (link == null) {
            return;
        }
        long now = loop.now();
        long silent = link.progress.silentNanos();
        if (from.shutsOut(lane) && from.askForLease()) {
            grow();
        } else if (silent > node.upstreams.timeoutNanos()) {
            if (!grow()) {
                node.liveness.starved();
            }
        } else if (!from.isHealthy() && node.liveness.answeredSince(now - silent + node.overdueNanos())) {
            grow();
        }
    }

    /** Stops writing. What is unsent goes to the successor, or is turned away, once what it follows has ended. */
    public void retire(@Nullable DataConnections next, boolean deposed, long graceNanos) {
        retired = true;
        successor = next;
        connections.forEach(this::leave);
        connections.clear();
        leaving.forEach(connection -> connection.retire(graceNanos, deposed));
    }

    /** Lets go of what is unsent, as the proxy stops. */
    public void abandon() {
        retire(null, true, Connection.GOODBYE_NANOS);
        for (DataConnection connection : List.copyOf(leaving)) {
            connection.waitingLanes().forEach(lane -> lane.refuseAll(UNSENT_AT_STOP));
        }
    }

    private void dismiss(DataConnection connection) {
        connections.remove(connection);
        leave(connection);
        connection.retire(Math.max(node.upstreams.timeoutNanos(), Connection.IDLE_NANOS), false);
    }

    private boolean leave(DataConnection connection) {
        retireLanes(lane -> lane.connection == connection);
        return leaving.add(connection);
    }

    public boolean isQuiet() {
        return connections.stream().allMatch(DataConnection::isQuiet)
                && leaving.stream().allMatch(DataConnection::isQuiet);
    }

    /** Whether anything is in flight that Redis would postpone in a pause of writes. */
    public boolean carriesWrites() {
        return connections.stream()
                .map(DataConnection::link)
                .anyMatch(link -> link != null && link.carries(exchange -> exchange.has(Traits.PAUSABLE)));
    }

    private void tick(long now) {
        connections.removeIf(connection -> connection.isRetired() && leave(connection));
        leaving.removeIf(connection -> connection.state() == Connection.State.CLOSED);
        for (; loans > Math.max(0, connections.size() + leaving.size() - 1); loans--) {
            node.budget.giveBack(Budget.Use.DATA);
        }
        if (retired && leaving.isEmpty()) {
            loop.stopTicking(ticker);
        }
        retireLanes(lane -> now - lane.usedNanos > UNUSED_LANE_NANOS && !lane.queued && !lane.hasInFlight());
        boolean ready = false;
        // Avoiding one may add another.
        for (int i = 0; i < connections.size(); i++) {
            DataConnection connection = connections.get(i);
            ready |= connection.readyLink() != null;
            if (connection.readyLink() != null && !connection.isHealthy()) {
                avoid(connection);
            }
        }
        spread(now);
        shrink(now);
        tickedNanos = now;
        owner.setDataReady(loop, ready);
    }

    /** Has the clients that have nothing in flight on a slow connection take new lanes, which can move. */
    void avoid(DataConnection slow) {
        for (Lane lane : lanes.values()) {
            if (lane.connection == slow && lane.traffic == Traffic.SCRIPTS) {
                node.upstreams.expectRefusals();
            }
        }

        if (node.budget.optionalPlaces() > 0) {
            retireLanes(lane -> lane.connection == slow && (lane.hasInFlight() || !lane.queued));
            Link link = slow.readyLink();
            // A large reply that keeps arriving is no stall, but others should not queue behind it.
            if (link != null && !link.isStalled() && !hasHealthy()) {
                grow();
            }
        }
    }

    /** Moves one of the lanes that keep sharing a connection to one that is less crowded, and opens another if none is unused. */
    private void spread(long now) {
        if (now - sharedSinceNanos > ACTIVE_NANOS || sharedSinceNanos - now > 0) {
            sharedSinceNanos = now;
            sharedTicks = 0;
        }
        Lane mover = lanes.size() < 2 ? null : mostInTheWay();
        if (mover == null || ++sharedTicks < SHARED_TICKS) {
            return;
        }
        DataConnection best = best(mover.session, mover.traffic, DataConnection::isHealthy);
        long there = best == null ? Long.MAX_VALUE : crowding(best, mover.session, mover.traffic);
        // The lane itself counts as one where it is.
        if (there < crowding(mover.connection, mover.session, mover.traffic) - 1) {
            retireLanes(lane -> lane == mover);
        }
        if (there > 0 && loans * node.upstreams.loops().size() < node.budget.optionalPlaces()) {
            grow();
        }
    }

    /** Of the lanes that were used since the last tick, one from the connection that has most; null if none has two. */
    private @Nullable Lane mostInTheWay() {
        Map<DataConnection, List<Lane>> used = new HashMap<>();
        List<Lane> most = List.of();
        for (Lane lane : lanes.values()) {
            if (lane.usedNanos - tickedNanos >= 0) {
                List<Lane> sharers = used.computeIfAbsent(lane.connection, unused -> new ArrayList<>());
                sharers.add(lane);
                most = sharers.size() > most.size() ? sharers : most;
            }
        }
        return most.size() < 2 ? null : Collections.max(most, Comparator.comparing(lane -> lane.traffic));
    }

    /** Closes an optional connection that has long been unused, or whose place is needed. */
    private void shrink(long now) {
        if (connections.size() < 2) {
            return;
        }
        DataConnection least = connections.stream()
                .max(Comparator.comparing((DataConnection each) -> each.readyLink() == null)
                        .thenComparing(each -> !each.tracks() && !each.isLeased() && each.isQuiet())
                        .thenComparingLong(each -> each.unusedNanos(now)))
                .orElseThrow();
        if (connections.stream()
                        .filter(each -> each.unusedNanos(now) < ACTIVE_NANOS)
                        .count()
                > 1) {
            node.headroom.busy();
        }
        boolean needed = leaving.isEmpty() && (node.headroom.isShort() || node.budget.isOverdrawn(Budget.Use.DATA));
        boolean unused = least.unusedNanos(now) > Connection.IDLE_NANOS;
        // Here it only spreads the load, while another loop's clients have no way to Redis.
        boolean wantedElsewhere = leaving.isEmpty()
                && node.headroom.wasStrandedSince(tickedNanos)
                && connections.stream().allMatch(DataConnection::isHealthy);
        if (needed || ((unused || wantedElsewhere) && !(least.tracks() && owner.hasCaches()))) {
            if (wantedElsewhere) {
                noGrowth.set(ACTIVE_NANOS);
            }
            dismiss(least);
        }
    }

    private void retireLanes(Predicate<Lane> which) {
        lanes.values().removeIf(lane -> {
            if (which.test(lane)) {
                lane.retire();
            }
            return lane.isRetired();
        });
    }
}
