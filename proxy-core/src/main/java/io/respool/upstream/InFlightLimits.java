package io.respool.upstream;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;

/**
 * What may be in flight on one of a node's links. Redis's limits on a connection apply to the sum of the clients that
 * share it, and passing one would close them all. Thread-safe.
 */
final class InFlightLimits {
    /** The size of a reply is not known beforehand, so each is taken to be at least this large. */
    private static final long ASSUMED_REPLY_BYTES = 1280 * 1024;

    private static final long MEMORY_NANOS = TimeUnit.MINUTES.toNanos(1);

    /** The limit on a link's output buffer that those capabilities give; 0 for none. */
    private record OutputLimit(Capabilities server, long bytes) {}

    private final Node node;
    private volatile long replyBytes = ASSUMED_REPLY_BYTES;
    private volatile long sawNanos;
    private volatile OutputLimit output = new OutputLimit(Capabilities.UNKNOWN, 0);

    InFlightLimits(Node node) {
        this.node = node;
    }

    /** Requests pile up in Redis's query buffer while it is busy or has paused the link. */
    long requestBytes() {
        return node.upstreams.server().queryBufferBytes() / 2;
    }

    /** How many replies fit in the output buffer that Redis allows. */
    long commands() {
        Capabilities server = node.control().capabilities();
        OutputLimit known = output;
        if (known.server() != server) {
            // All clients share maxmemory-clients, so one link keeps to a part of it.
            long lowest = LongStream.of(
                            server.limit(Limit.NORMAL_OUTPUT_HARD_BYTES).orElse(0),
                            server.limit(Limit.NORMAL_OUTPUT_SOFT_BYTES).orElse(0),
                            server.limit(Limit.CLIENTS_MEMORY_BYTES).orElse(0) / 2)
                    .filter(bytes -> bytes > 0)
                    .min()
                    .orElse(0);
            known = new OutputLimit(server, lowest);
            output = known;
        }
        return known.bytes() == 0 ? Integer.MAX_VALUE : known.bytes() / replyBytes;
    }

    /** Takes the size of the largest recent reply. */
    void update(long largestReply, long now) {
        if (2 * largestReply >= replyBytes || now - sawNanos > MEMORY_NANOS) {
            replyBytes = Math.max(Math.max(2 * largestReply, replyBytes / 2), ASSUMED_REPLY_BYTES);
            sawNanos = now;
        }
    }
}
