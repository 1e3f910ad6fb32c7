package io.respool.pool;

import io.respool.auth.Logins;
import io.respool.auth.Rights;
import io.respool.blocking.BlockingFeature;
import io.respool.cache.CacheFeature;
import io.respool.client.LoopClients;
import io.respool.client.Roster;
import io.respool.config.Settings;
import io.respool.connection.Upstreams;
import io.respool.discovery.Discovery;
import io.respool.durability.DurabilityFeature;
import io.respool.feature.Deployment;
import io.respool.feature.Features;
import io.respool.feature.Peer;
import io.respool.local.LocalFeature;
import io.respool.local.WritePauseFeature;
import io.respool.memory.Ledger;
import io.respool.metrics.CloseReason;
import io.respool.net.Loop;
import io.respool.net.Platform;
import io.respool.net.Tls;
import io.respool.node.Node;
import io.respool.node.Nodes;
import io.respool.present.PresentFeature;
import io.respool.pubsub.PubSubFeature;
import io.respool.route.Router;
import io.respool.spare.Spares;
import io.respool.tracking.KeyTracker;
import io.respool.tracking.TrackingFeature;
import io.respool.transaction.TransactionFeature;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * One Redis deployment, with its connections, features and clients. A second pool is a second instance on the same
 * {@link EventLoops}. Any thread may call it.
 */
public final class Pool {
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);

    /** How long a stop waits for the replies in flight, and for what was popped in vain to be put back. */
    public static final Duration STOP_PATIENCE = Duration.ofSeconds(1);

    public final Deployment deployment;
    public final Platform platform;
    public final Roster roster;
    public final Ledger ledger;
    public final TrackingFeature tracking;
    public final CacheFeature cache;
    public final PubSubFeature pubsub;
    public final BlockingFeature blocking;
    public final TransactionFeature transactions;

    /** Those that serve clients, and the home loop. */
    private final List<Loop> everyLoop;

    private final Upstreams upstreams;
    private final Nodes nodes;
    private final Router router;
    private final Spares spares;
    private final Discovery discovery;
    private final CompletableFuture<Void> disconnected = new CompletableFuture<>();
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();

    /**
     * Starts connecting to Redis. It runs on as many of the loops as its budget has data connections for.
     *
     * @param servesClients false to open no data connection, as for a check beside a running proxy
     * @param namesakes earlier pools of its name, which are stopping. It connects once they have left it the budget
     */
    public Pool(EventLoops shared, Settings settings, Tls tls, boolean servesClients, List<Pool> namesakes) {
        platform = shared.platform;
        List<Loop> loops = shared.newLoops(Math.min(shared.size(), settings.dataConnections()));
        ledger = shared.ledger;
        Loop home = shared.homeOf(loops);
        everyLoop = Stream.concat(loops.stream(), Stream.of(home)).distinct().toList();
        upstreams = new Upstreams(settings, tls, loops, home, shared.dialer, servesClients);
        nodes = new Nodes(upstreams);
        namesakes.forEach(earlier -> nodes.succeed(earlier.nodes, earlier.disconnected));
        router = new Router(upstreams, nodes);
        roster = new Roster(upstreams.log(), loops.get(0).nanos());
        Logins logins = new Logins(router);
        Rights rights = new Rights(router);
        Features features = new Features();
        deployment = new Deployment(upstreams, router, logins, rights, features, roster, new AtomicInteger());
        spares = new Spares(upstreams, nodes);
        KeyTracker tracker = new KeyTracker(router);
        tracker.listen(new KeyTracker.Listener() {
            @Override
            public void ready(Node node) {

                logins.connected(node);
            }
        });

        // A feature may use those before it. This is also the order in which they are offered a command.
        features.add(new LocalFeature(deployment));
        features.add(new PresentFeature(deployment));
        tracking = features.add(new TrackingFeature(deployment, tracker));
        cache = features.add(new CacheFeature(deployment, tracker));
        pubsub = features.add(new PubSubFeature(deployment, spares, tracking.caching));
        features.add(new DurabilityFeature(deployment, tracker, spares));
        blocking = features.add(new BlockingFeature(deployment, tracker, spares, tracking));
        transactions = features.add(new TransactionFeature(deployment, tracker, tracking));
        features.add(new WritePauseFeature(router));
        upstreams.server().commands().declare(features.handlers().declarations());

        List<LoopClients> clients = loops.stream()
                .map(loop -> new LoopClients(loop, deployment, roster))
                .toList();
        logins.onChange(login -> clients.forEach(each -> each.loop.execute(() -> each.loginChanged(login))));
        discovery = Discovery.create(router);
        upstreams.homeLoop().execute(() -> {
            upstreams.homeLoop().startTicking(upstreams.log()::tick);
            discovery.follow(settings.get(Settings.UPSTREAM));
        });
    }

    public Settings settings() {
        return upstreams.settings();
    }

    /** In a cluster, one primary is enough: taking the proxy out of service would fail the others' slots too. */
    public boolean isConnected() {
        return router.isKnown() && router.topology().primaries().stream().anyMatch(Node::isUp);
    }

    /** Takes settings that have been validated, and waits until they apply. Do not call it on a loop. */
    public void apply(Settings next, Tls tls) {
        Settings old = settings();
        Tls oldTls = upstreams.tls();
        platform.await(upstreams.homeLoop().ask(() -> {
            upstreams.apply(next, tls);
            nodes.adjust();
            deployment.logins().reconfigure();
            if (!next.get(Settings.UPSTREAM).sameServers(old.get(Settings.UPSTREAM))) {
                discovery.follow(next.get(Settings.UPSTREAM));
            }
            return next;
        }));
        if (tls != oldTls) {
            // Once every loop has ended a turn, none is still making a handler from it.
            everyLoop.forEach(loop -> platform.await(loop.ask(() -> loop)));
            oldTls.release();
        }
    }

    /** Holds new requests until {@link #resume}. Completes once nothing is in flight, or on a resume. */
    public CompletableFuture<Void> pause() {
        upstreams.setPaused(true);
        nodes.adjust();
        return whenEveryLoop(loop -> !upstreams.isPaused()
                || (nodes.isQuiet(loop) && (loop != upstreams.homeLoop() || !spares.isBlocking())));
    }

    public void resume() {
        upstreams.setPaused(false);
        nodes.adjust();
    }

    /** Closes the clients that the test picks, which it is asked on each one's loop, and gives their number. */
    public CompletableFuture<Integer> closeClients(Predicate<Peer> which, CloseReason why) {
        CompletableFuture<Integer> count = new CompletableFuture<>();
        roster.gather(
                client -> {
                    if (client.lifetime().isClosed() || !which.test(client)) {
                        return null;
                    }
                    client.lifetime().close(why);
                    return client;
                },
                closed -> count.complete(closed.size()));
        return count;
    }

    /**
     * Closes each client between two of its requests, spread over that time. Completes when all have gone and nothing is
     * owed, or at the limit.
     */
    public CompletableFuture<Void> drain(Duration spread, Duration limit) {
        long deadline = upstreams.homeLoop().nanos() + limit.toNanos();
        onEachLoop(clients -> clients.drain(spread.toNanos()));
        return whenClients(LoopClients::isEmpty, deadline).thenCompose(gone -> settle(deadline));
    }

    /**
     * Starts no further request, settles what is owed, and closes every connection and client. The loops live on. A
     * second call may hasten the first.
     *
     * @param patience how long it waits for Redis to answer and for clients to read
     */
    public CompletableFuture<Void> stop(Duration patience) {
        long deadline = upstreams.homeLoop().nanos() + patience.toNanos();
        upstreams
                .homeLoop()
                .errors
                .watch(settle(deadline)
                        .thenCompose(settled -> disconnect())
                        .thenCompose(done -> whenClients(LoopClients::areFlushed, deadline))
                        .thenCompose(flushed -> {
                            onEachLoop(LoopClients::closeAll);
                            return whenEveryLoop(loop -> roster.size() == 0);
                        })
                        .thenRun(this::end));
        return stopped.copy();
    }

    /** Gives the clients the replies that are in flight, and then puts back what was popped for those that have left. */
    private CompletableFuture<Void> settle(long deadlineNanos) {
        upstreams.refuseIfPaused();
        onEachLoop(LoopClients::finishAll);
        return whenClients(LoopClients::areAnswered, deadlineNanos).thenCompose(answered -> {
            if (upstreams.homeLoop().nanos() - deadlineNanos < 0) {
                // No client's request is left for a pause to hold.
                resume();
            }
            return whenClients(clients -> blocking.isIdle(), deadlineNanos);
        });
    }

    /** It needs no deadline, since each link closes by itself once the pool is stopping. */
    private CompletableFuture<Void> disconnect() {
        nodes.stop();
        return whenEveryLoop(loop -> nodes.connections() == 0).thenRun(() -> disconnected.complete(null));
    }

    private synchronized void end() {
        if (!stopped.isDone()) {
            everyLoop.forEach(Loop::stop);
            upstreams.tls().release();
            stopped.complete(null);
        }
    }

    private void onEachLoop(Consumer<LoopClients> step) {
        roster.loops().forEach(clients -> clients.loop.execute(() -> step.accept(clients)));
    }

    /** Completes once the condition has held for the clients of each loop, or at the deadline. */
    private CompletableFuture<Void> whenClients(Predicate<LoopClients> condition, long deadlineNanos) {
        return whenEveryLoop(loop -> loop.nanos() - deadlineNanos >= 0
                || roster.loops().stream()
                        .filter(clients -> clients.loop == loop)
                        .allMatch(condition));
    }

    /** Completes on the home loop once the condition holds, which is tested twenty times a second until the pool stops. */
    public CompletableFuture<Void> when(BooleanSupplier condition) {
        return poll(
                upstreams.homeLoop(),
                loop -> condition.getAsBoolean(),
                POLL_NANOS,
                25 * POLL_NANOS,
                new CompletableFuture<>());
    }

    /** Completes once the condition has held on each loop, or the pool has stopped. */
    private CompletableFuture<Void> whenEveryLoop(Predicate<Loop> condition) {
        CompletableFuture<?>[] loops = everyLoop.stream()
                .map(loop -> poll(loop, condition, POLL_NANOS, POLL_NANOS, new CompletableFuture<>()))
                .toArray(CompletableFuture<?>[]::new);
        return CompletableFuture.anyOf(stopped, CompletableFuture.allOf(loops)).thenRun(() -> {});
    }

    private CompletableFuture<Void> poll(
            Loop loop, Predicate<Loop> condition, long delayNanos, long intervalNanos, CompletableFuture<Void> met) {
        loop.execute(() -> loop.after(delayNanos, () -> {
            if (condition.test(loop)) {
                met.complete(null);
            } else if (!met.isDone()) {
                poll(loop, condition, intervalNanos, intervalNanos, met);
            }
        }));
        return met;
    }
}
