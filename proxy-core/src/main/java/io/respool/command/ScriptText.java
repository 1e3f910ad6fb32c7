package io.respool.command;

import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What the text of a Lua script or library suggests. Only the first of these is certain.
 *
 * @param readOnly whether it has the flag no-writes, with which Redis runs it while writes are paused
 * @param usesKeyspace whether it reads or flushes the whole keyspace
 * @param publishes whether it mentions PUBLISH
 * @param multiplies whether it may publish far more than it is given: in a loop, from a function that a loop may call, or
 *     a repeated string
 * @param strings if it publishes, its first few string literals
 */
public record ScriptText(
        boolean readOnly, boolean usesKeyspace, boolean publishes, boolean multiplies, List<String> strings) {
    public static final int LONGEST_STRING = 256;

    private static final int MOST_STRINGS = 64;
    private static final int LONGEST_READ = 256 * 1024;
    private static final String PUBLISH = "publish";

    private static final Pattern NO_WRITES = Pattern.compile("#!lua flags=[a-z,-]*(?<=[=,])no-writes[a-z,-]* *\r?\n");
    private static final Pattern WHOLE_KEYSPACE = Pattern.compile(
            "(?i)(redis|server)\\.p?call\\s*\\(\\s*['\"](keys|scan|dbsize|randomkey|flushdb|flushall)['\"]");

    /** A comment, a string in either kind of quotes, or a word that opens or closes a block or repeats a string. */
    private static final Pattern TOKEN =
            Pattern.compile("--[^\n]*+|'([^'\n]*+)'|\"([^\"\n]*+)\"|\\b(do|repeat|if|function|end|until|rep)\\b");

    public static boolean mentionsPublish(byte[] bytes, int offset, int length) {
        for (int at = offset; at <= offset + length - PUBLISH.length(); at++) {
            int same = 0;
            while (same < PUBLISH.length() && (bytes[at + same] | 0x20) == PUBLISH.charAt(same)) {
                same++;
            }
            if (same == PUBLISH.length()) {
                return true;
            }
        }
        return false;
    }

    public static ScriptText of(String text) {
        boolean publishes = mentionsPublish(text.getBytes(Resp.BYTES), 0, text.length());
        Set<String> strings = new LinkedHashSet<>();
        ArrayDeque<String> blocks = new ArrayDeque<>();
        int openLoops = 0;
        int openFunctions = 0;
        boolean multiplies = false;
        boolean hasLoop = false;
        boolean publishesInFunction = false;
        for (Matcher token = TOKEN.matcher(text).region(0, publishes ? Math.min(text.length(), LONGEST_READ) : 0);
                token.find(); ) {
            String word = token.group(3);
            String string = token.group(1) == null ? token.group(2) : token.group(1);
            if (string != null && string.toLowerCase(Locale.ROOT).matches("s?" + PUBLISH)) {
                multiplies |= openLoops > 0;
                publishesInFunction |= openFunctions > 0;
            } else if (string != null && string.length() <= LONGEST_STRING && strings.size() < MOST_STRINGS) {
                strings.add(string);
            } else if ("rep".equals(word)) {
                multiplies = true;
            } else if (word != null) {
                boolean closes = word.equals("end") || word.equals("until");
                String block = closes ? blocks.pollLast() : word;
                if (!closes) {
                    blocks.add(word);
                }
                openLoops += "do".equals(block) || "repeat".equals(block) ? (closes ? -1 : 1) : 0;
                openFunctions += "function".equals(block) ? (closes ? -1 : 1) : 0;
                hasLoop |= openLoops > 0;
            }
        }
        return new ScriptText(
                NO_WRITES.matcher(text).lookingAt(),
                WHOLE_KEYSPACE.matcher(text).find(),
                publishes,
                multiplies || (hasLoop && publishesInFunction),
                List.copyOf(strings));
    }
}
