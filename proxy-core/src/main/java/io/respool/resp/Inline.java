package io.respool.resp;

import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** Splits an inline command into arguments, with Redis's rules for quotes and escapes. */
final class Inline {
    private final String line;
    private final StringBuilder word = new StringBuilder();
    private int at;

    private Inline(String line) {
        this.line = line;
    }

    static List<String> split(String line) {
        return new Inline(line.endsWith("\r") ? line.substring(0, line.length() - 1) : line).words();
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
            if (c == '"' || c == '\'') {
                readQuoted(c);
                return;
            }
            word.append(c);
        }
    }

    private void readQuoted(char quote) {
        for (char c = peek(0); c != 0; c = peek(0)) {
            at++;
            if (c == quote) {
                if (peek(0) == 0 || isSpace(peek(0))) {
                    return;
                }
                break;
            }
            boolean escape = c == '\\' && (quote == '"' ? peek(0) != 0 : peek(0) == '\'');
            word.append(escape ? escaped() : c);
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
