package io.respool.blocking;

import io.respool.resp.Sieve;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Every open {@link WaitQueue} of a pool, by its key. Thread-safe; looking a key up takes no lock. */
final class WaitQueues implements WaitQueue.Registry, Iterable<WaitQueue> {
    /** Queues with no waiter are charged to no client, so they are few and small. */
    private static final int MOST_LINGERING = 2048;

    private static final int LONGEST_LINGERING_NAME = 256;

    private static final int CROWD = 1000;

    /** Each list is immutable. */
    private final Map<String, List<WaitQueue>> byKey = new ConcurrentHashMap<>();

    private final Set<WaitQueue> all = ConcurrentHashMap.newKeySet();
    private final AtomicInteger waiters = new AtomicInteger();

    private final Sieve names;

    /** @param names is kept told of the queues' keys */
    WaitQueues(Sieve names) {
        this.names = names;
    }

    /** Counts waiters in or out, from before their first attempt until they have left their queues. */
    void count(int change) {
        waiters.addAndGet(change);
    }

    boolean hasWaiters() {
        return waiters.get() > 0;
    }

    /** Whether so many clients wait, on so many keys, that polling is cheap for each and a few real blocks would be no help. */
    boolean isCrowded() {
        return waiters.get() > CROWD && all.size() > CROWD;
    }

    /** The queues on a key of that name in any database, which is as much as an invalidation tells. */
    List<WaitQueue> on(String key) {
        return byKey.getOrDefault(key, List.of());
    }

    /** Whether anyone waits on a key of that name. */
    boolean isWanted(String key) {
        List<WaitQueue> queues = on(key);
        for (int i = 0; i < queues.size(); i++) {
            if (queues.get(i).size() > 0) {
                return true;
            }
        }
        return false;
    }

    /** The queue that a waiter like this one joins for that key; null if it is not open. */
    @Nullable
    WaitQueue find(Waiter like, String key) {
        String rivalry = like.command.rivalry(key);
        for (WaitQueue queue : on(key)) {
            if (queue.db == like.session.db() && queue.rivalry.equals(rivalry)) {
                return queue;
            }
        }
        return null;
    }

    /** Puts the waiter into the queue for one of its keys, which is opened if need be. */
    WaitQueue join(Waiter waiter, String key, WaitQueue.Driver driver) {
        while (true) {
            WaitQueue queue = find(waiter, key);
            if (queue != null && queue.join(waiter)) {
                return queue;
            }
            byKey.compute(
                    key,
                    (unused, others) -> find(waiter, key) != null
                            ? others
                            : with(others, new WaitQueue(waiter, key, driver, this)));
        }
    }

    private List<WaitQueue> with(@Nullable List<WaitQueue> others, WaitQueue added) {
        all.add(added);
        names.add(added.key);
        return others == null
                ? List.of(added)
                : Stream.concat(others.stream(), Stream.of(added)).toList();
    }

    @Override
    public boolean mayLinger(WaitQueue queue) {
        // A plain XREAD comes back with another id, and so to another queue.
        return queue.consumes
                && queue.key.length() + queue.rivalry.length() <= LONGEST_LINGERING_NAME
                && all.size() <= MOST_LINGERING + waiters.get();
    }

    @Override
    public void remove(WaitQueue queue) {
        all.remove(queue);
        names.remove(queue.key);
        byKey.computeIfPresent(queue.key, (key, queues) -> {
            List<WaitQueue> others =
                    queues.stream().filter(other -> other != queue).toList();
            return others.isEmpty() ? null : others;
        });
    }

    @Override
    public Iterator<WaitQueue> iterator() {
        return all.iterator();
    }

    /**
     * How many keys, each counted once in each database, have a waiter in a queue that passes the test. Those on which such a
     * waiter really blocks are left out, since Redis counts them.
     */
    int countKeys(Predicate<WaitQueue> test) {
        int count = 0;
        for (List<WaitQueue> queues : byKey.values()) {
            Map<Integer, Boolean> blocksByDb = new HashMap<>(2);
            for (WaitQueue queue : queues) {
                if (queue.size() > 0 && test.test(queue)) {
                    blocksByDb.merge(queue.db, queue.isBlockingOnRedis(), Boolean::logicalOr);
                }
            }
            count += Collections.frequency(blocksByDb.values(), false);
        }
        return count;
    }
}
