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
        long left = owed;
        long payload = payloadLeft;
        long value = number;
        byte type = lineType;
        while (at < end) {
            if (payload == 0) {
                if (type == 0) {
                    type = bytes[at++];
                    value = 0;
                    if (type == 0) {
                        throw unknownType();
                    }
                    if (left == 0) {
                        left = 1;
                        frameType = type;
                    }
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
                if (negative) {
                    negative = false;
                    left += elements(type, 0);
                } else if (type == '$' || type == '=' || type == '!') {
                    payload = count(value) + 2;
                } else {
                    left += elements(type, value);
                }
                if (left >>> 60 != 0) {
                    throw impossibleLength();
                }
                type = 0;
            }
            if (payload > end - at) {
                payload -= end - at;
                break;
            }
            at += (int) payload;
            payload = 0;
            if (--left == 0) {
                owed = 0;
                payloadLeft = 0;
                lineType = 0;
                return at;
            }
        }
        owed = left;
        payloadLeft = payload;
        number = value;
        lineType = type;
        return INCOMPLETE;
    }

    /** How many elements a line of that type announces. */
    private static long elements(byte type, long value) {
        return switch (type) {
            case '+', '-', ':', '_', ',', '#', '(', '$', '=', '!' -> 0;
            case '*', '~', '>' -> count(value);
            case '%' -> 2 * count(value);
            case '|' -> 2 * count(value) + 1;
            default -> throw unknownType();
        };
    }

    private static long count(long value) {
        if (value >>> 40 != 0) {
            throw impossibleLength();
        }
        return value;
    }

    private static ProtocolException impossibleLength() {
        return new ProtocolException("impossible length in a reply");
    }

    private static ProtocolException unknownType() {
        return new ProtocolException("unknown reply type");
    }
}
