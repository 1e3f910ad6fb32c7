package io.respool.testkit;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * One RESP2 or RESP3 frame. Strings hold one char per byte, so comparing them compares bytes. Two replies are equal
 * when their bytes are.
 */
public final class Reply {
    private final CharSequence source;
    private final int start;
    private final int end;
    private final char type;
    private final int textStart;
    private final int textEnd;
    private final List<Reply> items;

    Reply(CharSequence source, int start, int end, char type, int textStart, int textEnd, List<Reply> items) {
        this.source = source;
        this.start = start;
        this.end = end;
        this.type = type;
        this.textStart = textStart;
        this.textEnd = textEnd;
        this.items = items;
    }

    /** The bytes as they arrived, with any attributes before them. */
    public String raw() {
        return source.subSequence(start, end).toString();
    }

    /** The type byte, such as {@code +} or {@code %}. */
    public char type() {
        return type;
    }

    /** A string's payload, without a verbatim string's format. For other types, the line after the type byte. */
    public String text() {
        return source.subSequence(textStart, textEnd).toString();
    }

    public long integer() {
        if (type != ':') {
            throw new AssertionError("expected an integer, got " + this);
        }
        return Long.parseLong(text());
    }

    public boolean isError() {
        return type == '-' || type == '!';
    }

    public boolean isPush() {
        return type == '>';
    }

    /** Whether this is any of the three nulls. */
    public boolean isNull() {
        return type == '_' || ((type == '$' || type == '*') && source.charAt(start + 1) == '-');
    }

    /** An aggregate's elements; a map's keys and values alternate. Empty for other types. */
    public List<Reply> items() {
        return items;
    }

    public Reply get(int index) {
        if (index >= items.size()) {
            throw new AssertionError("no element " + index + " in " + this);
        }
        return items.get(index);
    }

    /** The text of each element. */
    public List<String> texts() {
        return items.stream().map(Reply::text).toList();
    }

    /** The elements of a map, or of a flat array of pairs, by the text of their keys. */
    public Map<String, Reply> map() {
        Map<String, Reply> map = new LinkedHashMap<>();
        for (int i = 0; i + 1 < items.size(); i += 2) {
            map.put(items.get(i).text(), items.get(i + 1));
        }
        return map;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Reply reply && raw().equals(reply.raw());
    }

    @Override
    public int hashCode() {
        return raw().hashCode();
    }

    /** The bytes on one line, cut short when long. */
    @Override
    public String toString() {
        String shown = end - start > 2000 ? source.subSequence(start, start + 2000) + "..." : raw();
        return shown.replace("\r", "\\r").replace("\n", "\\n");
    }
}
