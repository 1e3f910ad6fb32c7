package io.respool.proxy;

import io.respool.config.Settings;
import io.respool.net.SystemPlatform;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** A running proxy, with all its pools. Any thread but its own event loops may call it. */
public interface Proxy extends Scope, AutoCloseable {
    /**
     * Opens the client ports and starts connecting to Redis, which need not be up.
     *
     * @throws io.respool.config.ConfigException if the settings are unusable or a port is taken
     */
    static Proxy start(Settings settings) {
        return new Engine(settings, new SystemPlatform());
    }

    /** Checks each pool's Redis for reachability, rights and limits, over one connection to each node. */
    static List<Finding> check(Settings settings) {
        return Check.run(settings);
    }

    /** The pools as they are now, by name, in the order of the settings. */
    Map<String, Scope> pools();

    /** Waits until every pool is ready, and says whether that came in time. */
    boolean awaitReady(Duration limit);

    /**
     * Changes the settings, and reads their files again, without failing a request. A pool that the settings no longer
     * have is drained.
     *
     * @throws io.respool.config.ConfigException with the reason, leaving the old settings whole
     */
    void reload(Settings next);

    /**
     * Turns unready, serves on for drain-delay, finishes what is in flight within drain-timeout, and stops. A paused
     * pool refuses its requests instead. Returns {@link #stopped}.
     */
    CompletableFuture<Void> drain();

    /** Completes when the proxy has stopped, after a drain or a close. */
    CompletableFuture<Void> stopped();

    /** Starts no further request, gives those in flight a second, closes every connection, and waits for the threads to end. */
    @Override
    void close();
}
