package io.respool.system.simulation;

import io.respool.route.Slots;
import io.respool.system.faults.history.Servers;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Scheduler;
import io.respool.system.simulation.world.World;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;

/** The real servers behind one pool. Call it on a fiber. */
final class Deployment implements Servers {
    enum Topology {
        STANDALONE,
        /** A primary, a replica and a sentinel. */
        SENTINEL,
        /** Three primaries, and a replica of one. */
        CLUSTER
    }

    static final String PROXY_USER = "proxy";
    static final String PRIMARY_NAME = "main";

    /** A server that is silent for this long is replaced by its replica. */
    static final int FAILURE_MILLIS = 4000;

    private static final int[] LAST_SLOTS = {6000, 12_000, 16_383};

    final Topology topology;

    /** Those that hold data. */
    final List<LockStepRedis> nodes = new ArrayList<>();

    /** The same, and the sentinel. */
    final List<LockStepRedis> all = new ArrayList<>();

    /** The primary that has a replica, or the only one; and that replica. A failover swaps them. */
    LockStepRedis primary;

    LockStepRedis replica;

    private final World world;
    private final int firstPort;

    /** The primary of each range of slots, but for those that have been moved. */
    private final List<LockStepRedis> owners = new ArrayList<>();

    private final Map<Integer, LockStepRedis> movedSlots = new HashMap<>();
    private final Map<LockStepRedis, RespClient> admins = new HashMap<>();

    /**
     * Starts the processes, and does not wait for them.
     *
     * @param configuration further lines for each server's file
     */
    Deployment(World world, Topology topology, int firstPort, List<String> configuration, Dice dice) {
        this.world = world;
        this.topology = topology;
        this.firstPort = firstPort;
        List<String> lines = new ArrayList<>(List.of("requirepass " + PASSWORD, "masterauth " + PASSWORD));
        lines.addAll(List.of("user " + LIMITED_RULES, "appendonly yes", "appendfsync no", "save \"\""));
        lines.addAll(List.of("repl-diskless-sync no", "auto-aof-rewrite-percentage 0", "crash-memcheck-enabled no"));
        lines.addAll(configuration);
        if (isCluster()) {
            lines.addAll(List.of("cluster-enabled yes", "cluster-node-timeout " + FAILURE_MILLIS));
            lines.addAll(List.of("cluster-allow-replica-migration no", "cluster-replica-validity-factor 0"));
        }
        int primaries = isCluster() ? LAST_SLOTS.length : 1;
        for (int i = 0; i < primaries + (topology == Topology.STANDALONE ? 0 : 1); i++) {
            if (i == primaries && !isCluster()) {
                lines.add("replicaof 127.0.0.1 " + firstPort);
            }
            nodes.add(new LockStepRedis(world, firstPort + i, all, lines, false));
        }
        owners.addAll(nodes.subList(0, primaries));
        primary = dice.pick(owners);
        replica = nodes.size() > primaries ? nodes.get(primaries) : null;
        if (isCluster()) {
            nodes.forEach(node -> node.write("nodes.conf", clusterAsSeenBy(node)));
        }
        nodes.forEach(LockStepRedis::start);
    }

    private List<String> clusterAsSeenBy(LockStepRedis self) {
        List<String> lines = new ArrayList<>();
        for (int i = 0; i < nodes.size(); i++) {
            LockStepRedis node = nodes.get(i);
            String role = node == replica ? "slave " + id(primary) : "master -";
            String slots = node == replica ? "" : " " + (i == 0 ? 0 : LAST_SLOTS[i - 1] + 1) + "-" + LAST_SLOTS[i];
            lines.add("%s 127.0.0.1:%d@%d %s%s 0 0 %d connected%s"
                    .formatted(
                            id(node),
                            node.port,
                            node.port + 10_000,
                            node == self ? "myself," : "",
                            role,
                            i + 1,
                            slots));
        }
        lines.add("vars currentEpoch " + nodes.size() + " lastVoteEpoch 0");
        return lines;
    }

    static String id(LockStepRedis node) {
        return ("" + node.port).repeat(10);
    }

    /** Waits until the servers have found each other, and starts the sentinel. */
    void awaitStart() {
        awaitService();
        if (topology == Topology.SENTINEL) {
            List<String> lines = List.of(
                    "sentinel monitor %s 127.0.0.1 %d 1".formatted(PRIMARY_NAME, firstPort),
                    "sentinel auth-pass %s %s".formatted(PRIMARY_NAME, PASSWORD),
                    "sentinel down-after-milliseconds %s %d".formatted(PRIMARY_NAME, FAILURE_MILLIS),
                    "sentinel failover-timeout %s %d".formatted(PRIMARY_NAME, FAILURE_MILLIS));
            new LockStepRedis(world, firstPort + nodes.size(), all, lines, true).start();
            world.sleepMillis(300);
        }
    }

    /** Waits until every node serves, and the replica has its primary's data. */
    void awaitService() {
        if (isCluster()) {
            nodes.forEach(node -> await(
                    "the cluster is up",
                    () -> ask(node, "CLUSTER", "INFO").text().contains("cluster_state:ok")));
        }
        if (replica != null) {
            await(
                    "the replica is in step",
                    () -> ask(replica, "INFO", "replication").text().contains("master_link_status:up"));
        }
    }

    void await(String what, BooleanSupplier condition) {
        long deadline = world.scheduler.nanos() + 90 * Scheduler.SECOND;
        while (!holds(condition)) {
            if (world.scheduler.nanos() > deadline) {
                throw new IllegalStateException("waited in vain until " + what + "; the last server's log ends: "
                        + tail(all.get(all.size() - 1).log()));
            }
            world.sleepMillis(150);
        }
    }

    private static String tail(String log) {
        return log.substring(Math.max(0, log.length() - 400));
    }

    /** A sentinel closes the clients of a server that it changes, and a server that is loading answers with an error. */
    private static boolean holds(BooleanSupplier condition) {
        try {
            return condition.getAsBoolean();
        } catch (UncheckedIOException | AssertionError notYet) {
            return false;
        }
    }

    String url() {
        String login = PROXY_USER + ":" + PASSWORD + "@127.0.0.1:";
        return switch (topology) {
            case STANDALONE -> "redis://" + login + firstPort;
            case SENTINEL -> "redis+sentinel://" + login + sentinel().port + "/" + PRIMARY_NAME;
            case CLUSTER -> "redis+cluster://" + login + firstPort;
        };
    }

    LockStepRedis sentinel() {
        return all.get(nodes.size());
    }

    List<LockStepRedis> primaries() {
        return nodes.stream().filter(node -> node != replica).toList();
    }

    void swapRoles() {
        LockStepRedis old = primary;
        primary = replica;
        replica = old;
        owners.replaceAll(owner -> owner == old ? primary : owner);
        movedSlots.replaceAll((slot, owner) -> owner == old ? primary : owner);
    }

    LockStepRedis ownerOf(String key) {
        int slot = Slots.of(key);
        if (!isCluster()) {
            return primary;
        }
        return movedSlots.getOrDefault(slot, owners.get(slot <= LAST_SLOTS[0] ? 0 : slot <= LAST_SLOTS[1] ? 1 : 2));
    }

    void noteMove(int slot, LockStepRedis owner) {
        movedSlots.put(slot, owner);
    }

    RespClient logIn(LockStepRedis node) {
        RespClient client = node.connect();
        client.call("AUTH", PASSWORD);
        return client;
    }

    /** Runs one command on a connection of its own. */
    Reply ask(LockStepRedis node, Object... command) {
        try (RespClient client = logIn(node)) {
            return client.ok(command);
        }
    }

    void giveProxyEveryRight() {
        nodes.forEach(node -> ask(node, "ACL", "SETUSER", PROXY_USER, "+@all"));
    }

    /** Closes the connections of {@link #adminOf}, which an accident might otherwise do. */
    void closeAdmins() {
        nodes.stream()
                .filter(admins::containsKey)
                .forEach(node -> admins.remove(node).close());
    }

    @Override
    public int databases() {
        return isCluster() ? 1 : 3;
    }

    @Override
    public boolean isCluster() {
        return topology == Topology.CLUSTER;
    }

    @Override
    public RespClient connectTo(String key) {
        return ownerOf(key).connect();
    }

    @Override
    public RespClient adminOf(String key) {
        return admins.computeIfAbsent(ownerOf(key), this::logIn);
    }

    @Override
    public String addressOf(String key) {
        return "127.0.0.1:" + ownerOf(key).port;
    }
}
