package io.respool.route;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The cursors of a SCAN over a cluster, which fit in 63 bits as client libraries expect.
 *
 * <p>A cursor holds the node's own, a fingerprint of the list of primaries, and the node's index, so any proxy can go on
 * from it. Where a node's own cursor is too long for that, as on ElastiCache Serverless, the client gets a random
 * handle that only this proxy knows. Thread-safe.
 */
final class ScanCursors {
    private static final int NODE_BITS = 10;
    private static final int FINGERPRINT_BITS = 8;
    private static final long HANDLE = 1L << 62;
    private static final long LONGEST_PACKED = (HANDLE >>> (NODE_BITS + FINGERPRINT_BITS)) - 1;
    private static final int MOST_HANDLES = 20_000;

    /**
     * A place in a scan.
     *
     * @param onNode the node's own cursor, unsigned
     */
    record Position(int fingerprint, int node, long onNode) {}

    private final Cache<Long, Position> handles = Caffeine.newBuilder()
            .maximumSize(MOST_HANDLES)
            .executor(Runnable::run)
            .build();

    static int fingerprint(Object primaries) {
        return primaries.toString().hashCode() & ((1 << FINGERPRINT_BITS) - 1);
    }

    long cursor(Position position, RandomGenerator random) {
        if (Long.compareUnsigned(position.onNode(), LONGEST_PACKED) <= 0) {
            return (((position.onNode() << FINGERPRINT_BITS) | position.fingerprint()) << NODE_BITS) | position.node();
        }
        long handle = HANDLE | random.nextLong(HANDLE);
        handles.put(handle, position);
        return handle;
    }

    /** Null for a handle that this proxy does not know. */
    @Nullable
    Position position(long cursor) {
        if (Long.compareUnsigned(cursor, HANDLE) >= 0) {
            return handles.getIfPresent(cursor);
        }
        return new Position(
                (int) (cursor >>> NODE_BITS) & ((1 << FINGERPRINT_BITS) - 1),
                (int) cursor & ((1 << NODE_BITS) - 1),
                cursor >>> (NODE_BITS + FINGERPRINT_BITS));
    }
}
