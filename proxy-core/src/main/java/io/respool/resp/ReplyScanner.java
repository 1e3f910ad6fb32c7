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
        long payload = payloadLeft;
        long value = number;
        byte type = lineType;
        while (at < end) {
            if (payload == 0) {
                if (type == 0) {
                    type = startLine(bytes[at++]);
                    value = 0;
                }
                byte b = 0;
                while (at < end && (b = bytes[at++]) != '\n') {
                    if (b >= '0') {
                        value = value * 10 + (b - '0');
                    } else if (b == '-') {
                        negative = true;
                    }
                }
                if (b != '\n') {
                    break;
                }
                payload = endLine(type, value);
                type = 0;
            }
            if (payload > end - at) {
                payload -= end - at;
                break;
            }
            at += (int) payload;
            payload = 0;
            if (--owed == 0) {
                payloadLeft = 0;
                lineType = 0;
                return at;
            }
        }
        payloadLeft = payload;
        number = value;
        lineType = type;
        return INCOMPLETE;
    }

    private byte startLine(byte type) {
        if (type == 0) {
            throw unknownType();
        }
        negative = false;
        if (owed == 0) {
            owed = 1;
            frameType = type;
        }
        return type;
    }

    /** Counts in the elements that the line announces, and returns the bytes of payload that follow it. */
    private long endLine(byte type, long value) {
        if (type == '$' || type == '=' || type == '!') {
            return negative ? 0 : count(value) + 2;
        }
        switch (type) {
            case '+', '-', ':', '_', ',', '#', '(' -> {}
            case '*', '~', '>' -> owed += negative ? 0 : count(value);
            case '%' -> owed += 2 * count(value);
            case '|' -> owed += 2 * count(value) + 1;
            default -> throw unknownType();
        }
        return 0;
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
