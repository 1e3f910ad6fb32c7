package io.respool.proxy;

import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.stats.ClientSelector;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import io.respool.stats.Views;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** One pool of a running proxy, or all of them together. Any thread but the proxy's own event loops may call it. */
public interface Scope {
    Settings settings();

    /** The addresses that clients can connect to, with the real port where 0 was asked for. */
    List<Address> addresses();

    /**
     * Whether Redis answers and no drain has begun. Several pools are ready while any is, so that one Redis that is
     * down does not take the others out of a load balancer. Never blocks.
     */
    boolean isReady();

    /** What keeps clients from being served well just now. Never blocks. */
    Health health();

    Snapshot snapshot();

    /** The admin views, each cut to that many rows. */
    default Views views(int rows) {
        return views(Views.Query.of(rows));
    }

    Views views(Views.Query query);

    /** Closes the clients that match, and returns their number. */
    int closeClients(ClientSelector which);

    /** Holds new requests until {@link #resume}. Completes once nothing is in flight. */
    CompletableFuture<Void> pause();

    void resume();
}
