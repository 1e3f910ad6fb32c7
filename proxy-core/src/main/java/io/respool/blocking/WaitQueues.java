package io.respool.blocking;

import io.respool.resp.Sieve;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Every open {@link WaitQueue} of a pool, by its key. Thread-safe; looking a key up takes no lock. */
final class WaitQueues implements WaitQueue.Registry, Iterable<WaitQueue> {
    /** Queues with no waiter are charged to no client, so they are few and small. */
    private static final int MOST_LINGERING = 2048;

    private static final int LONGEST_LINGERING_NAME = 256;

    private static final int CROWD = 1000;

    /** What tells one queue from another. Its order keeps a look-up quick among names that have the same hash. */
    private record Id(String key, int db, String queueId) implements Comparable<Id> {
        private static final Comparator<Id> ORDER =
                Comparator.comparing(Id::key).thenComparingInt(Id::db).thenComparing(Id::queueId);

        static Id of(Waiter like, String key) {
            return new Id(key, like.session.db(), like.command.queueId(key));
        }

        @Override
        public int compareTo(Id other) {
            return ORDER.compare(this, other);
        }
    }

    /** No list changes once it is here. A stream has a queue for each group and for each id that is read after. */
    private final Map<String, List<WaitQueue>> byKey = new ConcurrentHashMap<>();

    private final Map<Id, WaitQueue> all = new ConcurrentHashMap<>();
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

    int size() {
        return all.size();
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
        return all.get(Id.of(like, key));
    }

    /** Puts the waiter into the queue for one of its keys, which is opened if need be. */
    WaitQueue join(Waiter waiter, String key, WaitQueue.Driver driver) {
        while (true) {
            WaitQueue queue =
                    all.computeIfAbsent(Id.of(waiter, key), id -> listed(new WaitQueue(waiter, key, driver, this)));
            if (queue.join(waiter)) {
                return queue;
            }
        }
    }

    /** Lets pushes and invalidations find a queue, before any waiter can join it. */
    private WaitQueue listed(WaitQueue queue) {
        names.add(queue.key);
        byKey.merge(queue.key, List.of(queue), (others, added) -> {
            List<WaitQueue> more = new ArrayList<>(others);
            more.add(queue);
            return more;
        });
        return queue;
    }

    @Override
    public boolean mayLinger(WaitQueue queue) {
        // A plain XREAD comes back with another id, and so to another queue.
        return queue.consumes
                && queue.key.length() + queue.queueId.length() <= LONGEST_LINGERING_NAME
                && all.size() <= MOST_LINGERING + waiters.get();
    }

    @Override
    public void remove(WaitQueue queue) {
        all.remove(new Id(queue.key, queue.db, queue.queueId));
        names.remove(queue.key);
        byKey.computeIfPresent(queue.key, (key, queues) -> {
            List<WaitQueue> others = new ArrayList<>(queues);
            others.remove(queue);
            return others.isEmpty() ? null : others;
        });
    }

    @Override
    public Iterator<WaitQueue> iterator() {
        return all.values().iterator();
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
