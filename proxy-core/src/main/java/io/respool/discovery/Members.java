package io.respool.discovery;

import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.connection.Endpoint;
import io.respool.node.Node;
import io.respool.route.Router;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The nodes in use, so that one server in one role stays the same node from one topology to the next. */
final class Members {
    private record Member(Address address, Endpoint.Role role) {}

    private final Router router;
    private final Map<Member, Node> nodes = new HashMap<>();
    private final Set<Node> named = new HashSet<>();

    Members(Router router) {
        this.router = router;
    }

    /** The node for that server and role, which thereby belongs to the topology being built. */
    Node get(Address address, Endpoint.Role role) {
        Node node = nodes.computeIfAbsent(
                new Member(address, role), member -> router.nodes().node(address, role));
        named.add(node);
        if (node.isRetired()) {
            node.reinstate();
        }
        if (role == Endpoint.Role.REPLICA && router.upstreams().settings().get(Settings.REPLICA_READS)) {
            node.open();
        }
        return node;
    }

    /** If the replica at that address has subscribers from its time as a primary, keeps that node until the next topology. */
    void keepSubscribersAt(Address replica) {
        Node former = nodes.get(new Member(replica, Endpoint.Role.PRIMARY));
        if (former != null && former.hasSubscribers() && named.add(former)) {
            former.demote();
        }
    }

    boolean isAt(Address address) {
        return nodes.keySet().stream().anyMatch(member -> member.address().equals(address));
    }

    /** Forgets and returns the nodes that were not named since the last call. */
    List<Node> takeDeparted() {
        List<Node> departed =
                nodes.values().stream().filter(node -> !named.contains(node)).toList();
        nodes.values().retainAll(named);
        named.clear();
        return departed;
    }

    /** Forgets every node, so that the next topology has new ones, and returns them. */
    List<Node> takeAll() {
        named.clear();
        return takeDeparted();
    }
}
