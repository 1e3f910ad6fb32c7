package io.respool.activity;

import io.respool.local.ClientInfo;
import io.respool.stats.Views;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;

/** One look at every client of a pool. It is handed to each loop in turn, and then read. */
public final class Census {
    private static final List<String> STATES =
            List.of("idle", "active", "transaction", "blocked", "subscribed", "monitor");

    /** By user and by name. */
    final Map<Group, Integer> connections = new HashMap<>();

    private final String pool;
    private final Views.Query query;
    private final Map<String, Integer> byState = new LinkedHashMap<>();
    private final List<Views.Client> busiest = new ArrayList<>();
    private int matching;
    private String suspect = "";
    private long suspectAgeNanos;

    /** Also lists the clients that the query asks for, from the first page on. */
    public Census(String pool, Views.Query query) {
        this.pool = pool;
        this.query = query.fromStart();
        STATES.forEach(state -> byState.put(state, 0));
    }

    private record Ranked(Usage usage, double perSecond) {}

    /** Counts the clients of one loop. Call it on that loop. */
    public void visit(Activity activity, Iterable<Usage> clients) {
        long now = activity.settle();
        // The least busy is first, so that it is the one to go.
        PriorityQueue<Ranked> top = new PriorityQueue<>(Comparator.comparingDouble(Ranked::perSecond)
                .thenComparingLong(ranked -> ranked.usage().commands())
                .thenComparingLong(ranked -> -ranked.usage().peer.id()));
        for (Usage usage : clients) {
            byState.merge(ClientInfo.state(usage.peer), 1, Integer::sum);
            connections.merge(activity.pool.users.find(usage.user()), 1, Integer::sum);
            connections.merge(activity.pool.names.find(usage.name()), 1, Integer::sum);
            consider(usage, usage.unbounded(), now);
            if (query.rows() > 0 && (query.search().isEmpty() || query.matches(usage.who(), usage.library()))) {
                matching++;
                top.add(new Ranked(usage, usage.perSecond(now)));
                if (top.size() > query.rows()) {
                    top.poll();
                }
            }
        }
        top.forEach(ranked -> busiest.add(ranked.usage().view(pool, ranked.perSecond())));
    }

    private void consider(Usage usage, @Nullable Trace trace, long now) {
        if (trace != null && now - trace.arrivalNanos > suspectAgeNanos) {
            suspectAgeNanos = now - trace.arrivalNanos;
            Views.Who client = usage.who();
            suspect = "%s%s, from %s (user %s, %s)"
                    .formatted(
                            trace.command().name().toUpperCase(Locale.ROOT),
                            trace.key().isEmpty() ? "" : " on " + trace.key(),
                            client.name().isEmpty() ? "client " + client.id() : client.name(),
                            client.user(),
                            client.address());
        }
    }

    public Map<String, Integer> byState() {
        return byState;
    }

    /** The busiest of each loop, in no order. */
    public List<Views.Client> busiest() {
        return busiest;
    }

    public int matching() {
        return matching;
    }

    /** The oldest request in flight that may run for any time, in words; empty unless it is at least that old. */
    public String suspect(long leastAgeMillis) {
        return suspectAgeNanos / 1_000_000 >= leastAgeMillis ? suspect : "";
    }
}
