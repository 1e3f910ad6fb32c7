package io.respool.blocking;

import io.respool.resp.Resp;
import io.respool.stats.Views;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Every queue that has a waiter, by key, and what each has served. Guarded by the lock of {@link Parking}. */
final class WaitQueues {
    private static final int REMEMBERED = 1024;
    private static final long REMEMBERED_NANOS = TimeUnit.MINUTES.toNanos(1);

    private record Name(int db, String key) {}

    private record Served(long count, long lastNanos) {}

    private final Map<String, List<WaitQueue>> byKey = new HashMap<>();

    /** The one polled longest ago comes first. */
    private final Set<WaitQueue> all = new LinkedHashSet<>();

    private final Map<Name, Served> served = new LinkedHashMap<>(16, 0.75f, true);

    private int keys;
    private int keysWithGroups;

    /** The queues on a key of that name in any database, which is as much as an invalidation tells. */
    List<WaitQueue> on(String key) {
        List<WaitQueue> queues = byKey.get(key);
        return queues == null ? List.of() : List.copyOf(queues);
    }

    List<WaitQueue> all() {
        return List.copyOf(all);
    }

    @Nullable
    WaitQueue find(Waiter waiter, String key) {
        for (WaitQueue queue : byKey.getOrDefault(key, List.of())) {
            if (queue.db == waiter.session.db() && queue.rivalry.equals(waiter.command.rivalry(key))) {
                return queue;
            }
        }
        return null;
    }

    void join(Waiter waiter) {
        for (String key : new LinkedHashSet<>(waiter.command.keys())) {
            WaitQueue queue = find(waiter, key);
            if (queue == null) {
                queue = new WaitQueue(waiter.session.db(), key, waiter.command.rivalry(key), waiter.command.type());
                byKey.computeIfAbsent(key, unused -> new ArrayList<>(1)).add(queue);
                all.add(queue);
                count(queue, 1);
            }
            queue.members++;
            waiter.queues.add(queue);
        }
    }

    void leave(Waiter waiter) {
        for (WaitQueue queue : waiter.queues) {
            queue.idle.remove(waiter);
            if (--queue.members == 0) {
                all.remove(queue);
                count(queue, -1);
                byKey.computeIfPresent(
                        queue.key, (key, queues) -> queues.remove(queue) && queues.isEmpty() ? null : queues);
            }
        }
    }

    /** Counts a queue's key in or out, unless another queue has it too. */
    private void count(WaitQueue queue, int change) {
        boolean alone = true;
        boolean onlyGroup = queue.isGroup();
        for (WaitQueue other : byKey.getOrDefault(queue.key, List.of())) {
            if (other != queue && other.db == queue.db) {
                alone = false;
                onlyGroup &= !other.isGroup();
            }
        }
        keys += alone ? change : 0;
        keysWithGroups += onlyGroup ? change : 0;
    }

    /** How many keys are waited on, by the names that INFO has for that. */
    Map<String, Integer> keyCounts() {
        return Map.of("total_blocking_keys", keys, "total_blocking_keys_on_nokey", keysWithGroups);
    }

    /** Up to that many queues that were not polled for that long, which now count as polled. */
    Collection<WaitQueue> takeDue(long now, long ageNanos, int most) {
        List<WaitQueue> due = all.stream()
                .limit(most)
                .takeWhile(queue -> now - queue.polledNanos > ageNanos)
                .toList();
        for (WaitQueue queue : due) {
            queue.polledNanos = now;
            all.remove(queue);
            all.add(queue);
        }
        return due;
    }

    void countServed(int db, String key) {
        Name name = new Name(db, key.length() > 128 ? key.substring(0, 129) : key);
        Served before = served.get(name);
        served.put(name, new Served(before == null ? 1 : before.count() + 1, System.nanoTime()));
        if (served.size() > REMEMBERED) {
            served.remove(served.keySet().iterator().next());
        }
    }

    List<Views.Queue> view() {
        long now = System.nanoTime();
        Map<Name, Views.Queue> rows = new HashMap<>();
        served.forEach((name, count) -> {
            if (now - count.lastNanos() < REMEMBERED_NANOS || byKey.containsKey(name.key())) {
                rows.put(name, new Views.Queue(name.db(), Resp.printable(name.key()), 0, 0, count.count()));
            }
        });
        for (WaitQueue queue : all) {
            long waited = queue.idle.isEmpty() ? 0 : TimeUnit.NANOSECONDS.toMillis(now - queue.idle.first().sinceNanos);
            rows.merge(
                    new Name(queue.db, queue.key),
                    new Views.Queue(queue.db, Resp.printable(queue.key), queue.members, waited, 0),
                    (one, other) -> new Views.Queue(
                            one.db(),
                            one.key(),
                            one.waiters() + other.waiters(),
                            Math.max(one.longestWaitMillis(), other.longestWaitMillis()),
                            one.served()));
        }
        return List.copyOf(rows.values());
    }
}
