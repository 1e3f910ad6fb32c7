package io.respool.proxy;

import io.netty.util.concurrent.EventExecutor;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.net.SystemPlatform;
import io.respool.stats.ClientSelector;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.time.Duration;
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
    /** For clients' closes and Redis's replies to arrive, which no clock hastens. */
    private static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("respool.restSeconds", 20));

    private final SkippingClock clock = new SkippingClock();
    private final ProxyInternals internals;
    private final Proxy engine;

    private TestedProxy(Settings settings) {
        internals = new ProxyInternals(settings, new SystemPlatform(clock));
        engine = internals.engine();
    }

    public static TestedProxy start(Settings settings) {
        return new TestedProxy(settings);
    }

    /** Runs the task as one of the first pool's own. */
    public void onHomeLoop(Runnable task) {
        internals.firstPool().deployment.upstreams().homeLoop().execute(task);
    }

    /** Puts the clock forward, at a moment when no reply is due that would seem late for it. */
    public void skip(Duration time) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!walkAndSkip(time, left -> {}).equals(time)) {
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
            List<String> left = internals.reportedLeftovers();
            walkAndSkip(ProxyInternals.LONGER_THAN_ANY_TIMER, left::addAll);
            if (left.isEmpty() || deadline - System.nanoTime() < 0) {
                return left;
            }
        }
    }

    /** Returns the time that it could skip. */
    private Duration walkAndSkip(Duration time, Consumer<List<String>> reader) {
        long start = System.nanoTime();
        CompletableFuture<Void> released = new CompletableFuture<>();
        Duration[] skipped = {Duration.ZERO};
        try {
            for (EventExecutor loop : internals.loops()) {
                CompletableFuture<Void> stands = new CompletableFuture<>();
                loop.execute(() -> {
                    stands.complete(null);
                    released.join();
                });
                stands.join();
            }
            reader.accept(internals.walk(time, possible -> skipped[0] = possible));
            clock.skip(skipped[0]);
        } finally {
            released.complete(null);
        }
        // The timers that are due run before these.
        internals
                .loops()
                .forEach(
                        loop -> loop.schedule(() -> {}, 1, TimeUnit.NANOSECONDS).syncUninterruptibly());
        // The loops get at least as long to work as they stood still.
        LockSupport.parkNanos(System.nanoTime() - start + TimeUnit.MILLISECONDS.toNanos(skipped[0].isZero() ? 10 : 0));
        return skipped[0];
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
        if (internals.internalErrors() > 0) {
            throw new AssertionError(internals.internalErrors() + " internal errors; see the proxy's log");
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
