package io.respool.tracking;

import io.respool.resp.Reply;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * Notices SWAPDB, which changes keys without an invalidation, in the call counts of INFO commandstats. CONFIG RESETSTAT
 * could hide a swap, so any sign of a reset counts as one.
 */
public final class SwapCounter {

    private static final String START = "cmdstat_";
    private static final String CALLS = ":calls=";
    private static final String MICROS = ",usec=";

    private record Count(long calls, long micros) {}

    private Map<String, Count> counts = Map.of();
    private long swaps;

    /** Grows whenever there may have been a swap between two answers. */
    public long swaps() {
        return swaps;
    }

    /** Takes the next answer to INFO commandstats, or returns false if it holds no counts. */
    public boolean read(Reply info) {
        Map<String, Count> next = new HashMap<>();
        String text = info.text();
        for (int at = text.indexOf(START); at >= 0; at = text.indexOf(START, at + 1)) {
            int calls = text.indexOf(CALLS, at);
            int micros = text.indexOf(MICROS, at);
            if (calls > 0 && micros > calls) {
                next.put(
                        text.substring(at + START.length(), calls),
                        new Count(number(text, calls + CALLS.length()), number(text, micros + MICROS.length())));
            }
        }
        Count none = new Count(0, 0);
        boolean same = Stream.of("swapdb", "config|resetstat")
                        .allMatch(name -> Objects.equals(counts.get(name), next.get(name)))
                // The previous INFO has been counted since, so a count that has not grown shows a reset.
                && next.getOrDefault("info", none).calls > counts.getOrDefault("info", none).calls
                && counts.entrySet().stream().allMatch(old -> {
                    Count now = next.getOrDefault(old.getKey(), none);
                    return now.calls >= old.getValue().calls && now.micros >= old.getValue().micros;
                });
        swaps += same ? 0 : 1;
        counts = next;
        return !next.isEmpty();
    }

    private static long number(String text, int from) {
        long value = 0;
        for (int at = from; at < text.length() && Character.isDigit(text.charAt(at)); at++) {
            value = 10 * value + (text.charAt(at) - '0');
        }
        return value;
    }
}
