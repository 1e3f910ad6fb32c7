package io.respool.resp;

import io.netty.buffer.ByteBuf;
import java.util.List;

/**
 * Finds the ends of one client's commands, accepting what Redis accepts and refusing the rest in Redis's words. The
 * caller keeps an unfinished command's bytes, and the scanner resumes where it stopped.
 */
public final class RequestScanner {
    private static final int LINE_LIMIT = 64 * 1024;
    private static final int UNAUTHENTICATED_ARGUMENTS = 10;
    private static final int UNAUTHENTICATED_BYTES = 16384;
    private static final long PARTIAL = Long.MIN_VALUE;

    /** The longest command name that is looked up; the window's lookahead covers it. */
    private static final int NAME_LIMIT = 64;

    /** What {@link #next} found. */
    public enum Found {
        /** A command whose bytes Redis is sure to read as this one command. */
        CANONICAL,
        /** A command with other bytes in place of a line end, which this server does not check. It must be encoded again. */
        IRREGULAR,
        INLINE,
        /** A frame that Redis skips without a reply. */
        NOTHING,
        INCOMPLETE
    }

    /** Gives a command name its number. */
    public interface Names {
        int UNKNOWN = 0;

        /** The array has eight readable bytes from any offset in the name. */
        int lookup(byte[] bytes, int offset, int length);
    }

    /** The server's limits on a request, and its way with malformed ones. */
    public record Limits(int arguments, long bulkBytes, Dialect dialect) {}

    private final Window window;
    private int scanned;
    private int arguments;
    private int argumentsLeft;
    private long bulk = PARTIAL;
    private boolean regular;
    private int name;
    private int firstOffset;
    private int firstLength;
    private int end;

    public RequestScanner(Window window) {
        this.window = window;
    }

    /** The index after what {@link #next} found. */
    public int end() {
        return end;
    }

    /** The number that {@link Names} gave the array-form command just found. */
    public int name() {
        return name;
    }

    /** How many arguments that command has, its name included. */
    public int arguments() {
        return arguments;
    }

    /** Where in that command the argument after its name starts; 0 if it has none. */
    public int firstOffset() {
        return arguments > 1 ? firstOffset : 0;
    }

    public int firstLength() {
        return firstLength;
    }

    /**
     * Whether an argument of the canonical command just found, which starts at that index, may be in the sieve.
     *
     * @param any false to look only at the one after its name
     */
    public boolean mayName(int start, Sieve sieve, boolean any) {
        if (start < window.base || end > window.base + window.length) {
            return true;
        }
        byte[] bytes = window.bytes;
        int at = start + firstOffset - window.base;
        int length = firstLength;
        for (int left = any ? arguments - 1 : Math.min(1, arguments - 1); left > 0; at += 2) {
            if (sieve.mayHold(bytes, at, length)) {
                return true;
            }
            if (--left > 0) {
                at += length + 3;
                for (length = 0; bytes[at] != '\r'; at++) {
                    length = length * 10 + (bytes[at] - '0');
                }
            }
        }
        return false;
    }

    /**
     * Scans the command that starts at that index. Between calls of {@link Window#clear}, indexes only grow.
     *
     * @throws ProtocolException after which the connection must close
     */
    public Found next(ByteBuf in, int start, Names names, Limits limits, boolean authenticated) {
        int available = in.writerIndex();
        int at = start + scanned;
        int left = argumentsLeft;
        if (left == 0) {
            if (at == available) {
                return Found.INCOMPLETE;
            }
            if (window.bytes[window.cover(in, at)] != '*') {
                return inline(in, at);
            }
            regular = true;
            long count = header(in, at, '*', limits);
            if (count <= 0) {
                return count == PARTIAL ? Found.INCOMPLETE : Found.NOTHING;
            }
            if (count > limits.arguments()) {
                throw invalidLength('*');
            }
            if (count > UNAUTHENTICATED_ARGUMENTS && !authenticated) {
                throw new ProtocolException("unauthenticated multibulk length");
            }
            at = end;
            left = (int) count;
            arguments = left;
        }
        long length = bulk;
        do {
            if (length == PARTIAL) {
                length = header(in, at, '$', limits);
                if (length == PARTIAL) {
                    break;
                }
                if (length < 0 || length > limits.bulkBytes()) {
                    throw invalidLength('$');
                }
                if (length > UNAUTHENTICATED_BYTES && !authenticated) {
                    throw new ProtocolException("unauthenticated bulk length");
                }
                at = end;
            }
            if (length > available - at - 2) {
                break;
            }
            if (left == arguments) {
                name = length > NAME_LIMIT
                        ? Names.UNKNOWN
                        : names.lookup(window.bytes, window.cover(in, at), (int) length);
            }
            if (left == arguments - 1) {
                firstOffset = at - start;
                firstLength = (int) length;
            }
            at += (int) length;
            int offset = window.cover(in, at);
            if (window.bytes[offset] != '\r' || window.bytes[offset + 1] != '\n') {
                oddLineEnd(limits);
            }
            at += 2;
            length = PARTIAL;
        } while (--left > 0);
        argumentsLeft = left;
        bulk = length;
        if (left > 0) {
            scanned = at - start;
            return Found.INCOMPLETE;
        }
        scanned = 0;
        end = at;
        return regular ? Found.CANONICAL : Found.IRREGULAR;
    }

    /** Reads the number on a header line, leaving {@link #end} after the line. */
    private long header(ByteBuf in, int index, char type, Limits limits) {
        byte[] bytes = window.bytes;
        int first = window.cover(in, index) + 1;
        int at = first;
        long value = 0;
        if (bytes[first - 1] == type) {
            for (int digit; (digit = bytes[at] - '0') >= 0 && digit <= 9; at++) {
                value = value * 10 + digit;
            }
            int digits = at - first;
            boolean canonical = digits == 1 || (digits > 1 && digits <= 18 && bytes[first] != '0');
            if (canonical && bytes[at] == '\r' && bytes[at + 1] == '\n') {
                end = window.base + at + 2;
                return value;
            }
        }
        return unusualHeader(in, index, type, limits);
    }

    /** A header that is unfinished, negative, oddly ended or wrong. */
    private long unusualHeader(ByteBuf in, int index, char type, Limits limits) {
        String tooBig = type == '*' ? "too big mbulk count string" : "too big bulk count string";
        int cr = find(in, index, '\r', limits.dialect().isAtLeast(Dialect.VALKEY_8_1), tooBig);
        if (cr < 0 || cr + 1 == in.writerIndex()) {
            return PARTIAL;
        }
        if (in.getByte(index) != type) {
            throw new ProtocolException("expected '$', got '" + (char) in.getUnsignedByte(index) + "'");
        }
        if (in.getByte(cr + 1) != '\n') {
            oddLineEnd(limits);
        }
        Long value = Resp.integerOrNull(in.toString(index + 1, cr - index - 1, Resp.BYTES));
        if (value == null) {
            throw invalidLength(type);
        }
        regular = false;
        end = cr + 2;
        return Math.max(value, -1);
    }

    private void oddLineEnd(Limits limits) {
        if (limits.dialect().isAtLeast(Dialect.VALKEY_9_1)) {
            throw new ProtocolException("invalid CRLF in request");
        }
        regular = false;
    }

    private Found inline(ByteBuf in, int start) {
        int lf = find(in, start, '\n', false, "too big inline request");
        end = lf + 1;
        return lf < 0 ? Found.INCOMPLETE : Found.INLINE;
    }

    /** Like Redis, does not see past a NUL unless told to. */
    private static int find(ByteBuf in, int from, char wanted, boolean pastNul, String tooBig) {
        int index = in.indexOf(from, in.writerIndex(), (byte) wanted);
        if (index >= 0 && (pastNul || in.indexOf(from, index, (byte) 0) < 0)) {
            return index;
        }
        if (in.writerIndex() - from > LINE_LIMIT) {
            throw new ProtocolException(tooBig);
        }
        return -1;
    }

    private static ProtocolException invalidLength(char type) {
        return new ProtocolException(type == '*' ? "invalid multibulk length" : "invalid bulk length");
    }

    /** Copies out the command just found, in canonical form. A blank inline command has no arguments. */
    public Request request(ByteBuf in, int start, Found found, Limits limits) {
        if (found == Found.INLINE) {
            return Request.of(Inline.split(in.toString(start, end - start - 1, Resp.BYTES), limits.dialect()));
        }
        byte[] bytes = new byte[end - start];
        in.getBytes(start, bytes);
        Request request = new Request(bytes, arguments);
        if (found == Found.CANONICAL) {
            return request;
        }
        List<String> words = request.arguments(0);
        return Request.of(words);
    }
}
