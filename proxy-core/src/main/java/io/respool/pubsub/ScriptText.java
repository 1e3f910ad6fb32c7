package io.respool.pubsub;

import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What the text of a Lua script that publishes suggests about its messages.
 *
 * @param multiplies whether it may publish far more than it is given: in a loop, from a function that a loop may call, or
 *     a repeated string
 * @param strings its first few string literals
 */
record ScriptText(boolean multiplies, List<String> strings) {
    static final int LONGEST_STRING = 256;

    private static final int MOST_STRINGS = 64;
    private static final int LONGEST_READ = 256 * 1024;
    private static final String PUBLISH = "publish";

    /** A comment, a string in either kind of quotes, or a word that opens or closes a block or repeats a string. */
    private static final Pattern TOKEN =
            Pattern.compile("--[^\n]*+|'([^'\n]*+)'|\"([^\"\n]*+)\"|\\b(do|repeat|if|function|end|until|rep)\\b");

    static boolean mentionsPublish(byte[] bytes, int offset, int length) {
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

    static ScriptText of(String text) {
        Set<String> strings = new LinkedHashSet<>();
        ArrayDeque<String> blocks = new ArrayDeque<>();
        int openLoops = 0;
        int openFunctions = 0;
        boolean multiplies = false;
        boolean hasLoop = false;
        boolean publishesInFunction = false;
        for (Matcher token = TOKEN.matcher(text).region(0, Math.min(text.length(), LONGEST_READ)); token.find(); ) {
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
        return new ScriptText(multiplies || (hasLoop && publishesInFunction), List.copyOf(strings));
    }
}
