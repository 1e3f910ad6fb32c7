package io.respool.client;

import io.respool.net.Loop;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * While memory is short, lets one loop's clients finish their large requests in turn. Read side by side, they could fill
 * the ledger before any was whole. Confined to its loop.
 */
final class LargeRequests {
    /** A slow sender, or a slow Redis, holds the others up for no longer than this. */
    private static final long TURN_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final Loop loop;
    private final Set<Client> waiting = new LinkedHashSet<>();

    private @Nullable Client current;
    private long sinceNanos;

    LargeRequests(Loop loop) {
        this.loop = loop;
    }

    /** Whether more may be read from a client that has sent part of a large request. If not, it is woken in its turn. */
    boolean mayGrow(Client client) {
        if (client == current || !loop.book.isTight()) {
            return true;
        }
        waiting.add(client);
        advance();
        return client == current;
    }

    /** Passes the turn on, if it is over. */
    void advance() {
        Client holder = current;
        if (holder != null
                && loop.now() - sinceNanos < TURN_NANOS
                && (holder.input.size() > 0 || !holder.output.isIdle())) {
            return;
        }
        current = waiting.isEmpty() ? null : waiting.iterator().next();
        if (current != null) {
            sinceNanos = loop.now();
            waiting.remove(current);
            current.wake();
        }
    }

    void forget(Client client) {
        waiting.remove(client);
        current = current == client ? null : current;
    }
}
