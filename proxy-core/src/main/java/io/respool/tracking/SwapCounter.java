package io.respool.tracking;

import io.respool.resp.Reply;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Notices SWAPDB, which changes keys without an invalidation, in the call counts of INFO commandstats. CONFIG RESETSTAT
 * could hide a swap, so any sign of a reset counts as one.
 */
public final class SwapCounter {

    private static final Pattern LINE =
            Pattern.compile("^cmdstat_([^:\\s]+):calls=(\\d{1,18}),usec=(\\d{1,18})", Pattern.MULTILINE);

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
        for (Matcher line = LINE.matcher(info.text()); line.find(); ) {
            next.put(line.group(1), new Count(Long.parseLong(line.group(2)), Long.parseLong(line.group(3))));
        }
        Count none = new Count(0, 0);
        boolean same = Stream.of("swapdb", "config|resetstat")
                        .allMatch(name -> Objects.equals(counts.get(name), next.get(name)))
                // The last question is itself counted by now.
                && next.getOrDefault("info", none).calls > counts.getOrDefault("info", none).calls
                && counts.entrySet().stream().allMatch(old -> {
                    Count now = next.getOrDefault(old.getKey(), none);
                    return now.calls >= old.getValue().calls && now.micros >= old.getValue().micros;
                });
        swaps += same ? 0 : 1;
        counts = next;
        return !next.isEmpty();
    }
}
