package io.respool.activity;

import io.respool.stats.Views;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A pool's latest large replies, with one row for each command, key and client name. Thread-safe. */
final class LargeReplies {
    /** A request counts once its replies average this much. */
    static final long BYTES = 256 * 1024;

    private static final int ROWS = 64;

    private record Source(String command, String key, String clientName) {}

    private record Seen(long epochMillis, long bytes, int commands, long times, Views.Who client) {}

    /** The latest last. */
    private final Map<Source, Seen> seen = new LinkedHashMap<>();

    synchronized void record(Views.Who client, String command, int commands, String key, long bytes) {
        Source source = new Source(command, key, client.name());
        Seen largest = new Seen(0, bytes, commands, 0, client);
        Seen before = Objects.requireNonNullElse(seen.remove(source), largest);
        largest = before.bytes() > bytes ? before : largest;
        seen.put(
                source,
                new Seen(System.currentTimeMillis(), largest.bytes(), largest.commands(), before.times() + 1, client));
        if (seen.size() > ROWS) {
            seen.remove(seen.keySet().iterator().next());
        }
    }

    synchronized List<Views.LargeReply> rows(String pool) {
        List<Views.LargeReply> rows = new ArrayList<>();
        seen.forEach((source, it) -> rows.add(new Views.LargeReply(
                pool,
                it.epochMillis(),
                it.bytes(),
                it.times(),
                source.command(),
                it.commands(),
                source.key(),
                it.client())));
        return rows;
    }
}
