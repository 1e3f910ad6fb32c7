package io.respool.upstream;

import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One loop's data connections to one node. Clients of one session share one lane, since few large batches are what
 * spares Redis. The other connections serve other sessions, and traffic that would hold the rest up. Confined to its
 * loop.
 */
public final class DataConnections {
    private static final Reply UNSENT_AT_STOP = Reply.notSent(NotSent.STOPPING, "stopping");

    private static final long UNUSED_LANE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final long STOP_GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private record Key(Session session, Traffic traffic) {}

    private final Node node;
    private final Loop loop;
    private final List<DataConnection> connections = new ArrayList<>();
    private final List<DataConnection> leaving = new ArrayList<>();
    private final Map<Key, Lane> lanes = new HashMap<>();
    private final LongConsumer ticker = this::tick;
    private @Nullable DataConnections successor;
    private boolean retired;
    private long sweptNanos = System.nanoTime();

    DataConnections(Node node, Loop loop) {
        this.node = node;
        this.loop = loop;
    }

    public Lane lane(Session session, Traffic traffic) {
        if (successor != null) {
            return successor.lane(session, traffic);
        }
        if (traffic == Traffic.PAUSED && connections.size() > 1) {
            DataConnection forReads = lane(session, Traffic.ORDINARY).connection;
            Lane single = new Lane(
                    session,
                    connections.stream()
                            .filter(connection -> connection != forReads)
                            .min(Comparator.comparing(connection ->
                                    connection.readyLink() == null || !connection.isQuiet() || connection.hasWaiting()))
                            .orElseThrow());
            single.retire();
            return single;
        }
        Key key = new Key(session, traffic);
        Lane lane = lanes.get(key);
        if (lane == null) {
            lane = new Lane(session, choose(key));
            if (retired) {
                lane.retire();
            } else {

                lanes.put(key, lane);
            }
        }
        return lane;
    }

    /** The healthy connection where that lane is least in the way of other traffic, above all of its own session's. */
    private DataConnection choose(Key wanted) {
        if (connections.isEmpty()) {
            if (retired) {
                // It never connects; the tick turns its lanes away.
                DataConnection closed = new DataConnection(node, loop);
                leaving.add(closed);
                loop.startTicking(ticker);
                return closed;
            }
            node.open();
            resize();
        }
        Map<DataConnection, Long> crowding = new HashMap<>();
        lanes.forEach((key, lane) -> crowding.merge(
                lane.connection,
                key.traffic() == wanted.traffic() ? 1 : key.session().equals(wanted.session()) ? 1L << 40 : 1L << 20,
                Long::sum));
        long now = System.nanoTime();
        return connections.stream()
                .min(Comparator.comparing((DataConnection connection) -> !connection.isHealthy(now))
                        .thenComparing(connection -> connection.readyLink() == null)
                        .thenComparingLong(connection -> crowding.getOrDefault(connection, 0L)))
                .orElseThrow();
    }

    /** Opens or retires connections to match the budget, and wakes them after a pause. */
    void resize() {
        if (retired) {
            return;
        }
        loop.startTicking(ticker);
        int loops = node.upstreams.loops().size();
        int share = (node.upstreams.settings().dataConnections() + loops - 1 - loop.index) / loops;
        while (connections.size() < share) {
            DataConnection connection = new DataConnection(node, loop);
            connections.add(connection);
            connection.start();
        }
        while (connections.size() > share) {
            dismiss(connections.get(connections.size() - 1)).retire(node.upstreams.timeoutNanos());
        }
        connections.forEach(DataConnection::flushSoon);
    }

    /** Stops writing. What is unsent goes to the successor, or is turned away, once what is in flight has ended. */
    void retire(@Nullable DataConnections next, boolean abruptly, long graceNanos) {
        retired = true;
        successor = next;
        for (DataConnection connection : List.copyOf(connections)) {
            if (abruptly) {
                dismiss(connection).retireAbruptly(graceNanos);
            } else {
                dismiss(connection).retire(graceNanos);
            }
        }
        tick(System.nanoTime());
    }

    private DataConnection dismiss(DataConnection connection) {
        connections.remove(connection);
        leaving.add(connection);
        retireLanes(lane -> lane.connection == connection);
        return connection;
    }

    boolean isReady() {
        return connections.stream().anyMatch(connection -> connection.readyLink() != null);
    }

    boolean isQuiet() {
        return connections.stream().allMatch(DataConnection::isQuiet)
                && leaving.stream().allMatch(DataConnection::isQuiet);
    }

    /** Lets go of what is unsent, as the proxy stops. */
    void abandon() {
        retire(null, true, STOP_GRACE_NANOS);
        for (DataConnection connection : List.copyOf(leaving)) {
            connection.takeWaiting().forEach(lane -> lane.refuseAll(UNSENT_AT_STOP));
        }
    }

    private void tick(long now) {
        for (DataConnection connection : List.copyOf(leaving)) {
            if (connection.isQuiet()) {
                handOver(connection);
                if (connection.link() == null && !connection.hasWaiting()) {
                    leaving.remove(connection);
                }
            }
        }
        if (retired && leaving.isEmpty()) {
            loop.stopTicking(ticker);
        }
        lanes.forEach((key, lane) -> {
            if (key.traffic() == Traffic.SCRIPTS
                    && lane.connection.readyLink() != null
                    && !lane.connection.isHealthy(now)) {
                node.upstreams.expectRefusals();
            }
        });
        if (connections.stream().anyMatch(connection -> connection.isHealthy(now))) {
            for (DataConnection connection : connections) {
                if (!connection.isHealthy(now)) {
                    retireLanes(lane -> lane.connection == connection);
                    if (connection.readyLink() == null && connection.isQuiet()) {
                        handOver(connection);
                    }
                }
            }
        }
        if (now - sweptNanos > UNUSED_LANE_NANOS) {
            sweptNanos = now;
            retireLanes(lane -> !lane.used && !lane.queued);
            lanes.values().forEach(lane -> lane.used = false);
        }
        node.setDataReady(loop, isReady());
    }

    private void handOver(DataConnection from) {
        DataConnections heir = this;
        while (heir.successor != null) {
            heir = heir.successor;
        }
        for (Lane lane : from.takeWaiting()) {
            lane.purge();
            if (heir.retired) {
                lane.refuseAll(Node.LEFT);
            } else {
                lane.connection = heir.choose(new Key(lane.session, Traffic.ORDINARY));
                lane.connection.enqueue(lane);
            }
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
