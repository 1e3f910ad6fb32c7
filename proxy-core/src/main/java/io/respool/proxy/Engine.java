package io.respool.proxy;

import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.metrics.Totals;
import io.respool.net.Platform;
import io.respool.pool.EventLoops;
import io.respool.stats.ClientSelector;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a proxy's pools on shared event loops, from its start to its stop. */
final class Engine implements Proxy {
    private static final Logger LOG = LoggerFactory.getLogger(Proxy.class);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    /** For steps that take the lock. They must not run on a loop, since a reload holds it while it waits for the loops. */
    private final Executor background;

    private final Platform platform;
    private final EventLoops loops;
    private final PoolSet pools;
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private volatile Settings settings;
    private FileWatch tokenWatch;
    private Stage stage = Stage.SERVING;

    Engine(Settings given, Platform platform) {
        this.platform = platform;
        background = platform::inBackground;
        tokenWatch = tokenWatch(given);
        settings = given.validate().withAdminTokenFromFile();
        loops = new EventLoops(settings, platform);
        pools = new PoolSet(loops, background);
        try {
            pools.match(settings);
        } catch (RuntimeException e) {
            platform.await(loops.stop());
            throw e;
        }
        tokenWatch.start(this::useTokenFile);
        warnOfMemory();
    }

    private static FileWatch tokenWatch(Settings settings) {
        return new FileWatch(settings, List.of(Settings.ADMIN_TOKEN_FILE));
    }

    private synchronized void useTokenFile(FileWatch watch) {
        if (!watch.isStopped()) {
            settings = settings.withAdminTokenFromFile();
        }
    }

    private void warnOfMemory() {
        long heap = Runtime.getRuntime().maxMemory();
        if (settings.get(Settings.BUFFER_LIMIT) > heap / 2) {
            LOG.warn(
                    "buffer-limit is more than half of the JVM's {} MB, so the process may run out of memory before"
                            + " it closes a client; use auto, or give the JVM more",
                    heap >> 20);
        }
    }

    @Override
    public Settings settings() {
        return settings;
    }

    @Override
    public Map<String, Scope> pools() {
        return Collections.unmodifiableMap(pools.current());
    }

    private <T> Map<String, T> byPool(Function<ServedPool, T> question) {
        Map<String, T> answers = new LinkedHashMap<>();
        pools.current().forEach((name, pool) -> answers.put(name, question.apply(pool)));
        return answers;
    }

    private static CompletableFuture<Void> all(
            Collection<ServedPool> some, Function<ServedPool, CompletableFuture<Void>> step) {
        return CompletableFuture.allOf(some.stream().map(step).toArray(CompletableFuture<?>[]::new));
    }

    @Override
    public List<Address> addresses() {
        return pools.current().values().stream()
                .flatMap(pool -> pool.addresses().stream())
                .toList();
    }

    @Override
    public boolean isReady() {
        return pools.current().values().stream().anyMatch(Scope::isReady);
    }

    @Override
    public boolean awaitReady(Duration limit) {
        long deadline = platform.clock().nanoTime() + limit.toNanos();
        while (!pools.current().values().stream().allMatch(Scope::isReady)) {
            if (deadline - platform.clock().nanoTime() <= 0) {
                return false;
            }
            platform.await(platform.completeOnTimeout(new CompletableFuture<>(), true, POLL_NANOS));
        }
        return true;
    }

    @Override
    public Snapshot snapshot() {
        return Totals.of(byPool(Scope::snapshot));
    }

    @Override
    public Views views(Views.Query query) {
        return Totals.views(byPool(pool -> pool.views(query.fromStart())), query);
    }

    @Override
    public Health health() {
        return Totals.health(byPool(Scope::health));
    }

    @Override
    public int closeClients(ClientSelector which) {
        return pools.current().values().stream()
                .mapToInt(pool -> pool.closeClients(which))
                .sum();
    }

    @Override
    public CompletableFuture<Void> pause() {
        return all(pools.current().values(), Scope::pause);
    }

    @Override
    public void resume() {
        pools.current().values().forEach(Scope::resume);
    }

    @Override
    public synchronized void reload(Settings given) {
        settings.validateReload(given);
        if (stage == Stage.STOPPED
                || (stage == Stage.DRAINING
                        && !given.pools().keySet().equals(pools.current().keySet()))) {
            throw new ConfigException("the proxy is stopping");
        }
        FileWatch nextWatch = tokenWatch(given);
        Settings next = given.withAdminTokenFromFile();
        pools.match(next);
        loops.apply(next);
        LOG.info("reloaded; changed: {}", settings.changesTo(next));
        settings = next;
        tokenWatch.stop();
        tokenWatch = nextWatch;
        tokenWatch.start(this::useTokenFile);
        warnOfMemory();
    }

    @Override
    public synchronized CompletableFuture<Void> drain() {
        if (moveTo(Stage.DRAINING, "a drain was asked for")) {
            pools.current().values().forEach(ServedPool::turnUnready);
            Duration limit = settings.get(Settings.DRAIN_TIMEOUT);
            long delay = settings.get(Settings.DRAIN_DELAY).toNanos();
            loops.errors.watch(platform.completeOnTimeout(new CompletableFuture<>(), null, delay)
                    .thenRunAsync(() -> dismissClients(limit), background));
        }
        return stopped();
    }

    private synchronized void dismissClients(Duration limit) {
        if (stage == Stage.DRAINING) {
            List<ServedPool> draining =
                    pools.all().stream().filter(pool -> !pool.hasStopped()).toList();
            loops.errors.watch(all(draining, pool -> pool.dismissClients(limit)).thenRunAsync(this::stop, background));
        }
    }

    @Override
    public CompletableFuture<Void> stopped() {
        return stopped.copy();
    }

    @Override
    public void close() {
        stop();
        platform.await(stopped);
    }

    private synchronized void stop() {
        if (moveTo(Stage.STOPPED, "a stop was asked for")) {
            tokenWatch.stop();
            loops.errors.watch(all(pools.all(), ServedPool::stop)
                    .thenCompose(done -> loops.stop())
                    .thenRun(() -> stopped.complete(null)));
        }
    }

    private boolean moveTo(Stage next, String reason) {
        if (next.compareTo(stage) <= 0) {
            return false;
        }
        stage = next;
        LOG.debug("the proxy is {}: {}", next, reason);
        return true;
    }
}
