package io.respool.client;

import io.respool.net.Loop;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * While memory is short, lets one pool's clients finish their large requests in turn, whichever loops they are on. Read side
 * by side, they could fill the ledger before any was whole. A turn lasts until Redis has answered, since only then is the
 * memory free again. Each method is called on the loop that it is about.
 */
final class LargeRequests {
    /** A sender loses its turn if it takes longer than this over {@link Input#PAUSE_BYTES}. */
    private static final long PATIENCE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** One client's input. */
    interface Sender {
        Loop loop();

        /** How much it holds of what has been read. */
        int size();

        /** Whether its large request is on its way to Redis. An outage is not waited for: what it leaves no room for is refused. */
        boolean isSending();

        /** Its turn has come. */
        void wake();
    }

    private final Set<Sender> waiting = new LinkedHashSet<>();

    private volatile @Nullable Sender current;

    // When the current client's request last grew by enough, and to what size. Its loop owns both.
    private long grownNanos;
    private int grownBytes;

    /** Whether more may be read from a client that has sent part of a large request. If not, it is woken in its turn. */
    synchronized boolean mayGrow(Sender client) {
        if (client == current) {
            if (client.size() - grownBytes >= Input.PAUSE_BYTES) {
                grownBytes = client.size();
                grownNanos = client.loop().now();
            }
            return true;
        }
        if (!client.loop().subledger.isTight()) {
            waiting.remove(client);
            return true;
        }
        waiting.add(client);
        if (current == null) {
            passOn();
        }
        return client == current;
    }

    /** Passes the turn on, if a client of that loop has it and it is over. */
    void advance(Loop loop) {
        Sender holder = current;
        if (holder != null && holder.loop() == loop && (!loop.subledger.isTight() || isOver(holder))) {
            passOn();
        }
    }

    private boolean isOver(Sender holder) {
        return (holder.size() == 0 || holder.loop().now() - grownNanos > PATIENCE_NANOS) && !holder.isSending();
    }

    private synchronized void passOn() {
        Sender next = waiting.isEmpty() ? null : waiting.iterator().next();
        grownBytes = 0;
        if (next != null) {
            waiting.remove(next);
            grownNanos = next.loop().nanos();
            next.loop().execute(next::wake);
        }
        current = next;
    }

    synchronized void forget(Sender client) {
        waiting.remove(client);
        if (current == client) {
            passOn();
        }
    }
}
