package io.respool.resp;

import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** Splits an inline command into arguments, with Redis's rules for quotes and escapes. */
final class Inline {
    private final String line;
    private final boolean joinsQuotes;
    private final StringBuilder word = new StringBuilder();
    private int at;

    private Inline(String line, boolean joinsQuotes) {
        this.joinsQuotes = joinsQuotes;
        this.line = line;
    }

    static List<String> split(String line, Dialect dialect) {
        return new Inline(
                        line.endsWith("\r") ? line.substring(0, line.length() - 1) : line,
                        dialect.isAtLeast(Dialect.VALKEY_9_0))
                .words();
    }

    private List<String> words() {
        List<String> words = new ArrayList<>();
        while (true) {
            while (isSpace(peek(0))) {
                at++;
            }
            if (peek(0) == 0) {
                return words;
            }
            word.setLength(0);
            readWord();
            words.add(word.toString());
        }
    }

    private void readWord() {
        for (char c = peek(0); c != 0 && c != ' ' && c != '\r' && c != '\t'; c = peek(0)) {
            at++;
            if (c != '"' && c != '\'') {
                word.append(c);
                continue;
            }
            readQuoted(c);
            if (!joinsQuotes) {
                return;
            }
        }
    }

    private void readQuoted(char quote) {
        for (char c = peek(0); c != 0; c = peek(0)) {
            at++;
            if (c == quote) {
                if (joinsQuotes || peek(0) == 0 || isSpace(peek(0))) {
                    return;
                }
                break;
            }
            boolean escape = c == '\\' && (quote == '"' ? peek(0) != 0 : peek(0) == '\'');
            // The same servers take a line's last character for itself, even after a backslash.
            word.append(escape && !(joinsQuotes && peek(1) == 0) ? escaped() : c);
        }
        throw new ProtocolException("unbalanced quotes in request");
    }

    private char escaped() {
        char c = line.charAt(at++);
        if (c == 'x' && HexFormat.isHexDigit(peek(0)) && HexFormat.isHexDigit(peek(1))) {
            at += 2;
            return (char) HexFormat.fromHexDigits(line, at - 2, at);
        }
        int known = "nrtba".indexOf(c);
        return known < 0 ? c : "\n\r\t\b\007".charAt(known);
    }

    private char peek(int ahead) {
        return at + ahead < line.length() ? line.charAt(at + ahead) : 0;
    }

    private static boolean isSpace(char c) {
        return c == ' ' || (c >= '\t' && c <= '\r');
    }
}
