package io.respool.client;

import io.netty.buffer.ByteBuf;

/** Finds the option with which a SET returns the old value. A key or a value that looks like it is found too. */
final class GetOption {
    /** The last eight bytes of the encoded argument, in lower case: {@code 3 CR LF get CR LF}. */
    private static final long ENCODED = 0x330D0A_676574_0D0AL;

    private static final long LOWER_CASE = 0x202020_0000L;

    private GetOption() {}

    static boolean mayBeIn(ByteBuf in, int index, int length) {
        for (int at = index; at <= index + length - Long.BYTES; at++) {
            if ((in.getLong(at) | LOWER_CASE) == ENCODED) {
                return true;
            }
        }
        return false;
    }
}
