package io.respool.system.simulation;

import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Socket;
import java.util.List;

/** What happens to the connections between a pool and its servers. */
record NetworkAccidents(PoolRun pool, Dice dice) {
    private List<Socket> someLinks() {
        List<Socket> all = pool.servers.all.stream()
                .flatMap(server -> pool.platform.connectionsTo(server.port).stream())
                .toList();
        List<Socket> some = dice.some(dice.oneOf(1, 1, 2, all.size()), all);
        pool.note("links " + some);
        return some;
    }

    void cut() {
        pool.harm(() -> someLinks().forEach(Socket::cut), Effect.values());
    }

    /** For a while, new links seem to reach another server, as they may behind a reader endpoint. */
    void reachOtherServer() {
        LockStepRedis server = pool.servers.primary;
        pool.harm(
                () -> {
                    server.disguised = true;
                    someLinks().forEach(Socket::cut);
                    pool.sleep(dice.between(100, 1500));
                    server.disguised = false;
                    pool.sleep(dice.between(0, 1000));
                    pool.platform.connectionsTo(server.port).forEach(Socket::cut);
                },
                Effect.values());
    }

    /** The links carry nothing for a while. Then they go on, or turn out to be dead. */
    void silence() {
        List<Socket> links = someLinks();
        int millis = dice.between(50, dice.oneOf(400, 1500, 12_000));
        boolean dead = dice.oneIn(3);
        Runnable steps = () -> {
            links.forEach(link -> link.setSilent(true));
            pool.sleep(millis);
            links.forEach(dead ? Socket::cut : link -> link.setSilent(false));
        };
        // A direct client with the same timeout would give its connection up too, and so would a Redis that has one.
        if (dead
                || millis > pool.plan.timeoutMillis()
                || (millis > 4000 && pool.plan.redis().contains("timeout 5"))) {
            pool.harm(steps, Effect.values());
        } else {
            pool.harm(steps, PoolRun.STALL);
        }
    }
}
