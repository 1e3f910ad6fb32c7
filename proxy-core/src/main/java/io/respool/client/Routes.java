package io.respool.client;

import io.respool.feature.Caller;
import io.respool.lane.Lane;
import io.respool.lane.Traffic;
import io.respool.link.Session;
import io.respool.node.Node;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The lanes that one client uses, one for each node. Its commands run in order because it keeps to them while anything
 * is in flight. Whatever would change them, such as a new session, a new topology or a redirect, has to wait until all
 * has been answered.
 */
final class Routes {
    private static final long CONGESTED_BYTES = 16 << 20;

    /** The node is null for a lane that only a redirected command has taken. */
    private record Route(@Nullable Node node, Lane lane) {}

    private final Caller client;
    private final Router router;
    private Route[] routes = {};
    private @Nullable Topology topology;
    private @Nullable Session session;
    private @Nullable Node home;
    private Traffic traffic = Traffic.ORDINARY;

    /** Slots with a command of several keys in flight, which may be turned back while a later one succeeds. */
    private @Nullable Set<Integer> fragileSlots;

    private boolean redirected;
    private boolean toReplicas;

    Routes(Caller client, Router router) {
        this.router = router;
        this.client = client;
    }

    /** Chooses anew where that is needed. Call it while nothing is in flight. */
    void restart(Traffic wanted, boolean replicas) {
        fragileSlots = null;
        home = null;
        toReplicas = replicas;
        if (wanted != traffic || !keepOrder()) {
            routes = new Route[0];
            topology = router.topology();
            session = client.state().session();
            traffic = wanted;
        }
        redirected = false;
    }

    /** Whether a command sent now would run behind those in flight. */
    boolean keepOrder() {
        for (Route route : routes) {
            if (route.lane().isRetired()) {
                return false;
            }
        }
        return !redirected
                && client.state().login != null
                && session == client.state().session()
                && topology == router.topology();
    }

    /** The same, for a command of that slot that goes to a replica or not. */
    boolean keepOrder(int slot, boolean replicas) {
        return keepOrder() && replicas == toReplicas && (fragileSlots == null || !fragileSlots.contains(slot));
    }

    /** Whether the client should wait for its replies before it adds to these lanes. */
    boolean areUnfit(boolean bulk) {
        for (Route route : routes) {
            if (route.lane().waitingBytes() > CONGESTED_BYTES) {
                return true;
            }
        }
        return bulk && traffic != Traffic.BULK;
    }

    /** Whether what it has sent waits for an outage, a failover or a pause. */
    boolean areDelayed() {
        for (Route route : routes) {
            if (route.lane().isDelayed()) {
                return true;
            }
        }
        return false;
    }

    /** Drops what is unsent, for a client that is cut off, or has left while it is held. */
    void purge() {
        for (Route route : routes) {
            route.lane().purgeSoon();
        }
    }

    /** Whether every slot's commands may follow those in flight without a look. */
    boolean areSimple() {
        return fragileSlots == null && !toReplicas;
    }

    Topology topology() {
        return Objects.requireNonNull(topology);
    }

    /** The primary for a slot. What has no key keeps to one node, though the topology's choice follows their health. */
    Node owner(int slot) {
        if (slot >= 0) {
            return topology().owner(slot);
        }
        home = home == null ? topology().firstPrimary() : home;
        return home;
    }

    Lane to(Node node) {
        for (Route route : routes) {
            if (route.node() == node) {
                return route.lane();
            }
        }
        return add(node, node.data(client.loop()).lane(client.state().session(), traffic));
    }

    /** The lane for a command of that session that has been redirected. */
    Lane detourTo(Node node, Session its) {
        return add(null, node.data(client.loop()).lane(its, Traffic.ORDINARY));
    }

    private Lane add(@Nullable Node node, Lane lane) {
        routes = Arrays.copyOf(routes, routes.length + 1);
        routes[routes.length - 1] = new Route(node, lane);
        return lane;
    }

    void markFragile(int slot) {
        fragileSlots = fragileSlots == null ? new HashSet<>() : fragileSlots;
        fragileSlots.add(slot);
    }

    /** Whether any command was redirected since nothing was last in flight. */
    boolean wasRedirected() {
        return redirected;
    }

    /** Holds later commands until all in flight have been answered. */
    void noteRedirect() {
        redirected = true;
    }
}
