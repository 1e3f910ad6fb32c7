package io.respool.cache;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.RemovalCause;
import io.respool.net.Loop;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** The entries, and the keys that are armed for them. Any loop may look entries up; all else happens on the home loop. */
final class Store {
    /** What remembering an armed key costs beside its name, here and in Redis's tracking table alike. */
    static final int KEY_BYTES = 160;

    final Popularity popularity = new Popularity();
    final LongAdder hits = new LongAdder();
    final LongAdder misses = new LongAdder();
    final LongAdder invalidations = new LongAdder();

    private final Loop home;
    private final Cache<Name, Entry> entries;
    private final Map<Name, Entry> filling = new ConcurrentHashMap<>();

    /** The keys that are in Redis's tracking table for the cache, the oldest first, with the entries that depend on each. */
    private final Map<String, Set<Entry>> armed = new LinkedHashMap<>();

    private final AtomicLong armedBytes = new AtomicLong();
    private volatile long entryBytes;
    private volatile long limitBytes;

    Store(Loop home) {
        this.home = home;
        entries = Caffeine.newBuilder()
                .executor(Runnable::run)
                .maximumWeight(0)
                .weigher((Name name, Entry entry) -> entry.weight())
                .evictionListener((@Nullable Name name, @Nullable Entry entry, RemovalCause cause) -> {
                    if (entry != null) {
                        entry.moveTo(Entry.State.VOID);
                        home.execute(() -> unlink(entry));
                    }
                })
                .build();
    }

    /** Fits it into that many bytes, and returns how many it holds. */
    long limitTo(long bytes) {
        limitBytes = bytes;
        entries.policy().eviction().ifPresent(eviction -> {
            eviction.setMaximum(Math.max(0, bytes - armedBytes.get()));
            entryBytes = eviction.weightedSize().orElse(0);
        });
        return bytes();
    }

    long bytes() {
        return entryBytes + armedBytes.get();
    }

    long limitBytes() {
        return limitBytes;
    }

    /** Whether a new entry would push another out. */
    boolean isFull() {
        return bytes() > limitBytes - limitBytes / 16;
    }

    /** The entry, which may still be filling; null if there is none. Any loop may call this. */
    @Nullable
    Entry find(Name name) {
        Entry entry = entries.getIfPresent(name);
        return entry != null && entry.state() == Entry.State.CURRENT ? entry : filling.get(name);
    }

    /** Makes it the one fill for its name, or returns the one that is under way. Any loop may call this. */
    Entry beginFill(Entry entry) {
        Entry other = filling.putIfAbsent(entry.name, entry);
        return other == null ? entry : other;
    }

    /** Takes room in Redis's tracking table for the keys, unless that would make more than so many bytes. */
    boolean reserve(List<String> keys, long mostBytes) {
        long more = keys.stream()
                .filter(key -> !armed.containsKey(key))
                .mapToLong(Store::cost)
                .sum();
        if (more > 0 && armedBytes.get() + more > mostBytes) {
            return false;
        }
        keys.forEach(this::dependents);
        return true;
    }

    /** From now on, a report of one of its keys makes the entry void. */
    void link(Entry entry) {
        entry.keys.forEach(key -> dependents(key).add(entry));
    }

    private Set<Entry> dependents(String key) {
        assert home.isCurrent();
        return armed.computeIfAbsent(key, unused -> {
            armedBytes.addAndGet(cost(key));
            return new HashSet<>(2);
        });
    }

    private static long cost(String key) {
        return (long) KEY_BYTES + key.length();
    }

    void endFill(Entry entry, boolean keep) {
        entry.moveTo(keep ? Entry.State.CURRENT : Entry.State.VOID);
        if (entry.state() == Entry.State.CURRENT) {
            Entry old = entries.asMap().put(entry.name, entry);
            if (old != null) {
                drop(old);
            }
        } else {
            unlink(entry);
        }
        filling.remove(entry.name, entry);
        entry.endFill();
    }

    void invalidate(String key) {
        Set<Entry> dependents = armed.remove(key);
        if (dependents != null) {
            armedBytes.addAndGet(-cost(key));
            invalidations.add(dependents.size());
            popularity.written(key);
            dependents.forEach(this::drop);
        }
    }

    /** Makes every entry void. If Redis has forgotten the armed keys too, their room is free again. */
    void clear(boolean disarmed) {
        List<Entry> all =
                armed.values().stream().flatMap(Set::stream).distinct().toList();
        invalidations.add(all.size());
        all.forEach(this::drop);
        if (disarmed) {
            armed.clear();
            armedBytes.set(0);
        }
    }

    private void drop(Entry entry) {
        entry.moveTo(Entry.State.VOID);
        entries.asMap().remove(entry.name, entry);
        unlink(entry);
    }

    private void unlink(Entry entry) {
        for (String key : entry.keys) {
            Set<Entry> dependents = armed.get(key);
            if (dependents != null) {
                dependents.remove(entry);
            }
        }
    }

    /** The existing key of that database that has gone longest without a change. */
    Optional<String> steadiestKey(int db) {
        return armed.values().stream()
                .flatMap(Set::stream)
                .filter(entry -> entry.name.db == db && entry.exists && entry.isCurrent(home.now()))
                .map(entry -> entry.keys.get(0))
                .findFirst();
    }
}
