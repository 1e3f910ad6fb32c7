package io.respool.server.settings;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import org.apache.commons.text.similarity.DamerauLevenshteinDistance;

/** Words for a name that is not known. */
public final class Names {
    private Names() {}

    /**
     * Says that a name is unknown, and which valid one is nearest, if one is near. A slip of the hand can put a password
     * where a name belongs, so only what looks like a name is quoted.
     */
    public static String unknown(String kind, String name, Collection<String> valid) {
        String quoted = name.matches("[A-Za-z_.-]{1,60}") ? " " + name : "";
        return "unknown " + kind + quoted
                + valid.stream()
                        .filter(candidate -> isNear(plain(name), plain(candidate)))
                        .min(Comparator.comparing(candidate -> distance(plain(name), plain(candidate))))
                        .map(nearest -> "; the nearest is " + nearest)
                        .orElse("");
    }

    /** A few letters differ, or one name is the other with something added. */
    private static boolean isNear(String name, String candidate) {
        int shorter = Math.min(name.length(), candidate.length());
        return distance(name, candidate) <= Math.min(3, shorter / 3)
                || (shorter >= 4
                        && (name.startsWith(candidate) || candidate.startsWith(name) || candidate.endsWith(name)));
    }

    private static int distance(String name, String candidate) {
        return new DamerauLevenshteinDistance().apply(name, candidate);
    }

    private static String plain(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("^respool|[_.-]", "");
    }
}
