package io.respool.proxy;

import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.connection.Upstreams;
import io.respool.net.Tls;
import io.respool.pool.EventLoops;
import io.respool.pool.Pool;
import io.respool.stats.ClientSelector;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** A pool with its client ports and the watches on its files, from its start to its stop. Not to be called on a loop. */
final class ServedPool implements Scope {
    private static final Logger LOG = LoggerFactory.getLogger(ServedPool.class);

    /** A drain closes a hundred clients a second, or faster if that would take more than a fifth of drain-timeout. */
    private static final Duration DRAIN_PER_CLIENT = Duration.ofMillis(10);

    private static final int DRAIN_TIMEOUT_PER_SPREAD = 5;

    /** How long a drain waits for the PROXY header of a client that has just connected. */
    private static final long HEADER_GRACE_NANOS = TimeUnit.SECONDS.toNanos(1);

    final ReloadChecks checks;

    private final EventLoops loops;
    private final Capacity capacity;
    private final Pool pool;
    private final Upstreams upstreams;
    private final Admission admission;
    private final List<Listener> listeners;
    private final Observer observer;
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private PoolConfig config;
    private volatile Stage stage = Stage.SERVING;

    /** Takes the listeners over, and starts connecting to Redis once its namesakes, which are stopping, have let go of it. */
    ServedPool(
            EventLoops loops,
            Capacity capacity,
            PoolConfig config,
            List<Listener> listeners,
            List<ServedPool> namesakes) {
        this.loops = loops;
        this.capacity = capacity;
        this.config = config;
        this.listeners = listeners;
        pool = new Pool(
                loops,
                config.settings(),
                config.tls(),
                true,
                namesakes.stream().map(each -> each.pool).toList());
        upstreams = pool.deployment.upstreams();
        checks = new ReloadChecks(pool);
        observer = new Observer(pool);
        admission = new Admission(pool, capacity, loops.transport);
        capacity.add(pool);
        listeners.forEach(listener -> listener.serve(admission));
        watchFiles();
        config.tls().expired().forEach(expired -> log(Level.WARN, expired));
        loops.errors.watch(pool.when(pool::isConnected)
                .thenCompose(connected -> Inspection.of(pool))
                .thenAccept(findings -> findings.stream()
                        .filter(finding -> finding.level() != Finding.Level.OK && stage != Stage.STOPPED)
                        .forEach(finding -> log(Level.WARN, finding.message()))));
    }

    @Override
    public Settings settings() {
        return pool.settings();
    }

    @Override
    public List<Address> addresses() {
        return listeners.stream().map(Listener::address).toList();
    }

    List<Listener> listeners() {
        return listeners;
    }

    @Override
    public boolean isReady() {
        // While paused it holds requests by design, and must stay in a load balancer for that to be of use.
        return stage == Stage.SERVING
                && (upstreams.isPaused() || (pool.isConnected() && !health().has(Health.Reason.NO_CONNECTION)));
    }

    @Override
    public Health health() {
        return observer.health(capacity.limitForNextClient(pool));
    }

    @Override
    public Snapshot snapshot() {
        String state = switch (stage) {
            case SERVING -> upstreams.isPaused() ? "paused" : "serving";
            case DRAINING -> "draining";
            case STOPPED -> "stopped";
        };
        return observer.snapshot(state, isReady(), loops.transport.label(), capacity.limit(pool));
    }

    @Override
    public Views views(Views.Query query) {
        return observer.views(query);
    }

    @Override
    public int closeClients(ClientSelector which) {
        return observer.closeClients(which);
    }

    @Override
    public synchronized CompletableFuture<Void> pause() {
        if (stage != Stage.SERVING) {
            return CompletableFuture.completedFuture(null);
        }
        if (!upstreams.isPaused()) {
            log(Level.INFO, "paused; requests are held until a resume");
        }
        return pool.pause();
    }

    @Override
    public synchronized void resume() {
        if (stage == Stage.SERVING && upstreams.isPaused()) {
            log(Level.INFO, "resumed");
            pool.resume();
        }
    }

    /** Takes a configuration that has passed {@link #checks}. */
    synchronized void apply(PoolConfig next) {
        config.stopWatching();
        config = next;
        pool.apply(next.settings(), next.tls());
        watchFiles();
    }

    private void watchFiles() {
        config.passwordWatch().start(this::usePasswordFile);
        config.certificateWatch().start(this::useCertificateFiles);
    }

    private void usePasswordFile(FileWatch watch) {
        Settings next = PoolConfig.readPassword(settings());
        // Outside the lock, since it may wait for Redis.
        checks.checkUpstream(next);
        synchronized (this) {
            if (!watch.isStopped()) {
                pool.apply(next, upstreams.tls());
            }
        }
    }

    private synchronized void useCertificateFiles(FileWatch watch) {
        if (!watch.isStopped()) {
            Tls tls = PoolConfig.readCertificates(settings());
            try {
                ReloadChecks.checkCertificates(settings(), tls, upstreams.tls().expired());
            } catch (ConfigException e) {
                tls.release();
                throw e;
            }
            pool.apply(settings(), tls);
        }
    }

    /** The first step of a drain: it turns unready, but goes on accepting and serving. A pause can no longer be ended. */
    synchronized void turnUnready() {
        if (moveTo(Stage.DRAINING, "draining; clients: " + pool.roster.size())) {
            upstreams.refuseIfPaused();
        }
    }

    /** The second step: closes the ports, and then each client between two requests. Completes when they have gone, or at the limit. */
    CompletableFuture<Void> dismissClients(Duration limit) {
        closePorts();
        Duration spread = Collections.min(
                List.of(DRAIN_PER_CLIENT.multipliedBy(pool.roster.size()), limit.dividedBy(DRAIN_TIMEOUT_PER_SPREAD)));
        return pool.platform
                .completeOnTimeout(pool.when(admission::awaitsNoHeader), null, HEADER_GRACE_NANOS)
                .thenCompose(admitted -> pool.drain(spread, limit));
    }

    private void closePorts() {
        listeners.forEach(listener -> listener.closeFor(admission));
    }

    CompletableFuture<Void> stop() {
        return stop(Pool.STOP_PATIENCE);
    }

    /** Closes the ports, and then see {@link Pool#stop}. */
    synchronized CompletableFuture<Void> stop(Duration patience) {
        if (moveTo(Stage.STOPPED, "stopped; clients still open: " + pool.roster.size())) {
            config.stopWatching();
            closePorts();
            admission.close();
        }
        pool.stop(patience).thenRun(() -> {
            capacity.remove(pool);
            stopped.complete(null);
        });
        return stopped();
    }

    CompletableFuture<Void> stopped() {
        return stopped.copy();
    }

    boolean hasStopped() {
        return stopped.isDone();
    }

    private boolean moveTo(Stage next, String reason) {
        if (next.compareTo(stage) <= 0) {
            return false;
        }
        // A stop without a drain is its caller's to report.
        log(stage == Stage.SERVING && next == Stage.STOPPED ? Level.DEBUG : Level.INFO, reason);
        stage = next;
        return true;
    }

    private void log(Level level, String message) {
        LOG.atLevel(level).addKeyValue("pool", settings().poolName()).log(message);
    }
}
