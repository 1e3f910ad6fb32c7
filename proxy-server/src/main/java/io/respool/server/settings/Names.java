package io.respool.server.settings;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import org.apache.commons.text.similarity.JaroWinklerSimilarity;

/** Words for a name that is not known. */
public final class Names {
    private Names() {}

    /**
     * Says that a name is unknown, and which valid one is nearest. A slip of the hand can put a password where a name
     * belongs, so only what looks like a name is quoted.
     */
    public static String unknown(String kind, String name, Collection<String> valid) {
        JaroWinklerSimilarity similarity = new JaroWinklerSimilarity();
        String nearest = valid.stream()
                .max(Comparator.comparing(candidate -> similarity.apply(plain(name), plain(candidate))))
                .orElseThrow();
        String quoted = name.matches("[A-Za-z_.-]{1,60}") ? " " + name : "";
        return "unknown " + kind + quoted + "; the nearest is " + nearest;
    }

    private static String plain(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("^respool|[_.-]", "");
    }
}
