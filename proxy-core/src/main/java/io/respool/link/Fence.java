package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.respool.resp.Resp;
import java.util.HexFormat;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/**
 * A command whose reply holds a nonce, sent after commands that can make Redis split one reply into several frames.
 * Whatever precedes the nonce belongs to those commands, so a forged frame never reaches another client.
 *
 * <p>It is an ECHO. For a user who may not run that, it is a command unknown to Redis, whose error quotes its name in
 * every state and for every user, but counts in the server's error statistics.
 */
public final class Fence {
    /** How every nonce begins. */
    public static final String PREFIX =
            "respool-" + HexFormat.of().toHexDigits(UUID.randomUUID().getLeastSignificantBits());

    private static final int ECHO_HEADER = "$40\r\n".length();
    private static final int UNKNOWN_HEADER = "-ERR unknown command '".length();

    final Credentials credentials;
    private final String nonce =
            PREFIX + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
    private final boolean echo;

    Fence(Credentials credentials, boolean echo) {
        this.credentials = credentials;
        this.echo = echo;
    }

    /** The index of the first line but the very first that reads as one of Redis's errors; -1 if there is none. */
    static int findErrorLine(ByteBuf in, int to) {
        for (int at = in.indexOf(0, to, (byte) '\r');
                at >= 0 && at + 2 < to;
                at = in.indexOf(at + 1, to, (byte) '\r')) {
            if (in.getByte(at + 1) == '\n' && isErrorLine(in, at + 2)) {
                return at + 2;
            }
        }
        return -1;
    }

    /** Whether a dash and three capitals stand at that index, as they do in every error of Redis's own. */
    static boolean isErrorLine(ByteBuf in, int index) {
        if (index + 4 > in.writerIndex() || in.getByte(index) != '-') {
            return false;
        }
        for (int at = index + 1; at < index + 4; at++) {
            if (in.getByte(at) < 'A' || in.getByte(at) > 'Z') {
                return false;
            }
        }
        return true;
    }

    /** Whether exactly this fence's reply is between those indexes. */
    boolean isReply(ByteBuf in, int from, int to) {
        return find(in, from, to) == from && end(in, from) == to;
    }

    byte[] command() {
        return echo ? Resp.command("ECHO", nonce) : Resp.command(nonce);
    }

    /** The index at which this fence's reply starts, if its nonce is between those indexes; otherwise -1. */
    int find(ByteBuf in, int from, int to) {
        int found = ByteBufUtil.indexOf(Unpooled.wrappedBuffer(nonce.getBytes(Resp.BYTES)), in.slice(from, to - from));
        return found < 0 ? -1 : Math.max(0, from + found - (echo ? ECHO_HEADER : UNKNOWN_HEADER));
    }

    /** The index after this fence's reply, which starts at that index; 0 if it has not all come. */
    int end(ByteBuf in, int start) {
        return in.indexOf(start + ECHO_HEADER, in.writerIndex(), (byte) '\n') + 1;
    }
}
