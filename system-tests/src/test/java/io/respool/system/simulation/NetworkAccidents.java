package io.respool.system.simulation;

import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.Servers;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Socket;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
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

    private List<Socket> dataLinks() {
        try (RespClient admin = pool.servers.logIn(pool.servers.primary)) {
            return pool.platform.connectionsAmong(
                    pool.servers.primary.port, admin.call("CLIENT", "LIST").text(), "respool-data");
        }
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

    /** The links that carry clients' commands fall silent just before a pop, and for longer than the proxy waits for one. */
    void silenceUnderPop() {
        if (pool.plan.timeoutMillis() > 1000) {
            return;
        }
        Runnable steps = () -> {
            try (RespClient consumer = pool.connect("the unlucky consumer")) {
                consumer.pipeline("AUTH default " + Servers.PASSWORD, "LLEN unanswered");
                List<Socket> links = dataLinks();
                links.forEach(link -> link.setSilent(true));
                try {
                    consumer.send("BLPOP", "unanswered", 0);
                    pool.sleep(dice.between(6000, 11_000));
                } finally {
                    links.forEach(dice.oneIn(2) ? Socket::cut : link -> link.setSilent(false));
                }
            } catch (UncheckedIOException closed) {
                pool.note("the unlucky consumer was closed");
            }
        };
        pool.harm(steps, Effect.values());
    }

    /** The links carry nothing for a while. Then they go on, or turn out to be dead. */
    void silence() {
        if (pool.plan.oddity().unfitAccidents.contains(Accident.LINK_SILENT)) {
            return;
        }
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
            pool.harm(steps, Effect.WRITES_WAIT, Effect.READS_WAIT, Effect.ABORT, Effect.REORDERING);
        }
    }
}
