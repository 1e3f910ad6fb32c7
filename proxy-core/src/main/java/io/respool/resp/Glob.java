package io.respool.resp;

/** Redis's glob patterns, matched without recursion in time bounded by the product of the lengths. */
public final class Glob {
    private static final int MISMATCH = -1;

    private Glob() {}

    public static boolean matches(String pattern, String text) {
        if (text.isEmpty()) {
            return pattern.isEmpty();
        }
        int at = 0;
        int afterStar = MISMATCH;
        int starEnd = 0;
        for (int i = 0; i < text.length(); ) {
            if (at < pattern.length() && pattern.charAt(at) == '*') {
                afterStar = ++at;
                starEnd = i;
            } else if ((at = one(pattern, at, text.charAt(i))) != MISMATCH) {
                i++;
            } else if (afterStar == MISMATCH) {
                return false;
            } else {
                at = afterStar;
                i = ++starEnd;
            }
        }
        return pattern.chars().skip(at).allMatch(c -> c == '*');
    }

    /** The part of a pattern before its first special character. */
    public static String literalPrefix(String pattern) {
        return pattern.split("[*?\\[\\\\]", 2)[0];
    }

    /** Matches one character, and returns the index of the pattern's next element. */
    private static int one(String pattern, int at, char c) {
        if (at == pattern.length()) {
            return MISMATCH;
        }
        char element = pattern.charAt(at);
        if (element == '[') {
            return set(pattern, at + 1, c);
        }
        if (element == '\\' && at + 1 < pattern.length()) {
            return pattern.charAt(at + 1) == c ? at + 2 : MISMATCH;
        }
        return element == '?' || element == c ? at + 1 : MISMATCH;
    }

    private static int set(String pattern, int from, char c) {
        boolean negated = pattern.startsWith("^", from);
        boolean member = false;
        int at = negated ? from + 1 : from;
        for (; at < pattern.length() && pattern.charAt(at) != ']'; at++) {
            char first = pattern.charAt(at);
            if (first == '\\' && at + 1 < pattern.length()) {
                member |= pattern.charAt(++at) == c;
            } else if (at + 2 < pattern.length() && pattern.charAt(at + 1) == '-') {
                at += 2;
                member |= c >= Math.min(first, pattern.charAt(at)) && c <= Math.max(first, pattern.charAt(at));
            } else {
                member |= first == c;
            }
        }
        return member != negated ? Math.min(at + 1, pattern.length()) : MISMATCH;
    }
}
