package io.respool.testkit;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A real Redis Cluster of local processes, with the slots shared evenly. For one thread at a time. */
public final class RedisCluster implements AutoCloseable {
    public static final int SLOTS = 16_384;

    private enum Access {
        PLAIN,
        LINKED,
        TLS
    }

    /** A node's id, the port that it gives to clients, and the port that its bus lies 10,000 above. */
    private record Member(String id, int clientPort, int busBase) {}

    private final Map<RedisServer, Member> members = new LinkedHashMap<>();
    private final Map<RedisServer, FaultyLink> links = new HashMap<>();
    private final List<RedisServer> running = new ArrayList<>();
    private final Access access;
    private final IntFunction<List<String>> arguments;

    private RedisCluster(Access access, IntFunction<List<String>> arguments) {
        this.access = access;
        this.arguments = arguments;
    }

    /** Starts that many primaries, each with that many replicas, giving every node the arguments. */
    public static RedisCluster start(int primaries, int replicasEach, String... arguments) {
        return new RedisCluster(Access.PLAIN, port -> List.of(arguments)).form(primaries, replicasEach);
    }

    /** Starts primaries that each give clients the port of a {@link #link} in place of their own. */
    public static RedisCluster startBehindLinks(int primaries, String... arguments) {
        return new RedisCluster(Access.LINKED, port -> with(List.of(arguments), "--cluster-announce-port", "" + port))
                .form(primaries, 0);
    }

    /** Starts primaries that speak TLS to clients and to each other. */
    public static RedisCluster startTls(int primaries, Certificates certificates) {
        Certificates.Identity identity = certificates.server();
        return new RedisCluster(
                        Access.TLS,
                        port -> with(certificates.redisArguments(port, identity, false), "--tls-cluster", "yes"))
                .form(primaries, 0);
    }

    private static List<String> with(List<String> first, String... more) {
        return Stream.concat(first.stream(), Stream.of(more)).toList();
    }

    private RedisCluster form(int primaries, int replicasEach) {
        try {
            for (int i = 0; i < primaries * (1 + replicasEach); i++) {
                launch().admin().ok("CLUSTER", "SET-CONFIG-EPOCH", i + 1);
            }
            for (int i = 0; i < primaries; i++) {
                IntStream slots = IntStream.range(i * SLOTS / primaries, (i + 1) * SLOTS / primaries);
                running.get(i)
                        .admin()
                        .ok(Stream.concat(Stream.of("CLUSTER", "ADDSLOTS"), slots.boxed())
                                .toArray());
            }
            meet();
            List<RedisServer> replicas = running.subList(primaries, running.size());
            for (int i = 0; i < replicas.size(); i++) {
                replicas.get(i).admin().ok("CLUSTER", "REPLICATE", id(running.get(i % primaries)));
            }
            replicas.forEach(Poll::untilInSync);
            if (replicasEach > 0) {
                // From 7.0, CLUSTER SLOTS leaves out a replica that has received nothing.
                running.subList(0, primaries).forEach(node -> node.admin().ok("FLUSHALL"));
            }
            Poll.until(
                    "every node lists every replica",
                    () -> running.stream()
                            .allMatch(node -> ranges(node).stream()
                                    .allMatch(range -> range.items().size() == 3 + replicasEach)));
            awaitAgreement();
            return this;
        } catch (RuntimeException | AssertionError e) {
            close();
            throw e;
        }
    }

    private RedisServer launch() {
        int port = RedisServer.freePort();
        List<String> all = with(List.of("--cluster-enabled", "yes", "--cluster-node-timeout", "4000"), arguments(port));
        RedisServer node = RedisServer.startLocal(all.toArray(String[]::new));
        String id = node.admin().ok("CLUSTER", "MYID").text();
        members.put(
                node,
                new Member(id, access == Access.PLAIN ? node.port() : port, access == Access.TLS ? port : node.port()));
        running.add(node);
        if (access == Access.LINKED) {
            links.put(node, new FaultyLink(port, node.port()));
        }
        return node;
    }

    private String[] arguments(int port) {
        return arguments.apply(port).toArray(String[]::new);
    }

    private void meet() {
        for (int i = 0; i < running.size(); i++) {
            for (RedisServer other : running.subList(0, i)) {
                running.get(i)
                        .admin()
                        .ok("CLUSTER", "MEET", "127.0.0.1", member(other).busBase());
            }
        }
        Poll.until(
                "the nodes know each other",
                () -> running.stream().allMatch(node -> {
                    String known = node.admin().ok("CLUSTER", "NODES").text();
                    return running.stream().map(this::id).allMatch(known::contains) && !known.contains("handshake");
                }));
    }

    /** Waits until every running node calls the cluster healthy and gives each slot the same primary. */
    public void awaitAgreement() {
        Poll.until(
                "the nodes agree",
                () -> running.stream().map(RedisCluster::owners).distinct().count() == 1
                        && running.stream()
                                .allMatch(node -> node.admin()
                                        .ok("CLUSTER", "INFO")
                                        .text()
                                        .contains("cluster_state:ok")));
    }

    private static Set<String> owners(RedisServer node) {
        return ranges(node).stream()
                .map(range -> range.get(0).raw()
                        + range.get(1).raw()
                        + range.get(2).get(2).raw())
                .collect(Collectors.toSet());
    }

    private static List<Reply> ranges(RedisServer node) {
        return node.admin().ok("CLUSTER", "SLOTS").items();
    }

    private Member member(RedisServer node) {
        return Objects.requireNonNull(members.get(node), "not a node of this cluster");
    }

    public String id(RedisServer node) {
        return member(node).id();
    }

    /** A URL with every running node as a seed. */
    public String url() {
        return running.stream()
                .map(node -> "127.0.0.1:" + member(node).clientPort())
                .collect(Collectors.joining(",", access == Access.TLS ? "rediss+cluster://" : "redis+cluster://", ""));
    }

    /** The running nodes, in the order that they started. */
    public List<RedisServer> nodes() {
        return List.copyOf(running);
    }

    public List<RedisServer> primaries() {
        return running.stream().filter(RedisCluster::isPrimary).toList();
    }

    public List<RedisServer> replicasOf(RedisServer primary) {
        return running.stream()
                .filter(node ->
                        !isPrimary(node) && node.admin().ok("ROLE").get(2).integer() == primary.port())
                .toList();
    }

    public static boolean isPrimary(RedisServer node) {
        return node.admin().ok("ROLE").get(0).text().equals("master");
    }

    /** The link before a node of {@link #startBehindLinks}. */
    public FaultyLink link(RedisServer node) {
        return Objects.requireNonNull(links.get(node), "the cluster was not started behind links");
    }

    /** A key's slot, as Redis works it out. */
    public int slot(String key) {
        return (int) running.get(0).admin().ok("CLUSTER", "KEYSLOT", key).integer();
    }

    /** The primary that serves a key. */
    public RedisServer owner(String key) {
        return owner(slot(key));
    }

    public RedisServer owner(int slot) {
        String id = ranges(running.get(0)).stream()
                .filter(range ->
                        range.get(0).integer() <= slot && slot <= range.get(1).integer())
                .findFirst()
                .orElseThrow()
                .get(2)
                .get(2)
                .text();
        return members.keySet().stream()
                .filter(node -> id(node).equals(id))
                .findFirst()
                .orElseThrow();
    }

    /** The first key with that prefix and a number that the primary serves. */
    public String keyOn(RedisServer primary, String prefix) {
        return IntStream.range(0, 1_000_000)
                .mapToObj(i -> prefix + i)
                .filter(key -> owner(key) == primary)
                .findFirst()
                .orElseThrow();
    }

    /** Moves a slot and its keys to another primary. */
    public void moveSlot(int slot, RedisServer to) {
        beginMove(slot, to).finish();
    }

    /** Marks a slot as migrating, so that its primary answers ASK for keys that it does not hold. */
    public Move beginMove(int slot, RedisServer to) {
        RedisServer from = owner(slot);
        to.admin().ok("CLUSTER", "SETSLOT", slot, "IMPORTING", id(from));
        from.admin().ok("CLUSTER", "SETSLOT", slot, "MIGRATING", id(to));
        return new Move(slot, from, to);
    }

    /** A slot on its way between two primaries. */
    public final class Move {
        private final int slot;
        private final RedisServer from;
        private final RedisServer to;

        private Move(int slot, RedisServer from, RedisServer to) {
            this.slot = slot;
            this.from = from;
            this.to = to;
        }

        public Move keys(Collection<String> keys) {
            List<Object> command = new ArrayList<>(List.of("MIGRATE", "127.0.0.1", to.port(), "", 0, 10_000));
            String password =
                    to.admin().ok("CONFIG", "GET", "requirepass").get(1).text();
            command.addAll(password.isEmpty() ? List.of("KEYS") : List.of("AUTH", password, "KEYS"));
            command.addAll(keys);
            from.admin().ok(command.toArray());
            return this;
        }

        /** Moves the remaining keys and hands the slot over. */
        public void finish() {
            for (List<String> keys = remaining(); !keys.isEmpty(); keys = remaining()) {
                keys(keys);
            }
            // The others are told too, as redis-cli does; a source left with no slot may already be a replica.
            to.admin().ok("CLUSTER", "SETSLOT", slot, "NODE", id(to));
            Stream.concat(Stream.of(from), running.stream().filter(node -> node != from && node != to))
                    .forEach(node -> node.admin().call("CLUSTER", "SETSLOT", slot, "NODE", id(to)));
        }

        private List<String> remaining() {
            return from.admin().ok("CLUSTER", "GETKEYSINSLOT", slot, 100).texts();
        }
    }

    /** Adds a primary with no slots. */
    public RedisServer addPrimary() {
        RedisServer node = launch();
        meet();
        awaitAgreement();
        return node;
    }

    /** Stops a node that has no slots, and has the others forget it. */
    public void remove(RedisServer node) {
        kill(node);
        running.forEach(other -> other.admin().ok("CLUSTER", "FORGET", id(node)));
    }

    /** Has a replica take over from its running primary, with no write lost. */
    public void failOverTo(RedisServer replica) {
        // A replica that has not heard of the latest epochs gets no votes, and its primary then holds writes for ten
        // seconds.
        Poll.until(
                "the nodes agree on the epochs",
                () -> running.stream().map(RedisCluster::epochs).distinct().count() == 1);
        Poll.untilInSync(replica);
        replica.admin().ok("CLUSTER", "FAILOVER");
        try {
            awaitPromotion(replica);
        } catch (RuntimeException | AssertionError e) {
            throw new AssertionError(
                    "no failover; the nodes' logs: "
                            + running.stream().map(RedisServer::log).toList(),
                    e);
        }
        awaitAgreement();
    }

    /** The cluster's epoch, and each primary's id and epoch, as that node knows them. */
    private static Set<String> epochs(RedisServer node) {
        Stream<String> ofPrimaries = node.admin()
                .ok("CLUSTER", "NODES")
                .text()
                .lines()
                .map(line -> line.split(" ", -1))
                .filter(fields -> fields[2].contains("master"))
                .map(fields -> fields[0] + " " + fields[6]);
        Stream<String> current = node.admin()
                .ok("CLUSTER", "INFO")
                .text()
                .lines()
                .filter(line -> line.startsWith("cluster_current_epoch"));
        return Stream.concat(ofPrimaries, current).collect(Collectors.toSet());
    }

    public static void awaitPromotion(RedisServer replica) {
        Poll.until("the replica is promoted", () -> isPrimary(replica));
    }

    public void kill(RedisServer node) {
        running.remove(node);
        node.kill();
    }

    /** Restarts a node, running or not. A primary refuses commands for its first two seconds. */
    public void restart(RedisServer node) {
        node.restart();
        if (!running.contains(node)) {
            running.add(node);
        }
    }

    @Override
    public void close() {
        links.values().forEach(FaultyLink::close);
        members.keySet().forEach(RedisServer::close);
    }
}
