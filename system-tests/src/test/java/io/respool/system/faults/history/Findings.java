package io.respool.system.faults.history;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The promises that a run broke, each with its first few examples of each kind. */
public final class Findings {
    private static final int EXAMPLES_OF_A_KIND = 2;
    private static final int LONGEST_EXAMPLE = 500;

    private final Map<Promise, List<String>> broken = new EnumMap<>(Promise.class);
    private final Map<String, Integer> counts = new HashMap<>();

    public void report(Promise promise, String what, Object evidence) {
        List<String> examples = broken.computeIfAbsent(promise, key -> new ArrayList<>());
        if (counts.merge(what.replaceAll("\\d", ""), 1, Integer::sum) <= EXAMPLES_OF_A_KIND) {
            String example = (what + ": " + evidence).replaceAll("(.)\\1{20,}+", "$1...");
            examples.add(example.substring(0, Math.min(example.length(), LONGEST_EXAMPLE)));
        }
    }

    public void addAll(Findings others) {
        others.broken.forEach((promise, examples) ->
                broken.computeIfAbsent(promise, key -> new ArrayList<>()).addAll(examples));
    }

    public void checkPeak(Promise promise, String gauge, History.Peak peak) {
        if (peak.seen() > peak.limit()) {
            report(promise, gauge + " over the limit", peak);
        }
    }

    public Map<Promise, List<String>> broken() {
        return broken;
    }

    /** One line for each example. */
    @Override
    public String toString() {
        return broken.entrySet().stream()
                .flatMap(
                        entry -> entry.getValue().stream().map(example -> "  " + entry.getKey() + " " + example + "\n"))
                .collect(Collectors.joining());
    }
}
