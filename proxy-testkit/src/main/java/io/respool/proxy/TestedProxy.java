package io.respool.proxy;

import io.netty.util.concurrent.EventExecutor;
import io.netty.util.concurrent.EventExecutorGroup;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.pool.EventLoops;
import io.respool.pool.Pool;
import io.respool.stats.ClientSelector;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * The proxy that tests start. Closing it requires that it has met no internal error, and that it comes back to rest:
 * with its clients gone and its clock put forward, it has no health problem and no state but what at-rest.txt lists.
 * So a test closes its clients, and ends whatever it did to Redis, before it closes the proxy.
 */
public final class TestedProxy implements Proxy {
    /** Longer than the longest timer. */
    private static final Duration SKIP = Duration.ofHours(2);

    /** For clients' closes and Redis's replies to arrive, which no clock hastens. */
    private static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("respool.restSeconds", 20));

    private final SkippingClock clock = new SkippingClock();
    private final Engine engine;
    private final EventLoops shared;
    private final List<EventExecutor> loops = new ArrayList<>();

    private TestedProxy(Settings settings) {
        engine = new Engine(settings, clock);
        shared = (EventLoops) Fields.require(engine, "loops");
        for (Object group : (Collection<?>) Fields.require(shared, "groups")) {
            ((EventExecutorGroup) group).forEach(loops::add);
        }
    }

    public static TestedProxy start(Settings settings) {
        return new TestedProxy(settings);
    }

    /** Runs the task as one of the first pool's own. */
    public void onHomeLoop(Runnable task) {
        Pool pool = (Pool) Fields.require(engine.pools().values().iterator().next(), "pool");
        pool.deployment.upstreams().homeLoop().execute(task);
    }

    /** Puts the clock forward, at a moment when no reply is due that would seem late for it. */
    public void skip(Duration time) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!walkAndSkip(time, walk -> {}).equals(time)) {
            if (deadline - System.nanoTime() < 0) {
                throw new AssertionError("the proxy's links were never idle, so its clock could not be put forward");
            }
        }
    }

    /** Puts the clock forward until the proxy is at rest, and gives what keeps it from that; empty if nothing does. */
    public List<String> leftovers() {
        return leftovers(PATIENCE);
    }

    public List<String> leftovers(Duration patience) {
        long deadline = System.nanoTime() + patience.toNanos();
        while (true) {
            List<String> left = new ArrayList<>();
            engine.health().problems().forEach(problem -> left.add(problem.detail()));
            for (Snapshot.Node node : engine.snapshot().upstream().nodes()) {
                if (node.connections().get("pubsub") + node.connections().get("spare") > 0) {
                    left.add("connections " + node.connections());
                }
            }
            walkAndSkip(SKIP, walk -> left.addAll(walk.leftovers()));
            if (left.isEmpty() || deadline - System.nanoTime() < 0) {
                return left;
            }
        }
    }

    /** Returns the time that it could skip. */
    private Duration walkAndSkip(Duration time, Consumer<HeapWalk> reader) {
        CompletableFuture<Void> released = new CompletableFuture<>();
        Duration skipped;
        try {
            for (EventExecutor loop : loops) {
                CompletableFuture<Void> stands = new CompletableFuture<>();
                loop.execute(() -> {
                    stands.complete(null);
                    released.join();
                });
                stands.join();
            }
            HeapWalk walk = new HeapWalk(engine, loops);
            reader.accept(walk);
            skipped = walk.skippable(time);
            clock.skip(skipped);
        } finally {
            released.complete(null);
        }
        // The timers that are due run before these.
        loops.forEach(loop -> loop.schedule(() -> {}, 1, TimeUnit.NANOSECONDS).syncUninterruptibly());
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(skipped.isZero() ? 10 : 1));
        return skipped;
    }

    @Override
    public void close() {
        List<String> left;
        try {
            left = engine.stopped().isDone() ? List.of() : leftovers();
        } finally {
            closeAmidWork();
        }
        if (!left.isEmpty()) {
            throw new AssertionError(
                    "the proxy did not come back to rest (see at-rest.txt):\n  " + String.join("\n  ", left));
        }
    }

    /** Stops it with no wait for rest, for a test of a stop that finds clients connected or Redis down. */
    public void closeAmidWork() {
        engine.close();
        if (shared.errors.count() > 0) {
            throw new AssertionError(shared.errors.count() + " internal errors; see the proxy's log");
        }
    }

    @Override
    public Settings settings() {
        return engine.settings();
    }

    @Override
    public List<Address> addresses() {
        return engine.addresses();
    }

    @Override
    public boolean isReady() {
        return engine.isReady();
    }

    @Override
    public Health health() {
        return engine.health();
    }

    @Override
    public Snapshot snapshot() {
        return engine.snapshot();
    }

    @Override
    public Views views(Views.Query query) {
        return engine.views(query);
    }

    @Override
    public int closeClients(ClientSelector which) {
        return engine.closeClients(which);
    }

    @Override
    public CompletableFuture<Void> pause() {
        return engine.pause();
    }

    @Override
    public void resume() {
        engine.resume();
    }

    @Override
    public Map<String, Scope> pools() {
        return engine.pools();
    }

    @Override
    public boolean awaitReady(Duration limit) {
        return engine.awaitReady(limit);
    }

    @Override
    public void reload(Settings next) {
        engine.reload(next);
    }

    @Override
    public CompletableFuture<Void> drain() {
        return engine.drain();
    }

    @Override
    public CompletableFuture<Void> stopped() {
        return engine.stopped();
    }
}
