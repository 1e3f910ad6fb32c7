package io.respool.system.simulation;

import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.Servers;
import io.respool.system.simulation.Deployment.Topology;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.time.Duration;

/** What happens to one of a pool's servers. */
record RedisAccidents(PoolRun pool, Deployment servers, Dice dice) {
    private static final String LONG_SCRIPT =
            "local function now() local t = redis.call('TIME') return t[1] * 1e3 + t[2] / 1e3 end"
                    + " local stop = now() + ARGV[1] while now() < stop do for i = 1, 50 do end end";

    private static final int LIMITS_POLL_MILLIS = 5500;

    private LockStepRedis anyPrimary() {
        LockStepRedis node = dice.pick(servers.primaries());
        pool.note("server " + node.port);
        return node;
    }

    /** Too short for a failover, whose lost writes would be Redis's own. */
    private int millis() {
        return dice.between(50, dice.oneOf(400, 1600, servers.topology == Topology.STANDALONE ? 6000 : 1600));
    }

    void freeze() {
        LockStepRedis node = anyPrimary();
        pool.harm(
                () -> {
                    node.setFrozen(true);
                    pool.sleep(millis());
                    node.setFrozen(false);
                },
                PoolRun.STALL);
    }

    void restart() {
        LockStepRedis node = anyPrimary();
        pool.harm(
                () -> {
                    node.kill();
                    long down = pool.now();
                    pool.sleep(millis());
                    if (!servers.isCluster()) {
                        pool.held(down, false);
                    }
                    node.start();
                    servers.awaitService();
                },
                Effect.values());
    }

    void killConnections() {
        LockStepRedis node = anyPrimary();
        pool.harm(() -> servers.ask(node, "CLIENT", "KILL", "TYPE", dice.oneOf("normal", "pubsub")), Effect.values());
    }

    void pause() {
        pause("ALL");
    }

    /** The proxy learns of it from a write that waits, and so do the reads right behind that one. */
    void pauseWrites() {
        pause("WRITE");
    }

    private void pause(String mode) {
        LockStepRedis node = anyPrimary();
        int millis = millis();
        pool.harm(
                () -> {
                    servers.ask(node, "CLIENT", "PAUSE", millis, mode);
                    pool.sleep(millis + 100);
                },
                PoolRun.STALL);
    }

    void pauseWritesThroughProxy() {
        // Long enough that a read which waits for its end counts as held up.
        int millis = 600 + millis();
        // The proxy learns of the pause's end by a script, which it first tries as the user that asked.
        servers.ask(servers.primary, "ACL", "SETUSER", "operator", "on", ">pw", "+@all", dice.oneOf("+eval", "-eval"));
        pool.harm(
                () -> {
                    try (RespClient operator = pool.connect("the operator").timeout(Duration.ofSeconds(100))) {
                        operator.call("AUTH", "operator", "pw");
                        pool.rush();
                        long asked = pool.now();
                        boolean paused = !operator.call("CLIENT", "PAUSE", millis, "WRITE")
                                .isError();
                        long since = pool.now();
                        // No rush here: it could outlast the pause.
                        pool.host.pause(Math.max(0, asked + millis - since - 20));
                        // Most other accidents can end the probe that keeps writes in the proxy.
                        if (paused
                                && pool.plan.accidents().stream().allMatch(Accident.HOLDING::contains)
                                && pool.othersAt(since) == 0
                                && !pool.plan.monitorMayTakeLastPlace()) {
                            pool.held(since, false);
                        }
                        pool.sleep(Math.max(0, since + millis - pool.now()));
                    } catch (UncheckedIOException closed) {
                        pool.note("the operator was closed");
                        pool.sleep(millis);
                    }
                    pool.sleep(100);
                },
                pool.plan.monitorMayTakeLastPlace() ? PoolRun.STALL : new Effect[] {Effect.WRITES_WAIT, Effect.ABORT});
    }

    void runLongScript() {
        LockStepRedis node = anyPrimary();
        pool.harm(() -> servers.ask(node, "EVAL", LONG_SCRIPT, 0, dice.between(40, 200)), PoolRun.REFUSALS);
    }

    void fillMemory() {
        LockStepRedis node = anyPrimary();
        pool.harm(
                () -> {
                    servers.ask(node, "CONFIG", "SET", "maxmemory", 1);
                    pool.sleep(millis());
                    servers.ask(node, "CONFIG", "SET", "maxmemory", 0);
                },
                PoolRun.REFUSALS);
        // The room for armed keys is a hundredth of maxmemory, so there is none until the proxy has read that again.
        pool.harmFor(LIMITS_POLL_MILLIS, Effect.ABORT);
    }

    void demote() {
        pool.harm(
                () -> {
                    servers.ask(servers.primary, "REPLICAOF", "127.0.0.1", 1);
                    pool.sleep(millis());
                    servers.ask(servers.primary, "REPLICAOF", "NO", "ONE");
                },
                PoolRun.REFUSALS);
    }

    void swapThroughProxy() {
        pool.harm(
                () -> {
                    try (RespClient operator = pool.connect("the operator").timeout(Duration.ofSeconds(100))) {
                        operator.pipeline("AUTH default " + Servers.PASSWORD, "SWAPDB 9 10", "PING");
                    } catch (UncheckedIOException closed) {
                        pool.note("the operator was closed");
                    }
                },
                Effect.ABORT);
    }

    /** Redis reports a flush without its database, and a swap not at all. */
    void changeOtherDatabase() {
        pool.harm(
                () -> {
                    try (RespClient admin = servers.logIn(servers.primary)) {
                        admin.pipeline(
                                "SELECT 9", dice.oneOf("FLUSHDB", "SWAPDB 9 10", "SCRIPT FLUSH", "CONFIG RESETSTAT"));
                    }
                },
                Effect.ABORT);
    }
}
