package io.respool.proxy;

import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.net.Tls;
import io.respool.pool.EventLoops;
import io.respool.pool.Pool;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import io.respool.upstream.Credentials;
import io.respool.upstream.Upstreams;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Builds the parts of a proxy, and runs it from its start to its stop. */
final class Engine implements Proxy {
    private static final Logger LOG = LoggerFactory.getLogger(Proxy.class);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    private final EventLoops loops;
    private final Pool pool;
    private final Upstreams upstreams;
    private final Router router;
    private final Admission admission;
    private final Listeners listeners;
    private final Observer observer;
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private volatile boolean listening;
    private volatile boolean draining;
    private volatile boolean stopping;

    /** Connects to Redis, without opening a client port yet. */
    Engine(Settings settings, boolean servesClients) {
        settings.validate();
        Tls tls = Tls.load(settings);
        loops = new EventLoops(settings, System::nanoTime);
        pool = new Pool(loops, settings, tls, servesClients);
        upstreams = pool.deployment.upstreams();
        router = pool.deployment.router();
        admission = new Admission(pool);
        listeners = new Listeners(loops.group, loops.transport, upstreams.log());
        observer = new Observer(pool);
    }

    /** Opens the client ports, or stops if one cannot be had. */
    Engine listen() {
        try {
            settings().get(Settings.LISTEN).forEach(address -> listeners.open(address, admission::accept));
        } catch (RuntimeException e) {
            close();
            throw e;
        }
        listening = true;
        pool.when(pool::isConnected)
                .thenCompose(connected -> inspect())
                .thenAccept(findings -> findings.stream()
                        .filter(finding -> finding.level() != Finding.Level.OK && !stopping)
                        .forEach(finding -> LOG.warn(finding.message())));
        return this;
    }

    CompletableFuture<List<Finding>> inspect() {
        return new Inspection(router).run();
    }

    @Override
    public List<Address> addresses() {
        return listeners.addresses();
    }

    @Override
    public Settings settings() {
        return upstreams.settings();
    }

    boolean canAskEveryPrimary() {
        return router.isKnown()
                && router.topology().primaries().stream()
                        .allMatch(node -> node.control().isUp());
    }

    @Override
    public boolean isReady() {
        // While paused it holds requests by design, and must stay in a load balancer for that to be of use.
        return listening && !draining && !stopping && (pool.isConnected() || upstreams.isPaused());
    }

    @Override
    public boolean awaitReady(Duration limit) {
        return await(this::isReady, limit);
    }

    static boolean await(BooleanSupplier condition, Duration limit) {
        long deadline = System.nanoTime() + limit.toNanos();
        while (!condition.getAsBoolean() && deadline - System.nanoTime() > 0) {
            LockSupport.parkNanos(POLL_NANOS);
        }
        return condition.getAsBoolean();
    }

    @Override
    public Snapshot snapshot() {
        String state = stopping ? "stopped" : draining ? "draining" : upstreams.isPaused() ? "paused" : "serving";
        return observer.snapshot(state, isReady(), loops.transport.label(), admission.limit());
    }

    @Override
    public Views views(int rows) {
        return observer.views(rows);
    }

    @Override
    public synchronized void reload(Settings next) {
        Settings old = settings();
        old.validateReload(next, upstreams.loops().size());
        checkLogin(next.get(Settings.UPSTREAM));
        pool.apply(next, Tls.load(next));
        loops.apply(next);
    }

    /** Refuses a new login that the server in use refuses. One that is paused, away or silent may be about to change. */
    private void checkLogin(UpstreamUrl url) {
        Credentials login = Credentials.fromSettings(url.user(), url.password());
        if (login.isAnonymous()
                || login.sameAs(upstreams.configuredCredentials())
                || !url.sameServers(settings().get(Settings.UPSTREAM))
                || upstreams.isPaused()
                || !pool.isConnected()) {
            return;
        }
        CompletableFuture<Boolean> refused = new CompletableFuture<>();
        router.askAs(
                login,
                List.of(Resp.command("HELLO", "3")),
                List.of(),
                replies -> refused.complete(replies.get(0).isError("WRONGPASS")));
        if (refused.completeOnTimeout(false, Inspection.patience(settings()).toNanos(), TimeUnit.NANOSECONDS)
                .join()) {
            throw new ConfigException(
                    "upstream: Redis refuses this password for the user '" + login + "'; add it there first");
        }
    }

    @Override
    public CompletableFuture<Void> pause() {
        return draining ? CompletableFuture.completedFuture(null) : pool.pause();
    }

    @Override
    public void resume() {
        pool.resume();
    }

    @Override
    public synchronized CompletableFuture<Void> drain() {
        if (!draining && !stopping) {
            draining = true;
            listeners.close();
            pool.drain(Duration.ZERO, settings().get(Settings.DRAIN_TIMEOUT))
                    // Not on a loop: a reload holds the lock while it waits for the loops.
                    .thenRunAsync(this::stop, task -> new Thread(task, "respool-stop").start());
        }
        return stopped();
    }

    @Override
    public CompletableFuture<Void> stopped() {
        return stopped.copy();
    }

    @Override
    public void close() {
        stop();
        stopped.join();
    }

    private synchronized void stop() {
        if (stopping) {
            return;
        }
        stopping = true;
        listeners.close();
        pool.stop().thenCompose(done -> loops.stop()).thenRun(() -> stopped.complete(null));
    }
}
