package io.respool.link;

import io.netty.buffer.ByteBuf;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Remembers the reads in one unsent batch, so that an identical one can share a reply. The shared read runs after all
 * its sharers arrived, so none sees older data than its own read could have. A full table or a clash of hashes only
 * misses a chance.
 */
public final class Coalescer {
    private static final int LONGEST_READ = 256;
    private static final int SLOT_BITS = 8;
    private static final int ARENA_BYTES = 16 * 1024;
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private final @Nullable Exchange[] leaders = new Exchange[1 << SLOT_BITS];

    /** For each slot, the batch that wrote it, and the offset and length of its read in the arena. */
    private final long[] places = new long[1 << SLOT_BITS];

    private byte[] arena = {};
    private int used;
    private int batch = 1;

    /** Makes the exchange a follower of an identical read, or else remembers it as a leader and returns false. */
    public boolean join(Exchange exchange, ByteBuf in, int index, int length) {
        if (length > LONGEST_READ) {
            return false;
        }
        if (arena.length < used + length) {
            arena = Arrays.copyOf(arena, Math.max(2 * arena.length, 2 * LONGEST_READ));
        }
        in.getBytes(index, arena, used, length);
        long hash = (long) LONGS.get(arena, used + length - Long.BYTES);
        for (int at = used; at + Long.BYTES <= used + length; at += Long.BYTES) {
            hash = (hash ^ (long) LONGS.get(arena, at)) * 0x9E3779B97F4A7C15L;
        }
        int slot = (int) (hash >>> (Long.SIZE - SLOT_BITS));
        long place = places[slot];
        Exchange leader = leaders[slot];
        if (leader != null && (int) (place >>> 32) == batch) {
            int offset = (int) place >>> 16;
            if (Arrays.equals(arena, offset, offset + (char) place, arena, used, used + length)) {
                exchange.follower = leader.follower;
                leader.follower = exchange;
                return true;
            }
        }
        if (used + length + LONGEST_READ <= ARENA_BYTES) {
            leaders[slot] = exchange;
            places[slot] = (long) batch << 32 | (long) used << 16 | length;
            used += length;
        }
        return false;
    }

    /** Forgets every read: the batch is being sent. */
    public void clear() {
        if (used > 0) {
            used = 0;
            if (++batch == 0) {
                Arrays.fill(leaders, null);
            }
        }
    }
}
