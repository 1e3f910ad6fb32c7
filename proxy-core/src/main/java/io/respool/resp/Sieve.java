package io.respool.resp;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.concurrent.atomic.AtomicIntegerArray;

/**
 * A set of names that can be asked about bytes in place, at a cost that does not grow with their length. It keeps only
 * counts of hashes, so its yes may be wrong, but its no never is. Thread-safe.
 */
public final class Sieve {
    private static final int SLOT_BITS = 13;
    private static final long MIXER = 0x9E3779B97F4A7C15L;
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private final AtomicIntegerArray counts = new AtomicIntegerArray(1 << SLOT_BITS);

    /** A name that is added twice has to be removed twice. */
    public void add(String name) {
        counts.incrementAndGet(slot(name.getBytes(Resp.BYTES), 0, name.length()));
    }

    public void remove(String name) {
        counts.decrementAndGet(slot(name.getBytes(Resp.BYTES), 0, name.length()));
    }

    boolean mayHold(byte[] bytes, int offset, int length) {
        return counts.get(slot(bytes, offset, length)) > 0;
    }

    /** Hashes the start, the middle and the end of a name. */
    private static int slot(byte[] bytes, int offset, int length) {
        long hash = length;
        int last = length - Long.BYTES;
        if (last < 0) {
            for (int i = 0; i < length; i++) {
                hash = hash << Byte.SIZE | (bytes[offset + i] & 0xFF);
            }
        } else {
            hash += (long) LONGS.get(bytes, offset) * MIXER
                    + Long.rotateLeft((long) LONGS.get(bytes, offset + last / 2), 21)
                    + Long.rotateLeft((long) LONGS.get(bytes, offset + last), 42);
        }
        return (int) (((hash ^ hash >>> 32) * MIXER) >>> (Long.SIZE - SLOT_BITS));
    }
}
