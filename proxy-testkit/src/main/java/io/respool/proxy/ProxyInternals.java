package io.respool.proxy;

import io.netty.util.concurrent.EventExecutor;
import io.respool.config.Settings;
import io.respool.memory.Ledger;
import io.respool.net.Platform;
import io.respool.pool.EventLoops;
import io.respool.pool.Pool;
import io.respool.stats.Snapshot;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;

/** Starts a proxy on any platform, and looks into it. */
public final class ProxyInternals {
    public static final Duration LONGER_THAN_ANY_TIMER = Duration.ofHours(2);

    private final Engine engine;
    private final EventLoops shared;
    private final List<EventExecutor> loops = new ArrayList<>();

    public ProxyInternals(Settings settings, Platform platform) {
        engine = new Engine(settings, platform);
        shared = (EventLoops) Fields.require(engine, "loops");
        ((Collection<?>) Fields.require(shared, "all")).forEach(loop -> loops.add((EventExecutor) loop));
    }

    public Proxy engine() {
        return engine;
    }

    public Ledger ledger() {
        return shared.ledger;
    }

    List<EventExecutor> loops() {
        return loops;
    }

    long internalErrors() {
        return shared.errors.count();
    }

    Pool firstPool() {
        return (Pool) Fields.require(engine.pools().values().iterator().next(), "pool");
    }

    /**
     * Lists the state that a proxy at rest may not have. Call it while the loops stand still.
     *
     * @param skipper is given as much of the wanted time as can be skipped now, with no reply from Redis seeming late for it
     */
    public List<String> walk(Duration wanted, Consumer<Duration> skipper) {
        HeapWalk walk = new HeapWalk(engine, loops);
        skipper.accept(walk.skippable(wanted));
        return walk.leftovers();
    }

    /** What the proxy's own figures show that one at rest would not. Call it while the loops run. */
    public List<String> reportedLeftovers() {
        List<String> left = new ArrayList<>();
        Snapshot now = engine.snapshot();
        now.health().problems().forEach(problem -> left.add(problem.detail()));
        for (Snapshot.Node node : now.upstream().nodes()) {
            if (node.connections().getOrDefault("pubsub", 0)
                            + node.connections().getOrDefault("spare", 0)
                    > 0) {
                left.add("connections " + node.connections());
            }
        }
        return left;
    }
}
