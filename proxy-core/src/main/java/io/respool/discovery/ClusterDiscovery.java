package io.respool.discovery;

import io.netty.util.NetUtil;
import io.respool.config.Address;
import io.respool.config.UpstreamUrl;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.net.Countdown;
import io.respool.net.Dialer;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.route.Slots;
import io.respool.route.Topology;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads the cluster's layout from its primaries in turn: once a second but no one of them more than every third, and ten
 * times a second after a redirect or while a primary is down or silent. The seeds in the URL are used only while no
 * known primary answers, and are closed as the nodes open.
 */
final class ClusterDiscovery implements Discovery {
    private static final long CALM_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long CALM_NANOS_PER_NODE = TimeUnit.SECONDS.toNanos(3);
    private static final long URGENT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long SEED_AFTER_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** How many layouts in a row must show a slot to have lost its owner before that is believed. */
    private static final int LAYOUTS_TO_BELIEVE_A_GAP = 20;

    private static final byte[] NODES = Resp.command("CLUSTER", "NODES");

    private static final byte[] SLOTS = Resp.command("CLUSTER", "SLOTS");

    /** How the cluster wants its nodes to be reached: its cluster-preferred-endpoint-type. */
    private enum Naming {
        ADDRESS,
        HOST_NAME,
        /** By the host through which the cluster was first reached, and each node's port. */
        SEED_HOST
    }

    private final Router router;
    private final Upstreams upstreams;
    private final Loop home;
    private final Members members;

    /** The nodes that owe an answer, and since when. */
    private final Map<Node, Long> asking = new HashMap<>();

    /** The nodes that each primary last said it was moving slots to. They hold keys even before they have a slot. */
    private final Map<String, Set<String>> targets = new HashMap<>();

    /** A new seed may give the same servers other addresses. */
    private Map<String, Address> addressesById = Map.of();

    private List<Address> seedAddresses = List.of();
    private Map<Address, List<Address>> resolved = Map.of();
    private List<Node> seeds = List.of();
    private boolean tls;
    private boolean startOver;
    private boolean refreshWanted;
    private int turn;
    private long epoch;
    private BitSet ownedSlots = new BitSet();
    private int layoutsWithNewGap;
    private long askedNanos;
    private long heardNanos;
    private long lookedUpNanos;
    private Naming naming = Naming.ADDRESS;
    private String seedHost = "";

    ClusterDiscovery(Router router) {
        this.router = router;
        upstreams = router.upstreams();
        home = upstreams.homeLoop();
        askedNanos = home.nanos();
        heardNanos = askedNanos;
        lookedUpNanos = askedNanos;
        members = new Members(router);
        router.onRefreshRequest(() -> refreshWanted = true);
        home.execute(() -> home.startTicking(this::tick));
    }

    @Override
    public void follow(UpstreamUrl url) {
        closeSeeds();
        startOver = false;
        seedAddresses = url.addresses();
        boolean sameTls = tls == url.tls();
        tls = url.tls();
        router.report("no seed node has described the cluster");
        resolved = Map.of();
        lookUpSeeds(() -> {
            // A seed that is a known node is not connected to, which could pass that node's budget.
            startOver = !sameTls
                    || Stream.concat(
                                    seedAddresses.stream(),
                                    resolved.values().stream().flatMap(List::stream))
                            .noneMatch(members::isAt);
            tick(home.nanos() + CALM_NANOS_PER_NODE);
        });
    }

    private void lookUpSeeds(Runnable then) {
        lookedUpNanos = home.nanos();
        Map<Address, List<Address>> results = new HashMap<>();
        Countdown lookups = new Countdown(() -> {
            resolved = results;
            then.run();
        });
        for (Address seed : seedAddresses) {
            if (router.isKnown() && Dialer.isHostName(seed)) {
                Runnable done = lookups.add();
                var lookup = upstreams.dialer().resolveAll(upstreams.homeLoop(), seed);
                lookup.addListener(result -> {
                    if (result.isSuccess()) {
                        results.put(
                                seed,
                                lookup.getNow().stream()
                                        .map(found ->
                                                new Address(NetUtil.toAddressString(found.getAddress()), seed.port()))
                                        .sorted(Comparator.comparing(Address::host))
                                        .toList());
                    }
                    done.run();
                });
            }
        }
        lookups.start();
    }

    @Override
    public void suspect(Node node) {
        refreshWanted = true;
    }

    private void tick(long now) {
        List<Node> primaries = primaries();
        List<Node> up = primaries.stream().filter(node -> node.control().isUp()).toList();
        boolean urgent =
                refreshWanted || up.isEmpty() || startOver || !asking.isEmpty() || up.size() < primaries.size();
        if (now - askedNanos
                        < (urgent ? URGENT_NANOS : Math.max(CALM_NANOS, CALM_NANOS_PER_NODE / Math.max(1, up.size())))
                || seedAddresses.isEmpty()
                || upstreams.isStopping()) {
            return;
        }
        askedNanos = home.nanos();
        refreshWanted = false;
        if (needsSeeds(now)) {
            if (startOver || !router.isKnown()) {
                openSeeds();
            } else if (now - lookedUpNanos > CALM_NANOS) {
                lookUpSeeds(() -> {
                    if (needsSeeds(home.nanos())) {
                        openSeeds();
                    }
                });
            }
            seeds.forEach(this::ask);
        }
        if (!up.isEmpty()) {
            ask(up.get(Math.floorMod(turn++, up.size())));
        }
    }

    private List<Node> primaries() {
        return router.isKnown() ? router.topology().primaries() : List.of();
    }

    private boolean needsSeeds(long now) {
        return startOver
                || (now - heardNanos > SEED_AFTER_NANOS
                        && primaries().stream().noneMatch(node -> node.control().isUp()));
    }

    /** Those in the URL, and the replicas, one of which may be the only primary left. */
    private void openSeeds() {
        Set<Address> addresses = new LinkedHashSet<>();
        for (Address seed : seedAddresses) {
            // Under the address that it is known by, a node stays within its budget.
            List<Address> found = resolved.getOrDefault(seed, List.of(seed));
            addresses.addAll(!startOver && found.stream().allMatch(members::isAt) ? found : List.of(seed));
        }
        if (!startOver) {
            primaries()
                    .forEach(primary ->
                            router.topology().replicas(primary).forEach(replica -> addresses.add(replica.address())));
        }
        if (!seeds.stream().map(Node::address).toList().equals(List.copyOf(addresses))) {
            closeSeeds();
            seeds = addresses.stream()
                    .map(address -> members.isAt(address)
                            ? router.nodes().node(address, Endpoint.Role.SEED)
                            : router.nodes().stranger(address, () -> startOver))
                    .toList();
        }
    }

    private void closeSeeds() {
        List<Node> open = seeds;
        seeds = List.of();
        open.forEach(seed -> seed.retire(null, true));
    }

    private void ask(Node node) {
        if (asking.putIfAbsent(node, home.nanos()) == null) {
            boolean first = node.role() == Endpoint.Role.SEED && (startOver || !router.isKnown());
            node.control().send(first ? List.of(NODES, SLOTS) : List.of(NODES), replies -> {
                asking.remove(node);
                if (!node.isRetired()) {
                    if (first) {
                        learnNaming(node, replies.get(1));
                    }
                    answered(node, replies.get(0));
                }
            });
        }
    }

    /** CLUSTER SLOTS calls each node by its preferred endpoint. Without it, TLS goes by names, as certificates do. */
    private void learnNaming(Node seed, Reply slots) {
        naming = slots.isError() && tls ? Naming.HOST_NAME : Naming.ADDRESS;
        seedHost = seed.address().host();
        for (Reply range : slots.elements()) {
            Reply endpoint = range.elements().get(2).elements().get(0);
            if (endpoint.isNull()) {
                naming = Naming.SEED_HOST;
            } else if (endpoint.text().matches("[\\w.-]+") && Dialer.isHostName(new Address(endpoint.text(), 1))) {
                naming = Naming.HOST_NAME;
            }
        }
    }

    private void answered(Node node, Reply reply) {
        List<ClusterNodes.Entry> entries = reply.isError()
                ? List.of()
                : ClusterNodes.parse(reply.text(), node.address().host());
        if (entries.stream().allMatch(entry -> entry.slots().isEmpty())) {
            String problem =
                    node + " does not describe a cluster: " + (reply.isError() ? reply.text() : "no slot is assigned");
            router.report(problem);
            if (!reply.isLost()) {
                upstreams.log().warn("cluster " + node, problem);
            }
            return;
        }
        long theirs =
                entries.stream().mapToLong(ClusterNodes.Entry::epoch).max().orElse(0);
        long now = home.nanos();
        boolean fresh = startOver && node.role() == Endpoint.Role.SEED;
        // A node that has not heard of a failover yet must not undo it.
        if (theirs < epoch && !fresh && now - heardNanos < SEED_AFTER_NANOS) {
            return;
        }
        BitSet owned = new BitSet(Slots.COUNT);
        entries.forEach(entry -> owned.or(entry.slots()));
        // In a failover, a node may hear of the old primary's new role before the new primary's. Going by its word,
        // DBSIZE, SCAN and FLUSHALL would leave those slots' keys out.
        if (!fresh && !ownedSlots.stream().allMatch(owned::get) && ++layoutsWithNewGap < LAYOUTS_TO_BELIEVE_A_GAP) {
            refreshWanted = true;
            return;
        }
        ownedSlots = owned;
        layoutsWithNewGap = 0;
        epoch = theirs;
        heardNanos = now;
        if (fresh || !startOver) {
            closeSeeds();
            startOver = false;
        }
        publish(entries, fresh);
    }

    private void publish(List<ClusterNodes.Entry> entries, boolean fresh) {
        upstreams.announce(entries.stream()
                .filter(entry -> !entry.hostName().isEmpty())
                .collect(Collectors.toMap(this::address, ClusterNodes.Entry::hostName, (one, other) -> one)));
        Map<String, Address> before = addressesById;
        addressesById = new HashMap<>();
        for (ClusterNodes.Entry entry : entries) {
            addressesById.put(entry.id(), address(entry));
            Address old = before.get(entry.id());
            if (fresh && old != null) {
                router.nodes().rename(old, address(entry));
            }
        }
        List<Node> departed = new ArrayList<>(fresh ? members.takeAll() : List.of());
        List<Node> primaries = new ArrayList<>();
        @Nullable Node[] owners = new Node[Slots.COUNT];
        Map<Node, List<Node>> replicas = new HashMap<>();
        Map<String, Node> endpoints = new HashMap<>();
        List<ClusterNodes.Entry> sorted = entries.stream()
                .filter(entry -> entry.isPrimary()
                        && !(entry.isFailing() && entry.slots().isEmpty()))
                .sorted(Comparator.comparing(entry -> entry.address().toString()))
                .toList();
        targets.keySet().retainAll(sorted.stream().map(ClusterNodes.Entry::id).toList());
        sorted.stream()
                .filter(entry -> entry.flags().contains("myself"))
                .forEach(entry -> targets.put(entry.id(), entry.targets()));
        for (ClusterNodes.Entry entry : sorted) {
            Node primary = members.get(address(entry), Endpoint.Role.PRIMARY);
            // A redirect names no host where the cluster leaves that to its clients.
            for (String host : List.of(entry.address().host(), naming == Naming.SEED_HOST ? "" : entry.hostName())) {
                endpoints.put(host + ":" + entry.address().port(), primary);
            }
            if (!entry.slots().isEmpty() || targets.values().stream().anyMatch(ids -> ids.contains(entry.id()))) {
                primaries.add(primary);
                entry.slots().stream().forEach(slot -> owners[slot] = primary);
                replicas.put(
                        primary,
                        entries.stream()
                                .filter(other -> other.primaryId().equals(entry.id()) && !other.isFailing())
                                .sorted(Comparator.comparing(ClusterNodes.Entry::id))
                                .map(other -> members.get(address(other), Endpoint.Role.REPLICA))
                                .toList());
                primary.open();
                if (entry.isFailing()) {
                    refreshWanted = true;
                    giveUpIfSilent(primary);
                }
            }
        }
        router.publish(new Topology(primaries, owners, replicas, endpoints));
        List<Address> alive = entries.stream()
                .filter(entry -> !entry.isFailing())
                .map(this::address)
                .toList();
        alive.forEach(members::keepSubscribersAt);
        departed.addAll(members.takeDeparted());
        // A node that only has another role redirects what it must not run, so its replies are awaited as usual.
        departed.forEach(node -> node.retire(null, !fresh && !alive.contains(node.address())));
    }

    /** A host that vanishes closes no socket, and until the timeout would still be chosen for all that has no key. */
    private void giveUpIfSilent(Node failing) {
        Long since = asking.get(failing);
        if (since != null
                && home.nanos() - since > CALM_NANOS
                && failing.control().isUp()) {
            failing.abortOwnLinks("it does not answer, and the cluster says that it is failing");
        }
    }

    private Address address(ClusterNodes.Entry entry) {
        if (naming == Naming.SEED_HOST) {
            return new Address(seedHost, entry.address().port());
        }
        return naming == Naming.HOST_NAME && !entry.hostName().isEmpty()
                ? new Address(entry.hostName(), entry.address().port())
                : entry.address();
    }
}
