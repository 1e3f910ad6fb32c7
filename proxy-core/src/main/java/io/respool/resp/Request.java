package io.respool.resp;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** One whole command that the proxy has to look into. Immutable. Strings hold one byte per char. */
public final class Request {
    private final byte[] bytes;

    /** The offset and length of each argument. */
    private final int[] spans;

    /** Takes bytes that the scanner has checked. */
    Request(byte[] bytes, int count) {
        this.bytes = bytes;
        spans = new int[2 * count];
        int at = 0;
        while (bytes[at] != '\r') {
            at++;
        }
        for (int i = 0; i < count; i++) {
            int length = 0;
            for (at += 3; bytes[at] != '\r'; at++) {
                length = length * 10 + (bytes[at] - '0');
            }
            spans[2 * i] = at + 2;
            spans[2 * i + 1] = length;
            at += 2 + length;
        }
    }

    public static Request of(List<String> arguments) {
        return new Request(Resp.command(arguments), arguments.size());
    }

    public static Request of(String... arguments) {
        return of(List.of(arguments));
    }

    /** The encoded command, which the caller must not change. */
    public byte[] bytes() {
        return bytes;
    }

    /** The number of arguments, the name included. */
    public int size() {
        return spans.length / 2;
    }

    public int offset(int index) {
        return spans[2 * index];
    }

    public int length(int index) {
        return spans[2 * index + 1];
    }

    public String get(int index) {
        return new String(bytes, offset(index), length(index), Resp.BYTES);
    }

    /** An argument as Redis prints it in errors: up to its first NUL. */
    public String text(int index) {
        String argument = get(index);
        int nul = argument.indexOf(0);
        return nul < 0 ? argument : argument.substring(0, nul);
    }

    /** An argument as Redis compares keywords: in lower case and up to its first NUL. Empty past the last one. */
    public String keyword(int index) {
        return index < size() ? text(index).toLowerCase(Locale.ROOT) : "";
    }

    /** The arguments from that index on, in a list that the caller may change. */
    public List<String> arguments(int from) {
        return arguments(from, size());
    }

    public List<String> arguments(int from, int to) {
        List<String> arguments = new ArrayList<>(to - from);
        for (int i = from; i < to; i++) {
            arguments.add(get(i));
        }
        return arguments;
    }
}
