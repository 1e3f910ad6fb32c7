package io.respool.activity;

import io.respool.stats.Snapshot;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * A pool's groups of one kind: users, or names. Clients choose the labels and each becomes a set of metrics, so their
 * number is bounded, and the rest share one group. Half of the places are kept for busy clients, so that many idle ones
 * with names of their own cannot hide them. Thread-safe.
 */
final class Groups {
    static final int CAPACITY = 128;

    /** A group that has done nothing for this long gives up its place when places are short. */
    private static final long IDLE_PERIODS = TimeUnit.MINUTES.toNanos(10) / Rate.PERIOD_NANOS;

    private final Map<String, Group> byLabel = new ConcurrentHashMap<>();

    // Redis allows no space in a user or a name, so no client can take these two labels.
    private final Group none;
    private final Group others;
    private long sweptPeriod = Long.MIN_VALUE;

    /** Takes "user" or "name". */
    Groups(String kind) {
        none = new Group("(no " + kind + ")", Long.MIN_VALUE);
        others = new Group("(other " + kind + "s)", Long.MIN_VALUE);
    }

    /** The group that a client with that label counts in now. */
    Group find(String label) {
        return label.isEmpty() ? none : byLabel.getOrDefault(label, others);
    }

    /** Like {@link #find}, but gives the label a group of its own if there is room. */
    Group admit(String label, boolean busy, long period) {
        Group group = find(label);
        return group == others ? open(label, busy ? CAPACITY : CAPACITY / 2, period) : group;
    }

    private synchronized Group open(String label, int limit, long period) {
        if (byLabel.size() >= limit && period > sweptPeriod) {
            sweptPeriod = period;
            byLabel.values().removeIf(group -> period - group.lastPeriod() > IDLE_PERIODS);
        }
        return byLabel.size() < limit ? byLabel.computeIfAbsent(label, key -> new Group(key, period)) : find(label);
    }

    /** Each group's totals by its label, given the number of connections in each. */
    Map<String, Snapshot.Use> snapshot(Map<Group, Integer> connections, long nowNanos) {
        Map<String, Snapshot.Use> uses = new TreeMap<>();
        byLabel.forEach((label, group) -> uses.put(label, group.use(connections.getOrDefault(group, 0), nowNanos)));
        for (Group shared : new Group[] {none, others}) {
            if (shared.lastPeriod() != Long.MIN_VALUE || connections.containsKey(shared)) {
                uses.put(shared.label, shared.use(connections.getOrDefault(shared, 0), nowNanos));
            }
        }
        return uses;
    }
}
