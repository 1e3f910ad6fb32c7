package io.respool.resp;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The {@link Outcome} of one command, with the frame that its client would get, read only as deep as it is asked.
 * Immutable. Strings hold one byte per char.
 */
public final class Reply {
    /** Stands for the reply to a command that may have run, but whose connection was lost. */
    public static final Reply LOST = new Reply(Resp.ownError("the connection to Redis was lost"), Outcome.LOST, null);

    /** What becomes of a request that its sender no longer wants sent. */
    public static final Reply WITHDRAWN = notSent(NotSent.WITHDRAWN, "withdrawn");

    private final byte[] bytes;
    private final int start;
    private final int end;
    private final Outcome outcome;
    private final @Nullable NotSent reason;

    private Reply(byte[] bytes, int start, int end) {
        this.bytes = bytes;
        this.start = start;
        this.end = end;
        outcome = Outcome.ANSWERED;
        reason = null;
    }

    private Reply(byte[] frame, Outcome outcome, @Nullable NotSent reason) {
        bytes = frame;
        start = 0;
        end = frame.length;
        this.outcome = outcome;
        this.reason = reason;
    }

    /** A command that never reached Redis. Its client is told the cause, in an error of the proxy's own. */
    public static Reply notSent(NotSent reason, String cause) {
        return notSent(reason, Resp.ownError(cause + "; command not sent"));
    }

    /** The same, where the client gets the error that Redis would have given it. */
    public static Reply notSent(NotSent reason, byte[] error) {
        return new Reply(error, Outcome.NOT_SENT, reason);
    }

    /** Takes the bytes of one frame. */
    public static Reply of(byte[] frame) {
        return new Reply(frame, 0, frame.length);
    }

    public static Reply error(String message) {
        return of(Resp.error(message));
    }

    /**
     * Splits a stretch of whole frames.
     *
     * @throws ProtocolException if it holds anything else
     */
    public static List<Reply> split(byte[] bytes, int from, int to) {
        List<Reply> frames = new ArrayList<>(4);
        ReplyScanner scanner = new ReplyScanner();
        for (int at = from; at < to; ) {
            int after = scanner.next(bytes, at, to);
            if (after == ReplyScanner.INCOMPLETE) {
                throw new ProtocolException("unfinished reply");
            }
            frames.add(new Reply(bytes, at, after));
            at = after;
        }
        return frames;
    }

    /** Null if none of them is an error. */
    public static @Nullable Reply firstError(List<Reply> replies) {
        for (Reply reply : replies) {
            if (reply.isError()) {
                return reply;
            }
        }
        return null;
    }

    public boolean isAnswered() {
        return outcome == Outcome.ANSWERED;
    }

    public boolean isLost() {
        return outcome == Outcome.LOST;
    }

    public boolean isNotSent() {
        return outcome == Outcome.NOT_SENT;
    }

    public boolean isNotSent(NotSent why) {
        return reason == why;
    }

    public byte type() {
        return bytes[start];
    }

    public boolean isError() {
        return type() == '-' || type() == '!';
    }

    public boolean isError(String prefix) {
        return isError() && text().startsWith(prefix);
    }

    /**
     * Whether the command failed for a reason that passes: a busy script, a load, or no connection. Ask it only of
     * commands whose errors are the server's own, never of a script.
     */
    public boolean isPassingError() {
        Refusal refusal = Refusal.of(this);
        return !isAnswered() || (refusal != null && refusal.stopsReads() && refusal != Refusal.CLUSTERDOWN);
    }

    public boolean isNull() {
        return type() == '_' || ((type() == '$' || type() == '*') && bytes[start + 1] == '-');
    }

    public boolean isAggregate() {
        byte type = type();
        return (type == '*' || type == '~' || type == '>' || type == '%') && !isNull();
    }

    /** The content of a string, error or number; empty for a null. */
    public String text() {
        if (isNull()) {
            return "";
        }
        int from = switch (type()) {
            case '$', '!' -> pastLine(start);
            case '=' -> pastLine(start) + "txt:".length();
            default -> start + 1;
        };
        return new String(bytes, from, Math.max(0, end - 2 - from), Resp.BYTES);
    }

    /** The value of an integer, or of a string that holds one; otherwise -1. */
    public long integer() {
        Long value = Resp.integerOrNull(text());
        return value == null ? -1 : value;
    }

    /** The elements of an aggregate, a map's keys and values in turn; none for anything else. */
    public List<Reply> elements() {
        return isAggregate() ? split(bytes, pastLine(start), end) : List.of();
    }

    /** The text of the first string in it, however deep; null if there is none. Nothing after that string has to be there. */
    public @Nullable String firstString() {
        int at = pastHeaders(start);
        return at < end && bytes[at] == '$' && bytes[at + 1] != '-'
                ? new Reply(bytes, at, pastString(at)).text()
                : null;
    }

    /**
     * What follows the headers of the aggregates that it begins with. Only those have to be there.
     *
     * @param named whether a name comes next, which is left out with the headers that follow it
     */
    public byte[] withoutHeaders(boolean named) {
        int at = pastHeaders(start);
        at = named ? pastHeaders(pastString(at)) : at;
        return at == start ? bytes() : Arrays.copyOfRange(bytes, at, end);
    }

    private int pastHeaders(int from) {
        int at = from;
        while (at < end && (bytes[at] == '*' || bytes[at] == '%')) {
            at = pastLine(at);
        }
        return at;
    }

    private int pastString(int header) {
        int content = pastLine(header);
        int length = 0;
        for (int at = header + 1; at < content - 2; at++) {
            length = 10 * length + (bytes[at] - '0');
        }
        return content + length + 2;
    }

    /** The value of a key in a map, or in an array of keys and values. */
    public @Nullable Reply field(String key) {
        List<Reply> elements = elements();
        for (int i = 0; i + 1 < elements.size(); i += 2) {
            if (elements.get(i).text().equals(key)) {
                return elements.get(i + 1);
            }
        }
        return null;
    }

    /** The text of {@link #field}; empty if there is none. */
    public String fieldText(String key) {
        Reply value = field(key);
        return value == null ? "" : value.text();
    }

    /** The value of a {@code name:value} line of INFO; empty if there is none. */
    public String infoField(String name) {
        String info = text();
        int line = info.indexOf("\n" + name + ":");
        return line < 0 ? "" : info.substring(line + name.length() + 2, info.indexOf('\r', line));
    }

    public int length() {
        return end - start;
    }

    /** A RESP3 frame of maps, arrays, nulls, strings and integers, as that protocol has it. */
    public byte[] inProtocol(int protocol) {
        if (protocol == 3 || !(isAggregate() || isNull())) {
            return bytes();
        }
        return isNull()
                ? Resp.nullBulk(2)
                : Resp.array(elements().stream()
                        .map(element -> element.inProtocol(2))
                        .toList());
    }

    /** The frame as it came, which the caller must not change. */
    public byte[] bytes() {
        return start == 0 && end == bytes.length ? bytes : Arrays.copyOfRange(bytes, start, end);
    }

    private int pastLine(int from) {
        int at = from;
        while (bytes[at] != '\n') {
            at++;
        }
        return at + 1;
    }
}
