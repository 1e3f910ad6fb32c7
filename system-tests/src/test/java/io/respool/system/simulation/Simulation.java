package io.respool.system.simulation;

import io.respool.memory.Ledger;
import io.respool.proxy.LogCheck;
import io.respool.proxy.Proxy;
import io.respool.proxy.Scope;
import io.respool.system.faults.history.Findings;
import io.respool.system.faults.history.Harm.Effect;
import io.respool.system.faults.history.History;
import io.respool.system.faults.history.Operation;
import io.respool.system.faults.history.Promise;
import io.respool.system.simulation.world.LockStepRedis;
import io.respool.system.simulation.world.Scheduler;
import io.respool.system.simulation.world.SimulatedPlatform;
import io.respool.system.simulation.world.World;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/** Plays one seed: the clients work, the accidents strike and end, every client must be served, and the proxy must rest. */
final class Simulation {
    /** For how long accidents begin. */
    private static final int ACCIDENTS_MILLIS = 2500;

    private static final int GAUGE_MILLIS = 10;
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    private final Scenario scenario;
    private final World world;
    private final SimulatedHost host;
    private final SimulatedPlatform platform;
    private final List<PoolRun> pools = new ArrayList<>();
    private final Operator operator;
    private final Findings findings = new Findings();
    private History.Peak memory = new History.Peak(0, 0);
    private boolean clientsHaveLeft;

    private Simulation(Scenario scenario, World world) {
        this.scenario = scenario;
        this.world = world;
        host = new SimulatedHost(world, scenario.toClients(), scenario.stretch(), new AtomicInteger());
        platform = new SimulatedPlatform(world, scenario.toRedis(), scenario.lagMicros());
        operator = new Operator(scenario, platform, pools);
    }

    static Verdict play(long seed) {
        Scenario scenario = Scenario.draw(seed);
        try (World world = new World(seed);
                LogToTrace log = new LogToTrace(world.trace)) {
            Simulation simulation = new Simulation(scenario, world);
            simulation.run();
            LogCheck.unhandled(log.text())
                    .forEach(line ->
                            simulation.findings.report(Promise.ISOLATION, "an exception was not handled", line));
            return new Verdict(scenario, simulation.findings, simulation.operations(), world.trace);
        }
    }

    private List<Operation> operations() {
        return pools.stream()
                .filter(pool -> pool.clients() != null)
                .flatMap(pool -> pool.clients().operations().stream())
                .toList();
    }

    private void run() {
        try {
            world.run(() -> {
                start();
                world.fibers.start("the memory gauge", this::watchMemory);
                strike();
                finish();
            });
        } catch (LockStepRedis.Crashed e) {
            findings.report(Promise.NO_HARM_TO_REDIS, "Redis crashed", e.getMessage());
        } catch (RuntimeException | Scheduler.Stuck e) {
            e.printStackTrace();
            findings.report(Promise.ISOLATION, "the run could not go on", e.getMessage());
        }
    }

    private void start() {
        scenario.pools().forEach(plan -> pools.add(new PoolRun(plan, scenario.toRedis(), host, platform, operator)));
        pools.forEach(PoolRun::awaitServers);
        operator.start();
        Proxy proxy = operator.proxy().engine();
        require(
                host.await(() -> proxy.pools().values().stream().allMatch(Scope::isReady), PATIENCE),
                "it is not ready");
        pools.forEach(pool -> pool.startClients(world.scheduler.newRandom().nextLong()));
    }

    /** The ledger passes its limit for the moment that it takes to close a client, so only what lasts counts. A total below zero is as wrong. */
    private void watchMemory() {
        Ledger ledger = operator.proxy().ledger();
        while (!clientsHaveLeft) {
            long before = Math.abs(ledger.total());
            world.sleepMillis(GAUGE_MILLIS);
            memory = new History.Peak(
                    Math.max(memory.seen(), Math.min(before, Math.abs(ledger.total()))), ledger.limit());
        }
    }

    private void strike() {
        long end = host.millis() + ACCIDENTS_MILLIS;
        Accident.Series[] series = Accident.Series.values();
        host.start(pools.size() * series.length, number -> {
                    PoolRun pool = pools.get(number / series.length);
                    List<Accident> kinds = pool.plan.accidents().stream()
                            .filter(accident -> accident.series == series[number % series.length])
                            .toList();
                    Dice dice = pool.newDice();
                    int longestGap = dice.oneOf(300, 1200);
                    for (long pause = dice.between(20, 800);
                            host.millis() + pause < end;
                            pause = dice.between(20, longestGap)) {
                        if (kinds.isEmpty()) {
                            host.pause(pause);
                        } else {
                            pool.sleep(pause);
                            Accident accident = dice.pick(kinds);
                            pool.note(accident + " begins");
                            accident.strike(pool);
                            pool.note(accident + " ends");
                        }
                    }
                })
                .run();
    }

    private void finish() {
        pools.forEach(pool -> pool.clients().awaitAnswers(1));
        Proxy proxy = operator.proxy().engine();
        CompletableFuture<Void> drained = null;
        if (scenario.drains()) {
            world.trace.event("the proxy is drained");
            pools.forEach(pool -> pool.harmFor(Operator.DRAIN_MILLIS, Effect.CLOSE, Effect.REFUSAL, Effect.ABORT));
            drained = platform.call(proxy::drain);
            require(host.await(drained::isDone, PATIENCE), "the drain did not end");
        }
        world.trace.event("the clients leave");
        pools.forEach(pool -> pool.clients().stop());
        pools.forEach(pool -> pool.clients().close());
        clientsHaveLeft = true;
        if (drained == null) {
            pools.forEach(pool -> pool.servers.giveProxyEveryRight());
            RestCheck.leftovers(operator.proxy(), platform, world)
                    .forEach(left -> findings.report(Promise.BACK_TO_REST, "left after all clients had gone", left));
        }
        pools.forEach(pool -> findings.addAll(pool.judge(memory)));
        platform.run(proxy::close);
        if (platform.openConnections() > 0) {
            findings.report(
                    Promise.BACK_TO_REST, "connections to Redis left after the stop", platform.openConnections());
        }
    }

    private static void require(boolean condition, String otherwise) {
        if (!condition) {
            throw new IllegalStateException(otherwise);
        }
    }
}
