package io.respool.resp;

import io.netty.buffer.ByteBuf;

/**
 * Finds the ends of RESP2 and RESP3 replies. It resumes at any byte and keeps no bytes. Nesting is a count of elements
 * still owed, so depth costs nothing. An attribute belongs to the frame that follows it.
 */
public final class ReplyScanner {
    public static final int INCOMPLETE = -1;

    private long owed;
    private long payloadLeft;
    private long number;
    private boolean negative;
    private byte lineType;
    private byte frameType;

    /** The first byte of the current frame, or of the one that just ended. */
    public byte frameType() {
        return frameType;
    }

    public boolean insideFrame() {
        return owed > 0;
    }

    /** Scans from that index to the end of one frame and returns the index after it, or takes in all there is. */
    public int next(ByteBuf in, int from, Window window) {
        int end = in.writerIndex();
        int at = from;
        while (at < end) {
            if (payloadLeft > 1) {
                int skipped = (int) Math.min(payloadLeft - 1, end - at);
                payloadLeft -= skipped;
                at += skipped;
                continue;
            }
            int offset = window.cover(in, at);
            int after = next(window.bytes, offset, window.length);
            if (after != INCOMPLETE) {
                return window.base + after;
            }
            at = window.base + window.length;
        }
        return INCOMPLETE;
    }

    int next(byte[] bytes, int from, int end) {
        int at = from;
        while (true) {
            if (payloadLeft > 0) {
                if (payloadLeft > end - at) {
                    payloadLeft -= end - at;
                    return INCOMPLETE;
                }
                at += (int) payloadLeft;
                payloadLeft = 0;
            } else {
                at = line(bytes, at, end);
                if (at == INCOMPLETE) {
                    return INCOMPLETE;
                }
                if (payloadLeft > 0) {
                    continue;
                }
            }
            if (--owed == 0) {
                return at;
            }
        }
    }

    private int line(byte[] bytes, int from, int end) {
        int at = from;
        byte type = lineType;
        long value = number;
        if (type == 0) {
            if (at == end) {
                return INCOMPLETE;
            }
            type = bytes[at++];
            value = 0;
            negative = false;
            if (type == 0) {
                throw unknownType();
            }
            if (owed == 0) {
                owed = 1;
                frameType = type;
            }
        }
        while (at < end) {
            byte b = bytes[at++];
            if (b >= '0') {
                value = value * 10 + (b - '0');
            } else if (b == '\n') {
                lineType = 0;
                endLine(type, value);
                return at;
            } else if (b == '-') {
                negative = true;
            }
        }
        lineType = type;
        number = value;
        return INCOMPLETE;
    }

    private void endLine(byte type, long value) {
        switch (type) {
            case '+', '-', ':', '_', ',', '#', '(' -> {}
            case '$', '=', '!' -> payloadLeft = negative ? 0 : count(value) + 2;
            case '*', '~', '>' -> owed += negative ? 0 : count(value);
            case '%' -> owed += 2 * count(value);
            case '|' -> owed += 2 * count(value) + 1;
            default -> throw unknownType();
        }
    }

    private long count(long value) {
        if (value >>> 40 != 0 || owed >>> 60 != 0) {
            throw new ProtocolException("impossible length in a reply");
        }
        return value;
    }

    private static ProtocolException unknownType() {
        return new ProtocolException("unknown reply type");
    }
}
