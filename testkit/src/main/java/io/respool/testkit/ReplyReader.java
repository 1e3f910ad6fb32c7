package io.respool.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** Reads frames strictly, and without recursion so that any depth will do. Shares no code with the proxy. */
final class ReplyReader {
    private record Aggregate(int start, char type, int textStart, int textEnd, int size, List<Reply> items) {}

    private ReplyReader() {}

    static Reply read(InputStream in) throws IOException {
        StringBuilder raw = new StringBuilder();
        Deque<Aggregate> open = new ArrayDeque<>();
        int start = 0;
        while (true) {
            char type = next(in, raw);
            int textStart = raw.length();
            int textEnd = line(in, raw);
            int size = 0;
            switch (type) {
                case '+', '-', ':', '_', ',', '#', '(' -> {}
                case '$', '!', '=' -> {
                    int length = Integer.parseInt(raw, textStart, textEnd, 10);
                    if (length >= 0) {
                        textStart = raw.length() + (type == '=' ? 4 : 0);
                        raw.append(new String(in.readNBytes(length), ISO_8859_1));
                        textEnd = raw.length();
                        if (next(in, raw) != '\r' || next(in, raw) != '\n') {
                            throw new AssertionError("a string is longer than it says: " + tail(raw));
                        }
                    }
                }
                case '*', '~', '>' -> size = Integer.parseInt(raw, textStart, textEnd, 10);
                case '%', '|' -> size = 2 * Integer.parseInt(raw, textStart, textEnd, 10);
                default -> throw new AssertionError("not a RESP type: " + tail(raw));
            }
            open.push(new Aggregate(start, type, textStart, textEnd, size, new ArrayList<>()));
            start = raw.length();
            while (open.getFirst().items().size() >= open.getFirst().size()) {
                Aggregate done = open.pop();
                if (done.type() == '|') {
                    start = done.start(); // Attributes belong to the value that follows.
                    break;
                }
                Reply reply = new Reply(
                        raw, done.start(), raw.length(), done.type(), done.textStart(), done.textEnd(), done.items());
                if (open.isEmpty()) {
                    return reply;
                }
                open.getFirst().items().add(reply);
            }
        }
    }

    /** Reads through CR LF, and returns where the CR is. */
    private static int line(InputStream in, StringBuilder raw) throws IOException {
        char previous = 0;
        for (char c = next(in, raw); previous != '\r' || c != '\n'; c = next(in, raw)) {
            previous = c;
        }
        return raw.length() - 2;
    }

    private static char next(InputStream in, StringBuilder raw) throws IOException {
        int b = in.read();
        if (b < 0) {
            throw new EOFException(raw.isEmpty() ? "connection closed" : "connection closed after " + tail(raw));
        }
        raw.append((char) b);
        return (char) b;
    }

    private static String tail(StringBuilder raw) {
        return raw.substring(Math.max(0, raw.length() - 200));
    }
}
