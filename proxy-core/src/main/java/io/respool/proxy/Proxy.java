package io.respool.proxy;

import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** A running proxy. Any thread but its own event loops may call it. */
public interface Proxy extends AutoCloseable {
    /**
     * Opens the client ports and starts connecting to Redis, which need not be up.
     *
     * @throws io.respool.config.ConfigException if the settings are unusable or a port is taken
     */
    static Proxy start(Settings settings) {
        return new Engine(settings, true).listen();
    }

    /** Checks Redis's reachability, version, rights and limits against the settings, over one connection to each node. */
    static List<Finding> check(Settings settings) {
        try (Engine engine = new Engine(settings, false)) {
            Engine.await(engine::canAskEveryPrimary, Inspection.patience(settings));
            return engine.inspect().join();
        }
    }

    /** The addresses that clients can connect to, with the real port where 0 was asked for. */
    List<Address> addresses();

    Settings settings();

    /** Whether the client ports are open, Redis answers and no drain has begun. Never blocks. */
    boolean isReady();

    /** Waits until {@link #isReady}, and says whether that came in time. */
    boolean awaitReady(Duration limit);

    Snapshot snapshot();

    /** The admin views, each cut to that many rows. */
    Views views(int rows);

    /**
     * Changes the settings, and reads the certificates again, without failing a request.
     *
     * @throws io.respool.config.ConfigException with the reason, leaving the old settings whole
     */
    void reload(Settings next);

    /** Holds new requests until {@link #resume}. Completes once nothing is in flight. */
    CompletableFuture<Void> pause();

    void resume();

    /** Turns unready, finishes what is in flight within drain-timeout, and stops. Returns {@link #stopped}. */
    CompletableFuture<Void> drain();

    /** Completes when the proxy has stopped, after a drain or a close. */
    CompletableFuture<Void> stopped();

    /** Stops at once, closing every connection, and waits for the threads to end. */
    @Override
    void close();
}
