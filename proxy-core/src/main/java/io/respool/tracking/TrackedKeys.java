package io.respool.tracking;

import io.respool.config.Settings;
import io.respool.feature.Deployment;
import io.respool.memory.Account;
import io.respool.net.HandOff;
import io.respool.net.Loop;
import io.respool.tracking.Tracking.Cache;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What one loop's caching clients have read, and the prefixes that they follow. The table has an account of its own in the
 * ledger; where a client would be closed, the caches are flushed. Confined to its loop.
 */
final class TrackedKeys {
    /** A long key counts against max-tracked-keys as several. */
    private static final int BYTES_PER_ENTRY = 256;

    private static final int KEY_BYTES = 280;
    private static final int READER_BYTES = 48;

    /** Clients that have turned tracking off stay among the readers until the key goes, as in Redis. */
    private static final class Entry {
        /** For each reader, whether it relies on the key being armed. Otherwise its read was tracked by a data link. */
        final Map<Cache, Boolean> readers = new HashMap<>(2);

        boolean armed;
    }

    /** Brings it the home loop's reports. */
    final HandOff reports;

    private final Loop loop;
    private final Deployment deployment;
    private final Caching caching;
    private final Set<Tracking> clients = new LinkedHashSet<>();

    /** Those whose scripts may have read keys that they did not name. */
    private final Set<Tracking> scripting = new LinkedHashSet<>();

    /** The oldest first. */
    private Map<String, Entry> keys = new LinkedHashMap<>();

    private final Map<String, Set<Tracking>> followers = new HashMap<>();

    /** How many of the followed prefixes have each length. */
    private final Map<Integer, Integer> prefixLengths = new HashMap<>();

    private @Nullable Account account;
    private long weight;

    TrackedKeys(Loop loop, Deployment deployment, Caching caching) {
        this.loop = loop;
        reports = new HandOff(loop);
        this.deployment = deployment;
        this.caching = caching;
    }

    int size() {
        return keys.size();
    }

    void add(Tracking client) {
        assert loop.isCurrent();
        clients.add(client);
        caching.listen(loop, this);
    }

    void remove(Tracking client) {
        clients.remove(client);
        scripting.remove(client);
        if (clients.isEmpty()) {
            caching.listen(loop, null);
            forgetAll();
        }
    }

    void addPrefix(String prefix, Tracking client) {
        if (followers.computeIfAbsent(prefix, unused -> new LinkedHashSet<>()).add(client)) {
            prefixLengths.merge(prefix.length(), 1, Integer::sum);
        }
    }

    void removePrefix(String prefix, Tracking client) {
        Set<Tracking> all = followers.get(prefix);
        if (all != null && all.remove(client)) {
            followers.remove(prefix, Set.of());
            prefixLengths.computeIfPresent(prefix.length(), (unused, count) -> count == 1 ? null : count - 1);
        }
    }

    boolean isArmed(String key) {
        Entry entry = keys.get(key);
        return entry != null && entry.armed;
    }

    boolean isCached(String key, Cache cache) {
        Entry entry = keys.get(key);
        return entry != null && entry.armed && entry.readers.containsKey(cache);
    }

    void armed(List<String> names) {
        if (!clients.isEmpty()) {
            names.forEach(key -> entry(key).armed = true);
        }
    }

    /** Notes that the cache may hold the key, or returns false if a change to it would go unreported. */
    boolean rememberArmed(String key, Cache cache) {
        boolean armed = isArmed(key);
        if (armed) {
            addReader(key, cache, true);
        }
        return armed;
    }

    void rememberOnLink(List<String> names, Cache cache, @Nullable Tracking readsUnnamed) {
        if (readsUnnamed != null) {
            scripting.add(readsUnnamed);
        }
        names.forEach(key -> addReader(key, cache, false));
        trim();
    }

    private Entry entry(String key) {
        Entry entry = keys.get(key);
        if (entry == null) {
            entry = new Entry();
            keys.put(key, entry);
            count(key, entry, 1);
        }
        return entry;
    }

    private void addReader(String key, Cache cache, boolean armed) {
        Entry entry = entry(key);
        count(key, entry, -1);
        entry.readers.merge(cache, armed, Boolean::logicalOr);
        count(key, entry, 1);
    }

    /** Counts an entry in, with a sign of 1, or out. */
    private void count(String key, Entry entry, long sign) {
        weight += sign * (key.length() / BYTES_PER_ENTRY + Math.max(1, entry.readers.size()));
        account = account == null ? loop.subledger.open(held -> flush()) : account;
        account.charge(sign * (KEY_BYTES + key.length() + (long) READER_BYTES * entry.readers.size()));
    }

    /** Invalidates the oldest keys while there are too many. */
    void trim() {
        long limit = Math.max(
                1,
                deployment.settings().get(Settings.MAX_TRACKED_KEYS)
                        / deployment.upstreams().loops().size());
        while (weight > limit) {
            tell(keys.keySet().iterator().next(), true);
        }
    }

    /** Takes Redis's reports: for each key, whether a data link may have tracked it. */
    void invalidate(Map<String, Boolean> changed) {
        changed.forEach((key, byLink) -> {
            Set<Cache> told = tell(key, byLink);
            if (byLink) {
                scripting.removeIf(client -> !client.invalidateUnnamed(key, told));
            }
        });
    }

    /** Tells all the key's readers, or only those that relied on its being armed, and returns them. */
    private Set<Cache> tell(String key, boolean all) {
        Entry entry = keys.get(key);
        if (entry == null) {
            return Set.of();
        }
        count(key, entry, -1);
        Set<Cache> told = entry.readers.entrySet().stream()
                .filter(reader -> all || reader.getValue())
                .map(Map.Entry::getKey)
                .collect(Collectors.toSet());
        told.forEach(entry.readers::remove);
        entry.armed = false;
        if (entry.readers.isEmpty()) {
            keys.remove(key);
        } else {
            count(key, entry, 1);
        }
        told.forEach(cache -> cache.invalidate(key));
        return told;
    }

    /** As on Redis, a client gets one message for each of its prefixes that some of the keys have. */
    void broadcast(List<String> changed) {
        Map<String, List<String>> byPrefix = new TreeMap<>();
        for (String key : changed) {
            for (int length : prefixLengths.keySet()) {
                if (length <= key.length() && followers.containsKey(key.substring(0, length))) {
                    byPrefix.computeIfAbsent(key.substring(0, length), unused -> new ArrayList<>())
                            .add(key);
                }
            }
        }
        byPrefix.forEach(
                (prefix, some) -> followers.getOrDefault(prefix, Set.of()).forEach(client -> client.invalidate(some)));
    }

    void flushFollowers() {
        followers.values().stream().flatMap(Set::stream).distinct().forEach(Tracking::flush);
    }

    void flush() {
        forgetAll();
        clients.forEach(Tracking::flush);
    }

    private void forgetAll() {
        keys = new LinkedHashMap<>();
        weight = 0;
        if (account != null) {
            account.close();
            account = null;
        }
    }
}
