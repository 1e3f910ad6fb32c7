package io.respool.proxy;

import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.pool.EventLoops;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.stream.Stream;

/** The pools of a process, which it starts, changes and removes to match the settings. The caller holds a lock to change it. */
final class PoolSet {
    private final EventLoops loops;
    private final Executor background;
    private final Capacity capacity = new Capacity();

    /** Pools that the settings no longer have, until they have stopped. */
    private final List<ServedPool> leaving = new CopyOnWriteArrayList<>();

    private volatile Map<String, ServedPool> current = Map.of();

    /** @param background runs steps that may block */
    PoolSet(EventLoops loops, Executor background) {
        this.loops = loops;
        this.background = background;
    }

    Map<String, ServedPool> current() {
        return current;
    }

    /** Those that are leaving too. */
    List<ServedPool> all() {
        return Stream.concat(current.values().stream(), leaving.stream()).toList();
    }

    /** Does all that can fail before it changes anything, so that a refusal leaves every pool as it was. */
    void match(Settings settings) {
        Map<String, Settings> wanted = settings.pools();
        List<ServedPool> removed = current.values().stream()
                .filter(pool -> !wanted.containsKey(pool.settings().poolName()))
                .toList();
        Map<String, PoolConfig> configs = new LinkedHashMap<>();
        Map<String, List<Listener>> ports = new HashMap<>();
        try {
            wanted.forEach((name, pool) -> configs.put(name, PoolConfig.read(pool)));
            configs.forEach(this::check);
            wanted.forEach((name, pool) -> {
                if (!current.containsKey(name)) {
                    List<Listener> listeners = ports.computeIfAbsent(name, unused -> new ArrayList<>());
                    pool.get(Settings.LISTEN).forEach(address -> listeners.add(listener(address, pool, removed)));
                }
            });
        } catch (RuntimeException e) {
            ports.values().forEach(listeners -> listeners.forEach(listener -> listener.closeFor(null)));
            configs.values().forEach(config -> config.tls().release());
            throw e;
        }

        Duration drainTimeout = settings.get(Settings.DRAIN_TIMEOUT);
        Map<String, ServedPool> next = new LinkedHashMap<>();
        configs.forEach((name, config) -> {
            ServedPool pool = current.get(name);
            if (pool == null) {
                List<ServedPool> namesakes = stopNamesakes(config.settings(), drainTimeout);
                pool = new ServedPool(loops, capacity, config, List.copyOf(ports.get(name)), namesakes);
            } else {
                pool.apply(config);
            }
            next.put(name, pool);
        });
        current = Collections.unmodifiableMap(next);
        for (ServedPool pool : removed) {
            leaving.add(pool);
            pool.stopped().thenRun(() -> leaving.remove(pool));
            pool.turnUnready();
            loops.errors.watch(pool.dismissClients(drainTimeout).thenRunAsync(pool::stop, background));
        }
    }

    private void check(String name, PoolConfig config) {
        ServedPool running = current.get(name);
        if (running != null) {
            running.checks.check(config);
        } else if (!current.isEmpty()) {
            // Only the first start lets an expired certificate through: it has nothing better to keep.
            ReloadChecks.checkCertificates(config.settings(), config.tls(), List.of());
        }
    }

    /** A new pool takes over the port of one that is being removed, so that a renaming refuses no client. */
    private Listener listener(Address address, Settings settings, List<ServedPool> removed) {
        return removed.stream()
                .flatMap(pool -> pool.listeners().stream())
                .filter(listener -> listener.suits(address, settings))
                .findFirst()
                .orElseGet(() -> new Listener(loops, address, settings));
    }

    /**
     * A pool that is put back waits for the budget of its namesakes on the same servers, so their drains are cut short to
     * what they owe. It does not wait for one on other servers, which may have been left because they do not answer.
     */
    private List<ServedPool> stopNamesakes(Settings next, Duration patience) {
        List<ServedPool> namesakes = leaving.stream()
                .filter(pool -> pool.settings().poolName().equals(next.poolName()))
                .filter(pool -> pool.settings().get(Settings.UPSTREAM).sameServers(next.get(Settings.UPSTREAM)))
                .toList();
        namesakes.forEach(pool -> pool.stop(patience));
        return namesakes;
    }
}
