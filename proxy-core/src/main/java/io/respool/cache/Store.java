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
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** The entries, and the keys that they depend on. Any loop may look entries up; all else happens on the home loop. */
final class Store {
    final Popularity popularity = new Popularity();
    final LongAdder hits = new LongAdder();
    final LongAdder misses = new LongAdder();
    final LongAdder invalidations = new LongAdder();

    private final Loop home;
    private final Cache<Name, Entry> entries;
    private final Map<Name, Entry> filling = new ConcurrentHashMap<>();

    /** The entries that depend on each key, the oldest key first. */
    private final Map<String, Set<Entry>> byKey = new LinkedHashMap<>();

    private volatile long armedBytes;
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

    /** Fits it into that many bytes, beside what the record of its armed keys takes, and returns how many both hold. */
    long limitTo(long bytes, long armed) {
        armedBytes = armed;
        limitBytes = bytes;
        entries.policy().eviction().ifPresent(eviction -> {
            eviction.setMaximum(Math.max(0, bytes - armedBytes));
            entryBytes = eviction.weightedSize().orElse(0);
        });
        return bytes();
    }

    long bytes() {
        return entryBytes + armedBytes;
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

    /** From now on, a report of one of its keys makes the entry void. */
    void link(Entry entry) {
        assert home.isCurrent();
        if (entry.state() != Entry.State.VOID) {
            entry.keys.forEach(key ->
                    byKey.computeIfAbsent(key, unused -> new HashSet<>(2)).add(entry));
        }
    }

    boolean isEmpty() {
        return byKey.isEmpty();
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
        Set<Entry> dependents = byKey.remove(key);
        if (dependents != null) {
            invalidations.add(dependents.size());
            popularity.written(key);
            dependents.forEach(this::drop);
        }
    }

    /** Makes every entry void. */
    void clear() {
        List<Entry> all =
                byKey.values().stream().flatMap(Set::stream).distinct().toList();
        invalidations.add(all.size());
        all.forEach(this::drop);
    }

    private void drop(Entry entry) {
        entry.moveTo(Entry.State.VOID);
        entries.asMap().remove(entry.name, entry);
        unlink(entry);
    }

    private void unlink(Entry entry) {
        for (String key : entry.keys) {
            Set<Entry> dependents = byKey.get(key);
            if (dependents != null && dependents.remove(entry) && dependents.isEmpty()) {
                byKey.remove(key);
            }
        }
    }

    /** The existing key of that database that has gone longest without a change. */
    Optional<String> steadiestKey(int db) {
        return byKey.values().stream()
                .flatMap(Set::stream)
                .filter(entry -> entry.name.db == db && entry.exists && entry.isCurrent(home.now()))
                .map(entry -> entry.keys.get(0))
                .findFirst();
    }
}
