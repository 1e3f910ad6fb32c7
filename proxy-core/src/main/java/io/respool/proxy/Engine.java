package io.respool.proxy;

import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.EventExecutor;
import io.respool.auth.Logins;
import io.respool.auth.Rights;
import io.respool.client.LoopClients;
import io.respool.client.Roster;
import io.respool.client.Services;
import io.respool.command.CommandTable;
import io.respool.config.Address;
import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.discovery.Discovery;
import io.respool.net.Dialer;
import io.respool.net.Loop;
import io.respool.net.Tls;
import io.respool.net.Transport;
import io.respool.push.Hub;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.stats.Counters;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import io.respool.upstream.Credentials;
import io.respool.upstream.Node;
import io.respool.upstream.Upstreams;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Builds the parts of a proxy, and runs it from its start to its stop. */
final class Engine implements Proxy {
    private static final Logger LOG = LoggerFactory.getLogger(Proxy.class);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    /** How long a stop waits for Redis to close its ends, so that a successor finds the budget free. */
    private static final long GOODBYE_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    private final Transport transport;
    private final EventLoopGroup group;
    private final Upstreams upstreams;
    private final Router router;
    private final Services services;
    private final Discovery discovery;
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
        transport = Transport.named(settings.get(Settings.TRANSPORT));
        group = new MultiThreadIoEventLoopGroup(
                settings.workers(), new DefaultThreadFactory("respool-worker"), transport.handler());
        List<Loop> loops = new ArrayList<>();
        for (EventExecutor executor : group) {
            loops.add(new Loop(
                    loops.size(),
                    (EventLoop) executor,
                    transport,
                    new Counters(CommandTable.CAPACITY),
                    System::nanoTime));
        }
        upstreams = new Upstreams(settings, tls, List.copyOf(loops), new Dialer(transport), servesClients);
        router = new Router(upstreams);
        Logins logins = new Logins(router);
        Rights rights = new Rights(router);
        Hub hub = new Hub(router, node -> {
            rights.connected();
            logins.connected(node);
        });
        services = new Services(upstreams, router, logins, rights, hub, new Roster());
        List<LoopClients> workers =
                loops.stream().map(loop -> new LoopClients(loop, services)).toList();
        logins.onChange(login -> workers.forEach(worker -> worker.loop.execute(() -> worker.loginChanged(login))));
        admission = new Admission(services);
        listeners = new Listeners(group, transport, upstreams.log());
        observer = new Observer(services);
        discovery = Discovery.create(router);
        upstreams.homeLoop().execute(() -> {
            upstreams.homeLoop().startTicking(upstreams.log()::tick);
            discovery.follow(settings.get(Settings.UPSTREAM));
        });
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
        when(this::isConnected)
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

    /** In a cluster, one primary is enough: taking the proxy out of service would fail the others' slots too. */
    boolean isConnected() {
        return router.isKnown() && router.topology().primaries().stream().anyMatch(Node::isUp);
    }

    boolean canAskEveryPrimary() {
        return router.isKnown()
                && router.topology().primaries().stream()
                        .allMatch(node -> node.control().isUp());
    }

    @Override
    public boolean isReady() {
        // While paused it holds requests by design, and must stay in a load balancer for that to be of use.
        return listening && !draining && !stopping && (isConnected() || upstreams.isPaused());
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
        return observer.snapshot(state, isReady(), transport.label(), admission.limit());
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
        Tls oldTls = upstreams.tls();
        Tls tls = Tls.load(next);
        upstreams
                .homeLoop()
                .ask(() -> {
                    upstreams.apply(next, tls);
                    services.logins().reconfigure();
                    if (!next.get(Settings.UPSTREAM).sameServers(old.get(Settings.UPSTREAM))) {
                        discovery.follow(next.get(Settings.UPSTREAM));
                    }
                    return next;
                })
                .join();
        // Once every loop has ended a turn, none is still making a handler from it.
        upstreams.loops().forEach(loop -> loop.ask(() -> loop).join());
        oldTls.release();
    }

    /** Refuses a new login that the server in use refuses. One that is paused, away or silent may be about to change. */
    private void checkLogin(UpstreamUrl url) {
        Credentials login = Credentials.fromSettings(url.user(), url.password());
        if (login.isAnonymous()
                || login.sameAs(upstreams.configuredCredentials())
                || !url.sameServers(settings().get(Settings.UPSTREAM))
                || upstreams.isPaused()
                || !isConnected()) {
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
        upstreams.setPaused(!draining);
        return whenEveryLoop(loop -> !upstreams.isPaused()
                || (upstreams.isQuiet(loop)
                        && (loop != upstreams.homeLoop() || services.hub().isQuiet())));
    }

    @Override
    public void resume() {
        upstreams.setPaused(false);
    }

    @Override
    public synchronized CompletableFuture<Void> drain() {
        if (!draining && !stopping) {
            draining = true;
            resume();
            listeners.close();
            List<LoopClients> workers = services.roster().workers();
            workers.forEach(worker -> worker.loop.execute(worker::drain));
            long deadline =
                    System.nanoTime() + settings().get(Settings.DRAIN_TIMEOUT).toNanos();
            // What was popped for a client that left is still to be put back.
            Predicate<Loop> finished = loop ->
                    workers.get(loop.index).isEmpty() && services.hub().parking.isIdle();
            whenEveryLoop(loop -> finished.test(loop) || deadline - System.nanoTime() < 0)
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
        for (LoopClients worker : services.roster().workers()) {
            worker.loop.execute(() -> {
                worker.closeAll();
                upstreams.stop(worker.loop);
            });
        }
        upstreams.homeLoop().execute(() -> upstreams.nodes().forEach(node -> node.retire(null, true)));
        long deadline = System.nanoTime() + GOODBYE_NANOS;
        whenEveryLoop(loop -> (upstreams.connections() == 0 && services.roster().size() == 0)
                        || deadline - System.nanoTime() < 0)
                .thenRun(() -> {
                    upstreams.dialer().close();
                    group.shutdownGracefully(0, 1, TimeUnit.SECONDS).addListener(ended -> {
                        upstreams.tls().release();
                        stopped.complete(null);
                    });
                });
    }

    private CompletableFuture<Void> when(BooleanSupplier condition) {
        CompletableFuture<Void> met = new CompletableFuture<>();
        poll(upstreams.homeLoop(), loop -> condition.getAsBoolean(), 25 * POLL_NANOS, met);
        return met;
    }

    /** Completes once the condition has held on each loop. */
    private CompletableFuture<Void> whenEveryLoop(Predicate<Loop> condition) {
        List<CompletableFuture<Void>> loops = new ArrayList<>();
        for (Loop loop : upstreams.loops()) {
            CompletableFuture<Void> met = new CompletableFuture<>();
            loops.add(met);
            loop.execute(() -> poll(loop, condition, POLL_NANOS, met));
        }
        return CompletableFuture.anyOf(stopped, CompletableFuture.allOf(loops.toArray(CompletableFuture<?>[]::new)))
                .thenRun(() -> {});
    }

    private static void poll(Loop loop, Predicate<Loop> condition, long intervalNanos, CompletableFuture<Void> met) {
        loop.after(intervalNanos, () -> {
            if (condition.test(loop)) {
                met.complete(null);
            } else {
                poll(loop, condition, intervalNanos, met);
            }
        });
    }
}
