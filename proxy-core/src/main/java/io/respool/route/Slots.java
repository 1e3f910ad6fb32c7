package io.respool.route;

import io.respool.resp.Request;
import io.respool.resp.Resp;

/** Redis Cluster's mapping of keys to slots: CRC16 (XMODEM) of the key, or of its hash tag. */
public final class Slots {
    public static final int COUNT = 16384;

    /** In place of a slot: the command has no key. */
    public static final int NONE = -1;

    /** In place of a slot: the keys are in several. */
    public static final int SEVERAL = -2;

    /** In place of a slot: the command is about one whole node, so no other can answer it. */
    static final int WHOLE_NODE = -3;

    public static final byte[] CROSS_SLOT = Resp.error("CROSSSLOT Keys in request don't hash to the same slot");

    private static final char[] CRC = new char[256];

    static {
        for (int i = 0; i < CRC.length; i++) {
            int crc = i << 8;
            for (int bit = 0; bit < 8; bit++) {
                crc = (crc & 0x8000) == 0 ? crc << 1 : (crc << 1) ^ 0x1021;
            }
            CRC[i] = (char) crc;
        }
    }

    private Slots() {}

    public static int of(String key) {
        return of(key.getBytes(Resp.BYTES), 0, key.length());
    }

    public static int of(Iterable<String> keys) {
        int slot = NONE;
        for (String key : keys) {
            slot = join(slot, of(key));
        }
        return slot;
    }

    /** The slot of the arguments at those positions. */
    public static int of(Request request, int... positions) {
        int slot = NONE;
        for (int position : positions) {
            slot = join(slot, of(request.bytes(), request.offset(position), request.length(position)));
        }
        return slot;
    }

    /** The slot of two sets of keys together. */
    public static int join(int one, int other) {
        return one == NONE ? other : other == NONE || other == one ? one : SEVERAL;
    }

    public static int of(byte[] bytes, int offset, int length) {
        int from = offset;
        int to = offset + length;
        int open = indexOf(bytes, from, to, '{');
        int close = indexOf(bytes, open + 1, to, '}');
        if (close < to && close > open + 1) {
            from = open + 1;
            to = close;
        }
        int crc = 0;
        for (int i = from; i < to; i++) {
            crc = (crc << 8) ^ CRC[((crc >> 8) ^ bytes[i]) & 0xFF];
        }
        return crc & (COUNT - 1);
    }

    private static int indexOf(byte[] bytes, int from, int to, char wanted) {
        int at = from;
        while (at < to && bytes[at] != wanted) {
            at++;
        }
        return at;
    }
}
