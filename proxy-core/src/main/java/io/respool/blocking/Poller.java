package io.respool.blocking;

import io.respool.link.Session;
import io.respool.net.Slicer;
import io.respool.route.Router;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Looks at the keys that clients wait on. For an armed key this is a safety net, since SWAPDB, XGROUP DESTROY and a
 * demotion send no invalidation. For a key that is neither armed nor under a real block, it is the only way. Each of the
 * two has its own allowance of commands, within which sessions take turns.
 *
 * <p>It goes round all queues in a <i>lap</i>. One {@link KeyPoll} covers many keys, so the more of them are not armed, the
 * more often they can be looked at for under two commands a second each. A queue that has just been active is looked at
 * sooner. Confined to the home loop.
 */
final class Poller {
    private static final long ARMED_NANOS = TimeUnit.MILLISECONDS.toNanos(1050);
    private static final long UNARMED_NANOS = TimeUnit.MILLISECONDS.toNanos(550);
    private static final int QUEUES_PER_TICK = 2000;
    private static final int NEEDED_PER_TICK = 200;
    private static final int SAFETY_PER_TICK = 50;

    /** A group's stream needs attempts beside its polls, so those save commands only among more queues than this. */
    private static final int MANY_QUEUES = 1000;

    /** What the queues that share a poll have in common. */
    private record Batch(Session session, int slot, KeyPoll.Kind kind, boolean armed) {}

    private final Router router;
    private final WaitQueues queues;
    private final FairQueue<Session> needed = new FairQueue<>();
    private final FairQueue<Session> safety = new FairQueue<>();
    private Map<Batch, List<KeyPoll.Key>> batches = new HashMap<>();
    private Iterator<WaitQueue> next = Collections.emptyIterator();
    private long lapStartNanos;
    private boolean lapHasUnarmed;
    private long lastLapNanos;
    private volatile long delayNanos;

    Poller(Router router, WaitQueues queues) {
        this.router = router;
        this.queues = queues;
    }

    /** How much later than it is due a key that is not armed gets its look. Any thread may ask. */
    long delayNanos() {
        return delayNanos;
    }

    void tick(long now) {
        assert router.upstreams().homeLoop().isCurrent();
        if (!next.hasNext()) {
            next = queues.iterator();
            lapStartNanos = now;
            lapHasUnarmed = false;
        }
        for (int i = 0; i < QUEUES_PER_TICK && next.hasNext(); i++) {
            visit(next.next(), now);
        }
        if (!next.hasNext()) {
            next = Collections.emptyIterator();
            lastLapNanos = lapHasUnarmed ? now - lapStartNanos : 0;
            if (!batches.isEmpty()) {
                batches.forEach((batch, keys) -> pollIfDue(batch, keys, now));
                batches = new HashMap<>();
            }
        }
        // What was due for waiters that have all gone sends nothing.
        needed.run(queues.hasWaiters() ? NEEDED_PER_TICK : Integer.MAX_VALUE);
        safety.run(queues.hasWaiters() ? SAFETY_PER_TICK : Integer.MAX_VALUE);
        delayNanos = lastLapNanos + needed.longestWaitNanos(now);
    }

    private void visit(WaitQueue queue, long now) {
        Waiter first = queue.tend(now);
        if (first == null || !isReachable(router, queue)) {
            return;
        }
        boolean armed = queue.isArmable();
        lapHasUnarmed |= !armed;
        KeyPoll.Kind kind = kindOfPoll(queue, first, armed, now);
        if (kind == null) {
            if (queue.isStream() ? isDue(queue, 1, now) : now - queue.polledNanos > ARMED_NANOS) {
                queue.polledNanos = now;
                attempt(queue, first, !armed || queue.ripens ? needed : safety, now);
            }
            return;
        }
        if (queue.isGroup() && now - queue.attemptedNanos > ARMED_NANOS) {
            attempt(queue, first, safety, now);
        }
        if (!queue.polling) {
            Batch batch = new Batch(first.session, router.topology().slot(queue.key), kind, armed);
            List<KeyPoll.Key> keys = batches.computeIfAbsent(batch, unused -> new ArrayList<>());
            keys.add(new KeyPoll.Key(queue, first));
            if (keys.size() == Slicer.SIZE) {
                batches.remove(batch);
                pollIfDue(batch, keys, now);
            }
        }
    }

    /** Null if only an attempt tells whether the key can serve a waiter, or that its server has become a replica. */
    private KeyPoll.@Nullable Kind kindOfPoll(WaitQueue queue, Waiter first, boolean armed, long now) {
        KeyPoll.Kind kind = queue.isStream() ? KeyPoll.Kind.XREAD : KeyPoll.Kind.EXISTS;
        boolean tells = !queue.hasWrongType()
                && !first.denials.has(kind.name(), now)
                && !(queue.consumes && router.upstreams().server().isReplica())
                && (!queue.isGroup()
                        || (!armed
                                && !queue.ripens
                                && queues.size() > MANY_QUEUES
                                && !first.denials.has(KeyPoll.LAST_ENTRY, now)));
        return tells ? kind : null;
    }

    private static void attempt(WaitQueue queue, Waiter first, FairQueue<Session> allowance, long now) {
        if (!queue.awaitsAttempt) {
            queue.awaitsAttempt = true;
            queue.attemptedNanos = now;
            allowance.add(first.session, now, () -> {
                queue.awaitsAttempt = false;
                queue.wake();
            });
        }
    }

    private void pollIfDue(Batch batch, List<KeyPoll.Key> keys, long now) {
        if (keys.stream().anyMatch(key -> isDue(key.queue(), keys.size(), now))) {
            for (KeyPoll.Key key : keys) {
                key.queue().polledNanos = now;
                key.queue().polling = true;
            }
            KeyPoll poll = new KeyPoll(router, batch.kind(), keys);
            (batch.armed() ? safety : needed).add(batch.session(), now, poll::start);
        }
    }

    /** @param sharers how many queues one command looks at */
    private static boolean isDue(WaitQueue queue, int sharers, long now) {
        long interval = !queue.isArmable()
                ? Math.min(UNARMED_NANOS / sharers, (now - queue.activeNanos) / 2)
                : queue.ripens ? UNARMED_NANOS : ARMED_NANOS;
        return now - queue.polledNanos > interval;
    }

    /** An attempt on a failing link could cost a waiter its connection. */
    static boolean isReachable(Router router, WaitQueue queue) {
        return !router.upstreams().isPaused()
                && router.topology().owner(queue.key).control().isUp();
    }
}
