package io.respool.route;

import io.respool.node.Node;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Which node serves what. A standalone Redis is the topology with one primary. Immutable. */
public final class Topology {
    private final List<Node> primaries;
    private final @Nullable Node[] owners;
    private final Map<Node, List<Node>> replicas;
    private final Map<String, Node> endpoints;

    /**
     * Describes a cluster.
     *
     * @param primaries those that have or are importing slots, in an order that changes seldom
     * @param owners the primary of each slot
     * @param replicas the healthy replicas of each primary
     * @param endpoints every primary, with or without slots, by each host:port that a redirect may call it
     */
    public Topology(
            List<Node> primaries,
            @Nullable Node[] owners,
            Map<Node, List<Node>> replicas,
            Map<String, Node> endpoints) {
        this.primaries = primaries;
        this.owners = owners;
        this.replicas = replicas;
        this.endpoints = endpoints;
    }

    public static Topology of(Node primary, List<Node> replicas) {
        return new Topology(List.of(primary), new Node[0], Map.of(primary, replicas), Map.of());
    }

    public List<Node> primaries() {
        return primaries;
    }

    /** Also those that have no slot yet. */
    List<Node> allPrimaries() {
        return Stream.concat(primaries.stream(), endpoints.values().stream())
                .distinct()
                .toList();
    }

    /** The node for what has no key: the first primary that is up. */
    public Node firstPrimary() {
        if (primaries.size() > 1) {
            for (Node primary : primaries) {
                if (primary.control().isUp()) {
                    return primary;
                }
            }
        }
        return primaries.get(0);
    }

    /** The primary for a slot. For one that nobody serves it is a node that can say so. */
    public Node owner(int slot) {
        Node owner = slot < 0 || owners.length == 0 ? null : owners[slot];
        return owner == null ? firstPrimary() : owner;
    }

    /** The slot of a key; {@link Slots#NONE} outside a cluster. */
    public int slot(String key) {
        return owners.length == 0 ? Slots.NONE : Slots.of(key);
    }

    public Node owner(String key) {
        return owner(slot(key));
    }

    /** A key with that prefix which that primary serves; empty if it has no slot. */
    public Optional<String> keyOn(Node primary, String prefix) {
        return IntStream.range(0, Arrays.asList(owners).contains(primary) ? 1 << 20 : 1)
                .mapToObj(number -> prefix + number)
                .filter(key -> owner(key) == primary)
                .findFirst();
    }

    public List<Node> replicas(Node primary) {
        return replicas.getOrDefault(primary, List.of());
    }

    /** A replica of that primary that is up and in sync, the same one for the same client; otherwise the primary. */
    public Node reader(Node primary, long client) {
        List<Node> candidates = replicas(primary);
        for (int i = 0; i < candidates.size(); i++) {
            Node replica = candidates.get((int) ((client + i) % candidates.size()));
            replica.open();
            if (replica.isUp() && replica.control().isInSync()) {
                return replica;
            }
        }
        return primary;
    }

    /** The node that has been promoted, by that later topology, in place of one of these primaries; null if none has. */
    @Nullable
    Node heir(Node primary, Topology later) {
        int slot = Arrays.asList(owners).indexOf(primary);
        Node heir = slot < 0 ? null : later.owners[slot];
        return heir == null || allPrimaries().contains(heir) ? null : heir;
    }

    @Nullable
    Node endpoint(String hostAndPort) {
        return endpoints.get(hostAndPort);
    }

    /** This topology with one slot given to another of its primaries; unchanged if that node is not one of them. */
    Topology withOwner(int slot, Node owner) {
        if (owners[slot] == owner || !primaries.contains(owner)) {
            return this;
        }
        @Nullable Node[] changed = owners.clone();
        changed[slot] = owner;
        return new Topology(primaries, changed, replicas, endpoints);
    }

    /** Whether every key has the same primary in both. */
    public boolean sameOwners(Topology other) {
        return primaries.equals(other.primaries) && Arrays.equals(owners, other.owners);
    }

    boolean sameAs(Topology other) {
        return sameOwners(other) && replicas.equals(other.replicas) && endpoints.equals(other.endpoints);
    }
}
