package io.respool.system.simulation;

import io.respool.route.Slots;
import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.Role;
import io.respool.system.faults.history.Servers;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.RespClient;
import java.util.List;

/** Changes of which server has the keys. The servers themselves hold the elections. */
record TopologyAccidents(PoolRun pool, Deployment servers, Dice dice) {
    private boolean hasRole(LockStepRedis node, String role) {
        return servers.ask(node, "ROLE").get(0).text().equals(role);
    }

    private long offset(LockStepRedis node) {
        try (RespClient admin = servers.logIn(node)) {
            return Long.parseLong(admin.info("replication").get("master_repl_offset"));
        }
    }

    /** The primary stops taking writes a moment before it dies, so that its replica has them all. */
    void losePrimary() {
        LockStepRedis old = servers.primary;
        pool.harm(
                () -> {
                    servers.ask(old, "CLIENT", "PAUSE", 10_000, "WRITE");
                    pool.sleep(50);
                    servers.await("the replica has every write", () -> offset(servers.replica) == offset(old));
                    old.kill();
                    servers.await("the replica is promoted", () -> hasRole(servers.replica, "master"));
                    servers.swapRoles();
                    // Until the sentinel has announced the change, the old primary would take writes and lose them.
                    pool.sleep(3000);
                    if (!servers.isCluster()) {
                        old.configure("replicaof 127.0.0.1 " + servers.primary.port);
                    }
                    old.start();
                    servers.awaitService();
                },
                Effect.values());
    }

    /** The cluster may be down for the moment in which its nodes disagree. */
    void failOver() {
        pool.harm(
                () -> {
                    servers.ask(servers.replica, "CLUSTER", "FAILOVER");
                    pool.sleep(500);
                    // The primary votes for no second failover soon after the first.
                    pool.sleep(hasRole(servers.replica, "master") ? 0 : 11_000);
                    if (hasRole(servers.replica, "master")) {
                        servers.swapRoles();
                        // A primary that died before all had heard of its epoch would take its slots back when it
                        // returns.
                        pool.sleep(Deployment.FAILURE_MILLIS / 2);
                    }
                    servers.awaitService();
                },
                Effect.WRITES_WAIT,
                Effect.READS_WAIT,
                Effect.ABORT,
                Effect.REFUSAL,
                Effect.UNSUBSCRIPTION);
    }

    /** As redis-cli does it, a key at a time. */
    void moveSlot() {
        String key = Role.key(dice.between(0, 1), "");
        int slot = Slots.of(key);
        LockStepRedis from = servers.ownerOf(key);
        LockStepRedis to = dice.pick(
                servers.primaries().stream().filter(node -> node != from).toList());
        pool.note("slot " + slot + " from " + from.port + " to " + to.port);
        pool.harm(
                () -> {
                    servers.ask(to, "CLUSTER", "SETSLOT", slot, "IMPORTING", Deployment.id(from));
                    try (RespClient source = servers.logIn(from)) {
                        source.ok("CLUSTER", "SETSLOT", slot, "MIGRATING", Deployment.id(to));
                        moveKeys(source, slot, to);
                        for (LockStepRedis node : List.of(to, from)) {
                            servers.ask(node, "CLUSTER", "SETSLOT", slot, "NODE", Deployment.id(to));
                            pool.sleep(dice.between(0, 30));
                        }
                    }
                    servers.noteMove(slot, to);
                    pool.sleep(100);
                },
                // A command with several keys waits until they are together again. A read of one key is only
                // redirected.
                Effect.WRITES_WAIT,
                Effect.ABORT,
                Effect.UNSUBSCRIPTION);
    }

    private static List<String> someKeys(RespClient source, int slot) {
        return source.ok("CLUSTER", "GETKEYSINSLOT", slot, 20).texts();
    }

    private void moveKeys(RespClient source, int slot, LockStepRedis to) {
        for (List<String> keys = someKeys(source, slot); !keys.isEmpty(); keys = someKeys(source, slot)) {
            pool.sleep(dice.between(0, 100));
            for (String key : keys) {
                source.ok("MIGRATE", "127.0.0.1", to.port, key, 0, 5000, "AUTH", Servers.PASSWORD);
                pool.sleep(dice.between(0, 10));
            }
        }
    }
}
