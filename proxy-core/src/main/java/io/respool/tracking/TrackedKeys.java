package io.respool.tracking;

import io.respool.config.Settings;
import io.respool.feature.Deployment;
import io.respool.net.Loop;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The keys that are armed for one loop's caching clients, and who has read each. Confined to its loop. */
final class TrackedKeys implements Caching.Caches {
    /** A long key counts against the limit as several. */
    private static final int BYTES_PER_ENTRY = 256;

    private final Loop loop;
    private final Deployment deployment;
    private final Caching caching;
    private final Set<Tracking> clients = new LinkedHashSet<>();
    private final Set<Tracking> scripting = new LinkedHashSet<>();

    /** The oldest first. Clients that have turned tracking off stay until the key goes, as in Redis. */
    private final Map<String, Set<Tracking.Cache>> readers = new LinkedHashMap<>();

    private final Set<String> unarmed = new HashSet<>();
    private long entries;

    TrackedKeys(Loop loop, Deployment deployment, Caching caching) {
        this.loop = loop;
        this.deployment = deployment;
        this.caching = caching;
    }

    int size() {
        return readers.size();
    }

    void add(Tracking client) {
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

    boolean isArmed(String key) {
        return readers.containsKey(key) && !unarmed.contains(key);
    }

    boolean isCached(String key, Tracking.Cache cache) {
        return isArmed(key) && readers.getOrDefault(key, Set.of()).contains(cache);
    }

    void armed(List<String> keys) {
        for (String key : keys) {
            add(key);
            unarmed.remove(key);
        }
    }

    private boolean add(String key) {
        boolean added = !clients.isEmpty() && readers.putIfAbsent(key, new HashSet<>(2)) == null;
        entries += added ? weight(key) : 0;
        return added;
    }

    /** Notes keys that Redis tracks only if they are really read. */
    void rememberUnarmed(List<String> keys, Tracking.Cache cache, Tracking client) {
        scripting.add(client);
        for (String key : keys) {
            if (add(key)) {
                unarmed.add(key);
            }
            remember(key, cache);
        }
        trim();
    }

    /** Notes that the cache may hold the key, or returns false if a change to it would go unreported. */
    boolean remember(String key, Tracking.Cache cache) {
        Set<Tracking.Cache> caches = readers.get(key);
        if (caches != null && caches.add(cache) && caches.size() > 1) {
            entries++;
        }
        return isArmed(key);
    }

    /** Invalidates the oldest keys while there are too many. */
    void trim() {
        long limit = Math.max(
                1,
                deployment.settings().get(Settings.MAX_TRACKED_KEYS)
                        / deployment.upstreams().loops().size());
        while (entries > limit) {
            invalidate(readers.keySet().iterator().next());
        }
    }

    private static int weight(String key) {
        return 1 + key.length() / BYTES_PER_ENTRY;
    }

    @Override
    public void invalidate(List<String> keys, boolean broadcast) {
        if (broadcast) {
            clients.forEach(client -> client.broadcast(keys));
        } else {
            for (String key : keys) {
                scripting.forEach(client -> client.invalidateUnlessAmong(readers.getOrDefault(key, Set.of()), key));
                invalidate(key);
            }
        }
    }

    private void invalidate(String key) {
        Set<Tracking.Cache> caches = readers.remove(key);
        unarmed.remove(key);
        if (caches != null) {
            entries -= weight(key) + Math.max(0, caches.size() - 1);
            caches.forEach(cache -> cache.invalidate(key));
        }
    }

    @Override
    public void flush() {
        forgetAll();
        clients.forEach(Tracking::flush);
    }

    private void forgetAll() {
        readers.clear();
        unarmed.clear();
        entries = 0;
    }
}
