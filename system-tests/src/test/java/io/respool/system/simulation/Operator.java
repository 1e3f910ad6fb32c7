package io.respool.system.simulation;

import io.respool.config.Settings;
import io.respool.proxy.ProxyInternals;
import io.respool.proxy.Scope;
import io.respool.system.simulation.world.SimulatedPlatform;
import java.util.List;

/** Starts the proxy, and keeps its settings in step with the pools of the run. Call it on a fiber. */
final class Operator {
    static final int DRAIN_TIMEOUT_MILLIS = 5000;

    /** The longest that a pool lasts after its removal: drain-timeout, a second for what it owes, and its goodbyes. */
    static final int DRAIN_MILLIS = DRAIN_TIMEOUT_MILLIS + 1500;

    private final Scenario scenario;
    private final SimulatedPlatform platform;
    private final List<PoolRun> pools;
    private ProxyInternals proxy;

    Operator(Scenario scenario, SimulatedPlatform platform, List<PoolRun> pools) {
        this.scenario = scenario;
        this.platform = platform;
        this.pools = pools;
    }

    void start() {
        proxy = platform.call(() -> new ProxyInternals(settings(), platform));
    }

    /** Null before the start. */
    ProxyInternals proxy() {
        return proxy;
    }

    int workers() {
        return scenario.workers();
    }

    boolean hasSetting(String setting) {
        return scenario.settings().contains(setting);
    }

    Scope scope(PoolRun pool) {
        return proxy.engine().pools().get(pool.name());
    }

    void reload() {
        platform.run(() -> proxy.engine().reload(settings()));
    }

    private Settings settings() {
        Settings all = with(scenario.settings());
        for (PoolRun pool : pools) {
            all = pool.present ? all.withPool(pool.name(), with(pool.settings())) : all;
        }
        // A process needs a pool. This one's Redis is never there.
        return pools.stream().anyMatch(pool -> pool.present)
                ? all
                : all.withPool("idle", with(List.of("listen=127.0.0.1:6000", "upstream=redis://127.0.0.1:1")));
    }

    /** @param texts as {@code name=value} */
    static Settings with(List<String> texts) {
        Settings settings = Settings.defaults();
        for (String text : texts) {
            String[] parts = text.split("=", 2);
            settings = settings.with(parts[0], parts[1]);
        }
        return settings;
    }
}
